"""Puts proposals that were begun together on one card."""

import json

from relaine_bot.domain import Proposal, Status
from relaine_bot.domain.formats import new_salt
from relaine_bot.domain.ids import new_batch_id
from relaine_bot.domain.limits import SHOWN_MAX_BYTES
from relaine_bot.domain.payloads import Batch, Member
from relaine_bot.domain.text import shown_bytes, visible
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import Actor, Move, Step
from relaine_bot.gate.asking.freezing import TooLargeToShow
from relaine_bot.ledger import Ledger, Transaction
from relaine_bot.policy.deciding import Deciders
from relaine_bot.store.outbox import Letter, Topic

# A batch's view shortens its calls' paths to twice this, and has the other half to spare.
_PATHS_BYTES = 30_000


async def put_on_one_card(
    ledger: Ledger, tx: Transaction, by: Actor, title: str, begun: list[Proposal]
) -> dict[str, Proposal]:
    """Returns those that share it, by id. The others keep their own cards."""
    # A passkey signs one snapshot.
    alone = {it.id for it in begun if Deciders.of(it, ledger.rulebook, tx.now).asks_for_passkeys}
    batch, bundled = _batch_of(title, begun, alone), {}
    move = Move(Step.BATCH, by, Status.PENDING, batch, {"batch": batch.id})
    for name in (member.proposal_id for member in batch.members):
        bundled[name] = await ledger.apply(name, lambda *_: iter([move]), within=tx)
        await tx.outbox.forget(name)
    if bundled:
        await tx.send(Letter(batch.id, Topic.APPROVERS))
    return bundled


def _batch_of(title: str, proposals: list[Proposal], alone: set[str]) -> Batch:
    subjects = [item.snapshot.subject for item in proposals if item.snapshot.subject]
    if len(set(subjects)) < len(subjects):
        raise InvalidInput("The batch buys one subject twice. A repeat needs a proposal of its own.")
    waiting = [item for item in proposals if item.status is Status.PENDING and not item.snapshot.repeat_of]
    waiting = [item for item in waiting if item.id not in alone]
    # One that goes to another channel, a private thing's or a rule's, keeps its own card.
    members = [item for item in waiting if item.channel == waiting[0].channel]
    calls = [item.snapshot for item in members]
    size = sum(shown_bytes(call.params | {"": call.before}, call.rationale) for call in calls)
    size += sum(shown_bytes(dict.fromkeys(call.previewed), "") for call in calls if call.previewed)
    size += _PATHS_BYTES if any(call.path for call in calls) else 0
    # Each destination is shown once, and may repeat its call's values.
    places = " ".join({call.destination or "" for call in calls})
    if size + len(json.dumps(visible(places))) > SHOWN_MAX_BYTES:
        raise TooLargeToShow
    listed = (Member(proposal_id=item.id, fingerprint=item.reference.fingerprint) for item in members)
    salt = new_salt() if all(call.salt for call in calls) else None
    return Batch(id=new_batch_id(), title=title, members=tuple(listed), salt=salt)
