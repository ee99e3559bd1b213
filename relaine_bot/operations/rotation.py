"""Replaces every key. The old keys sign the new, and the log records where the new take over.

The new folder is first written whole to `keys/next/`, and while that exists nothing else opens the keys. The
commit of the event decides: run again after a crash, this installs that folder or throws it away.
"""

import shutil
from datetime import datetime
from pathlib import Path

from relaine_bot.errors import SettingsError
from relaine_bot.evidence import OPERATOR, Head, Label, Role, Signer, Trust, keyring
from relaine_bot.evidence.keys import Succession
from relaine_bot.ledger import EventKind, Transaction, Verified
from relaine_bot.ledger.following import FollowedLog
from relaine_bot.store.connection import Connection, writing
from relaine_bot.store.events import Events
from relaine_bot.store.reading import Tables


async def rotate_keys(folder: Path, connection: Connection, now: datetime) -> Trust:
    """No server may be running. After an interrupted rotation, this finishes it and begins no other."""
    coming = folder / keyring.NEXT_FOLDER
    _sweep(folder)
    if coming.exists() and not await _was_committed(folder, Events(connection)):
        _remove(coming)
    if not coming.exists():
        await _commit(folder, connection, now)
    # The list of keys goes first, as the sign that there is no way back.
    for path in sorted(coming.iterdir(), key=lambda path: path.name != keyring.TRUST_FILE):
        keyring.write_private(folder / path.name, path.read_bytes())
    # The retired audit key signed it.
    (folder / keyring.SUMMARY_FILE).unlink(missing_ok=True)
    _remove(coming)
    return keyring.Keyring(folder).trust


async def _commit(folder: Path, connection: Connection, now: datetime) -> None:
    ring, seeds = keyring.Keyring(folder), keyring.new_seeds()
    old = {role: ring.signer(role) for role in Role}
    new = {role: Signer(role, seed) for role, seed in seeds.items()}
    log, tables = FollowedLog(ring.trust, old[Role.AUDIT], ring.head_file), Tables(connection)
    installation = ring.trust.installation
    async with writing(connection):
        tip = await log.catch_up(tables)
        if log.fault:
            raise log.fault
        position = tip.position + 1
        keys = tuple(signer.public.model_copy(update={"first_position": position}) for signer in new.values())
        succession = Succession(installation=installation, position=position, previous=tip.hash, keys=keys)
        if not (trust := ring.trust.after(succession.signed_by(old.values()))):
            raise SettingsError(f"{folder / keyring.TRUST_FILE} does not list these keys as current.")
        tx = Transaction(tables, Verified(ring.trust), log, now, tip)
        digest = Label.SUCCESSION.digest(succession.body)
        await tx.record(EventKind.ROTATION, OPERATOR, setting="keys", setting_hash=digest, reason="rotated")
        head = Head.sign(tx.tip, installation, new[Role.AUDIT])
        await tx.events.set_head(head)
        keyring.write_keys_folder(folder / keyring.NEXT_FOLDER, seeds, trust, head)


async def _was_committed(folder: Path, events: Events) -> bool:
    coming = keyring.Keyring(folder / keyring.NEXT_FOLDER)
    is_installed = Trust.read(folder / keyring.TRUST_FILE) == coming.trust
    return is_installed or await events.tip() == coming.head_file.read().tip


def _remove(coming: Path) -> None:
    """Renamed first, so that a crash never leaves half of it."""
    coming.rename(coming.with_name(".keys-removed"))
    keyring.sync(coming.parent)
    _sweep(coming.parent)


def _sweep(folder: Path) -> None:
    """A killed process leaves its drafts, which may hold private keys."""
    for draft in (*folder.glob(".keys-*"), *folder.glob(".draft-*")):
        shutil.rmtree(draft)
