"""What must be redrawn, told or scheduled because a proposal moved. It commits with the move."""

from datetime import UTC, date, datetime, time, timedelta

from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.purchases import Charge, Purchase
from relaine_bot.domain.spelling import EVERYONE
from relaine_bot.domain.states import OPEN, Status
from relaine_bot.domain.tasks import Task
from relaine_bot.evidence.canonical import timestamp
from relaine_bot.evidence.links import Step
from relaine_bot.store.outbox import Parcel, Topic
from relaine_bot.store.timers import Timer, TimerKind
from relaine_bot.store.transaction import Transaction

DUE_REMINDER_AT = time(9)
# No time zone is further ahead. The timer looks up the person's own when it first fires.
_EARLIEST_ZONE = timedelta(hours=14)
_CARDS_REDRAWN = 30


async def follow_up(tx: Transaction, before: Proposal, after: Proposal) -> None:
    # An approver who may see only part of a batch has been sent cards for single calls.
    if after.has_own_card or (after.batch and await tx.cards.places(after.id)):
        await tx.send(Parcel(after.id, Topic.CARD))
    if after.batch:
        await tx.send(Parcel(after.batch.id, Topic.CARD))
    if after.last.link.step is Step.EXPLAIN:
        await _tell_requesters(tx, after, Topic.OUTCOME)
    if after.snapshot.cost and (
        after.last.link.step is Step.INSPECT or _is_bought(after) != _is_bought(before)
    ):
        await _redraw_buyers_cards(tx, after.requester.id)
    if after.status is before.status:
        return
    if not after.is_open:
        await tx.timers.clear(after.id)
    if after.status is Status.IN_DOUBT:
        if not await tx.proposals.approvers(after.id):
            # A rule allowed it. This only lets App Home find it; who may settle it is still checked.
            await tx.proposals.name_approvers(after.id, [EVERYONE])
        await tx.send(Parcel(after.id, Topic.APPROVERS))
    if after.batch and after.status is not Status.IN_DOUBT:
        await _tell_if_batch_has_ended(tx, after, after.batch.id)
    elif (after.status is Status.IN_DOUBT or not after.is_open) and _is_news(after):
        await _tell_requesters(tx, after, Topic.OUTCOME)
    if after.receipt_hash and after.result and after.snapshot.runner == "task":
        await _after_task(tx, after, Task.model_validate(after.result.output["task"]))


def _is_bought(proposal: Proposal) -> bool:
    purchase = Purchase.of(proposal)
    return purchase is not None and purchase.charge != Charge.VOID


async def _redraw_buyers_cards(tx: Transaction, buyer: str) -> None:
    """They show what it has bought lately, and its findings."""
    for proposal_id in await tx.proposals.asked_by(buyer, limit=_CARDS_REDRAWN):
        row = await tx.proposals.get(proposal_id)
        if row and row.status == Status.PENDING:
            await tx.send(Parcel(row.batch or row.id, Topic.CARD))


def _is_news(proposal: Proposal) -> bool:
    """An owner is not told of each call that a rule decided, or of a card that could not be posted."""
    is_routine = proposal.requester.kind == "agent" and not (proposal.has_own_card or proposal.batch)
    is_told_otherwise = proposal.status is Status.WITHDRAWN and proposal.latest_move.actor.kind == "system"
    return not (is_routine or is_told_otherwise)


async def _tell_if_batch_has_ended(tx: Transaction, member: Proposal, batch_id: str) -> None:
    if member.is_open or not member.requesting_people:
        return
    if not any(row.status in OPEN for row in await tx.proposals.in_batch(batch_id)):
        for person in member.requesting_people:
            await tx.send(Parcel(batch_id, Topic.OUTCOME, person))


async def _tell_requesters(tx: Transaction, proposal: Proposal, topic: Topic) -> None:
    # Whoever has just acted on it has their answer already.
    knows = proposal.last.link.actor.id
    if proposal.snapshot.runner == "task" and proposal.status is Status.SUCCEEDED and proposal.votes:
        knows = proposal.votes[-1].actor.id
    for person in proposal.requesting_people:
        if person != knows:
            await tx.send(Parcel(proposal.id, topic, person))


async def _after_task(tx: Transaction, proposal: Proposal, task: Task) -> None:
    params, was = proposal.snapshot.params, proposal.snapshot.before
    changed = {name for name, value in params.items() if value != was.get(name)}
    if task.assignee and "assignee" in changed:
        await tx.send(Parcel(str(task.id), Topic.ASSIGNED, task.assignee))
    timer = Timer(str(task.id), TimerKind.TASK_DUE)
    is_reopened = was.get("status") in ("done", "cancelled")
    if task.is_finished or not task.due:
        await tx.timers.take(timer)
    elif changed & {"due", "assignee"} or is_reopened:
        earliest = datetime.combine(date.fromisoformat(task.due), DUE_REMINDER_AT, UTC)
        await tx.timers.set(timer, timestamp(max(earliest, tx.now) - _EARLIEST_ZONE))
