"""Who has to be shown what once a proposal has moved. The letters commit with the move."""

from collections.abc import Sequence
from contextlib import suppress

from relaine_bot.domain import EVERYONE, OPEN, Budget, Proposal, Snapshot, Status, glob_matches
from relaine_bot.domain.purchases import hashed_subject
from relaine_bot.evidence import Step
from relaine_bot.evidence.faults import BrokenLink
from relaine_bot.ledger.steps import Moment
from relaine_bot.ledger.transaction import Transaction
from relaine_bot.policy.deciding import Deciders
from relaine_bot.store.outbox import AUDIT_CHANNEL, Letter, Topic

_WAITING_SEARCHED, _CARDS_REDRAWN = 200, 30
# What was approved, and ends so, has not done what its approvers expect.
_LETDOWNS = (Status.FAILED, Status.STALE, Status.EXPIRED)


async def tell_of_move(
    tx: Transaction, before: Proposal | None, after: Proposal, deciders: Deciders | None, at: Moment
) -> None:
    """`deciders` is given where it has just come to wait for a person."""
    step, asker = after.last.link.step, after.first.actor
    is_in_doubt = after.status is Status.IN_DOUBT
    is_announced = deciders and (is_in_doubt or deciders.names != (EVERYONE,) or not after.channel)
    if is_announced:
        await tx.send(Letter(after.id, Topic.APPROVERS))
    # An announcement posts the first card itself.
    is_drawn = after.has_own_card and not (is_announced and step is Step.PROPOSE)
    # An approver who may see only part of a batch has been sent cards for single calls.
    if is_drawn or (after.batch and await tx.cards.places(after.id)):
        await tx.send(Letter(after.id, Topic.CARD))
    if after.batch:
        await tx.send(Letter(after.batch.id, Topic.CARD))
    if step is Step.PROPOSE and after.channel != after.request.channel and asker.kind == "person":
        await tx.send(Letter(after.id, Topic.MOVED, asker.id))

    has_moved = not before or after.status is not before.status
    if after.snapshot.cost and (step is Step.INSPECT or (has_moved and _has_been_tried(after))):
        await _redraw_waiting_purchases(tx, after.snapshot, at.rulebook.config.budgets)
    if step is Step.INSPECT and after.last.link == after.contradiction:
        for recipient in (*sorted(after.people | _named(after)), AUDIT_CHANNEL):
            await tx.send(Letter(after.id, Topic.CONTRADICTED, recipient))
    if has_moved and after.batch and not after.is_open:
        await _tell_if_batch_has_ended(tx, after, after.batch.id)
    is_outcome = is_in_doubt or not (after.is_open or after.batch)
    if step is Step.EXPLAIN or (has_moved and is_outcome and _is_news(after)):
        await _tell_of_outcome(tx, after)
    if has_moved and not (after.is_open or after.batch):
        for person in _named(after) - {*after.requesting_people, _who_knows(after)}:
            await tx.send(Letter(after.id, Topic.OUTCOME, person))


def _has_been_tried(proposal: Proposal) -> bool:
    """Not while Relaine is still at it, or each try at a provider that is down would redraw other cards."""
    is_under_way = proposal.status in (Status.APPROVED, Status.EXECUTING)
    return bool(proposal.sendings) and (proposal.snapshot.runner == "agent" or not is_under_way)


async def _redraw_waiting_purchases(tx: Transaction, bought: Snapshot, budgets: Sequence[Budget]) -> None:
    """They show what their buyer has bought, what became of their subject, and what a budget has left."""
    waiting = await tx.proposals.newest(Status.PENDING, None, before=tx.tip.position, limit=_WAITING_SEARCHED)
    globs = [budget.action for budget in budgets if glob_matches(budget.action, bought.action)]
    concerned = {
        offer.proposal_id
        for offer in tx.memory.offers([row.id for row in waiting])
        if offer.buyer == bought.requester.id
        or offer.subject == hashed_subject(bought.subject or "")
        or any(glob_matches(glob, offer.action) for glob in globs)
    }
    cards = dict.fromkeys(row.batch or row.id for row in waiting if row.id in concerned)
    for card_id in list(cards)[:_CARDS_REDRAWN]:
        await tx.send(Letter(card_id, Topic.CARD))


def _is_news(proposal: Proposal) -> bool:
    """An owner is not told of each call that a rule decided, or of a card that could not be posted."""
    is_covered = proposal.grant_use is not None and proposal.status is Status.SUCCEEDED
    is_routine = proposal.requester.kind == "agent" and (is_covered or not proposal.was_shown)
    is_told_otherwise = proposal.status is Status.WITHDRAWN and proposal.latest_move.actor.kind == "system"
    return not (is_routine or is_told_otherwise)


def _named(proposal: Proposal) -> set[str]:
    """Whom its agent named, unless a rule decided it or the agent took it back. Those come in streams."""
    is_taken_back = proposal.status is Status.WITHDRAWN and proposal.latest_move.actor.kind == "agent"
    was_put = any(link.status == Status.PENDING for link in proposal.links)
    is_news = was_put and not (is_taken_back or proposal.status is Status.SUPERSEDED)
    return {proposal.on_behalf_of} if proposal.on_behalf_of and is_news else set()


async def _tell_if_batch_has_ended(tx: Transaction, member: Proposal, batch_id: str) -> None:
    rows = await tx.proposals.in_batch(batch_id)
    if any(row.status in OPEN for row in rows):
        return
    people = {*member.requesting_people, *_named(member)}
    if member.on_behalf_of and any(row.status not in (Status.WITHDRAWN, Status.SUPERSEDED) for row in rows):
        people.add(member.on_behalf_of)
    for row in rows:
        if row.status in _LETDOWNS:
            with suppress(BrokenLink):
                people |= _let_down(await tx.replay(row.id))
    for person in sorted(people):
        await tx.send(Letter(batch_id, Topic.OUTCOME, person))


def _let_down(proposal: Proposal) -> set[str]:
    """Its approvers, where it was approved and then did not work."""
    was_approved = any(link.status == Status.APPROVED for link in proposal.links)
    is_letdown = was_approved and proposal.status in _LETDOWNS and not proposal.links_of(Step.RESOLVE)
    return {vote.actor.id for vote in proposal.approvals} if is_letdown else set()


def _who_knows(proposal: Proposal) -> str:
    """Whoever has just acted on it has their answer already."""
    if proposal.snapshot.is_built_in and proposal.status is Status.SUCCEEDED and proposal.votes:
        return proposal.votes[-1].actor.id
    return proposal.last.link.actor.id


async def _tell_of_outcome(tx: Transaction, proposal: Proposal) -> None:
    approvers = () if proposal.snapshot.is_built_in else _let_down(proposal)
    for person in sorted({*proposal.requesting_people, *approvers}):
        if person != _who_knows(proposal):
            await tx.send(Letter(proposal.id, Topic.OUTCOME, person))
