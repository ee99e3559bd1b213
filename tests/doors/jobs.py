"""`relaine` as a shell or a CI runner starts it: in a session of its own, with a terminal or without."""

import asyncio
import fcntl
import os
import signal
import termios
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

from tests.support.forks import fork, run_main


class Job:
    def __init__(self, folder, arguments, stdin="", terminal=None):
        self._streams = Path(mkdtemp(dir=folder))
        (self._streams / "in").write_text(stdin)
        for name in ("out", "err"):
            (self._streams / name).touch()
        self._process = fork(_begin, folder, self._streams, terminal, dict(os.environ), arguments)
        self.pid = self._process.pid

    @property
    def out(self):
        return (self._streams / "out").read_text()

    @property
    def err(self):
        return (self._streams / "err").read_text()

    async def says(self, words):
        await _until(lambda: words in self.out + self.err)

    async def status(self):
        await _until(lambda: self._process.exitcode is not None)
        return self._process.exitcode

    def kill(self):
        if self._process.exitcode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)


async def _until(holds):
    async with asyncio.timeout(30):
        while not holds():
            await asyncio.sleep(0.02)


def _begin(folder, streams, terminal, environment, arguments):
    os.setsid()
    os.chdir(folder)
    # The suite itself may have been started in the background, or under nohup.
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    for number, path in enumerate((terminal or streams / "in", streams / "out", streams / "err")):
        os.dup2(os.open(path, os.O_RDWR), number)
    if terminal:
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    run_main(environment, arguments)
