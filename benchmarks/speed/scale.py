"""What a long history costs: a short log and one ten times as long, side by side."""

import asyncio
import shutil
import sqlite3
import time
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import psutil
from nacl.signing import SigningKey

from benchmarks.speed.apart import apart
from benchmarks.speed.contenders.relaine import APPROVER, REQUESTERS, TASKS, Relaine, opened
from benchmarks.speed.history import grow
from benchmarks.speed.serving import relaine, served
from relaine_bot.domain.people import Scope
from relaine_bot.domain.states import Status
from relaine_bot.store.events import AuditFilter
from relaine_bot.tasks.lookups import task_page
from relaine_bot.tasks.rows import TaskRows
from relaine_bot.workspace import APPROVALS

_PAGE = 10
_ROUNDS = 9
_ROUND_SECONDS = 0.02
_IDLE_SECONDS = 5
_BUSY_PERCENT = 10
_STARTS = 3
_VIEWERS = {
    "an auditor": None,
    "a member": Scope(REQUESTERS[7].id, frozenset([APPROVALS]), frozenset([REQUESTERS[7].id])),
    # The worst case: nothing that is looked at can be shown.
    "a newcomer": Scope("U0NEW", frozenset(["C0ELSEWHERE"]), frozenset(["U0NEW"])),
}


async def measure(work: Path, *, events: int, pending: int) -> dict[str, Any]:
    with TemporaryDirectory(dir=work) as folder:
        short, long = Path(folder) / "short", Path(folder) / "long"
        short.mkdir()
        await apart(grow, short, events // 10)
        shutil.copytree(short, long)
        await apart(grow, long, events)
        sizes = {"short": await _whole_log(short), "long": await _whole_log(long)}
        starts = [[await _start_seconds(each) for each in (short, long)] for _ in range(_STARTS)]
        for size, seconds in zip(sizes.values(), zip(*starts, strict=True), strict=True):
            size["start_seconds"] = median(seconds)
        milliseconds = await apart(side_by_side, short, long)
        await apart(leave_pending, short, pending)
        return {"events": events, **sizes, "milliseconds": milliseconds, "idle": await _idle(short, pending)}


async def _whole_log(folder: Path) -> dict[str, Any]:
    (folder / "keys" / "summary").unlink()
    result: dict[str, Any] = {"replay_seconds": await _start_seconds(folder)}
    result["export"] = await timed_command(folder, "export", "--output", "evidence.jsonl")
    (folder / "evidence.jsonl").unlink()
    bare = _bare_seconds(folder)
    result["verify"] = await timed_command(folder, "verify")
    return result | {"bare_signature_seconds": (bare + _bare_seconds(folder)) / 2}


async def _start_seconds(folder: Path) -> float:
    async with served(folder) as bot:
        return bot.start_seconds


async def timed_command(folder: Path, *arguments: str) -> dict[str, float]:
    began, peak = time.perf_counter(), 0
    process = await relaine(folder, *arguments)
    while process.returncode is None:
        with suppress(psutil.Error):
            parent = psutil.Process(process.pid)
            peak = max(peak, sum(each.memory_info().rss for each in (parent, *parent.children())))
        await asyncio.sleep(0.2)
    if process.returncode:
        raise RuntimeError((folder / "log").read_text()[-2000:])
    return {"seconds": time.perf_counter() - began, "megabytes": peak / 1e6}


def _bare_seconds(folder: Path, sample: int = 20_000) -> float:
    """What PyNaCl alone would take for as many signatures, over messages of the same size."""
    with closing(sqlite3.connect(folder / TASKS)) as db:
        [links] = db.execute("SELECT COUNT(*) FROM links").fetchone()
        [body] = db.execute("SELECT body FROM links WHERE position = 2 LIMIT 1").fetchone()
    key = SigningKey.generate()
    signed, began = key.sign(body.encode()), time.perf_counter()
    for _ in range(sample):
        key.verify_key.verify(signed)
    return (time.perf_counter() - began) * links / sample


async def side_by_side(short: str, long: str) -> dict[str, list[float]]:
    """The median time of each act on the two logs, taken in turn."""
    async with opened(Path(short)) as on_short, opened(Path(long)) as on_long:
        acts = [await _acts(on_short), await _acts(on_long)]
        times = {}
        for name in acts[0]:
            rounds = [[await _timed(each[name]) for each in acts] for _ in range(_ROUNDS)]
            times[name] = [median(column) for column in zip(*rounds, strict=True)]
        return times


async def _acts(contender: Relaine) -> dict[str, Callable[[], Awaitable[object]]]:
    history, store = contender.gate.history, contender.gate.ledger
    async with store.read() as tables:
        old = await TaskRows(tables.connection).get(500)
    since = (await store.get(old.proposal_id)).first.at
    filters = {
        "audit": AuditFilter(),
        "audit by person": AuditFilter(actor=str(APPROVER)),
        "audit by action": AuditFilter(action="create_task"),
        "audit by outcome": AuditFilter(outcome="rejected"),
        "audit of refusals": AuditFilter(outcome="refused"),
        "audit by task": AuditFilter(task_id=old.id),
        "audit by date": AuditFilter(since=since),
        "audit of approvals": AuditFilter(outcome="approved"),
        "audit of a requester's approvals": AuditFilter(actor=str(REQUESTERS[7]), outcome="approved"),
        "audit by person and outcome": AuditFilter(actor=str(APPROVER), outcome="rejected"),
    }

    async def cycle() -> None:
        await contender.approve(await contender.propose("Renew the certificate"))

    async def home(viewer: Scope) -> None:
        async with store.read() as tables:
            await tables.proposals.awaiting(viewer, viewer.approves_as, limit=_PAGE)
            await tables.proposals.asked_by(viewer.user, limit=_PAGE)
            await TaskRows(tables.connection).unfinished_of(viewer.user, limit=_PAGE)

    acts = {
        "show": lambda: store.get(old.proposal_id),
        "audit by id": lambda: history.audit(None, AuditFilter(proposal_id=old.proposal_id), size=_PAGE),
    }
    for who, viewer in _VIEWERS.items():
        acts[f"tasks, for {who}"] = lambda v=viewer: task_page(store, v, size=_PAGE)
        acts[f"pending, for {who}"] = lambda v=viewer: history.proposals(v, Status.PENDING, size=_PAGE)
        if viewer:
            acts[f"home, for {who}"] = lambda v=viewer: home(v)
        for name, wanted in filters.items():
            acts[f"{name}, for {who}"] = lambda v=viewer, w=wanted: history.audit(v, w, size=_PAGE)
    return acts | {"cycle": cycle}


async def _timed(act: Callable[[], Awaitable[object]]) -> float:
    began, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - began) < _ROUND_SECONDS:
        await act()
        count += 1
    return 1000 * elapsed / count


async def leave_pending(folder: str, count: int) -> None:
    async with opened(Path(folder)) as contender:
        for _ in range(count // 50):
            await asyncio.gather(*(contender.propose("Renew the certificate") for _ in range(50)))
        await contender.settled()


async def _idle(folder: Path, pending: int) -> dict[str, float]:
    async with served(folder) as bot:
        # After a start it checks its history again, in the background.
        async with asyncio.timeout(600):
            while await asyncio.to_thread(bot.process.cpu_percent, _IDLE_SECONDS) > _BUSY_PERCENT:
                continue
        bot.process.cpu_percent()
        await asyncio.sleep(_IDLE_SECONDS)
        cpu, memory = bot.process.cpu_percent(), bot.process.memory_info().rss
    return {"pending": pending, "megabytes": memory / 1e6, "cpu_percent": cpu}
