"""Lookups, newest first and a page at a time. A scope of None sees everything."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, TypeVar

from relaine_bot.domain import Proposal, Status, UnknownProposal, Viewer
from relaine_bot.evidence import BrokenLog, Event, Link, Step
from relaine_bot.gate.lookups.deeds import Deed, Logged
from relaine_bot.ledger import Records
from relaine_bot.policy.meaning import rule_behind
from relaine_bot.policy.rulebook import Rulebook
from relaine_bot.policy.visibility import audience_of, may_see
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
        self,
        viewer: Viewer,
        rulebook: Rulebook,
        *,
        limit: int = _SEARCHED_BY_NAME,
        only_finished: bool = False,
    ) -> dict[int, str]:
        """The names of the newest things that a request could change, by number."""
        names: dict[int, str] = {}
        for action in rulebook.actions.values():
            if action.spec.target:
                look = partial(action.targets, viewer, limit=limit, only_finished=only_finished)
                names |= await self._records.look(look)
        return names

    async def proposals(
        self, scope: Viewer, status: Status | Sequence[Status] | None, *, before: int = NEWEST, size: int
    ) -> Page[Proposal]:
        async with self._records.read() as tables:
            rows = await tables.proposals.newest(status, scope, before=before, limit=size + 1)
        page = Page.of(rows, size, lambda row: row.position)
        return Page(await self._records.sound([row.id for row in page.items]), page.older)

    async def audit(
        self, scope: Viewer, wanted: AuditFilter, *, before: int = NEWEST, size: int
    ) -> Page[Logged]:
        """A proposal comes with its edits and renewals, and a task with those that led to it."""
        if wanted.proposal_id:
            wanted = replace(wanted, with_proposal=tuple(await self.line(scope, wanted.proposal_id)))
        if wanted.task_id:
            wanted = replace(wanted, with_task=tuple(await self.origin(scope, wanted.task_id)))
        page = await self.events(scope, wanted, before=before, size=size)
        signed = {event.proposal_id: None for event in page.items if event.proposal_id and event.link_hash}
        deeds = {
            deed.link.log_position: deed
            for deed in await self.deeds(scope, await self._records.sound(list(signed)))
        }
        return Page([Logged(event, deeds.get(event.position)) for event in page.items], page.older)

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

    async def writes(self, scope: Viewer, task_id: int, *, before: int, size: int) -> Page[Proposal]:
        """The proposals that made or changed a task."""
        wanted = AuditFilter(task_id=task_id, outcome=Status.SUCCEEDED)
        page = await self.events(scope, wanted, before=before, size=size)
        ids = [str(event.proposal_id) for event in page.items if event.kind == Step.EXECUTE]
        return Page(await self._records.sound(ids), page.older)

    async def line(self, scope: Viewer, proposal_id: str | None) -> dict[str, Proposal | None]:
        """A proposal with the edits and renewals before and after it, by id.

        Each way it stops at one that does not verify or may not be seen, and gives None for that.
        """
        found: dict[str, Proposal | None] = {}
        named = [proposal_id]
        while named:
            if (name := named.pop()) and name not in found:
                found[name] = proposal = await self._seen(scope, name)
                if proposal:
                    request, renewal = proposal.request, await self.renewal_of(proposal)
                    named += [request.supersedes, request.renews, proposal.superseded_by, renewal]
        return found

    async def origin(self, scope: Viewer, task_id: int) -> dict[str, Proposal | None]:
        """The line of the proposal that made a task. Only that one and later changes carry its number."""
        async with self._records.read() as tables:
            made_by = await tables.events.first_to_write(task_id)
        return await self.line(scope, made_by)

    async def story(self, scope: Viewer, proposal_id: str) -> list[Deed]:
        """Every step of a proposal's line."""
        return await self.deeds(scope, list(filter(None, (await self.line(scope, proposal_id)).values())))

    async def deeds(self, scope: Viewer, proposals: list[Proposal]) -> list[Deed]:
        """Every step of these, oldest first. They are proposals that the viewer may see."""
        deeds, meanings = [], dict[str, bytes | None]()

        async def rule_of(link: Link) -> str | None:
            named = link.statement.get("rulebook", "") if "rule" in link.statement else ""
            if named and named not in meanings:
                async with self._records.read() as tables:
                    meanings[named] = await tables.rulebooks.get(named)
            rule = rule_behind(link, meanings)
            return rule if scope is None else rule and rule.partition(":")[0]

        for proposal in proposals:
            for link in proposal.links:
                edit = await self._seen(scope, link.statement["by"]) if link.step is Step.SUPERSEDE else None
                deeds.append(Deed(proposal, link, await rule_of(link), edit))
        return sorted(deeds, key=lambda deed: deed.link.log_position)

    async def renewal_of(self, proposal: Proposal) -> str | None:
        if not proposal.can_be_renewed:
            return None
        async with self._records.read() as tables:
            return await tables.proposals.renewal_of(proposal.id)

    async def _seen(self, scope: Viewer, proposal_id: str) -> Proposal | None:
        for proposal in await self._records.sound([proposal_id]):
            if may_see(scope, audience_of(proposal)):
                return proposal
            async with self._records.read() as tables:
                if may_see(scope, audience_of(proposal, await tables.proposals.approvers(proposal_id))):
                    return proposal
        return None

    async def require_visible(self, scope: Viewer, proposal_id: str) -> None:
        """By its rows alone, for a proposal that may not verify."""
        async with self._records.read() as tables:
            if not await tables.proposals.is_visible(proposal_id, scope):
                raise UnknownProposal(proposal_id)
