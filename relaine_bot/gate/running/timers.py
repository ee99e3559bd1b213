"""Fires stored timers. Taking the row commits together with what it causes, so each fires once."""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from functools import partial

from relaine_bot.actions.webhooks import CHECKPOINT
from relaine_bot.domain import Proposal, Status, UnknownProposal, may_follow
from relaine_bot.domain.clock import is_ahead
from relaine_bot.evidence import RELAINE, BrokenLink, Step, timestamp
from relaine_bot.gate.running.executor import doubt
from relaine_bot.gate.running.steps import why_expired
from relaine_bot.ledger import Alarm, Entries, EventKind, Ledger, Moment, Note, PureStep, Transaction, ending
from relaine_bot.ledger.derived import name_deciders
from relaine_bot.policy.deciding import Deciders
from relaine_bot.policy.rules import Rule
from relaine_bot.store.outbox import AUDIT_CHANNEL, Letter, Topic
from relaine_bot.store.timers import Timer, TimerKind

_HOURLY, _DAILY = Timer("hourly", TimerKind.CHECKPOINT), Timer("daily", TimerKind.CHECKPOINT)
_EVERY = {_HOURLY: timedelta(hours=1), _DAILY: timedelta(days=1)}


async def schedule_checkpoints(tx: Transaction) -> None:
    for timer in _EVERY:
        if await _due_at(tx, timer) is None:
            await _rewind(tx, timer)


async def post_checkpoint_if_due(tx: Transaction) -> None:
    """Hourly if the head has moved, and daily regardless. Only a copy elsewhere reveals a whole rollback."""
    hourly, daily = await _due_at(tx, _HOURLY), await _due_at(tx, _DAILY)
    if hourly and daily and tx.at < min(hourly, daily):
        return
    if not (hourly and daily) or daily <= tx.at or await _has_moved(tx, datetime.fromisoformat(hourly)):
        await tx.send(Letter("", Topic.CHECKPOINT, AUDIT_CHANNEL))
        await tx.announce(CHECKPOINT)
        await _rewind(tx, _DAILY)
    await _rewind(tx, _HOURLY)


async def _due_at(tx: Transaction, timer: Timer) -> str | None:
    """None also where the clock has been put back since it was set."""
    due = await tx.timers.due_at(timer)
    return due if due and not is_ahead(datetime.fromisoformat(due) - _EVERY[timer], tx.now) else None


async def _has_moved(tx: Transaction, hourly_due: datetime) -> bool:
    looked_at = timestamp(hourly_due - _EVERY[_HOURLY])
    return any(event.at >= looked_at for event, _ in await tx.events.after(tx.tip.position - 1, limit=1))


async def _rewind(tx: Transaction, timer: Timer) -> None:
    await tx.timers.set(timer, timestamp(tx.now + _EVERY[timer]), tx.at)


class Timekeeper:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        # The clock may have been put back before the start.
        self._looked_at = datetime.max.replace(tzinfo=UTC)
        # By kind. A resend takes as long as its call, so it is left to the executor.
        self.handlers: dict[str, Callable[[Timer], Awaitable[object]]] = {
            TimerKind.EXPIRE: partial(self._apply, _expire),
            TimerKind.DOUBT: partial(self._apply, doubt),
            TimerKind.REMIND: partial(self._apply, _remind),
            TimerKind.ESCALATE: partial(self._apply, _escalate),
            TimerKind.CHECKPOINT: lambda _: ledger.write(post_checkpoint_if_due),
        }

    async def due(self, limit: int) -> list[Timer]:
        if is_ahead(self._looked_at, now := self._ledger.clock()):
            await self._ledger.writer.write(lambda tx: tx.outbox.restamp(tx.at))
        self._looked_at = now
        async with self._ledger.read() as tables:
            return await tables.timers.due(timestamp(now), *self.handlers, limit=limit)

    async def fire(self, timer: Timer) -> None:
        try:
            await self.handlers[timer.kind](timer)
        except (BrokenLink, UnknownProposal):
            await self._ledger.write(lambda tx: tx.timers.take(timer))

    async def _apply(self, step: PureStep, timer: Timer) -> None:
        async def fire(tx: Transaction) -> None:
            if await tx.timers.take_if_due(timer, tx.at):
                proposal = await self._ledger.apply(timer.about, step, within=tx)
                if timer.kind == TimerKind.ESCALATE and proposal.is_open:
                    await name_deciders(tx, Deciders.of(proposal, self._ledger.rulebook, tx.now))

        await self._ledger.write(fire)


def _expire(proposal: Proposal, at: Moment) -> Entries:
    """The row is only a hint: the signed snapshot says when a proposal expires."""
    if not may_follow(proposal.status, Step.EXPIRE, Status.EXPIRED):
        return
    if proposal.has_expired(at.now):
        yield ending(Step.EXPIRE, RELAINE, Status.EXPIRED, why_expired(proposal))
    else:
        yield Alarm(TimerKind.EXPIRE, datetime.fromisoformat(proposal.snapshot.expires_at))


def _waits_under(proposal: Proposal, at: Moment) -> Rule | None:
    """Today's rule, which may not be the one that set the timer."""
    is_waiting = proposal.status is Status.PENDING and not proposal.has_expired(at.now)
    return Deciders.of(proposal, at.rulebook, at.now).rule if is_waiting else None


def _remind(proposal: Proposal, at: Moment) -> Entries:
    if (rule := _waits_under(proposal, at)) and rule.remind_after:
        if at.now < (due := proposal.proposed_at + rule.remind_after):
            yield Alarm(TimerKind.REMIND, due)
            return
        yield Note(EventKind.REMINDER, RELAINE)
        yield Letter(proposal.card_id, Topic.REMIND)


def _escalate(proposal: Proposal, at: Moment) -> Entries:
    if (rule := _waits_under(proposal, at)) and rule.escalate_after:
        if at.now < (due := proposal.proposed_at + rule.escalate_after):
            yield Alarm(TimerKind.ESCALATE, due)
            return
        yield Note(EventKind.ESCALATION, RELAINE)
        yield Letter(proposal.card_id, Topic.CARD)
        yield Letter(proposal.card_id, Topic.ESCALATE)
