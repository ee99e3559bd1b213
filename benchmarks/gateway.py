"""What `relaine mcp` adds to a call that a rule allows, against the same call made directly.

    python -m benchmarks.gateway [CALLS]

The official client calls two copies of one server in turn, one of them behind a real gateway. The whole bot
runs in this process, on SQLite, and is reached over loopback.
"""

import asyncio
import os
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from mcp import Client, StdioServerParameters

from benchmarks.allowing import allowing
from relaine_bot.api.admission import Admission
from relaine_bot.ledger import Writer

_WARM_UP_CALLS = 30
_SERVER = """
from mcp.server.mcpserver import MCPServer

server = MCPServer("echo", log_level="ERROR")

@server.tool()
async def echo(text: str) -> str:
    return text

server.run()
"""

counts = Counter[str]()


def counted(owner: type, method: str, name: str) -> Any:
    original = getattr(owner, method)

    def counting(*args: Any) -> Any:
        counts[name] += 1
        return original(*args)

    return patch.object(owner, method, counting)


async def milliseconds(client: Client, number: int) -> float:
    text, began = f"Call number {number}.", time.perf_counter()
    result = await client.call_tool("echo", {"text": text})
    elapsed = time.perf_counter() - began
    if result.structured_content != {"result": text}:
        sys.exit(f"The call failed: {result.content}")
    return 1000 * elapsed


async def compare(environment: dict[str, str], calls: int) -> None:
    server = ["-c", _SERVER]
    alone = StdioServerParameters(command=sys.executable, args=server)
    behind = StdioServerParameters(
        command=sys.executable,
        args=["-m", "relaine_bot", "mcp", "--", sys.executable, *server],
        env=environment,
    )
    async with Client(alone) as direct, Client(behind) as gated:

        async def pairs(count: int) -> list[tuple[float, float]]:
            return [(await milliseconds(direct, n), await milliseconds(gated, n)) for n in range(count)]

        await pairs(_WARM_UP_CALLS)
        counts.clear()
        times = await pairs(calls)
    rows = {
        "direct": [without for without, _ in times],
        "through the gateway": [through for _, through in times],
        "added": [through - without for without, through in times],
    }
    print(f"{calls} calls each, on {os.cpu_count()} cores with a load of {os.getloadavg()[0]:.1f}")
    for name, row in rows.items():
        print(f"{name:>20}: median {median(row):5.1f} ms, 95th percentile {quantiles(row, n=20)[-1]:5.1f} ms")
    print(f"{'ratio':>20}: {median(rows['through the gateway']) / median(rows['direct']):.1f} times direct")
    print(f"{'for each call':>20}: " + ", ".join(f"{n / calls:.2f} {name}" for name, n in counts.items()))


async def main(folder: Path, calls: int) -> None:
    async with allowing("echo", folder) as environment:
        await compare(environment, calls)


if __name__ == "__main__":
    with (
        TemporaryDirectory() as temporary,
        counted(Admission, "_admit", "HTTP round trips"),
        counted(Writer, "_commit", "commits"),
    ):
        asyncio.run(main(Path(temporary), int(sys.argv[1]) if sys.argv[1:] else 500))
