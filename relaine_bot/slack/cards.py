"""Gathers from the gate all that a card shows, so that the views can stay pure."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from relaine_bot.domain.ids import is_batch_id
from relaine_bot.domain.people import DirectoryUnavailable, Group
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.states import RENEWABLE, Status
from relaine_bot.gate.access import is_group
from relaine_bot.gate.assembly import Gate
from relaine_bot.gate.evidence import UnknownProposal
from relaine_bot.gate.records import Bundle
from relaine_bot.slack.views.batch import BatchCard
from relaine_bot.slack.views.card import Card
from relaine_bot.slack.views.deciders import Deciders

AnyCard = Card | BatchCard

# Groups only add mentions and a warning, which are not worth holding a card for.
_GROUPS_SECONDS = 0.5


class Cards:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate

    async def load(self, card_id: str) -> AnyCard:
        """Raises `UnknownProposal` or `BrokenLink`."""
        if is_batch_id(card_id):
            return await self.of_batch(await self._gate.records.batch(card_id))
        proposal = await self._gate.records.get(card_id)
        if proposal.frozen is None:
            raise UnknownProposal(card_id)
        return await self.of(proposal)

    async def load_for(self, user: str, card_id: str) -> dict[str, AnyCard]:
        """By id. Whoever may not see all of a batch gets a card for each call in it that waits for them."""
        card, eligibility = await self.load(card_id), self._gate.eligibility
        if isinstance(card, Card) or await eligibility.can_see_all(user, card.members):
            return {card_id: card}
        return {
            member.id: await self.of(member)
            for member in card.bundle.pending
            if await eligibility.can_see(user, member, acting_in=None)
            and await eligibility.may_act(user, member)
        }

    async def of(self, proposal: Proposal) -> Card:
        gate, renewal = self._gate, None
        if proposal.status in RENEWABLE:
            async with gate.store.read() as tables:
                renewal = await tables.proposals.renewal_of(proposal.id)
        is_purchase = proposal.snapshot.cost and proposal.status is Status.PENDING
        background = await gate.spend.background(proposal) if is_purchase else None
        supersedes = proposal.snapshot.supersedes
        replaced = next(iter(await gate.records.sound([supersedes] if supersedes else [])), None)
        deciders = self._deciders(proposal, await self._groups([proposal]))
        return replace(
            self.bare(proposal),
            deciders=deciders,
            background=background,
            renewed_as=renewal,
            replaced=replaced.frozen if replaced else None,
        )

    async def of_batch(self, bundle: Bundle) -> BatchCard:
        groups = await self._groups(bundle.pending)
        cards = [
            replace(self.bare(member), deciders=self._deciders(member, groups)) for member in bundle.members
        ]
        purchase = next((member for member in bundle.pending if member.snapshot.cost), None)
        return BatchCard(bundle, cards, await self._gate.spend.background(purchase) if purchase else None)

    def bare(self, proposal: Proposal) -> Card:
        """Enough for a line in a list."""
        return Card(proposal, self._gate.specs.get(proposal.snapshot.action))

    def _deciders(self, proposal: Proposal, groups: Mapping[str, Group] | None) -> Deciders | None:
        eligibility = self._gate.eligibility
        return (
            Deciders(eligibility.rule(proposal), eligibility.deciders(proposal), groups)
            if waits(proposal)
            else None
        )

    async def _groups(self, proposals: list[Proposal]) -> Mapping[str, Group] | None:
        deciders = self._gate.eligibility.deciders
        if any(is_group(name) for proposal in filter(waits, proposals) for name in deciders(proposal)):
            with suppress(DirectoryUnavailable, TimeoutError):
                return await asyncio.wait_for(self._gate.access.directory.groups(), _GROUPS_SECONDS)
            return None
        return {}


def waits(proposal: Proposal) -> bool:
    """For a person."""
    return proposal.status in (Status.PENDING, Status.IN_DOUBT)


def waiting_on(card: AnyCard) -> list[Proposal]:
    """A batch's member that is in doubt has a card of its own."""
    return card.bundle.pending if isinstance(card, BatchCard) else list(filter(waits, card.members))
