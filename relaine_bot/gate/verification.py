"""Checks the live store from the first event on, with public keys alone."""

import asyncio
from dataclasses import dataclass, field

from relaine_bot.custody.faults import BrokenLink, BrokenLog, BrokenTask, CustodyFault
from relaine_bot.custody.keyring import HeadFile
from relaine_bot.custody.keys import Trust
from relaine_bot.domain.people import Scope
from relaine_bot.gate.evidence import Quarantined, UnknownProposal, read_proposal
from relaine_bot.gate.records import Records
from relaine_bot.gate.task_book import CheckedTasks
from relaine_bot.store.ledger import follow_log, new_follower, read_kept_tip
from relaine_bot.store.reading import Database, Tables

_PROPOSALS_PER_READ = 500


@dataclass
class Verdict:
    events: int = 0
    proposals: int = 0
    links: int = 0
    faults: list[CustodyFault] = field(default_factory=list)


class Verification:
    def __init__(self, database: Database, records: Records, trust: Trust, head_file: HeadFile) -> None:
        self._database = database
        self._records = records
        self._trust = trust
        self._head_file = head_file
        # Each run keeps a reader busy for as long as the log is, and the bot needs the others.
        self._one_at_a_time = asyncio.Lock()

    async def verify(self, scope: Scope | None, proposal_id: str | None = None) -> Verdict:
        """Check the whole log, then one proposal or every proposal in the scope."""
        verdict = Verdict()
        async with self._one_at_a_time:
            kept = await read_kept_tip(self._head_file)
            async with self._database.read() as tables:
                if proposal_id and scope and not await tables.proposals.is_visible(proposal_id, scope):
                    raise UnknownProposal(proposal_id)
                follower = new_follower(self._trust)
                try:
                    await follow_log(follower, tables.events, self._trust, kept)
                except BrokenLog as fault:
                    verdict.faults.append(fault)
                verdict.events = follower.tip.position
                if proposal_id:
                    await self._verify_one(tables, proposal_id, verdict)
                else:
                    await self._verify_all(tables, scope, verdict)
                    await self._verify_tasks(tables, verdict)
        for found in verdict.faults:
            if not isinstance(found, Quarantined):
                await self._records.report(found)
        return verdict

    async def _verify_all(self, tables: Tables, scope: Scope | None, verdict: Verdict) -> None:
        after = ""
        while ids := await tables.chains.ids_anywhere(after=after, limit=_PROPOSALS_PER_READ):
            for after in ids:
                if scope is None or await tables.proposals.is_visible(after, scope):
                    await self._verify_one(tables, after, verdict)

    async def _verify_tasks(self, tables: Tables, verdict: Verdict) -> None:
        tasks, last = CheckedTasks(tables, self._trust), await tables.tasks.next_id() - 1
        for task_id in (*range(1, last + 1), *await tables.tasks.ids_outside(last)):
            try:
                await tasks.get(task_id)
            except BrokenTask as fault:
                # A broken receipt has been reported already, with its proposal.
                verdict.faults += [] if fault.cause else [fault]

    async def _verify_one(self, tables: Tables, proposal_id: str, verdict: Verdict) -> None:
        try:
            verdict.links += len((await read_proposal(tables, proposal_id, self._trust)).links)
        except BrokenLink as fault:
            verdict.faults.append(fault)
        except UnknownProposal:
            # With the log cut short, the fault explains more than "no such proposal" would.
            if not verdict.faults:
                raise
        verdict.proposals += 1
