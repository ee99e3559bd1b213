"""Reads a proposal for the running bot, so that a fault found by merely looking is acted on too."""

from relaine_bot.custody.faults import BrokenLink, CustodyFault
from relaine_bot.custody.keys import Trust
from relaine_bot.domain.proposal import Proposal
from relaine_bot.gate.evidence import read_proposal
from relaine_bot.gate.quarantine import Quarantine
from relaine_bot.store.reading import Database


class Records:
    def __init__(self, database: Database, trust: Trust, quarantine: Quarantine | None) -> None:
        """A terminal command has no `quarantine`: it holds no private key and only reports."""
        self._database = database
        self._trust = trust
        self._quarantine = quarantine

    async def get(self, proposal_id: str) -> Proposal:
        """Raises `UnknownProposal` or `BrokenLink`."""
        try:
            async with self._database.read() as tables:
                return await read_proposal(tables, proposal_id, self._trust)
        except BrokenLink as fault:
            await self.report(fault)
            raise

    async def report(self, fault: CustodyFault) -> None:
        if self._quarantine:
            await self._quarantine.isolate(fault)
