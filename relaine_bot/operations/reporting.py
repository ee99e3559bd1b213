"""`relaine report`: a row for each proposal that was asked for in a period, as one reader may know it.

It takes the export's walk, from one moment of the database, and believes only links that verify.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import IO, Literal

from relaine_bot.domain import Audience, Proposal, Purchase, Viewer
from relaine_bot.domain import Scope as Member
from relaine_bot.domain.grants import ENDED, End, Grant
from relaine_bot.domain.purchases import LONGEST_BUDGET, Charge
from relaine_bot.evidence import Event, timestamp
from relaine_bot.evidence.export_format import Scope
from relaine_bot.evidence.keyring import Keyring
from relaine_bot.evidence.walk import LogWalk
from relaine_bot.ledger import EventKind
from relaine_bot.ledger.following import read_kept_head
from relaine_bot.operations import log_reading
from relaine_bot.operations.exporting import chosen_from, with_positions
from relaine_bot.operations.log_reading import Progress
from relaine_bot.operations.replay import Replay, Story
from relaine_bot.operations.reports.report import NameLookup, Names
from relaine_bot.operations.reports.rows import Row, deciding, row_of
from relaine_bot.operations.reports.sheet import Sheet
from relaine_bot.operations.reports.summary import About, page
from relaine_bot.operations.reports.table import csv_lines
from relaine_bot.policy.meaning import budgets_in
from relaine_bot.policy.visibility import audience_of, may_see
from relaine_bot.store.reading import Database, Tables

Form = Literal["csv", "html", "json"]


@dataclass(frozen=True)
class Reader:
    viewer: Viewer
    # To follow "Made for".
    described: str


async def write_report(
    file: IO[bytes],
    form: Form,
    period: Scope,
    reader: Reader,
    *,
    database: Database,
    keyring: Keyring,
    look_up: NameLookup,
    progress: Progress,
) -> About:
    about, names = About(reader.described, reader.viewer is None, period.since, period.until), Names(look_up)
    kept = await read_kept_head(keyring.head_file)
    with Sheet() as sheet:
        async with database.read() as tables:
            replay = Replay(keyring.trust, is_whole=period.since is None)
            await replay.paths.believe(tables)
            survey = _Survey(tables, replay, reader.viewer, sheet, about, names)
            await survey.run(LogWalk(keyring.trust, kept=kept.tip), progress)
        file.writelines(part.encode() for part in _FORMS[form](sheet, about, names))
    return about


class _Survey:
    def __init__(
        self, tables: Tables, replay: Replay, viewer: Viewer, sheet: Sheet, about: About, names: Names
    ) -> None:
        self._tables = tables
        self._replay = replay
        self._viewer = viewer
        self._sheet = sheet
        self._about = about
        self._names = names
        # The first event of each story that has yet to end, which places one even if no link of it verifies.
        self._openings: dict[str, Event] = {}

    async def run(self, walk: LogWalk, progress: Progress) -> None:
        tables, about, given, rulebook = self._tables, self._about, set[str](), None
        scope = await with_positions(Scope(since=_with_room_for_budgets(about.since)), tables)
        last = await log_reading.last_position(tables)
        async for events in log_reading.walk_pages(tables, walk, progress):
            for event, _ in events:
                about.as_of, about.position = str(event.at), event.position
                if event.kind == EventKind.CONFIG and not self._is_too_late(event.at):
                    rulebook = event.setting_hash or rulebook
            if not (chosen := await chosen_from(events, scope, tables)):
                continue
            entries = await tables.archive.entries(chosen, last=last)
            for entry in await log_reading.with_rulebooks(entries, tables, given):
                if self._replay.concerns(entry):
                    self._openings.setdefault(str(entry.event.proposal_id), entry.event)
                if story := self._replay.take(entry):
                    await self._take(story)
        for story in self._replay.rest():
            await self._take(story)
        walk.end(await tables.events.head())
        about.faults += (str(fault) for fault in (walk.fault, *self._replay.rulebook_faults) if fault)
        about.lost = sum(map(len, walk.lost))
        if rulebook and tables.is_upgraded:
            about.budgets = budgets_in(rulebook, await tables.rulebooks.get(rulebook))

    async def _take(self, story: Story) -> None:
        opening, about = self._openings.pop(story.id), self._about
        # Of a damaged one, the part that verifies says when it was asked for and whom it is for.
        proposal = story.proposal
        asked_at = proposal.first.at if proposal else str(opening.at)
        is_listed = asked_at >= (about.since or "") and not self._is_too_late(asked_at)
        is_seen = await self._is_seen(proposal)
        if is_seen and proposal and not story.fault:
            self._keep_what_outlasts(proposal, story.asides)
        if not is_listed:
            return
        about.damaged += bool(story.fault)
        about.proposals += is_seen
        about.left_out += not is_seen
        if is_seen and (story.fault or not proposal):
            self._sheet.add(opening.position, Row(story.id, fault=str(story.fault)))
        elif is_seen and proposal:
            await self._names.learn(proposal.people.union(filter(None, [proposal.on_behalf_of])))
            deed = deciding(proposal, self._replay.rulebooks)
            self._sheet.add(opening.position, row_of(proposal, deed, self._names), deed)

    def _keep_what_outlasts(self, proposal: Proposal, asides: list[Event]) -> None:
        """A charge or a grant can bear on the period although it was asked for before."""
        if (bought := Purchase.of(proposal)) and bought.charge != Charge.VOID:
            self._sheet.charge(bought)
        if grant := Grant.of(proposal):
            is_revoked = any((event.kind, event.reason) == (ENDED, End.REVOKED) for event in asides)
            self._sheet.add_grant(grant, is_revoked=is_revoked)

    async def _is_seen(self, proposal: Proposal | None) -> bool:
        viewer = self._viewer
        if may_see(viewer, audience_of(proposal) if proposal else Audience(None, frozenset())):
            return True
        if not (proposal and proposal.was_shown and isinstance(viewer, Member) and viewer.approves_as):
            return False
        return may_see(viewer, audience_of(proposal, await self._tables.proposals.approvers(proposal.id)))

    def _is_too_late(self, at: str) -> bool:
        return bool(self._about.until and str(at) >= self._about.until)


def _with_room_for_budgets(since: str | None) -> str | None:
    if since is None or since < "1971":
        return None
    return timestamp(datetime.fromisoformat(since) - LONGEST_BUDGET)


def _csv(sheet: Sheet, about: About, names: Names) -> Iterator[str]:
    # Without it, Excel reads UTF-8 as a local code page.
    yield "\ufeff"
    notes = [Row("", outcome="left_out", detail=about.told_left_out)] if about.left_out else []
    notes += (Row("", fault=fault) for fault in about.faults)
    yield from (csv_lines([row]) for row in chain([Row._fields], sheet.rows(), notes))


def _json(sheet: Sheet, about: About, names: Names) -> Iterator[str]:
    told = ("reader", "since", "until", "as_of", "position", "left_out", "damaged", "lost", "faults")
    yield json.dumps({name: getattr(about, name) for name in told}).removesuffix("}") + ', "proposals": ['
    for place, row in enumerate(sheet.rows()):
        yield f"{',' * bool(place)}\n{json.dumps(row._asdict())}"
    yield "\n]}\n"


_FORMS: dict[Form, Callable[[Sheet, About, Names], Iterator[str]]] = {
    "csv": _csv,
    "html": page,
    "json": _json,
}
