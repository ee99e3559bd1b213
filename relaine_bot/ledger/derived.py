"""The unsigned rows, timers and notices that follow from a proposal's having moved. They commit with it."""

from collections.abc import Sequence
from typing import Protocol

from relaine_bot.domain import EVERYONE, OPEN, Charge, Proposal, Purchase, Status
from relaine_bot.evidence import Step, timestamp
from relaine_bot.evidence.faults import BrokenRow
from relaine_bot.ledger.steps import Moment
from relaine_bot.ledger.transaction import Transaction
from relaine_bot.policy.deciding import Deciders
from relaine_bot.store.outbox import Parcel, Topic
from relaine_bot.store.proposals import ProposalRow
from relaine_bot.store.reading import Tables
from relaine_bot.store.timers import Timer, TimerKind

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


class Keeper(Protocol):
    """Keeps the rows of a built-in action, which are derived from its receipts."""

    async def keep(self, tx: Transaction, proposal: Proposal) -> None:
        """Called in the transaction that signs the receipt."""

    async def mend(self, tx: Transaction, fault: BrokenRow) -> None:
        """Put the row back as it was signed. Raises `BrokenLink` where the receipt does not verify."""

    async def faults(self, tables: Tables, proposals: Sequence[Proposal]) -> list[BrokenRow]:
        """The rows that differ from these proposals' receipts."""

    async def strays(self, tables: Tables) -> list[BrokenRow]:
        """The rows that no receipt accounts for."""


async def derive(
    tx: Transaction, before: Proposal | None, after: Proposal, at: Moment, keepers: Sequence[Keeper]
) -> None:
    if before:
        await tx.proposals.move(ProposalRow.of(before), ProposalRow.of(after))
    else:
        await tx.proposals.add(ProposalRow.of(after))
    await tx.proposals.name_people(after.id, after.people - before.people if before else after.people)
    if after.frozen is None:
        return
    if (purchase := Purchase.of(after)) != (before and Purchase.of(before)):
        await tx.purchases.put(after.id, purchase)
    if after.receipt_hash and not (before and before.receipt_hash):
        await tx.chains.add_receipt(after.id, after.receipt_hash)
        for keeper in keepers if after.snapshot.is_built_in else ():
            await keeper.keep(tx, after)

    has_moved = not before or after.status is not before.status
    deciders = Deciders.of(after, at.rulebook, at.now) if has_moved and after.waits_for_a_person else None
    if deciders:
        await name_deciders(tx, deciders)
    if has_moved:
        await _set_timers(tx, after)
    await tell_of_move(tx, before, after, deciders)


async def name_deciders(tx: Transaction, deciders: Deciders) -> None:
    """So that lookups find it for them, and that they are reminded and joined by others in time."""
    proposal, rule = deciders.proposal, deciders.rule
    await tx.proposals.name_approvers(proposal.id, set(deciders.names))
    waits = {TimerKind.REMIND: rule.remind_after, TimerKind.ESCALATE: rule.escalate_after} if rule else {}
    for kind, wait in waits.items():
        if wait and (due := proposal.proposed_at + wait) > tx.now:
            await tx.timers.set(Timer(proposal.id, kind), timestamp(due), tx.at)


async def _set_timers(tx: Transaction, proposal: Proposal) -> None:
    due = {}
    if proposal.status in (Status.PENDING, Status.APPROVED):
        due[TimerKind.EXPIRE] = proposal.snapshot.expires_at
    if proposal.status is Status.EXECUTING:
        due[TimerKind.DOUBT] = timestamp(tx.now + proposal.snapshot.time_allowed)
    if not proposal.is_open:
        await tx.timers.clear(proposal.id)
    for kind, moment in due.items():
        await tx.timers.set(Timer(proposal.id, kind), moment, tx.at)
