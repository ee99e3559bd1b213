"""The keys folder: private keys, trusted public keys and the latest head, all outside the database."""

import fcntl
import os
import secrets
import shutil
import tempfile
from pathlib import Path

from relaine_bot.custody.faults import BrokenLog
from relaine_bot.custody.keys import Role, Signer, Trust
from relaine_bot.custody.log import Head, Tip
from relaine_bot.errors import SettingsError

_RESTORE = "Put the keys folder back from a backup. Relaine never makes new keys for existing history."
# One disk sector, rewritten in place, so that a crash leaves either the old head or the new.
_HEAD_FILE_SIZE = 512


class Keyring:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        trusted = folder / "trusted.json"
        try:
            self.trust = Trust.model_validate_json(trusted.read_bytes())
        except (OSError, ValueError) as error:
            raise SettingsError(f"The trusted keys in {trusted} cannot be read. {_RESTORE}") from error
        self.head_file = HeadFile(folder / "head.json")
        try:
            self.head_file.read().verify(self.trust)
        except (OSError, ValueError, BrokenLog) as error:
            raise SettingsError(f"The log's head in {folder} is missing or damaged. {_RESTORE}") from error

    @staticmethod
    def create(folder: Path) -> None:
        """Make a new installation's keys. The folder appears whole or not at all."""
        draft = Path(tempfile.mkdtemp(prefix=".keys-", dir=folder.parent))
        try:
            signers = {}
            for role in Role:
                seed = secrets.token_bytes(32)
                _write_private(draft / f"{role}.key", f"{seed.hex()}\n".encode())
                signers[role] = Signer(role, seed)
            installation = secrets.token_hex(16)
            trust = Trust(installation=installation, keys=tuple(s.public for s in signers.values()))
            _write_private(draft / "trusted.json", trust.model_dump_json(indent=2).encode())
            head = Head.sign(Tip(0, installation), installation, signers[Role.AUDIT])
            _write_private(draft / "head.json", _padded(head))
            _sync_folder(draft)
            draft.rename(folder)
            _sync_folder(folder.parent)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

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

    def read(self) -> Head:
        with self._path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            return Head.model_validate_json(file.read())

    def advance(self, head: Head) -> None:
        with self._path.open("r+b", buffering=0) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            kept = Head.model_validate_json(file.read())
            if head.position == kept.position and head.hash != kept.hash:
                raise BrokenLog(head.position, "it is not the one named by the head kept beside the keys")
            if head.position > kept.position:
                os.pwrite(file.fileno(), _padded(head), 0)
                os.fsync(file.fileno())


def _padded(head: Head) -> bytes:
    return head.model_dump_json().encode().ljust(_HEAD_FILE_SIZE - 1) + b"\n"


def _write_private(path: Path, content: bytes) -> None:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
