"""Puts the enrolment and the removal of a passkey on the record, and tells of each."""

from relaine_bot.actions.enrolment import enrolled_by
from relaine_bot.domain import Proposal
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import OPERATOR, Actor
from relaine_bot.evidence.keys import EnrolledPasskey
from relaine_bot.ledger.held_keys import add_key, revoke_key
from relaine_bot.ledger.transaction import Transaction
from relaine_bot.store.outbox import AUDIT_CHANNEL, Letter, Topic


async def enrol(tx: Transaction, enrolment: Proposal) -> None:
    """In the transaction that signs its receipt. Its person hears of that, as of any outcome."""
    key = enrolled_by(enrolment.snapshot)
    # A key that is on the record keeps its place there, and one that was removed stays removed.
    if key.setting not in tx.memory.settings:
        await add_key(tx, key, enrolment.requester)
        await tx.send(Letter(f"{key.person} {key.code}", Topic.PASSKEY_ENROLLED, AUDIT_CHANNEL))


async def remove(tx: Transaction, code: str, by: Actor = OPERATOR) -> EnrolledPasskey:
    key = next((key for key in tx.trust.passkeys if key.code == code.strip().upper()), None)
    if key is None or key.is_revoked:
        raise InvalidInput(f"No enrolled passkey has the code {code!r}. `relaine passkey list` shows them.")
    await revoke_key(tx, key, by)
    for recipient in (AUDIT_CHANNEL, key.person):
        await tx.send(Letter(f"{key.person} {key.code}", Topic.PASSKEY_REMOVED, recipient))
    return key
