"""Lookups, newest first and a page at a time. A scope of None sees everything."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from relaine_bot.domain.people import Viewer
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.states import Status
from relaine_bot.domain.tasks import Task
from relaine_bot.evidence.faults import BrokenLog
from relaine_bot.evidence.log import Event
from relaine_bot.gate.evidence import UnknownProposal
from relaine_bot.gate.records import Records
from relaine_bot.store.events import AuditFilter
from relaine_bot.store.reading import Database

Item = TypeVar("Item")

NEWEST = 2**53


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: list[Item]
    # Pass it as `before` for the next page. None on the last.
    older: int | None


class History:
    def __init__(self, database: Database, records: Records) -> None:
        self._database = database
        self._records = records

    async def tasks(self, scope: Viewer, *, before: int = NEWEST, size: int) -> Page[Task]:
        async with self._database.read() as tables:
            tasks = await tables.tasks.newest(scope, before=before, limit=size + 1)
        return _page(tasks, size, lambda task: task.id)

    async def proposals(
        self, scope: Viewer, status: Status | None, *, before: int = NEWEST, size: int
    ) -> Page[Proposal]:
        async with self._database.read() as tables:
            rows = await tables.proposals.newest(status, scope, before=before, limit=size + 1)
        page = _page(rows, size, lambda row: row.position)
        return Page(await self._records.sound([row.id for row in page.items]), page.older)

    async def events(
        self, scope: Viewer, wanted: AuditFilter, *, before: int = NEWEST, size: int
    ) -> Page[Event]:
        async with self._database.read() as tables:
            stored = await tables.events.newest(wanted, scope, before=before, limit=size + 1)
        if wanted.proposal_id and not stored:
            await self.require_visible(scope, wanted.proposal_id)
        for event, stored_hash in stored:
            if event.digest() != stored_hash:
                fault = BrokenLog(event.position, "it was changed after it was written")
                await self._records.report(fault)
                raise fault
        return _page([event for event, _ in stored], size, lambda event: event.position)

    async def proposal(self, scope: Viewer, proposal_id: str) -> Proposal:
        """Raises `UnknownProposal` or `BrokenLink`."""
        if scope is not None:
            await self.require_visible(scope, proposal_id)
        return await self._records.get(proposal_id)

    async def require_visible(self, scope: Viewer, proposal_id: str) -> None:
        async with self._database.read() as tables:
            if not await tables.proposals.is_visible(proposal_id, scope):
                raise UnknownProposal(proposal_id)


def _page(found: list[Item], size: int, position: Callable[[Item], int]) -> Page[Item]:
    return Page(found[:size], position(found[size - 1]) if len(found) > size else None)
