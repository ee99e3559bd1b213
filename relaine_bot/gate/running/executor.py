"""Makes approved calls to providers. The claim commits first, so a call is never sent unrecorded.

Three things can go wrong, and they stay distinct:
- Nothing was sent. The approval is given back, and tried again until it expires.
- It was sent and the outcome is unknown. It is in doubt, and is sent again only to an idempotent provider.
  Where its target keeps receipts, one settles it as done or as not sent.
- It worked, and someone wants another. That is a new proposal, and no concern of this module.
"""

from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from relaine_bot.actions.protocol import Action, Outcome
from relaine_bot.domain import Proposal, Status, UnknownProposal
from relaine_bot.domain.clock import is_within
from relaine_bot.domain.hidden import NOTHING, Hidden
from relaine_bot.domain.pauses import Pauses
from relaine_bot.domain.proposal import RETRIED
from relaine_bot.evidence import BrokenLink, Step, timestamp
from relaine_bot.gate.access import Access
from relaine_bot.gate.pausing import in_force
from relaine_bot.gate.running import receipts, revealing, steps
from relaine_bot.gate.running.grants import Grants
from relaine_bot.gate.running.second_look import SecondLook
from relaine_bot.gate.running.steps import EXECUTOR, result
from relaine_bot.ledger import Alarm, AnyStep, Entries, Ledger, Moment, Transaction
from relaine_bot.ledger.writer import insisting
from relaine_bot.store.proposals import Errand
from relaine_bot.store.timers import Timer, TimerKind

_SENDINGS = 4
# Providers forget idempotency keys, commonly after a day.
_RESEND_WITHIN = timedelta(hours=1)
# Each try is two signed links, so the waits between them grow: a day's outage takes about fifty.
_FIRST_WAIT, _WAIT_GROWTH = timedelta(seconds=1), 4 / 3


class Executor:
    def __init__(self, ledger: Ledger, access: Access) -> None:
        self._ledger = ledger
        self._access = access
        self._grants = Grants(ledger, access)
        self._second_look = SecondLook(ledger)

    async def waiting(self, limit: int) -> list[Errand]:
        """Every approval that is not paused, so that one action's backlog hides no other's."""
        async with self._ledger.read() as tables:
            resends = await tables.timers.due(timestamp(self._ledger.clock()), TimerKind.RESEND, limit=limit)
            errands = await tables.proposals.errands([timer.about for timer in resends])
            pauses = in_force(self._ledger.writer) if errands else Pauses()
            held = await tables.proposals.paused(pauses, Status.APPROVED, Status.IN_DOUBT)
        return [errand for errand in errands if errand.proposal_id not in held]

    async def run(self, errand: Errand) -> None:
        try:
            proposal = await self._ledger.get(errand.proposal_id)
            if call := proposal.frozen:
                await self._access.learn_groups(call.requester.id, call.action)
            await self._grants.confirm(proposal)
            hidden = await self._ledger.hidden_values(call)
            async with self._second_look.at(proposal, hidden) as instead:
                await self._attempt(proposal.id, instead, hidden)
        except (BrokenLink, UnknownProposal):
            await self._ledger.write(lambda tx: tx.timers.clear(errand.proposal_id))

    async def _attempt(self, proposal_id: str, instead: Outcome | None, hidden: Hidden | None) -> None:
        """`instead` is what a fresh claim comes to, unsent. The two commit together, so leave no doubt."""
        ledger = self._ledger

        async def take(tx: Transaction) -> tuple[Proposal, Action | None, bool]:
            """With the action to ask, if any, and whether it is only to be asked for a receipt."""
            before, due = await ledger.apply(proposal_id, within=tx), list[AnyStep]()
            is_paused = tx.memory.pauses.holding(before)
            if is_paused and before.status is not Status.EXECUTING:
                return before, None, False  # Its timer is kept for when it is resumed.
            if await tx.timers.take_if_due(timer := Timer(proposal_id, TimerKind.RESEND), tx.at):
                if keeper := receipts.keeper(before, ledger.rulebook):
                    return await ledger.apply(proposal_id, receipts.look_later, within=tx), keeper, True
                # A call that was left running for its receipt may since have lost its keeper.
                due += [doubt] if before.status is Status.EXECUTING else []
                due += [] if hidden is None or is_paused else [_resend]
            is_ours = before.status is Status.APPROVED and before.snapshot.runner != "agent"
            if is_ours and hidden is None:
                due.append(partial(revealing.lost, EXECUTOR))
            elif is_ours and not await tx.timers.due_at(timer):
                again = {"reason": RETRIED} if before.links_of(Step.CLAIM) else {}
                # A built-in action is still waiting only where the first release approved it.
                due += [*steps.RUN_IF_BUILT_IN, steps.claim(EXECUTOR, again)]
            # It is the action that the claim checks, whatever takes the rulebook's place before the call.
            rulebook, after = ledger.rulebook, await ledger.apply(proposal_id, *due, within=tx)
            is_claimed = after.last != before.last and after.last.link.step is Step.CLAIM and after.is_open
            if is_claimed and instead and after.status is Status.EXECUTING:
                await ledger.apply(proposal_id, partial(_record, after, instead), within=tx)
                return after, None, False
            return after, rulebook.action(after.snapshot.action) if is_claimed else None, False

        claimed, action, is_look = await ledger.write(take)
        if action:
            if is_look:
                found = revealing.scrubbed(await receipts.look_up(action, claimed), hidden)
                record = partial(_record_receipt, claimed, found)
            else:
                sender = action.for_attempt(len(claimed.links_of(Step.CLAIM)))
                outcome = await revealing.send(sender, claimed.snapshot, hidden or NOTHING)
                record = partial(_record, claimed, outcome)
            # Only this process knows the answer, so it keeps trying to record it.
            await insisting(lambda: ledger.apply(proposal_id, record))

    async def doubt_what_was_interrupted(self) -> None:
        """At start. Were another process still making one of these calls, its late result would settle it."""

        async def hasten(tx: Transaction) -> None:
            for proposal_id in await tx.proposals.oldest(Status.EXECUTING, but_for_agents=True):
                await tx.timers.set(Timer(proposal_id, TimerKind.DOUBT), tx.at)
            # A restore leaves doubts without timers, and a receipt may settle them.
            for proposal_id in await tx.proposals.oldest(Status.IN_DOUBT, but_for_agents=True):
                if not await tx.timers.due_at(timer := Timer(proposal_id, TimerKind.RESEND)):
                    await tx.timers.set(timer, tx.at)

        await self._ledger.write(hasten)


def doubt(proposal: Proposal, at: Moment) -> Entries:
    """A claim whose time has run out with no result, whoever made it."""
    if proposal.status is Status.EXECUTING:
        reason = "not_reported" if proposal.snapshot.runner == "agent" else "interrupted"
        yield from _put_in_doubt(Outcome("unknown", reason=reason), proposal, at)


def _resend(proposal: Proposal, at: Moment) -> Entries:
    if proposal.status is Status.IN_DOUBT and _may_resend(proposal, at):
        yield steps.attempt(EXECUTOR, Status.IN_DOUBT, proposal, at, reason="resent")
        yield Alarm(TimerKind.RESEND, at.now + proposal.snapshot.time_allowed)


def _record(claimed: Proposal, outcome: Outcome, proposal: Proposal, at: Moment) -> Entries:
    attempts = len(proposal.links_of(Step.CLAIM))
    if outcome.kind == "stale":
        # Only a stale proposal keeps its receipt from those who may not see the preview.
        output = outcome.output if proposal.status is Status.EXECUTING else None
        outcome = replace(outcome, output=output, reason="preview_moved")
    if not proposal.is_open:
        if proposal.latest_move.step is Step.RESOLVE:
            yield from steps.late_result(EXECUTOR, outcome.kind, outcome.output, proposal)
    elif proposal.status is Status.APPROVED:
        pass  # This very result is on record already, from a write that seemed to fail.
    elif outcome.kind == "succeeded":
        yield result(EXECUTOR, Status.SUCCEEDED, outcome, proposal)
    elif attempts != len(claimed.links_of(Step.CLAIM)):
        pass  # A later attempt will tell.
    elif outcome.kind == "unknown":
        yield from _put_in_doubt(outcome, proposal, at)
    elif claimed.status is Status.IN_DOUBT:
        # That this attempt failed says nothing of the first.
        yield from _put_in_doubt(Outcome("unknown", outcome.output, "resend_failed"), proposal, at)
    elif outcome.kind == "not_sent" and proposal.status is Status.EXECUTING:
        yield from _give_back(outcome, proposal, at)
    elif outcome.kind == "stale" and proposal.status is Status.EXECUTING:
        yield result(EXECUTOR, Status.STALE, outcome, proposal)
    else:
        yield result(EXECUTOR, Status.FAILED, outcome, proposal)


def _record_receipt(looked_at: Proposal, outcome: Outcome, proposal: Proposal, at: Moment) -> Entries:
    is_unsettled = proposal.status in (Status.EXECUTING, Status.IN_DOUBT)
    if not is_unsettled or proposal.links_of(Step.CLAIM) != looked_at.links_of(Step.CLAIM):
        yield from _record(looked_at, outcome, proposal, at)
    elif outcome.kind == "not_sent":
        yield from _give_back(outcome, proposal, at)
    elif outcome.kind != "unknown":
        yield result(EXECUTOR, Status(outcome.kind), outcome, proposal)
    elif proposal.status is Status.EXECUTING:
        yield result(EXECUTOR, Status.IN_DOUBT, outcome, proposal)


def _give_back(outcome: Outcome, proposal: Proposal, at: Moment) -> Entries:
    yield result(EXECUTOR, Status.APPROVED, outcome, proposal)
    # The waits shrink again towards the end, so that the last try is made just before it expires.
    left = datetime.fromisoformat(proposal.snapshot.expires_at) - at.now
    attempts = len(proposal.links_of(Step.CLAIM))
    wait = min(_FIRST_WAIT * _WAIT_GROWTH ** min(attempts - 1, 50), max(left / 2, _FIRST_WAIT))
    yield Alarm(TimerKind.RESEND, at.now + wait)


def _put_in_doubt(outcome: Outcome, proposal: Proposal, at: Moment) -> Entries:
    if receipts.keeper(proposal, at.rulebook):
        # Nobody is troubled unless the receipt cannot be read.
        yield Alarm(TimerKind.RESEND, at.now)
        return
    yield result(EXECUTOR, Status.IN_DOUBT, outcome, proposal)
    if _may_resend(proposal, at):
        backoff = timedelta(seconds=2 ** (len(proposal.sendings) - 1))
        yield Alarm(TimerKind.RESEND, at.now + backoff)


def _may_resend(proposal: Proposal, at: Moment) -> bool:
    sendings = proposal.sendings
    return (
        at.rulebook.action(proposal.snapshot.action).is_idempotent
        and not (proposal.links_of(Step.RESTORE) or steps.why_void(proposal, at))
        and len(sendings) < _SENDINGS
        and is_within(_RESEND_WITHIN, sendings[0].at, at.now)
    )
