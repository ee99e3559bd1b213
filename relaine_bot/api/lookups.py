"""Read-only routes, newest first and a page at a time. A token sees only what is its own."""

from typing import Annotated

from fastapi import APIRouter, Query

from relaine_bot.api.admission import Caller
from relaine_bot.api.problems import documented
from relaine_bot.api.views import ReadsV2, view
from relaine_bot.client import wire
from relaine_bot.domain import Status, UnknownProposal, parse_proposal_id
from relaine_bot.gate.assembly import Gate
from relaine_bot.gate.lookups.deeds import Changes
from relaine_bot.gate.lookups.history import NEWEST
from relaine_bot.store.events import AuditFilter

Before = Annotated[int, Query(ge=1, le=NEWEST, description="The `older` of the page before.")]
Limit = Annotated[int, Query(ge=1, le=wire.PAGE_MAX_SIZE)]

PAGE_SIZE = 50


class AuditEvent(wire.Answer):
    position: int
    at: str
    kind: str
    actor: str
    proposal_id: str | None
    action: str | None
    task_id: int | None
    status: str | None
    reason: str | None
    link_hash: str | None
    deed: str
    """What the actor did, in a few words."""
    detail: str | None
    requester: str | None
    """Who first asked, whoever has edited or renewed it since."""
    changes: Changes | None
    """For an edit: each parameter's value `before` and `after`. A side on which it is absent is left out."""
    rule: str | None
    """For a decision: the name of its rule."""


class EventPage(wire.Paged):
    events: list[AuditEvent]


def add_lookup_routes(router: APIRouter, gate: Gate) -> None:
    @router.get("/proposals")
    async def list_proposals(
        agent: Caller,
        reads_v2: ReadsV2,
        status: Status | None = None,
        before: Before = NEWEST,
        limit: Limit = PAGE_SIZE,
    ) -> wire.ProposalPage:
        """Your proposals, and those that people have asked you to run."""
        page = await gate.history.proposals(agent, status, before=before, size=limit)
        proposals = [await view(proposal, gate.ledger, reads_v2) for proposal in page.items]
        return wire.ProposalPage(proposals=proposals, older=page.older)

    @router.get("/audit", responses=documented(404))
    async def list_audit_events(
        agent: Caller, proposal_id: str | None = None, before: Before = NEWEST, limit: Limit = PAGE_SIZE
    ) -> EventPage:
        """The events of your proposals, and your refusals. One proposal comes with its edits and renewals."""
        wanted = AuditFilter(proposal_id=parse_proposal_id(proposal_id or ""))
        if proposal_id and not wanted.proposal_id:
            raise UnknownProposal(proposal_id)
        page = await gate.history.audit(agent, wanted, before=before, size=limit)
        return EventPage(events=[AuditEvent(**logged.fields()) for logged in page.items], older=page.older)
