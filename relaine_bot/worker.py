"""Background work that is found in the database, so that a restart resumes it with no special case."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from typing import Generic, NamedTuple, TypeVar

import structlog

from relaine_bot.errors import RelaineError

Job = TypeVar("Job", bound=Hashable)

_POLL_SECONDS = 1.0
_FIRST_RETRY_SECONDS = 1.0
_LONGEST_RETRY_SECONDS = 60.0

log = structlog.get_logger()


class RetryLater(RelaineError):
    """Without `seconds`, the wait doubles with each failure."""

    def __init__(self, cause: str, *, seconds: float | None = None) -> None:
        super().__init__(cause)
        self.seconds = seconds


class _Rest(NamedTuple):
    until: float
    seconds: float


class Worker(Generic[Job]):
    """Runs each job that `find` returns until it no longer returns it.

    A job may be found once more just after it was done, so doing it twice must be harmless.
    """

    def __init__(
        self,
        name: str,
        find: Callable[[int], Awaitable[list[Job]]],
        do: Callable[[Job], Awaitable[object]],
        *,
        at_once: int,
    ) -> None:
        self._name = name
        self._find = find
        self._do = do
        self._at_once = at_once
        self._running: dict[Job, asyncio.Task[None]] = {}
        self._resting: dict[Job, _Rest] = {}
        self._woken = asyncio.Event()
        self._loop: asyncio.Task[None] | None = None

    def start(self) -> None:
        self._loop = asyncio.create_task(self._run(), name=self._name)

    def wake(self) -> None:
        self._woken.set()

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
            waits = [rest.until - now for rest in self._resting.values() if rest.until > now]
            with suppress(TimeoutError):
                async with asyncio.timeout(min([_POLL_SECONDS, *waits])):
                    await self._woken.wait()

    async def _start_jobs(self) -> bool:
        if len(self._running) >= self._at_once:
            return False
        # Jobs that keep failing must not hide the ones behind them.
        limit = self._at_once + len(self._resting)
        try:
            found = await self._find(limit)
        except Exception as error:
            self._report(error, None)
            return False
        if len(found) < limit:
            self._resting = {job: self._resting[job] for job in found if job in self._resting}
        now = time.monotonic()
        ready = [job for job in found if job not in self._running and self._rest(job).until <= now]
        for job in ready[: self._at_once - len(self._running)]:
            self._running[job] = asyncio.create_task(self._attempt(job))
        return bool(ready)

    def _rest(self, job: Job) -> _Rest:
        return self._resting.get(job, _Rest(0, 0))

    async def _attempt(self, job: Job) -> None:
        try:
            await self._do(job)
            self._resting.pop(job, None)
        except Exception as error:
            self._report(error, job)
            backoff = min(max(self._rest(job).seconds * 2, _FIRST_RETRY_SECONDS), _LONGEST_RETRY_SECONDS)
            asked = error.seconds if isinstance(error, RetryLater) else None
            self._resting[job] = _Rest(time.monotonic() + (asked or backoff), backoff)
        finally:
            del self._running[job]
            self.wake()

    def _report(self, error: Exception, job: Job | None) -> None:
        if isinstance(error, RelaineError):
            log.warning("will_retry", worker=self._name, job=job, cause=str(error))
        else:
            log.error("will_retry", worker=self._name, job=job, exc_info=error)


async def _cancel(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
