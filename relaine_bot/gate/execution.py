"""Runs approved tasks, once.

The approved chain is the authorisation, and the claim link consumes it. A task's claim, write and receipt
are one transaction, so after a crash either all three happened or none did, and trying again is safe.
"""

from contextlib import suppress

from relaine_bot.actions.registry import Registry
from relaine_bot.domain.actions import Writes
from relaine_bot.domain.states import Status
from relaine_bot.evidence.faults import BrokenLink
from relaine_bot.gate.claiming import EXECUTOR, Claiming, record_result
from relaine_bot.gate.custodian import Case, Custodian
from relaine_bot.store.reading import Database


class Execution:
    def __init__(
        self, database: Database, custodian: Custodian, claiming: Claiming, actions: Registry
    ) -> None:
        self._database = database
        self._custodian = custodian
        self._claiming = claiming
        self._actions = actions

    async def waiting(self, limit: int) -> list[str]:
        async with self._database.read() as tables:
            return await tables.proposals.oldest(Status.APPROVED, runner="task", limit=limit)

    async def run(self, proposal_id: str) -> None:
        with suppress(BrokenLink):  # It has been quarantined, and people have been told.
            await self._custodian.handle(proposal_id, self._claim_and_write)

    async def _claim_and_write(self, case: Case) -> None:
        if case.proposal.status is Status.APPROVED and await self._claiming.claim(case, EXECUTOR):
            snapshot = case.proposal.snapshot
            action = self._actions.get(snapshot.action)
            if not isinstance(action, Writes):
                raise RuntimeError(f"{snapshot.action} does not write to the database.")
            await record_result(case, EXECUTOR, Status.SUCCEEDED, await action.write(snapshot, case.tasks))
