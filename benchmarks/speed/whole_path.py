"""An agent's call over HTTP, to the card, the click, the claim and the result, through `relaine serve`."""

import asyncio
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from aiohttp import ClientSession

from benchmarks.speed.latency import spread
from benchmarks.speed.serving import relaine, served
from relaine_bot.workspace import APPROVALS, BEN, Workspace

_LEGS = ("call", "card", "click", "claim", "result")
_RULES = f"""
[workspace]
approvals_channel = "{APPROVALS}"

[[rules]]
action = "refund"
when = "params.amount < 500"
approvers = ["{BEN}"]
"""


async def measure(work: Path, *, calls: int) -> dict[str, Any]:
    with TemporaryDirectory(dir=work) as name:
        folder = Path(name)
        (folder / "relaine.toml").write_text(_RULES)
        await (await relaine(folder, "agent", "add", "support")).wait()
        [token] = [word for word in (folder / "log").read_text().split() if word.startswith("rln_")]
        headers = {"Authorization": f"Bearer {token}"}
        async with (
            served(folder) as bot,
            ClientSession(bot.url, headers=headers, raise_for_status=True) as agent,
        ):
            _, *runs = [await _refund(agent, bot.ws, order) for order in range(calls + 1)]
    legs = {leg: 1000 * median(times) for leg, times in zip(_LEGS, zip(*runs, strict=True), strict=True)}
    return spread(list(map(sum, runs))) | {"legs": legs}


async def _refund(agent: ClientSession, ws: Workspace, order: int) -> list[float]:
    """The seconds that each leg took. The approver clicks the moment that the card is there."""

    async def ask(method: str, path: str, **body: object) -> Any:
        async with agent.request(method, f"/v1/proposals{path}", json=body or None) as answer:
            return await answer.json()

    before, marks = len(ws.messages(APPROVALS)), [time.perf_counter()]
    proposal = await ask("POST", "", action="refund", params={"order": order, "amount": 25})
    marks.append(time.perf_counter())
    decided = asyncio.create_task(ask("GET", f"/{proposal['id']}?wait=30"))
    [card] = await _soonest(lambda: ws.messages(APPROVALS)[before:])
    marks.append(time.perf_counter())
    await asyncio.gather(ws.click(BEN, card, "Approve"), decided)
    marks.append(time.perf_counter())
    await ask("POST", f"/{proposal['id']}/claim", fingerprint=proposal["fingerprint"])
    marks.append(time.perf_counter())
    ended = await ask("POST", f"/{proposal['id']}/result", ok=True, output={"refunded": 25})
    marks.append(time.perf_counter())
    if ended["status"] != "succeeded":
        raise RuntimeError(f"The call ended as {ended['status']}.")
    return [later - earlier for earlier, later in pairwise(marks)]


async def _soonest(condition: Callable[[], Any]) -> Any:
    async with asyncio.timeout(30):
        while not (value := condition()):
            await asyncio.sleep(0.001)
    return value
