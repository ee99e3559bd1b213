"""Makes approved calls to providers. The claim commits first, so a call is never sent unrecorded.

Three things can go wrong, and they stay distinct:
- Nothing was sent. The approval is given back and tried again, a few times.
- It was sent and the outcome is unknown. It is in doubt, and is sent again only to an idempotent provider.
- It worked, and someone wants another. That is a new proposal, and no concern of this module.
"""

from datetime import datetime, timedelta

from relaine_bot.actions.registry import Registry
from relaine_bot.domain.actions import Outcome, Sends
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.states import Status
from relaine_bot.evidence.canonical import timestamp
from relaine_bot.evidence.faults import BrokenLink
from relaine_bot.evidence.links import Step
from relaine_bot.gate.claiming import EXECUTOR, Claiming, record_attempt, record_result, time_allowed
from relaine_bot.gate.custodian import Case, Custodian
from relaine_bot.gate.evidence import UnknownProposal
from relaine_bot.store.timers import Timer, TimerKind
from relaine_bot.store.transaction import EventKind, Transaction
from relaine_bot.store.writing import Store
from relaine_bot.worker import RetryLater

ATTEMPTS = 4
# Providers forget idempotency keys, commonly after a day.
_RESEND_WITHIN = timedelta(hours=1)
_EVERY = 1_000_000


class OutsideCalls:
    def __init__(self, store: Store, custodian: Custodian, claiming: Claiming, actions: Registry) -> None:
        self._store = store
        self._custodian = custodian
        self._claiming = claiming
        self._actions = actions

    async def waiting(self, limit: int) -> list[str]:
        async with self._store.read() as tables:
            approved = await tables.proposals.oldest(Status.APPROVED, runner="http", limit=limit)
            resends = await tables.timers.due(timestamp(self._store.clock()), TimerKind.RESEND, limit=limit)
        return list(dict.fromkeys([*approved, *(timer.about for timer in resends)]))

    async def run(self, proposal_id: str) -> None:
        try:
            claimed = await self._custodian.handle(proposal_id, self._claim)
            if claimed and (action := self._sender(claimed)):
                outcome = await action.send(claimed.snapshot)
                # Only this process knows the answer, so it keeps trying to record it.
                after = await self._custodian.handle(
                    proposal_id, lambda case: self._record(case, claimed, outcome), insist=True
                )
                if after.status is Status.APPROVED:
                    raise RetryLater("The provider could not be reached.")
        except (BrokenLink, UnknownProposal):
            await self._store.write(lambda tx: tx.timers.clear(proposal_id))

    async def doubt(self, timer: Timer) -> None:
        """A claim whose time has run out with no result, whoever made it."""

        async def record(case: Case) -> None:
            if (
                await case.tx.timers.take_if_due(timer, case.tx.at)
                and case.proposal.status is Status.EXECUTING
            ):
                reason = "not_reported" if case.proposal.snapshot.runner == "agent" else "interrupted"
                await self._put_in_doubt(case, Outcome("unknown", reason=reason))

        await self._custodian.handle(timer.about, record)

    async def doubt_what_was_interrupted(self) -> None:
        """At start. Were another process still making one of these calls, its late result would settle it."""

        async def hasten(tx: Transaction) -> None:
            for proposal_id in await tx.proposals.oldest(Status.EXECUTING, runner="http", limit=_EVERY):
                await tx.timers.set(Timer(proposal_id, TimerKind.DOUBT), tx.at)

        await self._store.write(hasten)

    async def _claim(self, case: Case) -> Proposal | None:
        proposal, timer = case.proposal, Timer(case.proposal.id, TimerKind.RESEND)
        is_time_to_resend = await case.tx.timers.take_if_due(timer, case.tx.at)
        if proposal.status is Status.APPROVED and proposal.snapshot.runner == "http":
            return case.proposal if await self._claiming.claim(case, EXECUTOR) else None
        if is_time_to_resend and self._may_resend(case):
            await case.tx.timers.set(timer, timestamp(case.tx.now + time_allowed(proposal)))
            return await record_attempt(case, EXECUTOR, Status.IN_DOUBT, reason="resent")
        return None

    async def _record(self, case: Case, claimed: Proposal, outcome: Outcome) -> Proposal:
        proposal, is_resend = case.proposal, claimed.status is Status.IN_DOUBT
        attempts = len(proposal.links_of(Step.CLAIM))
        is_latest = attempts == len(claimed.links_of(Step.CLAIM))
        if not proposal.is_open:
            if proposal.latest_move.step is Step.RESOLVE:
                await case.tx.record(
                    EventKind.LATE_RESULT, EXECUTOR, reason=outcome.kind, proposal_id=proposal.id
                )
        elif proposal.status is Status.APPROVED:
            pass  # This very result is on record already, from a write that seemed to fail.
        elif outcome.kind == "succeeded":
            await record_result(case, EXECUTOR, Status.SUCCEEDED, outcome)
        elif not is_latest:
            pass
        elif outcome.kind == "unknown":
            await self._put_in_doubt(case, outcome)
        elif is_resend:
            # That this attempt failed says nothing of the first.
            await self._put_in_doubt(case, Outcome("unknown", outcome.output, "resend_failed"))
        else:
            may_retry = (
                outcome.kind == "not_sent" and proposal.status is Status.EXECUTING and attempts < ATTEMPTS
            )
            await record_result(case, EXECUTOR, Status.APPROVED if may_retry else Status.FAILED, outcome)
            if may_retry:
                await case.tx.timers.set(Timer(proposal.id, TimerKind.EXPIRE), proposal.snapshot.expires_at)
        return case.proposal

    async def _put_in_doubt(self, case: Case, outcome: Outcome) -> None:
        await record_result(case, EXECUTOR, Status.IN_DOUBT, outcome)
        if self._may_resend(case):
            pause = timedelta(seconds=2 ** (len(case.proposal.links_of(Step.CLAIM)) - 1))
            await case.tx.timers.set(
                Timer(case.proposal.id, TimerKind.RESEND), timestamp(case.tx.now + pause)
            )

    def _may_resend(self, case: Case) -> bool:
        proposal, claims = case.proposal, case.proposal.links_of(Step.CLAIM)
        if proposal.status is not Status.IN_DOUBT or proposal.links_of(Step.RESTORE):
            return False
        action, is_recent = (
            self._sender(proposal),
            case.tx.now - datetime.fromisoformat(claims[0].at) < _RESEND_WITHIN,
        )
        return bool(action and action.is_idempotent and is_recent and len(claims) < ATTEMPTS)

    def _sender(self, proposal: Proposal) -> Sends | None:
        action = self._actions.get(proposal.snapshot.action)
        return (
            action
            if action.definition == proposal.snapshot.definition and isinstance(action, Sends)
            else None
        )


def is_being_resent(proposal: Proposal, now: datetime) -> bool:
    move = proposal.latest_move
    return move.step is Step.CLAIM and now < datetime.fromisoformat(move.at) + time_allowed(proposal)
