"""Gathers what one person's Home shows.

A card keeps its place once it is there, decided or not, and a new one goes below. So whoever decides a card,
no other moves under this person's pointer.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta

from relaine_bot.domain import Status, UnknownProposal
from relaine_bot.domain.clock import is_within
from relaine_bot.evidence import BrokenLink
from relaine_bot.gate.access import Access
from relaine_bot.ledger import Ledger
from relaine_bot.slack.cards import AnyCard, Cards, members_of
from relaine_bot.slack.views import home
from relaine_bot.slack.views.blocks import Block, Message
from relaine_bot.slack.views.card import Card, fault_card, withheld_card

_PROPOSALS_SEARCHED = 200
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
        waiting = await self._waiting_for(user)
        if waiting.keys().isdisjoint(shown) and not any([await self._has_just_moved(it) for it in shown]):
            shown = []
        places = list(dict.fromkeys([*shown, *waiting]))[: home.CARDS_SHOWN]
        cards = {card_id: waiting.get(card_id) or await self._in_place(user, card_id) for card_id in places}
        async with self._ledger.read() as tables:
            agents = [agent.name for agent in await tables.agents.all() if agent.owner == user]
        requests = await self._asked(user, [user], home.REQUESTS_SHOWN)
        agents_requests = await self._asked(user, agents, home.AGENTS_REQUESTS_SHOWN)
        more = [block for part in self.parts for block in await part(user)]
        return home.Inbox(cards, list(waiting), requests, agents_requests, more)

    async def _asked(self, user: str, askers: list[str], limit: int) -> list[Card]:
        async with self._ledger.read() as tables:
            rows = [row for name in askers for row in await tables.proposals.asked_by(name, limit=limit)]
        rows.sort(key=lambda row: -row.position)
        asked = await self._ledger.sound([row.id for row in rows[:limit]])
        # An agent may have had another owner then.
        return [self._cards.bare(proposal) for proposal in asked if user in proposal.requesting_people]

    async def _waiting_for(self, user: str) -> dict[str, AnyCard]:
        """The oldest, with one more than is shown where there are others."""
        access, cards, drawn = self._access, dict[str, AnyCard](), set[str]()
        names = await access.names_of(user)
        async with self._ledger.read() as tables:
            is_named = await tables.proposals.awaiting(None, names, limit=1)
        # Most tabs are empty most of the time, and Slack need not be asked about those people.
        if not (is_named and await self._access.is_member(user)):
            return {}
        scope = await access.scope(user)
        async with self._ledger.read() as tables:
            candidates = await tables.proposals.awaiting(scope, names, limit=_PROPOSALS_SEARCHED)
        for row in candidates:
            # A batch's member that is in doubt has a card of its own.
            card_id = row.batch if row.batch and row.status == Status.PENDING else row.id
            if len(cards) > home.CARDS_SHOWN:
                break
            with suppress(BrokenLink):
                if card_id not in drawn and await access.waits_for(user, await self._ledger.get(row.id)):
                    cards |= await self._cards.waiting_for(user, card_id)
                    drawn.add(card_id)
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
