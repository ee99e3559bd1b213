"""The claim uses an approval up, and the result says what came of it, whoever runs the call."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from relaine_bot.actions.registry import Registry
from relaine_bot.domain.actions import Outcome, UnknownTask
from relaine_bot.domain.money import Money
from relaine_bot.domain.payloads import Claim, Receipt
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.purchases import TIMES_BOUGHT, Budget
from relaine_bot.domain.spelling import glob_matches
from relaine_bot.domain.states import Status
from relaine_bot.evidence.canonical import JsonObject, timestamp
from relaine_bot.evidence.interceptor import Move
from relaine_bot.evidence.links import Actor, Step
from relaine_bot.gate.custodian import Case
from relaine_bot.store.timers import Timer, TimerKind

EXECUTOR = Actor(kind="system", id="executor")
# Time for an answer that came at the last moment to be recorded.
GRACE = timedelta(seconds=1)


class Claiming:
    def __init__(self, actions: Registry, budgets: Sequence[Budget]) -> None:
        self._actions = actions
        self._budgets = budgets

    async def claim(self, case: Case, claimer: Actor, **statement: str) -> bool:
        """For an approved proposal. False where it has ended instead, having done nothing."""
        proposal = case.proposal
        if obstacle := await self._obstacle(case):
            await case.end(Step.CLAIM, claimer, *obstacle, fingerprint=proposal.reference.fingerprint)
            return False
        await record_attempt(case, claimer, Status.EXECUTING, **statement)
        if proposal.snapshot.runner != "task":
            deadline = timestamp(case.tx.now + time_allowed(proposal))
            await case.tx.timers.set(Timer(proposal.id, TimerKind.DOUBT), deadline)
        return True

    async def _obstacle(self, case: Case) -> tuple[Status, str] | None:
        snapshot = case.proposal.snapshot
        action = self._actions.get(snapshot.action)
        if case.proposal.has_expired(case.tx.now):
            return Status.EXPIRED, "not_run_in_time"
        if action.definition != snapshot.definition:
            return Status.STALE, "action_changed"
        if snapshot.cost and snapshot.subject:
            if len(await case.tx.purchases.of_subject(snapshot.subject)) != snapshot.before[TIMES_BOUGHT]:
                return Status.STALE, "subject_bought"
            return None if await self._is_affordable(case, snapshot.cost) else (Status.FAILED, "over_budget")
        with suppress(UnknownTask):
            if (await action.observe(snapshot.params, case.tasks)).before == snapshot.before:
                return None
        return Status.STALE, "target_changed"

    async def _is_affordable(self, case: Case, cost: Money) -> bool:
        """The claim adds its own row under the same lock, so two cannot share what is left."""
        for budget in self._budgets:
            if glob_matches(budget.action, case.proposal.snapshot.action):
                spending = await case.tx.purchases.spending(timestamp(budget.period_start(case.tx.now)))
                used = budget.used((item.action, item.money) for item in spending)
                if (
                    cost.currency != budget.limit.currency
                    or used.millionths + cost.millionths > budget.limit.millionths
                ):
                    return False
        return True


def time_allowed(proposal: Proposal) -> timedelta:
    return timedelta(seconds=proposal.snapshot.timeout_seconds or 0) + GRACE


async def record_attempt(case: Case, claimer: Actor, status: Status, **statement: str) -> Proposal:
    attempt = 1 + len(case.proposal.links_of(Step.CLAIM))
    claim = Claim(fingerprint=case.proposal.reference.fingerprint, attempt=attempt)
    return await case.advance(Move(Step.CLAIM, claimer, status, claim, claim.to_json() | statement))


async def record_result(case: Case, runner: Actor, status: Status, outcome: Outcome) -> Proposal:
    fingerprint = case.proposal.reference.fingerprint
    statement: JsonObject = {"fingerprint": fingerprint, "reason": outcome.reason, "task_id": outcome.task_id}
    statement = {name: value for name, value in statement.items() if value is not None}
    receipt = Receipt(fingerprint=fingerprint, output=outcome.output)
    return await case.advance(Move(Step.EXECUTE, runner, status, receipt, statement))
