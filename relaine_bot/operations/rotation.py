"""Replaces every key. The old keys sign the new, and the log records where the new take over.

The new folder is first written whole to `keys/next/`, and while that exists nothing else opens the keys. The
commit of the event decides: run again after a crash, this installs that folder or throws it away.
"""

import shutil
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from relaine_bot.errors import InvalidInput, SettingsError
from relaine_bot.evidence import OPERATOR, CustodyFault, Head, Label, Role, Signer, Tip, Trust, keyring
from relaine_bot.evidence.faults import AFTER_A_BROKEN_LOG
from relaine_bot.evidence.keys import Succession
from relaine_bot.ledger import EventKind, Transaction, Verified
from relaine_bot.ledger.following import FollowedLog
from relaine_bot.ledger.vault import Vault
from relaine_bot.store.connection import Connection, writing
from relaine_bot.store.events import Events
from relaine_bot.store.outbox import AUDIT_CHANNEL, Letter, Topic
from relaine_bot.store.reading import Tables


class Successors:
    """A new key for each role."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._seeds = keyring.new_seeds()
        self.signers = {role: Signer(role, seed) for role, seed in self._seeds.items()}

    async def take_over(
        self, tx: Transaction, trust: Trust, old: Sequence[Signer], lost: Sequence[str] = ()
    ) -> Trust:
        """From the next event on. `lost` names the files that made it necessary."""
        position, previous = tx.tip.position + 1, tx.tip.hash
        keys = tuple(
            it.public.model_copy(update={"first_position": position}) for it in self.signers.values()
        )
        succession = Succession(
            installation=trust.installation, position=position, previous=previous, keys=keys
        )
        if not (later := trust.after(succession.signed_by(old), is_vouched_for=True)):
            raise SettingsError(f"{self._folder / keyring.TRUST_FILE} was edited. {keyring.RECOVER_TRUST}")
        kind, reason = (EventKind.RECOVERY, " ".join(lost)) if lost else (EventKind.ROTATION, "rotated")
        digest = Label.SUCCESSION.digest(succession.body)
        await tx.record(kind, OPERATOR, setting="keys", setting_hash=digest, reason=reason)
        await tx.send(Letter(" ".join([str(position), *lost]), Topic.KEYS_REPLACED, AUDIT_CHANNEL))
        for execution in (signer for signer in old if signer.role is Role.EXECUTION):
            await Vault(execution).hand_over(tx, Vault(self.signers[Role.EXECUTION]))
        return later

    def set_aside(self, trust: Trust, tip: Tip) -> Head:
        """The last thing before the commit."""
        head = Head.sign(tip, trust.installation, self.signers[Role.AUDIT])
        keyring.write_keys_folder(self._folder / keyring.NEXT_FOLDER, self._seeds, trust, head)
        return head


async def rotate_keys(folder: Path, connection: Connection, now: datetime) -> Trust:
    """No server may be running. After an interrupted rotation, this finishes it and begins no other."""
    if not finish_interrupted(folder, await Events(connection).head()):
        await _commit(folder, connection, now)
        install(folder)
    return keyring.Keyring(folder).trust


def finish_interrupted(folder: Path, stored: Head | None) -> bool:
    """True if keys that the database already knows were waiting, and are now in place."""
    coming = folder / keyring.NEXT_FOLDER
    _sweep(folder)
    if not coming.exists():
        return False
    if _was_committed(folder, stored):
        install(folder)
        return True
    _remove(coming)
    return False


def install(folder: Path) -> None:
    coming = folder / keyring.NEXT_FOLDER
    # The list of keys goes first, as the sign that there is no way back.
    for path in sorted(coming.iterdir(), key=lambda path: path.name != keyring.TRUST_FILE):
        keyring.write_private(folder / path.name, path.read_bytes())
    # The retired audit key signed it.
    (folder / keyring.SUMMARY_FILE).unlink(missing_ok=True)
    _remove(coming)


async def _commit(folder: Path, connection: Connection, now: datetime) -> None:
    ring, successors, tables = keyring.Keyring(folder), Successors(folder), Tables(connection)
    old = [ring.signer(role) for role in Role]
    log = FollowedLog(ring.trust, ring.signer(Role.AUDIT), ring.head_file)
    async with writing(connection):
        tip = await log.catch_up(tables)
        if log.fault:
            raise CustodyFault(f"{log.fault} {AFTER_A_BROKEN_LOG}")
        tx = Transaction(tables, Verified(ring.trust), log, now, tip)
        trust = await successors.take_over(tx, ring.trust, old)
        await tx.events.set_head(successors.set_aside(trust, tx.tip))


def _was_committed(folder: Path, stored: Head | None) -> bool:
    coming, installed = folder / keyring.NEXT_FOLDER / keyring.TRUST_FILE, folder / keyring.TRUST_FILE
    try:
        audit = Trust.read(coming).current[Role.AUDIT]
    except InvalidInput as error:
        advice = f"Move {coming.parent} out of the keys folder, and run: relaine keys recover"
        raise SettingsError(f"The keys that were about to take over are damaged. {advice}") from error
    is_installed = installed.exists() and installed.read_bytes() == coming.read_bytes()
    return is_installed or (stored is not None and stored.key_id == audit.id)


def _remove(coming: Path) -> None:
    """Renamed first, so that a crash never leaves half of it."""
    coming.rename(coming.with_name(".keys-removed"))
    keyring.sync(coming.parent)
    _sweep(coming.parent)


def _sweep(folder: Path) -> None:
    """A killed process leaves its drafts, which may hold private keys."""
    for draft in (*folder.glob(".keys-*"), *folder.glob(".draft-*")):
        shutil.rmtree(draft)
