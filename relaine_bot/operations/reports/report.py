"""What the forms of an export have in common, and the plainest of them: the evidence itself."""

from abc import abstractmethod
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AbstractContextManager
from typing import IO, Self

from relaine_bot.domain import Proposal
from relaine_bot.evidence import CustodyFault, Link, Step
from relaine_bot.evidence.export_format import Ending, Entry, Header, entry_line, record_line
from relaine_bot.gate.lookups.deeds import Deed
from relaine_bot.ledger import Records
from relaine_bot.policy.meaning import Rulebooks, rule_behind

# Gives None for anyone whom it cannot name, and never raises.
NameLookup = Callable[[str], Awaitable[str | None]]


async def nobody(user: str) -> None:
    return None


class Names:
    def __init__(self, look_up: NameLookup) -> None:
        self._look_up = look_up
        self._known: dict[str, str] = {}

    async def learn(self, users: Iterable[str]) -> None:
        for user in sorted(set(users) - self._known.keys()):
            self._known[user] = await self._look_up(user) or ""

    def of(self, user: str) -> str:
        return self._known.get(user, "")


def person_in(actor: str) -> str:
    """The user id, where an event's actor is a person."""
    kind, _, name = str(actor).partition(":")
    return name if kind == "person" else ""


class Report(AbstractContextManager["Report"]):
    """Written as the entries come, so that a long log needs no memory."""

    def __init__(self, file: IO[bytes], header: Header, names: Names, records: Records) -> None:
        self._file = file
        self._header = header
        self._names = names
        self._records = records

    def __exit__(self, *error: object) -> None:
        pass

    @abstractmethod
    async def add(self, entries: list[Entry]) -> None: ...

    @abstractmethod
    async def end(self, ending: Ending) -> list[CustodyFault]:
        """Returns the faults that it found and showed."""

    async def _deed(self, proposal: Proposal, link: Link, rulebooks: Rulebooks) -> Deed:
        """An edit is fetched, since the log may give its snapshot only after the step that it replaces."""
        edits = await self._records.sound([link.statement["by"]]) if link.step is Step.SUPERSEDE else []
        return Deed(proposal, link, rule_behind(link, rulebooks), *edits)


class JsonLines(Report):
    def __enter__(self) -> Self:
        self._file.write(record_line(self._header))
        return self

    async def add(self, entries: list[Entry]) -> None:
        self._file.write(b"".join(map(entry_line, entries)))

    async def end(self, ending: Ending) -> list[CustodyFault]:
        self._file.write(record_line(ending))
        return []
