"""Reads proposals for the running bot, so that a fault found by merely looking is acted on too."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from relaine_bot.domain.ids import Reference
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.states import Status
from relaine_bot.domain.tasks import TaskBook
from relaine_bot.evidence.faults import BrokenLink, BrokenTask, CustodyFault, Defect
from relaine_bot.evidence.keys import Trust
from relaine_bot.evidence.links import Envelope
from relaine_bot.gate.evidence import UnknownProposal, read_proposal
from relaine_bot.gate.quarantine import Quarantine
from relaine_bot.gate.task_book import CheckedTasks
from relaine_bot.store.reading import Database

Result = TypeVar("Result")


@dataclass(frozen=True)
class Bundle:
    """A batch with its members as they now stand, in the signed order."""

    reference: Reference
    title: str
    members: list[Proposal]
    quarantined: list[str]

    @property
    def pending(self) -> list[Proposal]:
        return [member for member in self.members if member.status is Status.PENDING]

    @property
    def channel(self) -> str:
        return self.members[0].channel


class Records:
    def __init__(self, database: Database, trust: Trust, quarantine: Quarantine | None) -> None:
        """A terminal command has no `quarantine`: it holds no private key and only reports."""
        self._database = database
        self._trust = trust
        self._quarantine = quarantine

    async def get(self, proposal_id: str) -> Proposal:
        """Raises `UnknownProposal` or `BrokenLink`."""
        should_exist = self._quarantine and self._quarantine.knows_as_open(proposal_id)
        try:
            try:
                async with self._database.read() as tables:
                    return await read_proposal(tables, proposal_id, self._trust)
            except UnknownProposal:
                if should_exist:
                    raise BrokenLink(Envelope(proposal_id), Defect.MISSING) from None
                raise
        except BrokenLink as fault:
            await self.report(fault)
            raise

    async def sound(self, proposal_ids: list[str]) -> list[Proposal]:
        """Those that verify. The others have just been quarantined."""
        proposals = []
        for proposal_id in proposal_ids:
            with suppress(BrokenLink, UnknownProposal):
                proposals.append(await self.get(proposal_id))
        return proposals

    async def batch(self, batch_id: str) -> Bundle:
        """Raises `UnknownProposal`, or `BrokenLink` where no member verifies."""
        async with self._database.read() as tables:
            indexed = [row.id for row in await tables.proposals.in_batch(batch_id)]
        found = {member.id: member for member in await self.sound(indexed)}
        witness = next(iter(found.values()), None) or await self.get(indexed[0] if indexed else batch_id)
        if not (witness.batch and witness.batch_reference):
            raise UnknownProposal(batch_id)
        listed = [member.proposal_id for member in witness.batch.members]
        found |= {
            member.id: member for member in await self.sound([name for name in listed if name not in indexed])
        }
        members = [found[name] for name in listed if name in found]
        return Bundle(
            witness.batch_reference,
            witness.batch.title,
            members,
            [name for name in listed if name not in found],
        )

    async def with_tasks(self, look: Callable[[TaskBook], Awaitable[Result]]) -> Result:
        while True:
            try:
                async with self._database.read() as tables:
                    return await look(CheckedTasks(tables, self._trust))
            except BrokenTask as fault:
                if self._quarantine is None:
                    raise
                await self._quarantine.isolate(fault)

    async def report(self, fault: CustodyFault) -> None:
        if self._quarantine:
            await self._quarantine.isolate(fault)
