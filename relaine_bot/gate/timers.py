"""Fires stored timers. Taking the row and queueing what it causes are one transaction, so each fires once."""

from datetime import date, datetime

from relaine_bot.domain.ids import is_person_id
from relaine_bot.domain.people import Directory
from relaine_bot.domain.states import Status, may_follow
from relaine_bot.evidence.canonical import timestamp
from relaine_bot.evidence.faults import BrokenLink
from relaine_bot.evidence.links import RELAINE, Step
from relaine_bot.gate.checkpoints import post_checkpoint_if_due
from relaine_bot.gate.custodian import Case, Custodian
from relaine_bot.gate.eligibility import Eligibility
from relaine_bot.gate.evidence import UnknownProposal
from relaine_bot.gate.follow_up import DUE_REMINDER_AT
from relaine_bot.gate.outside_calls import OutsideCalls
from relaine_bot.store.outbox import Parcel, Topic
from relaine_bot.store.timers import Timer, TimerKind
from relaine_bot.store.transaction import EventKind, Transaction
from relaine_bot.store.writing import Store

# A resend takes as long as its call, so it is left to the worker that makes calls.
_KINDS = [kind for kind in TimerKind if kind is not TimerKind.RESEND]


class Timekeeper:
    def __init__(
        self,
        store: Store,
        custodian: Custodian,
        eligibility: Eligibility,
        directory: Directory,
        calls: OutsideCalls,
    ) -> None:
        self._store = store
        self._custodian = custodian
        self._eligibility = eligibility
        self._directory = directory
        self._calls = calls

    async def due(self, limit: int) -> list[Timer]:
        async with self._store.read() as tables:
            return await tables.timers.due(timestamp(self._store.clock()), *_KINDS, limit=limit)

    async def fire(self, timer: Timer) -> None:
        try:
            if timer.kind == TimerKind.TASK_DUE:
                await self._task_due(timer)
            elif timer.kind == TimerKind.CHECKPOINT:
                await self._store.write(post_checkpoint_if_due)
            elif timer.kind == TimerKind.DOUBT:
                await self._calls.doubt(timer)
            else:
                step = _expire if timer.kind == TimerKind.EXPIRE else self._chase
                await self._custodian.handle(timer.about, lambda case: step(case, timer))
        except (BrokenLink, UnknownProposal):
            await self._store.write(lambda tx: tx.timers.take(timer))

    async def _chase(self, case: Case, timer: Timer) -> None:
        tx, proposal = case.tx, case.proposal
        if (
            not await tx.timers.take(timer)
            or proposal.status is not Status.PENDING
            or proposal.has_expired(tx.now)
        ):
            return
        kind, topic = EventKind.REMINDER, Topic.REMIND
        if timer.kind == TimerKind.ESCALATE:
            kind, topic = EventKind.ESCALATION, Topic.ESCALATE
            await tx.proposals.name_approvers(proposal.id, self._eligibility.deciders(proposal))
            await tx.send(Parcel(proposal.card_id, Topic.CARD))
        await tx.record(kind, RELAINE, proposal_id=proposal.id)
        await tx.send(Parcel(proposal.card_id, topic))

    async def _task_due(self, timer: Timer) -> None:
        async with self._store.read() as tables:
            task = await tables.tasks.get(int(timer.about))
            person = (task.assignee or task.requester) if task else ""
            if agent := None if is_person_id(person) else await tables.agents.named(person):
                person = agent.owner or ""
        morning = None
        if task and task.due and is_person_id(person):
            zone = (await self._directory.person(person)).zone
            morning = datetime.combine(date.fromisoformat(task.due), DUE_REMINDER_AT, zone)

        async def remind(tx: Transaction) -> None:
            # If the task has just changed, its timer is looked at afresh.
            if await tx.tasks.get(int(timer.about)) != task or not await tx.timers.take_if_due(timer, tx.at):
                return
            if morning and tx.now < morning:
                await tx.timers.set(timer, timestamp(morning))
            elif morning:
                await tx.send(Parcel(timer.about, Topic.DUE, person))

        await self._store.write(remind)


async def _expire(case: Case, timer: Timer) -> None:
    """The row is only a hint: the signed snapshot says when a proposal expires."""
    proposal = case.proposal
    if not await case.tx.timers.take(timer) or not may_follow(proposal.status, Step.EXPIRE, Status.EXPIRED):
        return
    if proposal.has_expired(case.tx.now):
        reason = "not_decided_in_time" if proposal.status is Status.PENDING else "not_run_in_time"
        await case.end(Step.EXPIRE, RELAINE, Status.EXPIRED, reason)
    else:
        await case.tx.timers.set(timer, proposal.snapshot.expires_at)
