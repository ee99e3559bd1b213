"""Lookups, newest first and a page at a time. A scope of None sees everything."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from relaine_bot.domain import Proposal, Status, UnknownProposal, Viewer
from relaine_bot.evidence import BrokenLog, Event
from relaine_bot.ledger import Records
from relaine_bot.policy.meaning import rule_behind
from relaine_bot.policy.rulebook import Rulebook
from relaine_bot.store.events import AuditFilter

Item = TypeVar("Item")

NEWEST = 2**53
_SEARCHED_BY_NAME = 500


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: list[Item]
    # Pass it as `before` for the next page. None on the last.
    older: int | None

    @classmethod
    def of(cls, found: list[Item], size: int, position: Callable[[Item], int]) -> "Page[Item]":
        """`found` holds one more than the page where there is another."""
        return cls(found[:size], position(found[size - 1]) if len(found) > size else None)


class History:
    def __init__(self, records: Records) -> None:
        self._records = records

    async def targets(
        self, viewer: Viewer, rulebook: Rulebook, *, limit: int = _SEARCHED_BY_NAME
    ) -> dict[int, str]:
        """The names of the newest things that a request could change, by number."""
        names: dict[int, str] = {}
        for action in rulebook.actions.values():
            if action.spec.target:
                names |= await self._records.look(partial(action.targets, viewer, limit=limit))
        return names

    async def proposals(
        self, scope: Viewer, status: Status | None, *, before: int = NEWEST, size: int
    ) -> Page[Proposal]:
        async with self._records.read() as tables:
            rows = await tables.proposals.newest(status, scope, before=before, limit=size + 1)
        page = Page.of(rows, size, lambda row: row.position)
        return Page(await self._records.sound([row.id for row in page.items]), page.older)

    async def events(
        self, scope: Viewer, wanted: AuditFilter, *, before: int = NEWEST, size: int
    ) -> Page[Event]:
        async with self._records.read() as tables:
            stored = await tables.events.newest(wanted, scope, before=before, limit=size + 1)
        if wanted.proposal_id and not stored:
            await self.require_visible(scope, wanted.proposal_id)
        for event, stored_hash in stored:
            if event.digest() != stored_hash:
                fault = BrokenLog(event.position, "it was changed after it was written")
                await self._records.report(fault)
                raise fault
        return Page.of([event for event, _ in stored], size, lambda event: event.position)

    async def rules_behind(self, proposal: Proposal) -> list[str]:
        """The rules under which it was decided, oldest first. The first release kept only their hashes."""
        decisions = [link for link in proposal.links if link.statement.keys() >= {"rule", "rulebook"}]
        async with self._records.read() as tables:
            meanings = [await tables.rulebooks.get(link.statement["rulebook"]) for link in decisions]
        lost = "A rule whose stored text is missing or altered."
        return list(dict.fromkeys(rule or lost for rule in map(rule_behind, decisions, meanings)))

    async def require_visible(self, scope: Viewer, proposal_id: str) -> None:
        """By its rows alone, for a proposal that may not verify."""
        async with self._records.read() as tables:
            if not await tables.proposals.is_visible(proposal_id, scope):
                raise UnknownProposal(proposal_id)
