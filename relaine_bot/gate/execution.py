"""Runs what was approved, once.

The approved chain is the authorisation, and the claim link consumes it. A task's claim, write and receipt
are one transaction, so after a crash either all three happened or none did, and trying again is safe.
"""

from collections.abc import Mapping
from contextlib import suppress

from relaine_bot.custody.faults import BrokenLink
from relaine_bot.custody.interceptor import Move
from relaine_bot.custody.links import Actor, Step
from relaine_bot.domain.actions import Action, UnknownTask
from relaine_bot.domain.payloads import Claim, Ending, Receipt
from relaine_bot.domain.states import Status
from relaine_bot.gate.custodian import Case, Custodian
from relaine_bot.store.reading import Database

EXECUTOR = Actor(kind="system", id="executor")


class Execution:
    def __init__(self, database: Database, custodian: Custodian, actions: Mapping[str, Action]) -> None:
        self._database = database
        self._custodian = custodian
        self._actions = actions

    async def waiting(self, limit: int) -> list[str]:
        async with self._database.read() as tables:
            return await tables.proposals.oldest(Status.APPROVED, limit=limit)

    async def run(self, proposal_id: str) -> None:
        with suppress(BrokenLink):  # It has been quarantined, and people have been told.
            await self._custodian.handle(proposal_id, self._claim_and_execute)

    async def _claim_and_execute(self, case: Case) -> None:
        if case.proposal.status is not Status.APPROVED:
            return
        snapshot, fingerprint = case.proposal.snapshot, case.proposal.reference.fingerprint
        statement = {"fingerprint": fingerprint}
        if obstacle := await self._obstacle(case):
            status, reason = obstacle
            ending = Ending(reason=reason)
            await case.advance(Move(Step.CLAIM, EXECUTOR, status, ending, statement | ending.to_json()))
            return

        attempt = 1 + sum(link.step is Step.CLAIM for link in case.proposal.links)
        claim = Claim(fingerprint=fingerprint, attempt=attempt)
        await case.advance(Move(Step.CLAIM, EXECUTOR, Status.EXECUTING, claim, claim.to_json()))
        effect = await self._actions[snapshot.action].run(snapshot, case.tx.tasks)
        receipt = Receipt(fingerprint=fingerprint, output=effect.output)
        task = {"task_id": effect.task_id} if effect.task_id else {}
        await case.advance(Move(Step.EXECUTE, EXECUTOR, Status.SUCCEEDED, receipt, statement | task))

    async def _obstacle(self, case: Case) -> tuple[Status, str] | None:
        snapshot = case.proposal.snapshot
        if case.proposal.has_expired(case.tx.now):
            return Status.EXPIRED, "not_run_in_time"
        action = self._actions.get(snapshot.action)
        if action is None or action.definition != snapshot.definition:
            return Status.STALE, "action_changed"
        with suppress(UnknownTask):
            if (await action.observe(snapshot.params, case.tx.tasks)).before == snapshot.before:
                return None
        return Status.STALE, "target_changed"
