"""Which cards must be drawn again, and who must be told, because a proposal moved."""

from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.purchases import Charge, Purchase
from relaine_bot.domain.spelling import EVERYONE
from relaine_bot.domain.states import OPEN, Status
from relaine_bot.evidence.links import Step
from relaine_bot.ledger.transaction import Transaction
from relaine_bot.policy.deciding import Deciders
from relaine_bot.store.outbox import Parcel, Topic

_CARDS_REDRAWN = 30


async def tell_of_move(
    tx: Transaction, before: Proposal | None, after: Proposal, deciders: Deciders | None
) -> None:
    """`deciders` is given where it has just come to wait for a person."""
    step, asker = after.last.link.step, after.first.actor
    is_in_doubt = after.status is Status.IN_DOUBT
    is_announced = deciders and (is_in_doubt or deciders.names != (EVERYONE,) or not after.channel)
    if is_announced:
        await tx.send(Parcel(after.id, Topic.APPROVERS))
    # An announcement posts the first card itself.
    is_drawn = after.has_own_card and not (is_announced and step is Step.PROPOSE)
    # An approver who may see only part of a batch has been sent cards for single calls.
    if is_drawn or (after.batch and await tx.cards.places(after.id)):
        await tx.send(Parcel(after.id, Topic.CARD))
    if after.batch:
        await tx.send(Parcel(after.batch.id, Topic.CARD))
    if step is Step.PROPOSE and after.channel != after.request.channel and asker.kind == "person":
        await tx.send(Parcel(after.id, Topic.MOVED, asker.id))
    if after.snapshot.cost and (step is Step.INSPECT or _is_bought(after) != _is_bought(before)):
        await _redraw_buyers_cards(tx, after.requester.id)

    has_moved = not before or after.status is not before.status
    if has_moved and after.batch and not after.is_open:
        await _tell_if_batch_has_ended(tx, after, after.batch.id)
    is_outcome = is_in_doubt or not (after.is_open or after.batch)
    if step is Step.EXPLAIN or (has_moved and is_outcome and _is_news(after)):
        await _tell_requesters(tx, after)


def _is_bought(proposal: Proposal | None) -> bool:
    purchase = Purchase.of(proposal) if proposal else None
    return purchase is not None and purchase.charge != Charge.VOID


async def _redraw_buyers_cards(tx: Transaction, buyer: str) -> None:
    """They show what it has bought lately, and its findings."""
    for row in await tx.proposals.asked_by(buyer, limit=_CARDS_REDRAWN):
        if row.status == Status.PENDING:
            await tx.send(Parcel(row.batch or row.id, Topic.CARD))


def _is_news(proposal: Proposal) -> bool:
    """An owner is not told of each call that a rule decided, or of a card that could not be posted."""
    is_routine = proposal.requester.kind == "agent" and not proposal.was_shown
    is_told_otherwise = proposal.status is Status.WITHDRAWN and proposal.latest_move.actor.kind == "system"
    return not (is_routine or is_told_otherwise)


async def _tell_if_batch_has_ended(tx: Transaction, member: Proposal, batch_id: str) -> None:
    people = member.requesting_people
    if people and not any(row.status in OPEN for row in await tx.proposals.in_batch(batch_id)):
        for person in people:
            await tx.send(Parcel(batch_id, Topic.OUTCOME, person))


async def _tell_requesters(tx: Transaction, proposal: Proposal) -> None:
    # Whoever has just acted on it has their answer already.
    knows = proposal.last.link.actor.id
    if proposal.snapshot.is_built_in and proposal.status is Status.SUCCEEDED and proposal.votes:
        knows = proposal.votes[-1].actor.id
    for person in proposal.requesting_people:
        if person != knows:
            await tx.send(Parcel(proposal.id, Topic.OUTCOME, person))
