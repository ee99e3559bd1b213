"""What goes wrong during the soak. Every fault is aimed at a process or a server that the soak started."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import cycle

from benchmarks.soak.installation import Installation

_SLACK_METHODS = (
    "chat.postMessage",
    "chat.update",
    "users.info",
    "conversations.open",
    "conversations.history",
)
_MINUTE, _HOUR = 60, 3600

# Says whether it was seen to take effect.
Act = Callable[[], Awaitable[bool]]


@contextmanager
def lasting(site: Installation, kind: str) -> Iterator[None]:
    site.struck_until[kind] = math.inf
    try:
        yield
    finally:
        site.struck_until[kind] = time.monotonic()


async def in_turn(site: Installation, acts: Sequence[Act], mean_gap: int, calm: asyncio.Event) -> None:
    """Paced by the cycles begun, so that a slow machine meets as many as a fast one."""
    for act in cycle(site.chance.sample(acts, len(acts))):
        due = site.cycles_begun + site.chance.randint(1, 2 * mean_gap)
        await site.watch.until(lambda due=due: site.cycles_begun >= due or calm.is_set())
        if calm.is_set():
            return
        with lasting(site, act.__name__):
            took_effect = await act()
        site.notes.count("faults_made", act.__name__)
        site.notes.count("faults_felt", act.__name__, took_effect)


class Saboteur:
    def __init__(self, site: Installation) -> None:
        self._site, self._chance = site, site.chance
        self.faults = [self.kill] * 4 + [self.slack] * 4 + [self.lock, self.full_disk] * 2
        self.faults += [self.reconnect, self.target_lock]
        self.faults += [self.cut, self.database_crash] * 2 if site.database.url else []
        self.jumps = [self.clock_ahead, self.clock_behind]

    async def kill(self) -> bool:
        replica = self._chance.choice(self._site.replicas)
        await self._aim()
        was_alive = replica.is_alive
        await replica.kill()
        await self._site.start(replica)
        return was_alive

    async def slack(self) -> bool:
        faults, method = self._site.ws.faults, self._chance.choice(_SLACK_METHODS)
        errors = self._site.notes.counts["slack_calls"]
        before = errors["internal_error"]
        faults.fail(self._chance.choice(_SLACK_METHODS[:2]), status=500)
        match self._chance.randrange(4):
            case 0:
                faults.fail(method, status=500, times=3)
            case 1:
                faults.fail(method, status=429, retry_after=1)
            case 2:
                faults.drop_after_accepting(method, times=2)
                faults.drop_after_accepting("chat.postMessage")
            case 3:
                faults.delay(method, 3, times=2)
        await asyncio.sleep(2)
        return errors["internal_error"] > before

    async def reconnect(self) -> bool:
        ws = self._site.ws
        was_connected = ws.connections > 0
        ws.faults.refuse_handshakes(1)
        await ws.ask_reconnect()
        return was_connected

    async def lock(self) -> bool:
        await self._aim()
        return await self._troubles(self._hold("relaine"))

    async def target_lock(self) -> bool:
        """Of the database that SQL actions change. It is held until one of them gives up, if one comes."""
        watch, seen = self._site.watch, len(self._site.watch.events)

        def has_given_up() -> bool:
            unsent = (it for it in watch.events[seen:] if it["reason"] == "not_sent")
            return any("sql" in str(it["action"]) for it in unsent)

        async with self._site.database.locked("shop"):
            with suppress(TimeoutError):
                async with asyncio.timeout(12):
                    await watch.until(has_given_up)
        return has_given_up()

    async def full_disk(self) -> bool:
        """On PostgreSQL it is a replica's own disk, with its keys and its copy of the log's head."""
        replica = self._chance.choice(self._site.replicas)
        await self._aim()
        replica.limit_files(self._chance.choice([0, 0, 4096]))
        try:
            return await self._troubles(asyncio.sleep(self._chance.uniform(1, 4)))
        finally:
            replica.limit_files()

    async def cut(self) -> bool:
        await self._aim()
        return await self._site.database.cut() > 0

    async def database_crash(self) -> bool:
        await self._aim()
        return await self._troubles(self._site.database.crash(self._chance.uniform(0, 2)))

    async def clock_ahead(self) -> bool:
        """The longest jump expires all that waits, and opens a new day's budgets."""
        return await self._jump(self._chance.choice([10 * _MINUTE, 2 * _HOUR, 26 * _HOUR]))

    async def clock_behind(self) -> bool:
        return await self._jump(-self._chance.choice([10 * _MINUTE, 2 * _HOUR, 26 * _HOUR]))

    async def _jump(self, seconds: int) -> bool:
        """And is put right. It took effect if Relaine signed the wrong time meanwhile."""
        await self._aim()
        self._site.set_clock(seconds)
        await asyncio.sleep(self._chance.uniform(4, 12))
        signed = datetime.fromisoformat(self._site.watch.events[-1]["at"]).timestamp()
        self._site.set_clock(0)
        return abs(signed - seconds - time.time()) < _MINUTE

    async def _aim(self) -> None:
        """Waits until a call is likely to be somewhere between its decision and its receipt."""
        self._site.stirred.clear()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._site.stirred.wait(), 3)
        await asyncio.sleep(self._chance.uniform(0, self._chance.choice([0.03, 0.1, 0.3])))

    async def _hold(self, database: str) -> None:
        async with self._site.database.locked(database):
            await asyncio.sleep(self._chance.uniform(1, 4.5))

    async def _troubles(self, fault: Awaitable[None]) -> bool:
        """Whether a replica said meanwhile that it could not store something."""
        before = sum(replica.complaints for replica in self._site.replicas)
        await fault
        return sum(replica.complaints for replica in self._site.replicas) > before
