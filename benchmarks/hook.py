"""What `relaine hook` costs for a call that a rule allows, beside a bare start of Python.

    python -m benchmarks.hook [CALLS]

It times the installed `relaine` script from its start to its exit, with the rows taking turns.
"""

import asyncio
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

from benchmarks.allowing import allowing

_WARM_UP_CALLS = 5
_TARGET_TIMES = 6
_CALL = {
    "session_id": "s",
    "tool_use_id": "t",
    "tool_name": "Read",
    "tool_input": {"file_path": "/README.md"},
}


def milliseconds(command: list[str], event: str, environment: dict[str, str]) -> float:
    given, began = json.dumps(_CALL | {"hook_event_name": event}).encode(), time.perf_counter()
    subprocess.run(command, input=given, env=environment, stderr=subprocess.STDOUT, check=True)
    return 1000 * (time.perf_counter() - began)


def compare(environment: dict[str, str], folder: Path, calls: int) -> None:
    hook = [str(Path(sys.executable).with_name("relaine")), "hook", "claude", "--wait", "45"]
    plain = environment | {"XDG_STATE_HOME": str(folder)}
    trusting = plain | {"RELAINE_TRUST": str(folder / "data" / "keys" / "trusted.json")}
    rows = {
        "`python -c pass`": ([sys.executable, "-c", "pass"], "", plain),
        "Before the tool, with `RELAINE_TRUST`": (hook, "PreToolUse", trusting),
        "Before the tool, without it": (hook, "PreToolUse", plain),
        "After the tool": (hook, "PostToolUse", trusting),
    }
    rounds = [[milliseconds(*row) for row in rows.values()] for _ in range(_WARM_UP_CALLS + calls)]
    columns = list(zip(*rounds[_WARM_UP_CALLS:], strict=True))
    bare = median(columns[0])
    print(f"{calls} calls each, on {os.cpu_count()} cores with a load of {os.getloadavg()[0]:.1f}.\n")
    print(
        "| A call that a rule allows | Median, ms | 95th percentile | Times bare Python |\n|---|---|---|---|"
    )
    for name, row in zip(rows, columns, strict=True):
        print(f"| {name} | {median(row):.1f} | {quantiles(row, n=20)[-1]:.1f} | {median(row) / bare:.1f} |")
    verdict = "met" if median(columns[1]) <= _TARGET_TIMES * bare else "**missed**"
    print(f"\nThe target, at most {_TARGET_TIMES} times before the tool, is {verdict}.")


async def main(folder: Path, calls: int) -> None:
    async with allowing("claude.Read", folder) as environment:
        await asyncio.to_thread(compare, environment, folder, calls)


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        asyncio.run(main(Path(temporary), int(sys.argv[1]) if sys.argv[1:] else 200))
