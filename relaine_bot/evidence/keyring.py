"""The keys folder: private keys, trusted public keys and the latest head, all outside the database."""

import fcntl
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from relaine_bot.errors import InvalidInput, SettingsError
from relaine_bot.evidence.faults import BrokenLog
from relaine_bot.evidence.keys import Role, Signer, Trust
from relaine_bot.evidence.log import Head, Tip

TRUST_FILE = "trusted.json"
HEAD_FILE = "head.json"
SUMMARY_FILE = "summary"
# While a rotation is under way, this holds the whole of the folder as it will be.
NEXT_FOLDER = "next"

_RESTORE = "Put the keys folder back from a backup. Relaine never makes new keys for existing history."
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
        if (folder / NEXT_FOLDER).exists():
            raise SettingsError(
                "A rotation of the keys was interrupted. To finish it, run: relaine keys rotate"
            )
        try:
            self.trust = Trust.read(folder / TRUST_FILE)
        except InvalidInput as error:
            cause = f"The trusted keys in {folder / TRUST_FILE} cannot be read."
            raise SettingsError(f"{cause} {_RESTORE}") from error
        self.head_file = HeadFile(folder / HEAD_FILE)
        try:
            self.head_file.read().verify(self.trust)
        except (OSError, ValueError, BrokenLog) as error:
            raise SettingsError(f"The log's head in {folder} is missing or damaged. {_RESTORE}") from error

    @staticmethod
    def create(folder: Path) -> None:
        """Make a new installation's keys."""
        seeds, installation = new_seeds(), secrets.token_hex(16)
        trust = Trust(installation=installation, keys=tuple(Signer(*pair).public for pair in seeds.items()))
        head = Head.sign(Tip(0, installation), installation, Signer(Role.AUDIT, seeds[Role.AUDIT]))
        write_keys_folder(folder, seeds, trust, head)

    def signer(self, role: Role) -> Signer:
        path = self._folder / f"{role}.key"
        try:
            signer = Signer(role, bytes.fromhex(path.read_text()))
        except (OSError, ValueError) as error:
            raise SettingsError(f"The {role} key in {path} cannot be read. {_RESTORE}") from error
        trusted = self.trust.by_id.get(signer.key_id)
        if trusted is None or trusted.role is not role:
            raise SettingsError(f"{path} is not this installation's {role} key. {_RESTORE}")
        return signer


class HeadFile:
    """The furthest that the log is known to have reached. It only moves forward."""

    def __init__(self, path: Path) -> None:
        self._path = path

    @classmethod
    def create(cls, path: Path, head: Head) -> "HeadFile":
        write_private(path, _padded(head))
        return cls(path)

    def read(self) -> Head:
        with self._locked(os.O_RDONLY, fcntl.LOCK_SH) as file:
            return _parsed(os.read(file, _HEAD_FILE_SIZE))

    def advance(self, head: Head) -> None:
        # The file keeps its size, so only its bytes need to reach the disk, and not its folder's journal.
        with self._locked(os.O_RDWR | os.O_DSYNC, fcntl.LOCK_EX) as file:
            kept = _parsed(os.read(file, _HEAD_FILE_SIZE))
            if head.position == kept.position and head.hash != kept.hash:
                raise BrokenLog(head.position, "it is not the one named by the head kept beside the keys")
            if head.position > kept.position and os.pwrite(file, _padded(head), 0) != _HEAD_FILE_SIZE:
                raise OSError("The head was only partly written.")

    @contextmanager
    def _locked(self, mode: int, lock: int) -> Iterator[int]:
        file = os.open(self._path, mode)
        try:
            fcntl.flock(file, lock)
            yield file
        finally:
            os.close(file)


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
            write_private(draft / f"{role}.key", f"{seed.hex()}\n".encode())
        write_private(draft / TRUST_FILE, f"{trust.model_dump_json(indent=2, exclude_none=True)}\n".encode())
        HeadFile.create(draft / HEAD_FILE, head)
        draft.rename(folder)
        sync(folder.parent)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
