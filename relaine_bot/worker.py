"""Background work that is found in the database, so that a restart resumes it with no special case."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Hashable, Iterable
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from typing import Generic, NamedTuple, Protocol, TypeVar

from cachetools import TTLCache

from relaine_bot.errors import RelaineError
from relaine_bot.logs import log

Job = TypeVar("Job", bound=Hashable)
Find = Callable[[int], Awaitable[list[Job]]]
Do = Callable[[Job], Awaitable[object]]
Lease = Callable[[str], AbstractAsyncContextManager[bool]]

_POLL_SECONDS = 1.0
_NUDGE_SECONDS = 0.25
_HEAD_START_SECONDS = 1.0
_FIRST_RETRY_SECONDS = 1.0
_LONGEST_RETRY_SECONDS = 60.0
_GIVE_WAY_SECONDS = 0.1
_IDLE_TURN_SECONDS = 0.0005
_IDLE_TURNS = 3


class RetryLater(RelaineError):
    """Without `seconds`, the wait doubles with each failure."""

    def __init__(self, cause: str, *, seconds: float | None = None) -> None:
        super().__init__(cause)
        self.seconds = seconds


class Turns(Protocol[Job]):
    """For jobs that share something scarce. `find` may then return its limit for each such thing."""

    def choose(self, ready: list[Job], running: Collection[Job], room: int) -> list[Job]:
        """Which to begin now, of those last found. At most `room`."""

    def moments(self) -> Iterable[float]:
        """When it might choose otherwise, by `time.monotonic`."""


class _Rest(NamedTuple):
    until: float
    seconds: float


class Worker(Generic[Job]):
    """Runs each job that `find` returns until it no longer returns it.

    A job may be found once more just after it was done, so doing it twice must be harmless.

    With a `lease`, one process does a job at a time. The process that queued it gets a head start,
    because only that one may know where to send the answer.

    One that `gives_way` waits for a lull before each job, so that in a burst Slack is acknowledged first.
    """

    def __init__(
        self,
        name: str,
        find: Find[Job],
        do: Do[Job],
        *,
        at_once: int,
        lease: Lease | None = None,
        gives_way: bool = False,
        turns: Turns[Job] | None = None,
    ) -> None:
        self._name = name
        self._find = find
        self._do = do
        self._at_once = at_once
        self._lease = lease
        self._gives_way = gives_way
        self._turns = turns
        self._own: TTLCache[Job, None] = TTLCache(10_000, 60)
        # Jobs that another process queued, with the time at which its head start ends.
        self._others: dict[Job, float] = {}
        # What was waiting at the start is nobody's.
        self._is_recovering = True
        self._nudge: asyncio.TimerHandle | None = None
        self._running: dict[Job, asyncio.Task[None]] = {}
        self._resting: dict[Job, _Rest] = {}
        # Whether the last look left something for later. If not, the end of a job is no reason to look again.
        self._has_backlog = False
        self._woken = asyncio.Event()
        self._loop: asyncio.Task[None] | None = None

    def start(self) -> None:
        self._loop = asyncio.create_task(self._run(), name=self._name)

    def wake(self, *own: Job) -> None:
        """Look now. `own` are jobs that this process has just queued."""
        self._own.update(dict.fromkeys(own))
        self._woken.set()

    def nudge(self) -> None:
        """Look soon, in case the process that queued some work does not get to it."""
        loop = asyncio.get_running_loop()
        if self._nudge is None or self._nudge.when() < loop.time():
            self._nudge = loop.call_later(_NUDGE_SECONDS, self.wake)

    async def stop(self, *, grace_seconds: float = 0) -> None:
        """Use the grace to finish what is ready. The rest is found again at the next start."""
        await _cancel([self._loop] if self._loop else [])
        with suppress(TimeoutError):
            async with asyncio.timeout(grace_seconds):
                while grace_seconds and (await self._start_jobs() or self._running):
                    await asyncio.wait(self._running.values())
        await _cancel(list(self._running.values()))

    async def finish(self, *, grace_seconds: float) -> None:
        """Begin nothing more, and let what is under way come to its end."""
        await _cancel([self._loop] if self._loop else [])
        if self._running:
            await asyncio.wait(self._running.values(), timeout=grace_seconds)
        await self.stop()

    async def _run(self) -> None:
        while True:
            self._woken.clear()
            await self._start_jobs()
            now = time.monotonic()
            times = [*self._others.values(), *(rest.until for rest in self._resting.values())]
            times += self._turns.moments() if self._turns else ()
            waits = [moment - now for moment in times if moment > now]
            await wait_at_most(min([_POLL_SECONDS, *waits]), self._woken)

    async def _start_jobs(self) -> bool:
        self._has_backlog = True
        if len(self._running) >= self._at_once:
            return False
        # Jobs that keep failing, or that are another's, must not hide the ones behind them.
        limit = self._at_once + len(self._resting.keys() | self._others.keys())
        try:
            found = await self._find(limit)
        except Exception as error:
            self._report(error, None)
            return False
        if len(found) < limit:
            self._resting = {job: self._resting[job] for job in found if job in self._resting}
        now = time.monotonic()
        if self._lease and not self._is_recovering:
            self._others = {
                job: self._others.get(job, now + _HEAD_START_SECONDS)
                for job in found
                if job not in self._own and job not in self._running
            }
        self._is_recovering = self._is_recovering and len(found) >= limit
        ready = [
            job
            for job in found
            if job not in self._running and max(self._rest(job).until, self._others.get(job, 0)) <= now
        ]
        room = self._at_once - len(self._running)
        begun = self._turns.choose(ready, self._running, room) if self._turns else ready[:room]
        self._has_backlog = len(begun) < len(found) or len(found) >= limit
        for job in begun:
            if self._gives_way:
                await _lull()
            self._running[job] = asyncio.create_task(self._attempt(job))
        return bool(begun)

    def _rest(self, job: Job) -> _Rest:
        return self._resting.get(job, _Rest(0, 0))

    async def _attempt(self, job: Job) -> None:
        try:
            lease = self._lease(f"{self._name} {_name_of(job)}") if self._lease else nullcontext(True)
            async with lease as is_held:
                if is_held:
                    await self._do(job)
                    self._resting.pop(job, None)
                else:
                    self._resting[job] = _Rest(time.monotonic() + _POLL_SECONDS, 0)
        except Exception as error:
            self._report(error, job)
            backoff = min(max(self._rest(job).seconds * 2, _FIRST_RETRY_SECONDS), _LONGEST_RETRY_SECONDS)
            asked = error.seconds if isinstance(error, RetryLater) else None
            self._resting[job] = _Rest(time.monotonic() + (asked or backoff), backoff)
        finally:
            del self._running[job]
            if self._has_backlog or job in self._resting:
                self.wake()

    def _report(self, error: Exception, job: Job | None) -> None:
        if isinstance(error, RelaineError):
            log.warning("will_retry", worker=self._name, job=job, cause=str(error))
        else:
            log.error("will_retry", worker=self._name, job=job, exc_info=error)


async def wait_at_most(seconds: float, event: asyncio.Event) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


async def _lull() -> None:
    """Returns once the event loop has been idle for a few turns, or busy for too long."""
    limit, idle_turns = time.monotonic() + _GIVE_WAY_SECONDS, 0
    while idle_turns < _IDLE_TURNS and time.monotonic() < limit:
        began = time.thread_time()
        await asyncio.sleep(0)
        idle_turns = idle_turns + 1 if time.thread_time() - began < _IDLE_TURN_SECONDS else 0


def _name_of(job: Hashable) -> str:
    """The same in every process, whether the job's parts are enums or the strings that were stored."""
    return " ".join(map(str, job)) if isinstance(job, tuple) else str(job)


async def _cancel(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
