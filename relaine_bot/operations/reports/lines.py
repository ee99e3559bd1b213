"""The evidence itself. It is copied as stored, and its signatures are left for its reader to check."""

from typing import Self

from relaine_bot.evidence.export_format import Ending, Entry, entry_line, record_line
from relaine_bot.evidence.faults import CustodyFault
from relaine_bot.operations.reports.report import Report


class JsonLines(Report):
    def __enter__(self) -> Self:
        self._file.write(record_line(self._header))
        return self

    async def add(self, entries: list[Entry]) -> None:
        self._file.write(b"".join(map(entry_line, entries)))

    async def end(self, ending: Ending) -> list[CustodyFault]:
        self._file.write(record_line(ending))
        return []
