"""Records the public halves of keys that others hold. Each is a setting of the log, and has no row.

So they follow the log to every replica, backup and database, and outlast a rotation of Relaine's own keys.
"""

from collections.abc import Collection
from contextlib import closing

from relaine_bot.evidence import OPERATOR, Actor, Role, Trust
from relaine_bot.evidence.canonical import canonical
from relaine_bot.evidence.keyring import Keyring
from relaine_bot.evidence.keys import HeldKey
from relaine_bot.ledger.following import follow_log, read_kept_head
from relaine_bot.ledger.memory import Memory
from relaine_bot.ledger.summary import read_summary
from relaine_bot.ledger.transaction import EventKind, Transaction
from relaine_bot.store.reading import Database


async def add_key(tx: Transaction, key: HeldKey, by: Actor) -> None:
    """It counts from the event that records it."""
    await _record(tx, key.model_copy(update={"first_position": tx.tip.position + 1}), by, "added")


async def revoke_key(tx: Transaction, key: HeldKey, by: Actor, reason: str = "revoked") -> None:
    """`key` is as `tx.trust` has it. What the log took in before this event still verifies."""
    await _record(tx, key.model_copy(update={"last_position": tx.tip.position}), by, reason)


async def revoke_again(tx: Transaction, revoked: Collection[str]) -> None:
    """A backup must not bring back a key that was revoked since. `revoked` are their settings."""
    for key in tx.trust.held:
        if key.setting in revoked and not key.is_revoked:
            await revoke_key(tx, key, OPERATOR)


async def logged_trust(database: Database, keyring: Keyring) -> Trust:
    """For a process that only reads. Raises `BrokenLog`."""
    trust = keyring.trust
    summary = read_summary(keyring.summary_file, trust.current[Role.AUDIT])
    kept = (await read_kept_head(keyring.head_file)).tip
    with closing(Memory(trust.installation)) as memory:
        async with database.read() as tables:
            if summary and await tables.events.holds(summary.tip):
                memory.tip, memory.settings = summary.tip, summary.settings
            await follow_log(memory, tables, trust, kept)
        return trust.with_held(memory.settings)


async def _record(tx: Transaction, key: HeldKey, by: Actor, reason: str) -> None:
    if tx.log_fault:
        raise tx.log_fault
    whole = canonical(key.to_json()).decode()
    await tx.record(EventKind.KEY, by, setting=key.setting, setting_hash=whole, reason=reason)
