"""Publishes App Home, and keeps it fresh for those who have just looked at it."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

import structlog
from cachetools import TTLCache

from relaine_bot.domain.people import Standing
from relaine_bot.errors import RelaineError
from relaine_bot.evidence.canonical import JsonObject
from relaine_bot.evidence.faults import BrokenLink
from relaine_bot.gate.assembly import Gate
from relaine_bot.slack.cards import AnyCard, Cards, waiting_on
from relaine_bot.slack.views import home, notices
from relaine_bot.slack.views.blocks import Block
from relaine_bot.slack.web_api import WebApi

# Slack does not say when a tab is closed, and takes about a hundred publications a minute.
_WATCHERS = 20
_WATCHING_SECONDS = 300
_REFRESH_SECONDS = 1.0
_PROPOSALS_SEARCHED = 200

log = structlog.get_logger()


@dataclass
class _Tab:
    banner: list[Block] = field(default_factory=list)
    published: JsonObject | None = None
    drawing: asyncio.Lock = field(default_factory=asyncio.Lock)


class Home:
    def __init__(self, gate: Gate, cards: Cards, api: WebApi) -> None:
        self._gate = gate
        self._cards = cards
        self._api = api
        self._tabs: TTLCache[str, _Tab] = TTLCache(_WATCHERS, _WATCHING_SECONDS)
        self._changed = asyncio.Event()

    async def show(self, user: str, banner: list[Block]) -> None:
        """`banner` is the answer to a click on the tab, and stays until it is next opened."""
        tab = self._tabs[user] = self._tabs.get(user, _Tab())
        tab.banner, tab.published = banner, None
        await self._publish(user, tab)

    def note_change(self) -> None:
        self._changed.set()

    async def keep_fresh(self) -> None:
        while await self._changed.wait():
            self._changed.clear()
            for user, tab in list(self._tabs.items()):
                try:
                    await self._publish(user, tab)
                except Exception as error:
                    log.warning("home_not_refreshed", cause=type(error).__name__)
            await asyncio.sleep(_REFRESH_SECONDS)

    async def _publish(self, user: str, tab: _Tab) -> None:
        async with tab.drawing:
            try:
                view = home.home(await self._inbox(user), tab.banner)
            except RelaineError as error:
                view = home.view([*tab.banner, *notices.problem(str(error)).blocks])
            if view != tab.published:
                await self._api.post("views.publish", user_id=user, view=view)
                tab.published = view

    async def _inbox(self, user: str) -> home.Inbox:
        gate = self._gate
        async with gate.store.read() as tables:
            asked = await tables.proposals.asked_by(user, limit=home.REQUESTS_SHOWN)
            tasks = await tables.tasks.unfinished_of(user, limit=home.TASKS_SHOWN + 1)
        requests = [self._cards.bare(proposal) for proposal in await gate.records.sound(asked)]
        return home.Inbox(await self._waiting_for(user), requests, tasks)

    async def _waiting_for(self, user: str) -> list[AnyCard]:
        gate, cards = self._gate, dict[str, AnyCard]()
        if (await gate.access.directory.person(user)).standing is not Standing.MEMBER:
            return []
        scope, names = await gate.access.scope(user), await gate.access.names_of(user)
        async with gate.store.read() as tables:
            candidates = await tables.proposals.awaiting(scope, names, limit=_PROPOSALS_SEARCHED)
        on_a_card: set[str] = set()
        for proposal_id in candidates:
            if len(cards) > home.WAITING_SHOWN:
                break
            with suppress(BrokenLink):
                proposal = None if proposal_id in on_a_card else await gate.records.get(proposal_id)
                if proposal and await gate.eligibility.may_act(user, proposal):
                    card_id = proposal.id if proposal.has_own_card else proposal.card_id
                    cards |= await self._cards.load_for(user, card_id)
                    on_a_card = {member.id for card in cards.values() for member in waiting_on(card)}
        return list(cards.values())
