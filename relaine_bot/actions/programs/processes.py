"""Runs an operator's program in a process group of its own, of which nothing outlives the call."""

import asyncio
import os
import signal
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import cast

OUTPUT_MAX_BYTES = 64 * 1024

# For the group to tidy up after SIGTERM, and for a child such as `tee` to pass on the last lines.
_GRACE_SECONDS = 0.5
# Its input ends when Relaine does, also by SIGKILL. An orphan could act after its doubt had been settled.
_WATCHDOG = "import os, sys\nfor group in sys.stdin.read().split(): os.killpg(int(group), 9)"


class NotStarted(Exception):
    """A proof that nothing ran. Its message names a path, which may hold a secret."""


@dataclass(frozen=True)
class Output:
    """The end of what was written to one stream."""

    text: str
    is_cut: bool


@dataclass(frozen=True)
class Ended:
    # None at the time limit. Below zero, the signal that killed it.
    status: int | None
    stdout: Output
    stderr: Output


async def run(
    arguments: Sequence[str], stdin: bytes, environment: Mapping[str, str], folder: Path, seconds: float
) -> Ended:
    """Raises `NotStarted`."""
    loop, words = asyncio.get_running_loop(), [argument.encode() for argument in arguments]
    async with AsyncExitStack() as stack:
        try:
            enlist = await stack.enter_async_context(_watchdog())
            process, listener = await loop.subprocess_exec(
                _Listener, *words, env=environment, cwd=folder, start_new_session=True, preexec_fn=enlist
            )
        except OSError as error:
            about = f"{os.fsdecode(error.filename)}: " if error.filename else ""
            raise NotStarted(f"{about}{error.strerror}") from None
        stack.push_async_callback(_end, process, listener)
        feed = cast(asyncio.WriteTransport, process.get_pipe_transport(0))
        feed.write(stdin)
        feed.write_eof()
        await asyncio.wait([listener.exited], timeout=seconds)
        if (status := process.get_returncode()) is None:
            _signal(process.get_pid(), signal.SIGTERM)
        await asyncio.wait([listener.drained], timeout=_GRACE_SECONDS)
    return Ended(status, listener.output(1), listener.output(2))


class _Listener(asyncio.SubprocessProtocol):
    """Tells an exit from the end of the output, which a child that keeps the pipe open puts off for good."""

    def __init__(self) -> None:
        loop = asyncio.get_running_loop()
        self.exited: asyncio.Future[None] = loop.create_future()
        self.drained: asyncio.Future[None] = loop.create_future()
        self._tails = {1: b"", 2: b""}

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._tails[fd] = (self._tails[fd] + data)[-OUTPUT_MAX_BYTES - 1 :]

    def process_exited(self) -> None:
        self.exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set_result(None)

    def output(self, fd: int) -> Output:
        return Output(self._tails[fd].decode(errors="replace"), len(self._tails[fd]) > OUTPUT_MAX_BYTES)


async def _end(process: asyncio.SubprocessTransport, listener: _Listener) -> None:
    _signal(process.get_pid(), signal.SIGKILL)
    await asyncio.wait([listener.exited], timeout=_GRACE_SECONDS)
    with suppress(PermissionError):
        process.close()


@asynccontextmanager
async def _watchdog() -> AsyncIterator[Callable[[], object]]:
    """Yields what the child calls before it becomes the program, so that it never runs unwatched.

    That is one write, which takes no lock that another thread could have held at the fork.
    """
    dog = await asyncio.create_subprocess_exec(
        sys.executable, "-ISc", _WATCHDOG, stdin=PIPE, stderr=DEVNULL, start_new_session=True
    )
    leash = cast(asyncio.StreamWriter, dog.stdin).get_extra_info("pipe").fileno()
    try:
        yield lambda: os.write(leash, b"%d" % os.getpid())
    finally:
        if dog.returncode is None:
            _signal(dog.pid, signal.SIGKILL)
        await dog.wait()


def _signal(group: int, number: signal.Signals) -> None:
    # The group is gone, or has become another user's through sudo.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
