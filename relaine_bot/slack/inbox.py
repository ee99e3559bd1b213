"""Gathers what one person's Home shows.

A card keeps its place once it is there, decided or not, and a new one goes below. So whoever decides a card,
no other moves under this person's pointer.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta

from relaine_bot.domain import Proposal, Status, UnknownProposal
from relaine_bot.domain.clock import is_within
from relaine_bot.evidence import BrokenLink
from relaine_bot.gate.access import Access
from relaine_bot.gate.lookups.awaiting import awaiting, calls_by_agent
from relaine_bot.ledger import Ledger
from relaine_bot.slack.cards import AnyCard, Cards, members_of
from relaine_bot.slack.views import home
from relaine_bot.slack.views.blocks import Block, Message
from relaine_bot.slack.views.card import Card, fault_card, withheld_card

# Of one agent's cards, so that its burst leaves room for everyone else's.
_BEFORE_OTHERS = 2
# Where none of the cards has waited for this long, nobody is about to press one, and they may go.
_LINGERING = timedelta(minutes=1)


class Inboxes:
    def __init__(self, ledger: Ledger, access: Access, cards: Cards) -> None:
        # Each gives more blocks for the foot of a person's tab.
        self.parts: list[Callable[[str], Awaitable[list[Block]]]] = []
        self._ledger = ledger
        self._access = access
        self._cards = cards

    async def of(self, user: str, shown: list[str]) -> home.Inbox:
        """`shown` are the ids of the cards that the tab has, from the top."""
        proposals = await awaiting(self._ledger, self._access, user)
        waiting = await self._drawn(user, proposals, shown)
        if waiting.keys().isdisjoint(shown) and not any([await self._has_just_moved(it) for it in shown]):
            shown = []
        places = list(dict.fromkeys([*shown, *waiting]))[: home.CARDS_SHOWN]
        cards = {card_id: waiting.get(card_id) or await self._in_place(user, card_id) for card_id in places}
        async with self._ledger.read() as tables:
            agents = [agent.name for agent in await tables.agents.all() if agent.owner == user]
        requests = await self._asked(user, [user], home.REQUESTS_SHOWN)
        agents_requests = await self._asked(user, agents, home.AGENTS_REQUESTS_SHOWN)
        more = [block for part in self.parts for block in await part(user)]
        groups = {agent: len(calls) for agent, calls in calls_by_agent(proposals).items() if calls[1:]}
        return home.Inbox(cards, list(waiting), requests, agents_requests, more, groups=groups)

    async def _asked(self, user: str, askers: list[str], limit: int) -> list[Card]:
        async with self._ledger.read() as tables:
            rows = [row for name in askers for row in await tables.proposals.asked_by(name, limit=limit)]
        rows.sort(key=lambda row: -row.position)
        asked = await self._ledger.sound([row.id for row in rows[:limit]])
        # An agent may have had another owner then.
        return [self._cards.bare(proposal) for proposal in asked if user in proposal.requesting_people]

    async def _drawn(self, user: str, proposals: list[Proposal], shown: list[str]) -> dict[str, AnyCard]:
        """The oldest, with one more than is shown where there are others. An agent's stand together."""
        groups, turns = dict[str, list[str]](), dict[str, tuple[bool, bool]]()
        for proposal in proposals:
            # A batch's member that is in doubt has a card of its own.
            card_id = proposal.card_id if proposal.status is Status.PENDING else proposal.id
            if card_id not in turns:
                is_agents = proposal.requester.kind == "agent"
                group = groups.setdefault(proposal.requester.id if is_agents else card_id, [])
                turns[card_id] = {card_id, proposal.id}.isdisjoint(shown), len(group) >= _BEFORE_OTHERS
                group.append(card_id)
        chosen, cards = sorted(turns, key=turns.__getitem__), dict[str, AnyCard]()
        first = [card for group in groups.values() for card in group if card in chosen[: home.CARDS_SHOWN]]
        for card_id in first + chosen[home.CARDS_SHOWN :]:
            if len(cards) > home.CARDS_SHOWN:
                break
            with suppress(BrokenLink):
                cards |= await self._cards.waiting_for(user, card_id)
        return cards

    async def _has_just_moved(self, card_id: str) -> bool:
        with suppress(BrokenLink, UnknownProposal):
            members, now = members_of(await self._cards.subject(card_id)), self._ledger.clock()
            return any(is_within(_LINGERING, member.last.link.at, now) for member in members)
        return False

    async def _in_place(self, user: str, card_id: str) -> AnyCard | Message:
        try:
            subject = await self._cards.subject(card_id)
        except BrokenLink as fault:
            return fault_card(fault)
        except UnknownProposal:
            return withheld_card(card_id)
        if await self._access.is_member(user) and await self._access.member_sees_all(
            user, members_of(subject)
        ):
            return await self._cards.of(subject, user)
        return withheld_card(card_id)
