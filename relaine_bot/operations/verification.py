"""Checks the live store from the first event on, with public keys alone.

It is the pass that checks an export, and then what only the database has: the rows that are derived from
the evidence, and rows that no event accounts for.
"""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from itertools import starmap

from relaine_bot.domain import Proposal, Scope, UnknownProposal
from relaine_bot.evidence import BrokenLink, Defect, Envelope, Head, Tip, Trust
from relaine_bot.evidence.export_format import Entry
from relaine_bot.evidence.faults import BrokenAgent, Lasting
from relaine_bot.evidence.keyring import HeadFile
from relaine_bot.evidence.walk import LogWalk
from relaine_bot.ledger import Records
from relaine_bot.ledger.derived import Keeper
from relaine_bot.ledger.following import read_kept_head
from relaine_bot.ledger.verified import Book, Verified, are_derived_from
from relaine_bot.operations import log_reading
from relaine_bot.operations.checks import check_stored
from relaine_bot.operations.log_reading import Progress, no_progress, walk_pages, with_rulebooks
from relaine_bot.operations.replay import Replay, Story, Verdict
from relaine_bot.operations.signatures import signers
from relaine_bot.operations.spot_check import spot_check
from relaine_bot.store.reading import Tables

_AGENT = "agent:"
_PROPOSALS_PER_READ = 500
_Page = Iterable[tuple[Entry, str | None]]


async def changed_proposals(tables: Tables, proposals: Sequence[Proposal]) -> list[Proposal]:
    stored = await tables.archive.derived([proposal.id for proposal in proposals])
    pairs = zip(proposals, stored, strict=True)
    return [item for item, rows in pairs if not are_derived_from(item, rows, is_upgraded=tables.is_upgraded)]


async def agent_faults(tables: Tables, settings: Mapping[str, str | None]) -> list[BrokenAgent]:
    of_agents = (name for name in settings if str(name).startswith(_AGENT))
    logged = {str(name).removeprefix(_AGENT): settings[name] for name in of_agents}
    stored = {agent.name: agent.hash for agent in await tables.agents.all()}
    return [BrokenAgent(name) for name in sorted(logged | stored) if logged.get(name) != stored.get(name)]


class Verification:
    def __init__(
        self, records: Records, trust: Trust, head_file: HeadFile, keepers: Sequence[Keeper]
    ) -> None:
        self._keepers = keepers
        self._records = records
        self._trust = trust
        self._head_file = head_file
        # Each run keeps a reader busy for as long as the log is, and the bot needs the others.
        self._one_at_a_time = asyncio.Lock()

    async def verify(
        self,
        scope: Scope | None,
        proposal_id: str | None = None,
        *,
        checkpoints: Sequence[Head] = (),
        progress: Progress = no_progress,
        workers: Executor | None = None,
    ) -> Verdict:
        """The whole log, then one proposal or all. With a scope, which any member has, only a spot check."""
        if scope is None:
            async with self._one_at_a_time:
                kept = (await read_kept_head(self._head_file)).tip
                async with self._records.read() as tables:
                    check = StoreCheck(tables, self._trust, self._keepers, kept=kept, checkpoints=checkpoints)
                    run = check.one(proposal_id) if proposal_id else check.everything(progress, workers)
                    verdict = await run
        else:
            kept = (await read_kept_head(self._head_file)).tip
            verdict = await self._records.look(
                lambda book: spot_check(book, scope, proposal_id, kept=kept, keepers=self._keepers)
            )
        for found in verdict.faults:
            if not isinstance(found, Lasting):
                await self._records.report(found)
        return verdict


class StoreCheck:
    """One run, over one moment of a database. A backup has no `kept` head that it must have reached."""

    def __init__(
        self,
        tables: Tables,
        trust: Trust,
        keepers: Sequence[Keeper],
        *,
        kept: Tip | None = None,
        checkpoints: Sequence[Head] = (),
    ) -> None:
        self._tables = Book(tables, Verified(trust))
        self._keepers = keepers
        self._trust = trust
        self._walk = LogWalk(trust, checkpoints, kept)
        self._replay = Replay(trust, is_whole=True)
        self._verdict = Verdict()
        self._suspects: dict[str, BrokenLink | None] = {}

    async def everything(self, progress: Progress = no_progress, workers: Executor | None = None) -> Verdict:
        tables, last = self._tables, await log_reading.last_position(self._tables)
        await self._replay.paths.believe(tables)
        waiting: _Page = ()
        given: set[str] = set()
        async for page in walk_pages(tables, self._walk, progress):
            entries = await with_rulebooks(await tables.archive.entries(page, last=last), tables, given)
            asked = signers([entry.sealed for entry in entries], self._trust, workers)
            await self._check_page(waiting)
            waiting = zip(entries, asked, strict=False)
        await self._check_page(waiting)
        rest = self._replay.rest()
        for start in range(0, len(rest), _PROPOSALS_PER_READ):
            await self._check_rows(rest[start : start + _PROPOSALS_PER_READ])
        self._walk.end(await tables.events.head())

        sound_links = 0 if self._suspects or self._walk.fault else self._verdict.links
        self._suspects = dict.fromkeys(await tables.archive.stray_proposals(sound_links)) | self._suspects
        faults = [await self._diagnose(name, found) for name, found in self._suspects.items()]
        self._verdict.faults[:0] = filter(None, faults)
        for keeper in self._keepers:
            self._verdict.faults += await keeper.strays(tables)
        self._verdict.faults += await agent_faults(tables, self._walk.settings)
        self._verdict.close(self._walk, self._replay)
        return self._verdict

    async def one(self, proposal_id: str) -> Verdict:
        async for _ in walk_pages(self._tables, self._walk, no_progress):
            pass
        self._walk.end(await self._tables.events.head())
        story = Story(proposal_id)
        try:
            story.proposal = await self._tables.proposal(proposal_id)
            await check_stored(self._tables, story.proposal)
        except BrokenLink as fault:
            story.fault = fault
        except UnknownProposal:
            # With the log cut short, the fault explains more than "no such proposal" would.
            if not self._walk.fault:
                raise
        self._verdict.count(story)
        self._verdict.close(self._walk, self._replay)
        return self._verdict

    async def _check_page(self, page: _Page) -> None:
        finished = filter(None, starmap(self._replay.take, page))
        # In a thread, so that a running bot keeps answering.
        await self._check_rows(await asyncio.to_thread(list, finished))

    async def _check_rows(self, stories: list[Story]) -> None:
        sound = [story.proposal for story in stories if story.proposal and not story.fault]
        self._verdict.proposals += len(stories)
        self._verdict.links += sum(len(story.envelope.hand_offs) for story in stories)
        self._verdict.erased += [proposal.id for proposal in sound if proposal.is_erased]
        self._suspects |= {story.id: story.fault for story in stories if story.fault}
        for proposal in await changed_proposals(self._tables, sound):
            self._suspects[proposal.id] = BrokenLink(proposal.envelope, Defect.ROW_CHANGED)
        for keeper in self._keepers:
            self._verdict.faults += await keeper.faults(self._tables, sound)

    async def _diagnose(self, proposal_id: str, found: BrokenLink | None) -> BrokenLink | None:
        """Name the fault as the gate would on meeting it. The pass may know of one that it would miss."""
        try:
            envelope = (await self._tables.proposal(proposal_id)).envelope
        except BrokenLink as fault:
            return fault
        except UnknownProposal:
            envelope = Envelope(proposal_id)
        # A chain that is sound in itself is not to blame for a damaged event.
        return None if self._walk.fault else found or BrokenLink(envelope, Defect.UNLOGGED)
