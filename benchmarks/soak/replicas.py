"""A `relaine serve` process that can be killed and started again, under a clock that is read from a file."""

import asyncio
import json
import multiprocessing
import os
import resource
import sys
from multiprocessing.connection import Connection
from pathlib import Path
from unittest.mock import patch

from benchmarks.soak import forked
from benchmarks.soak.notes import Notes
from tests.support.forks import fork

_FAKED_TIME = {"FAKETIME_NO_CACHE": "1", "FAKETIME_DONT_FAKE_MONOTONIC": "1", "NO_FAKE_STAT": "1"}
# Or each thread that waits for the GIL spins.
_FAKED_TIME["FAKETIME_FORCE_MONOTONIC_FIX"] = "0"
_STARTS = 30
_STORE_TROUBLES = (
    "The database failed",
    "The PostgreSQL server in",
    "Relaine's temporary file failed",
    "The log's head in keys/head.json cannot be used: File too large",
)


def start_fork_server() -> None:
    """Every server and command is a fork of it. The soak's own process keeps the true time."""
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    if not library:
        sys.exit("The soak's jumping clock needs libfaketime. On Debian: apt-get install libfaketime")
    multiprocessing.set_forkserver_preload(["tests.support.preloaded", forked.__name__])
    with patch.dict(os.environ, _FAKED_TIME | {"LD_PRELOAD": str(library)}):
        fork(int).join()


def with_clock(file: Path) -> dict[str, str]:
    return _FAKED_TIME | {"FAKETIME_TIMESTAMP_FILE": str(file)}


class Replica:
    def __init__(self, data: Path, notes: Notes) -> None:
        self.data = data
        # None while it is down.
        self.url: str | None = None
        # How often its log has said that it could not store something.
        self.complaints = 0
        self._notes = notes
        self._process: multiprocessing.Process | None = None
        self._log = data.with_suffix(".log")

    @property
    def is_alive(self) -> bool:
        return bool(self._process and self._process.is_alive())

    async def start(self, environment: dict[str, str]) -> None:
        """Like a service manager, it tries again: a start ends if Slack or the database is away."""
        for _ in range(_STARTS):
            reader, writer = multiprocessing.Pipe(duplex=False)
            with writer:
                self._process = fork(forked.serve, environment, writer)
            self._reading = asyncio.create_task(self._read_log(reader))
            while not (self.url or self._reading.done()):
                await asyncio.sleep(0.05)
            if self.url:
                return
            self._notes.count("operations", "start_tried_again")
            await asyncio.sleep(1)
        raise RuntimeError(f"Relaine does not start. See {self._log}.")

    async def kill(self) -> None:
        self.url = None
        if self._process:
            self._process.kill()
            await self._reading
            await asyncio.to_thread(self._process.join)

    def signal(self, number: int) -> None:
        if self.url and self.is_alive:
            os.kill(self._process.pid, number)

    def limit_files(self, size: int = resource.RLIM_INFINITY) -> None:
        """The kernel refuses this process and its children any write past that, so no real disk is filled."""
        if self.is_alive:
            resource.prlimit(self._process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    async def _read_log(self, pipe: Connection) -> None:
        lines = asyncio.StreamReader(limit=2**20)
        await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), pipe)
        with self._log.open("ab", buffering=0) as kept:
            async for line in lines:
                kept.write(line)
                # A kill can cut the last line short.
                if line.endswith(b"\n"):
                    self._heed(line.decode(errors="replace").strip())
        if self.url:
            self.url = None
            self._notes.errors.append(f"{self.data.name} ended by itself.")

    def _heed(self, line: str) -> None:
        if not line.startswith("{"):
            if self.url or "Traceback" in line:
                self._notes.errors.append(line)
            return
        entry = json.loads(line)
        if entry["event"] == "started":
            self.url = f"http://127.0.0.1:{entry['port']}"
        elif entry.get("cause", "").startswith(_STORE_TROUBLES):
            self.complaints += 1
        elif entry["level"] == "error" and entry["event"] != "rules_not_taken_up":
            causes = [f"{it['type']} at {it['frames'][-1:]}" for it in entry.get("exception", [])]
            self._notes.errors.append(f"{entry['event']}: {causes or line}")
