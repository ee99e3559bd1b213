"""What a person in Slack waits for, measured from the workspace's side of the socket."""

import asyncio
import time
from pathlib import Path
from statistics import quantiles
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.speed.serving import served
from relaine_bot.workspace import ADA, APPROVALS, BEN, Workspace

_COMMANDS_A_SECOND = 100
_REQUESTS = ('add "Renew the certificate"', "The printer on the third floor keeps jamming, it seems")


async def measure(work: Path, *, commands: int, clicks: int) -> dict[str, Any]:
    with TemporaryDirectory(dir=work) as folder:
        async with served(Path(folder)) as bot:
            await _click(bot.ws)
            to_card = [await _click(bot.ws) for _ in range(clicks)]
            to_ack = await _acknowledgements(bot.ws, commands)
    return {"acknowledgement": spread(to_ack), "click": spread(to_card)}


async def _click(ws: Workspace) -> float:
    """From the click until the card says that the task is done."""
    before = len(ws.messages(APPROVALS))
    await ws.command(ADA, APPROVALS, _REQUESTS[0])
    [card] = await ws.until(lambda: ws.messages(APPROVALS)[before:])
    began = time.perf_counter()
    async with asyncio.timeout(30), asyncio.TaskGroup() as group:
        group.create_task(ws.click(BEN, card, "Approve"))
        while not (ws.current(card).edits and "Done" in ws.current(card).text):
            await asyncio.sleep(0.002)
    return time.perf_counter() - began


async def _acknowledgements(ws: Workspace, count: int) -> list[float]:
    """Each is timed from when it was due, so a stall cannot hide by delaying the commands behind it."""

    async def command(number: int) -> float:
        due = began + number / _COMMANDS_A_SECOND
        await asyncio.sleep(due - time.perf_counter())
        ack = await ws.command(ADA, APPROVALS, _REQUESTS[number % 2])
        # One that is very late comes empty, or not at all, and counts by its time.
        if ack.text and "P-" not in ack.text:
            raise RuntimeError(f"A request was not stored: {ack.text}")
        return time.perf_counter() - due

    began = time.perf_counter() + 0.2
    return await asyncio.gather(*map(command, range(count)))


def spread(seconds: list[float]) -> dict[str, float]:
    cuts = quantiles(seconds, n=100, method="inclusive")
    return {"count": len(seconds), "p50_ms": 1000 * cuts[49], "p99_ms": 1000 * cuts[98]}
