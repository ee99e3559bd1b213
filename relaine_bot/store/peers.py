"""What processes that share a database know of each other, apart from what they store.

None of it guards an effect, which only a transaction can do. It keeps them from doing the same work twice.
"""

import fcntl
import hashlib
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

from relaine_bot.errors import SettingsError
from relaine_bot.store.connection import Connection


class OthersRunning(SettingsError):
    def __init__(self) -> None:
        super().__init__("Relaine is running. Stop every `relaine serve` first.")


class UnderMaintenance(SettingsError):
    def __init__(self) -> None:
        super().__init__("Relaine is being moved, restored or given new keys. Try again when that is done.")


class Peers:
    """As it is here, for a process that has the database to itself."""

    def __init__(self) -> None:
        # Called when another process may have committed.
        self.on_news: Callable[[], None] = lambda: None

    @asynccontextmanager
    async def lease(self, job: str) -> AsyncIterator[bool]:
        """Yields whether this process has the job to itself. The lease ends with the process."""
        yield True

    async def announce(self, transaction: Connection) -> None:
        """Tell the others, if and when this transaction commits."""

    def start_serving(self) -> bool:
        """True only if it is certain that no other process is serving."""
        return True

    async def hold_rules(self, digest: str) -> None:
        """Let it be known which rulebook this process holds, until it holds another or ends."""

    async def any_holds_other_rules(self, digest: str) -> bool:
        return False


class FolderPeers(Peers):
    """Processes on one machine, with one SQLite file. They hear of each other only by looking."""

    def __init__(self, folder: Path, until_closed: ExitStack) -> None:
        super().__init__()
        self._folder = folder
        self._until_closed = until_closed
        self._rules = until_closed.enter_context(ExitStack())
        folder.mkdir(exist_ok=True, mode=0o700)
        self._leases = until_closed.enter_context((folder / "leases").open("ab"))

    @asynccontextmanager
    async def lease(self, job: str) -> AsyncIterator[bool]:
        """A lock on one byte of an empty file, which costs far less than a file for each job."""
        is_held, byte = False, job_number(job)
        with suppress(BlockingIOError, PermissionError):
            fcntl.lockf(self._leases, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
            is_held = True
        try:
            yield is_held
        finally:
            fcntl.lockf(self._leases, fcntl.LOCK_UN, 1, byte)

    def start_serving(self) -> bool:
        file = self._until_closed.enter_context((self._folder / "serving").open("ab"))
        is_alone = try_lock(file.fileno(), fcntl.LOCK_EX)
        fcntl.flock(file, fcntl.LOCK_SH)
        return is_alone

    async def hold_rules(self, digest: str) -> None:
        self._rules.close()
        fcntl.flock(self._rules.enter_context((self._folder / f"rules-{digest}").open("ab")), fcntl.LOCK_SH)

    async def any_holds_other_rules(self, digest: str) -> bool:
        for path in self._folder.glob("rules-*"):
            with path.open("rb") as file:
                if path.name != f"rules-{digest}" and not try_lock(file.fileno(), fcntl.LOCK_EX):
                    return True
        return False


def try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def job_number(job: str) -> int:
    return int.from_bytes(hashlib.sha256(job.encode()).digest()[:7])
