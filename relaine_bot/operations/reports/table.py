"""One row for each event, safe to open in a spreadsheet."""

import asyncio
import csv
import json
import unicodedata
from codecs import BOM_UTF8
from collections.abc import Iterable
from io import StringIO
from typing import Self

from relaine_bot.domain import Proposal, visible
from relaine_bot.evidence import CustodyFault
from relaine_bot.evidence.export_format import Ending, Entry
from relaine_bot.gate.lookups.deeds import Logged
from relaine_bot.operations.export_check import ExportCheck
from relaine_bot.operations.reports.report import Report, person_in

_COLUMNS = (
    *("position", "at", "kind", "proposal_id", "action", "status", "reason", "actor", "actor_name"),
    *("task_id", "cost", "fingerprint", "payload", "fault", "hash"),
    *("deed", "detail", "requester", "changes", "rule"),
)
_FORMULA_STARTS = ("=", "+", "-", "@")

_Row = dict[str, object]


class Table(Report):
    def __enter__(self) -> Self:
        self._check = ExportCheck(self._header, self._header.trust)
        # Without it, Excel reads UTF-8 as a local code page.
        self._file.write(BOM_UTF8)
        self._write([{name: name for name in _COLUMNS}])
        return self

    async def add(self, entries: list[Entry]) -> None:
        await self._names.learn(filter(None, (person_in(entry.event.actor) for entry in entries)))
        checked, rows = await asyncio.to_thread(list, map(self._checked, entries)), []
        for entry, (row, proposal) in zip(entries, checked, strict=True):
            rulebooks = self._check.replay.rulebooks
            deed = await self._deed(proposal, proposal.last.link, rulebooks) if proposal else None
            rows.append(Logged(entry.event, deed).fields() | row)
        await asyncio.to_thread(self._write, rows)

    async def end(self, ending: Ending) -> list[CustodyFault]:
        self._check.end(ending)
        faults = self._check.verdict.faults
        self._write({"kind": "fault", "fault": fault} for fault in faults)
        return faults

    def _checked(self, entry: Entry) -> tuple[_Row, Proposal | None]:
        """Its cells, and for a step that verifies, the proposal as that step left it."""
        event = entry.event
        story = self._check.take(entry) or self._check.replay.story(event.proposal_id)
        row: _Row = {"actor_name": self._names.of(person_in(event.actor)), "hash": entry.hash}
        if story and story.fault:
            return row | {"fault": story.fault}, None
        if proposal := story.proposal if story and entry.sealed else None:
            row |= {
                "payload": proposal.last.payload.decode() or "erased",
                "fingerprint": proposal.fingerprint,
            }
            row["cost"] = proposal.frozen.cost if proposal.frozen else None
        return row, proposal

    def _write(self, rows: Iterable[_Row]) -> None:
        self._file.write(csv_lines(map(row.get, _COLUMNS) for row in rows).encode())


def csv_lines(rows: Iterable[Iterable[object]]) -> str:
    text = StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: object) -> str:
    if isinstance(value, dict):
        value = json.dumps(value, ensure_ascii=False)
    text = "" if value is None else str(value)
    if not (text.isascii() and text.isprintable()) or "\\u{" in text:
        text = visible(text)
    # Where the decimal mark is a comma, spreadsheets split a line at each semicolon instead.
    return ";".join(map(_defused, text.split(";")))


def _defused(text: str) -> str:
    is_formula = unicodedata.normalize("NFKC", text.replace('"', "").lstrip()[:1]).startswith(_FORMULA_STARTS)
    return f"'{text}" if is_formula else text
