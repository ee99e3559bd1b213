"""The keys folder: private keys, trusted public keys and the latest head, all outside the database."""

import fcntl
import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from relaine_bot.errors import SettingsError
from relaine_bot.evidence.faults import BrokenLog
from relaine_bot.evidence.keys import Role, Signer, Trust
from relaine_bot.evidence.log import Head, Tip

TRUST_FILE = "trusted.json"
HEAD_FILE = "head.json"
SUMMARY_FILE = "summary"
# While a rotation is under way, this holds the whole of the folder as it will be.
NEXT_FOLDER = "next"

KEY_FILES = {role: f"{role}.key" for role in Role}

RECOVER_FOLDER = (
    f"If they are lost, put them back from a backup, all but its outdated {HEAD_FILE}, and run: relaine keys "
    "recover. With no backup, add --trust FILE, from `relaine keys show`."
)
RECOVER_TRUST = (
    "Put back a copy of it, such as the output of `relaine keys show` since the last rotation. With none, "
    "run: relaine keys recover"
)
_RECOVER_KEY = "Put that one file back from a backup. With no copy of it, run: relaine keys recover"
_RECOVER_HEAD = (
    "Do not put it back from a backup, since an old head would hide what was cut from the log after it. "
    "Stop Relaine, and run: relaine keys recover"
)
_LOCK_PATIENCE_SECONDS = 2.0
_LOCK_RETRY_SECONDS = 0.002
# One disk sector, rewritten in place, so that a crash leaves either the old head or the new.
_HEAD_FILE_SIZE = 512


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """An empty file that takes the place of `path` unless the body raises."""
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=path.parent) as folder:
        draft = Path(folder) / path.name
        draft.touch(mode=0o600)
        yield draft
        put_in_place(draft, path)


def write_private(path: Path, content: bytes) -> None:
    with drafted(path) as draft:
        draft.write_bytes(content)


def put_in_place(draft: Path, path: Path) -> None:
    sync(draft)
    draft.replace(path)
    sync(path.parent)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Keyring:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.summary_file = folder / SUMMARY_FILE
        if not folder.exists():
            raise SettingsError(f"There are no keys in {folder}. {RECOVER_FOLDER}")
        if (folder / NEXT_FOLDER).exists():
            raise SettingsError(
                "A change of the keys was interrupted. To finish it, run the same command again: "
                "relaine keys rotate, or relaine keys recover"
            )
        try:
            self.trust = Trust.parse((folder / TRUST_FILE).read_bytes())
        except (OSError, ValueError, RecursionError) as error:
            raise SettingsError(_trouble(str(folder / TRUST_FILE), error, RECOVER_TRUST)) from error
        self.head_file = HeadFile(folder / HEAD_FILE)
        try:
            self.head_file.read().verify(self.trust)
        except (OSError, ValueError, BrokenLog) as error:
            raise SettingsError(head_trouble(error)) from error

    @staticmethod
    def create(folder: Path) -> None:
        """Make a new installation's keys."""
        seeds, installation = new_seeds(), secrets.token_hex(16)
        trust = Trust(installation=installation, keys=tuple(Signer(*pair).public for pair in seeds.items()))
        head = Head.sign(Tip(0, installation), installation, Signer(Role.AUDIT, seeds[Role.AUDIT]))
        write_keys_folder(folder, seeds, trust, head)

    def signer(self, role: Role) -> Signer:
        path = self._folder / KEY_FILES[role]
        try:
            signer = read_signer(self._folder, role)
        except (OSError, ValueError) as error:
            raise SettingsError(_trouble(f"The {role} key in {path}", error, _RECOVER_KEY)) from error
        if not self.trust.is_current(signer):
            raise SettingsError(f"{path} is not this installation's current {role} key. {_RECOVER_KEY}")
        return signer


def read_signer(folder: Path, role: Role) -> Signer:
    return Signer(role, bytes.fromhex((folder / KEY_FILES[role]).read_text()))


def head_trouble(error: Exception) -> str:
    return _trouble(f"The log's head in keys/{HEAD_FILE}", error, _RECOVER_HEAD)


def _trouble(what: str, error: Exception, if_lost: str) -> str:
    if isinstance(error, BlockingIOError):
        return f"{what} is locked by another program. Relaine can go on once that lets go of it."
    if isinstance(error, OSError) and not isinstance(error, FileNotFoundError):
        advice = "Check the disk, and that this is the user who runs Relaine."
        return f"{what} cannot be used: {error.strerror or error}. {advice}"
    return f"{what} is missing or damaged. {if_lost}"


class HeadFile:
    """The furthest that the log is known to have reached. It only moves forward.

    Anyone who can read the file can lock it, so a wait for the lock ends in `BlockingIOError`.
    """

    def __init__(self, path: Path) -> None:
        self._path = path

    @classmethod
    def create(cls, path: Path, head: Head) -> "HeadFile":
        write_private(path, _padded(head))
        return cls(path)

    def read(self, *, patience: float = _LOCK_PATIENCE_SECONDS) -> Head:
        with self._locked(os.O_RDONLY, fcntl.LOCK_SH, patience) as file:
            return _parsed(os.read(file, _HEAD_FILE_SIZE))

    def advance(self, head: Head) -> None:
        # The file keeps its size, so only its bytes need to reach the disk, and not its folder's journal.
        with self._locked(os.O_RDWR | os.O_DSYNC, fcntl.LOCK_EX, _LOCK_PATIENCE_SECONDS) as file:
            kept = _parsed(os.read(file, _HEAD_FILE_SIZE))
            if head.position == kept.position and head.hash != kept.hash:
                raise BrokenLog(head.position, "it is not the one named by the head kept beside the keys")
            if head.position > kept.position and os.pwrite(file, _padded(head), 0) != _HEAD_FILE_SIZE:
                raise OSError("only part of it was written")

    @contextmanager
    def _locked(self, mode: int, lock: int, patience: float) -> Iterator[int]:
        file = os.open(self._path, mode)
        try:
            _lock(file, lock, patience)
            yield file
        finally:
            os.close(file)


def _lock(file: int, kind: int, patience: float) -> None:
    while True:
        try:
            return fcntl.flock(file, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            if (patience := patience - _LOCK_RETRY_SECONDS) < 0:
                raise
        time.sleep(_LOCK_RETRY_SECONDS)


# It is read before every commit and again after it.
_parsed = lru_cache(maxsize=1)(Head.model_validate_json)


def _padded(head: Head) -> bytes:
    return head.model_dump_json().encode().ljust(_HEAD_FILE_SIZE - 1) + b"\n"


def new_seeds() -> dict[Role, bytes]:
    return {role: secrets.token_bytes(32) for role in Role}


def write_keys_folder(folder: Path, seeds: Mapping[Role, bytes], trust: Trust, head: Head) -> None:
    """It appears whole or not at all."""
    draft = Path(tempfile.mkdtemp(prefix=".keys-", dir=folder.parent))
    try:
        for role, seed in seeds.items():
            write_private(draft / KEY_FILES[role], f"{seed.hex()}\n".encode())
        write_private(draft / TRUST_FILE, f"{trust.model_dump_json(indent=2, exclude_none=True)}\n".encode())
        HeadFile.create(draft / HEAD_FILE, head)
        draft.rename(folder)
        sync(folder.parent)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
