"""Gathers all that a card shows to one reader, so that the views can stay pure.

A `reader` is a user id, None for everyone in the card's channel, or empty where nothing says who reads it.
What a card quotes from another proposal is there only for a reader who may see that one too.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace

from relaine_bot.actions.questions import ASK
from relaine_bot.domain import Proposal, Scope, Snapshot, Status, UnknownProposal, is_batch_id
from relaine_bot.domain.people import DirectoryUnavailable, Group, is_group
from relaine_bot.gate.access import Access
from relaine_bot.gate.lookups.history import History
from relaine_bot.gate.lookups.moved import movers
from relaine_bot.gate.lookups.spending import Background, Spend
from relaine_bot.gate.pausing import in_force
from relaine_bot.ledger import Bundle, Ledger
from relaine_bot.ledger.forgetting import EDITS_FOLLOWED
from relaine_bot.policy.visibility import audience_of, may_see, may_see_preview, without_preview
from relaine_bot.slack.views.batch import BatchCard
from relaine_bot.slack.views.card import Card
from relaine_bot.slack.views.deciders import who_decides
from relaine_bot.slack.views.erased import ErasedCard
from relaine_bot.slack.views.moved import Moved
from relaine_bot.slack.views.question import QuestionCard
from relaine_bot.slack.views.terms import budget_warning
from relaine_bot.wording import _

AnyCard = Card | BatchCard

# Groups only add mentions and a warning, which are not worth holding a card for.
_GROUPS_SECONDS = 0.5


class Cards:
    def __init__(self, ledger: Ledger, access: Access, spend: Spend) -> None:
        # Each gives lines of mrkdwn that an approver should read before deciding a proposal.
        self.warnings: list[Callable[[Proposal], Awaitable[list[str]]]] = []
        self._ledger = ledger
        self._history = History(ledger)
        self._access = access
        self._spend = spend

    async def subject(self, card_id: str) -> Proposal | Bundle:
        """Raises `UnknownProposal` or `BrokenLink`."""
        subject = await (self._ledger.batch if is_batch_id(card_id) else self._ledger.get)(card_id)
        for member in members_of(subject):
            if member.frozen is None:
                raise UnknownProposal(card_id)
            await self._access.know_groups(member)
        return subject

    async def of(self, subject: Proposal | Bundle, reader: str | None) -> AnyCard:
        if isinstance(subject, Proposal):
            return await self.of_one(subject, reader)
        groups = await self._groups(subject.pending)
        short = await self._budget_warnings(subject, reader)
        cards = [
            replace(
                await self._as_seen(member, reader),
                advice=await self._advice(member, groups) + short,
                renewed_as=await self._history.renewal_of(member),
                moved=await self._moved(member, reader),
            )
            for member in subject.members
        ]
        purchase = next((member for member in subject.pending if member.snapshot.cost), None)
        seen = replace(subject, members=[card.proposal for card in cards])
        return BatchCard(seen, cards, await self._background(purchase, reader) if purchase else None)

    async def of_one(self, proposal: Proposal, reader: str | None) -> Card:
        advice = await self._advice(proposal, await self._groups([proposal]))
        is_purchase = proposal.snapshot.cost and proposal.status is Status.PENDING
        return replace(
            await self._as_seen(proposal, reader),
            advice=advice + await self._budget_warnings(proposal, reader),
            background=await self._background(proposal, reader) if is_purchase else None,
            renewed_as=await self._history.renewal_of(proposal),
            replaced=await self._replaced(proposal, reader),
            offers_grant=proposal.is_open and bool(self._access.deciders(proposal).grant_limits),
            moved=await self._moved(proposal, reader),
        )

    async def waiting_for(self, user: str, card_id: str) -> dict[str, AnyCard]:
        """By id. A member who may see only part of a batch gets a card for each call that waits for them."""
        subject = await self.subject(card_id)
        if await self._access.member_sees_all(user, members_of(subject)):
            return {card_id: await self.of(subject, user)} if waiting_on(subject) else {}
        return {
            member.id: await self.of(member, user)
            for member in waiting_on(subject)
            if await self._access.member_sees_all(user, [member])
            and await self._access.waits_for(user, member)
        }

    def bare(self, proposal: Proposal) -> Card:
        """Enough for a line in a list, or a notice. It has no preview, since it is for any reader."""
        action = self._ledger.rulebook.action(proposal.snapshot.action)
        if proposal.is_erased:
            return ErasedCard(proposal, action)
        if proposal.is_question:
            return QuestionCard(proposal, ASK)
        is_unclaimed = proposal.status in (Status.PENDING, Status.APPROVED)
        is_paused = is_unclaimed and in_force(self._ledger.writer).holding(proposal) is not None
        return Card(without_preview(proposal), action, is_paused=is_paused)

    async def _as_seen(self, proposal: Proposal, reader: str | None) -> Card:
        card = self.bare(proposal)
        if not proposal.snapshot.preview_of:
            return card
        if reader:
            is_theirs = await self._access.sees_preview(reader, proposal)
        else:
            is_theirs = may_see_preview(
                _all_readers(proposal.channel, reader), proposal, audience_of(proposal)
            )
        return replace(card, proposal=proposal) if is_theirs else replace(card, lacks_preview=True)

    async def _advice(self, proposal: Proposal, groups: Mapping[str, Group] | None) -> list[str]:
        lines, settings = [], self._ledger.writer.log.memory.settings
        if proposal.waits_for_a_person:
            lines.append(who_decides(self._access.deciders(proposal), groups, settings))
        is_changed = self.bare(proposal).action.definition != proposal.snapshot.definition
        if is_changed and proposal.status is Status.PENDING:
            lines.append(_("⚠️ This action has been changed since. Approving this card will run nothing."))
        for warnings_of in self.warnings if proposal.status is Status.PENDING else ():
            lines += await warnings_of(proposal)
        return lines

    async def _budget_warnings(self, subject: Proposal | Bundle, reader: str | None) -> list[str]:
        waiting = [it for it in members_of(subject) if it.snapshot.cost and it.status is Status.PENDING]
        if not waiting:
            return []
        shortfalls = await self._spend.shortfalls(waiting, await self._viewer(subject.channel, reader))
        return [budget_warning(short, in_batch=isinstance(subject, Bundle)) for short in shortfalls]

    async def _viewer(self, channel: str, reader: str | None) -> Scope | None:
        return await self._access.scope(reader) if reader else _all_readers(channel, reader)

    async def _replaced(self, edit: Proposal, reader: str | None) -> list[Snapshot]:
        snapshots: list[Snapshot] = []
        earlier: Proposal | None = edit
        while earlier and len(snapshots) < EDITS_FOLLOWED:
            if earlier := await self._quotable(earlier.snapshot.supersedes, edit, reader):
                snapshots.append(earlier.snapshot)
        return snapshots

    async def _moved(self, proposal: Proposal, reader: str | None) -> Moved:
        found = await movers(self._history, proposal)
        return {name: await self._quotable(mover.id, proposal, reader) for name, mover in found.items()}

    async def _background(self, purchase: Proposal, reader: str | None) -> Background | None:
        if reader == "":
            return None
        viewer = await self._viewer(purchase.channel, reader)
        repeated = await self._quotable(purchase.snapshot.repeat_of, purchase, reader)
        return await self._spend.background(purchase, viewer, repeated)

    async def _quotable(self, other_id: str | None, on: Proposal, reader: str | None) -> Proposal | None:
        everyone = _all_readers(on.channel, reader)
        for other in await self._ledger.sound([other_id] if other_id else []):
            if other.is_erased:
                return None
            if await self._access.sees(reader, other) if reader else may_see(everyone, audience_of(other)):
                return without_preview(other)
        return None

    async def _groups(self, proposals: list[Proposal]) -> Mapping[str, Group] | None:
        waiting = (proposal for proposal in proposals if proposal.waits_for_a_person)
        if any(is_group(name) for proposal in waiting for name in self._access.deciders(proposal).names):
            with suppress(DirectoryUnavailable, TimeoutError):
                return await asyncio.wait_for(self._access.directory.groups(), _GROUPS_SECONDS)
            return None
        return {}


def members_of(subject: Proposal | Bundle) -> list[Proposal]:
    return subject.members if isinstance(subject, Bundle) else [subject]


def waiting_on(subject: Proposal | Bundle) -> list[Proposal]:
    """A batch's member that is in doubt has a card of its own."""
    if isinstance(subject, Bundle):
        return subject.pending
    return [subject] if subject.waits_for_a_person else []


def _all_readers(channel: str, reader: str | None) -> Scope:
    """What every reader is sure to see, where the card is not for one known person."""
    return Scope("", frozenset([channel] if channel and reader is None else []))
