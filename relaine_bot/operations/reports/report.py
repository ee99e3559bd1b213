"""What the forms of an export have in common."""

from abc import abstractmethod
from contextlib import AbstractContextManager
from typing import IO

from relaine_bot.evidence.export_format import Ending, Entry, Header
from relaine_bot.evidence.faults import CustodyFault
from relaine_bot.operations.reports.names import Names


class Report(AbstractContextManager["Report"]):
    """Written as the entries come, so that a long log needs no memory."""

    def __init__(self, file: IO[bytes], header: Header, names: Names) -> None:
        self._file = file
        self._header = header
        self._names = names

    def __exit__(self, *error: object) -> None:
        pass

    @abstractmethod
    async def add(self, entries: list[Entry]) -> None: ...

    @abstractmethod
    async def end(self, ending: Ending) -> list[CustodyFault]:
        """Returns the faults that it found and showed."""
