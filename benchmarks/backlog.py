"""What one channel's backlog costs everyone else, against a real `relaine serve` at Slack's documented rates.

    python -m benchmarks.backlog [CARDS]

It takes a second for each card, reaches nothing but loopback, and exits 1 if it misses a target.
"""

import asyncio
import json
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.speed.serving import served
from relaine_bot.workspace import ADA, APPROVALS, BEN, GENERAL, Workspace

_MOST_CALLS_PER_POST = 1.2
_MOST_SECONDS = 2.0
_SECONDS_BETWEEN_SAMPLES = 5


async def measure(cards: int, folder: Path) -> dict[str, object]:
    async with served(folder) as bot:
        ws, began = bot.ws, time.perf_counter()
        ws.rate_limits.are_on = True
        for number in range(cards):
            await ws.command(ADA, APPROVALS, f'add "Job {number}"')
        elsewhere, updates = [], []
        async with asyncio.timeout(60 + 2 * cards):
            while not updates or len(ws.messages(APPROVALS)) < cards:
                elsewhere.append(await _card_elsewhere(ws))
                updates.append(await _update(ws, len(updates)))
                await asyncio.sleep(_SECONDS_BETWEEN_SAMPLES)
        seconds = time.perf_counter() - began
    calls = sum(call.method == "chat.postMessage" and call.args["channel"] == APPROVALS for call in ws.calls)
    return {
        "cards": cards,
        "seconds": round(seconds),
        "calls_per_post": round(calls / cards, 3),
        "card_in_another_channel": _spread(elsewhere),
        "update_in_the_same_channel": _spread(updates),
        "is_met": calls / cards <= _MOST_CALLS_PER_POST and max(elsewhere + updates) <= _MOST_SECONDS,
    }


async def _card_elsewhere(ws: Workspace) -> float:
    before, began = len(ws.messages(GENERAL)), time.perf_counter()
    await ws.command(ADA, GENERAL, 'add "Elsewhere"')
    await ws.until(lambda: ws.messages(GENERAL)[before:], timeout=300)
    return time.perf_counter() - began


async def _update(ws: Workspace, number: int) -> float:
    card = (await ws.until(lambda: ws.messages(APPROVALS)[number:], timeout=300))[0]
    began = time.perf_counter()
    await ws.click(BEN, card, "Approve")
    await ws.until(lambda: "Done" in ws.current(card).text, timeout=300)
    return time.perf_counter() - began


def _spread(seconds: list[float]) -> dict[str, float]:
    return {"count": len(seconds), "median_s": round(median(seconds), 3), "longest_s": round(max(seconds), 3)}


def main(cards: int = 200) -> None:
    with TemporaryDirectory() as scratch:
        report = asyncio.run(measure(cards, Path(scratch)))
    print(json.dumps(report, indent=2))
    sys.exit(not report["is_met"])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
