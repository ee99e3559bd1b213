"""Reads verified proposals. In the running bot, a fault found by merely looking is acted on too."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from relaine_bot.domain.ids import Reference
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.refusals import UnknownProposal
from relaine_bot.domain.states import Status
from relaine_bot.evidence.faults import BrokenLink, BrokenRow, CustodyFault
from relaine_bot.ledger.verified import Book, Verified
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
    """As it is here, for a terminal command, which holds no private key and only reports."""

    def __init__(self, database: Database, verified: Verified) -> None:
        self.read = database.read
        self._verified = verified

    async def get(self, proposal_id: str) -> Proposal:
        """Raises `UnknownProposal` or `BrokenLink`."""
        return await self.look(lambda book: book.proposal(proposal_id))

    async def look(self, at: Callable[[Book], Awaitable[Result]]) -> Result:
        async def look() -> Result:
            async with self.read() as tables:
                return await at(Book(tables, self._verified))

        return await self._minding_faults(look)

    async def report(self, fault: CustodyFault) -> bool:
        """False where nothing could be done about it."""
        return False

    async def _minding_faults(self, work: Callable[[], Awaitable[Result]]) -> Result:
        while True:
            try:
                return await work()
            except (BrokenLink, BrokenRow) as fault:
                # A row has then been put back as it was signed, so the work can go ahead.
                if not await self.report(fault) or isinstance(fault, BrokenLink):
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
        async with self.read() as tables:
            indexed = [row.id for row in await tables.proposals.in_batch(batch_id)]
        found = {member.id: member for member in await self.sound(indexed)}
        witness = next(iter(found.values()), None) or await self.get(indexed[0] if indexed else batch_id)
        if not (witness.batch and witness.batch_reference):
            raise UnknownProposal(batch_id)
        listed = [member.proposal_id for member in witness.batch.members]
        unindexed = [name for name in listed if name not in indexed]
        found |= {member.id: member for member in await self.sound(unindexed)}
        members = [found[name] for name in listed if name in found]
        quarantined = [name for name in listed if name not in found]
        return Bundle(witness.batch_reference, witness.batch.title, members, quarantined)
