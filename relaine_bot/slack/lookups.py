"""Answers a lookup with what the person may see."""

from collections.abc import Mapping

from relaine_bot.custody.faults import BrokenLink
from relaine_bot.domain.params import ActionSpec
from relaine_bot.domain.people import Scope
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.states import Status
from relaine_bot.gate.access import Access
from relaine_bot.gate.history import NEWEST, History, Page
from relaine_bot.gate.verification import Verification
from relaine_bot.slack.commands import Lookup
from relaine_bot.slack.views import lookups, notices, trail
from relaine_bot.slack.views.blocks import Message
from relaine_bot.slack.views.card import Card
from relaine_bot.store.events import AuditFilter

_PAGE_SIZE = 10
_EVENTS_PER_PAGE = 20


class Lookups:
    def __init__(
        self, access: Access, history: History, verification: Verification, specs: Mapping[str, ActionSpec]
    ) -> None:
        self._access = access
        self._history = history
        self._verification = verification
        self._specs = specs

    def card(self, proposal: Proposal) -> Card:
        return Card(proposal, self._specs.get(proposal.snapshot.action))

    async def answer(self, user: str, lookup: Lookup, *, before: int = NEWEST) -> Message:
        if lookup.name == "help":
            return lookups.help_message()
        scope, history = await self._access.scope(user), self._history
        match lookup.name:
            case "tasks":
                return lookups.tasks(await history.tasks(scope, before=before, size=_PAGE_SIZE), str(lookup))
            case "pending":
                page = await history.proposals(scope, Status.PENDING, before=before, size=_PAGE_SIZE)
                return lookups.pending(
                    Page([self.card(item) for item in page.items], page.older), str(lookup)
                )
            case "audit":
                wanted = AuditFilter(proposal_id=lookup.proposal_id)
                events = await history.events(scope, wanted, before=before, size=_EVENTS_PER_PAGE)
                return lookups.audit(events, str(lookup))
            case "verify":
                return lookups.verdict(await self._verification.verify(scope, lookup.proposal_id))
            case "show":
                return await self._show(scope, lookup.proposal_id)

    async def _show(self, scope: Scope | None, proposal_id: str | None) -> Message:
        if proposal_id is None:
            return notices.notice("Add the id from the foot of a card, as in `/relaine show P-7K3QX9AB`.")
        try:
            proposal = await self._history.proposal(scope, proposal_id)
        except BrokenLink as fault:
            return trail.shown_broken(fault)
        return trail.shown(proposal, self.card(proposal) if proposal.frozen else None)
