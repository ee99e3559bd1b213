"""Takes evidence out: the whole log, a period, a proposal or a task, in one pass and from one moment.

The whole log proves itself, so it needs no private key and is written even when it is damaged. A part
cannot show that nothing was left out. The audit key seals it, and only once the whole log has verified.
"""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass
from io import BytesIO
from typing import IO, Literal

from relaine_bot.actions.protocol import UnknownTarget
from relaine_bot.domain import UnknownProposal
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import BrokenLog, CustodyFault, Event, Head, Role
from relaine_bot.evidence.export_format import V1, V2, Ending, Entry, Header, Scope, Selection
from relaine_bot.evidence.keyring import Keyring
from relaine_bot.evidence.walk import LogWalk
from relaine_bot.gate.lookups.history import History
from relaine_bot.ledger import Records, Verified
from relaine_bot.ledger.following import read_kept_head
from relaine_bot.operations import log_reading
from relaine_bot.operations.first_format import require_first_format
from relaine_bot.operations.log_reading import Progress, no_progress
from relaine_bot.operations.reports.page import Page
from relaine_bot.operations.reports.report import JsonLines, NameLookup, Names, Report, nobody
from relaine_bot.operations.reports.table import Table
from relaine_bot.store.reading import Database, Tables
from relaine_bot.wording import ENGLISH, speaking

Format = Literal["jsonl", "html", "csv", "v1"]

_REPORTS: dict[Format, type[Report]] = {"jsonl": JsonLines, "html": Page, "csv": Table, "v1": JsonLines}


@dataclass(frozen=True)
class Exported:
    events: int
    checkpoint: Head
    faults: list[CustodyFault]


class Exports:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database = database
        self._keyring = keyring
        # Each run keeps a reader busy for as long as the log is, and the bot needs the others.
        self._one_at_a_time = asyncio.Lock()

    async def checkpoint(self) -> Head:
        """The head kept beside the keys, which no one who can only reach the database has had a hand in."""
        return await read_kept_head(self._keyring.head_file)

    async def of(self, scope: Scope, form: Format, *, names: NameLookup = nobody) -> bytes:
        """Whoever calls this decides who may have it. Raises `InvalidInput` or `BrokenLog`."""
        file = BytesIO()
        # Evidence is the same for whoever asks.
        with speaking(ENGLISH):
            await self.write(file, scope, form, names=names)
        return file.getvalue()

    async def write(
        self,
        file: IO[bytes],
        scope: Scope,
        form: Format,
        *,
        names: NameLookup = nobody,
        progress: Progress = no_progress,
    ) -> Exported:
        """After an error, what `file` holds is to be thrown away."""
        trust = self._keyring.trust
        records = Records(self._database, Verified(trust))
        signer = None if scope.is_whole else self._keyring.signer(Role.AUDIT)
        async with self._one_at_a_time:
            kept = await self.checkpoint()
            async with self._database.read() as tables:
                scope = await with_positions(scope, tables)
                scope = await _with_proposals(scope, form, History(records), tables)
                walk, selection, count = LogWalk(trust, kept=kept.tip), Selection(), 0
                if form != "v1":
                    trust = trust.with_held(await tables.events.unverified_keys())
                header = Header(format=V1 if form == "v1" else V2, scope=scope, trust=trust)
                given: set[str] = set()
                with _REPORTS[form](file, header, Names(names), records) as report:
                    async for entries in _entries(tables, scope, walk, progress):
                        for entry in entries:
                            selection.add(entry)
                        count += len(entries)
                        if form == "v1":
                            require_first_format(entries)
                        else:
                            entries = await log_reading.with_rulebooks(entries, tables, given)
                        await report.add(entries)
                    stored = await tables.events.head()
                    walk.end(stored)
                    # Where the log was cut short, the kept head makes the file show it.
                    ending = Ending(checkpoint=stored if stored and stored.position > kept.position else kept)
                    if signer:
                        _require_sealable(walk, scope, count)
                        ending = Ending.sealing(selection, scope, ending.checkpoint, signer)
                    faults = await report.end(ending)
        if walk.fault and not any(isinstance(fault, BrokenLog) for fault in faults):
            faults.insert(0, walk.fault)
        return Exported(count, ending.checkpoint, faults)


async def with_positions(scope: Scope, tables: Tables) -> Scope:
    if not (scope.since or scope.until):
        return scope
    bounds = await tables.archive.period(scope.since, scope.until)
    return scope.model_copy(update={"first": bounds[0], "last": bounds[1]}) if bounds else scope


async def _with_proposals(scope: Scope, form: Format, history: History, tables: Tables) -> Scope:
    """The same proposals that `audit` lists. The first format can name only one."""
    if scope.task_id and form == "v1":
        raise InvalidInput("The format v1 cannot name a task. Export it as jsonl, or one proposal at a time.")
    if scope.task_id:
        ids = {*await history.origin(None, scope.task_id), *await tables.events.naming_task(scope.task_id)}
        if not ids:
            raise UnknownTarget(f"task #{scope.task_id}")
    else:
        ids = set(await history.line(None, scope.proposal_id if form != "v1" else None))
    if ids and form != "v1":
        # A use can be checked only with its grant.
        ids |= await tables.grants.origins_of(list(ids))
    return (
        scope if ids <= {scope.proposal_id} else scope.model_copy(update={"proposal_ids": tuple(sorted(ids))})
    )


async def _entries(
    tables: Tables, scope: Scope, walk: LogWalk, progress: Progress
) -> AsyncIterator[list[Entry]]:
    """Events are chosen from the pages that `walk` has checked, so the seal covers nothing unverified."""
    last = scope.last or await log_reading.last_position(tables)
    async for page in log_reading.walk_pages(tables, walk, progress):
        if chosen := await chosen_from(page, scope, tables):
            yield await tables.archive.entries(chosen, last=last)


async def chosen_from(page: list[tuple[Event, str]], scope: Scope, tables: Tables) -> list[tuple[Event, str]]:
    if scope.about:
        ids = set(scope.proposal_ids or [scope.about])
        return [row for row in page if row[0].proposal_id in ids]
    if scope.first is None or scope.last is None:
        # A period with no positions is one in which nothing happened.
        return page if scope.is_whole else []
    # A proposal that moved in the period can be checked only with the steps that came before.
    earlier = {event.proposal_id for event, _ in page if event.position < scope.first and event.proposal_id}
    wanted = await tables.archive.active(list(earlier), scope.first, scope.last) if earlier else set()
    wanted |= await tables.grants.used_in(list(earlier), scope.first, scope.last) if earlier else set()
    return [
        (event, digest)
        for event, digest in page
        if event.position <= scope.last and (event.position >= scope.first or event.proposal_id in wanted)
    ]


def _require_sealable(walk: LogWalk, scope: Scope, events: int) -> None:
    if walk.fault:
        raise walk.fault
    if scope.proposal_id and not events:
        raise UnknownProposal(scope.proposal_id)
