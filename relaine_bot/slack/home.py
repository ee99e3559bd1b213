"""Publishes App Home, and keeps it fresh for those who have just looked at it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

from cachetools import TTLCache

from relaine_bot.domain import Status
from relaine_bot.domain.people import Standing
from relaine_bot.errors import RelaineError
from relaine_bot.evidence import BrokenLink, JsonObject
from relaine_bot.gate.access import Access
from relaine_bot.ledger import Ledger
from relaine_bot.logs import log
from relaine_bot.slack.cards import AnyCard, Cards
from relaine_bot.slack.views import home, notices
from relaine_bot.slack.views.blocks import Block
from relaine_bot.slack.web_api import WebApi

# Slack does not say when a tab is closed, and takes about a hundred publications a minute.
_WATCHERS = 20
_WATCHING_SECONDS = 300
_REFRESH_SECONDS = 1.0
_PROPOSALS_SEARCHED = 200


@dataclass
class _Tab:
    banner: list[Block] = field(default_factory=list)
    published: JsonObject | None = None
    drawing: asyncio.Lock = field(default_factory=asyncio.Lock)


class Home:
    def __init__(self, ledger: Ledger, access: Access, cards: Cards, api: WebApi) -> None:
        # Each gives more blocks for the foot of a person's tab.
        self.parts: list[Callable[[str], Awaitable[list[Block]]]] = []
        self._ledger = ledger
        self._access = access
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
        async with self._ledger.read() as tables:
            asked = await tables.proposals.asked_by(user, limit=home.REQUESTS_SHOWN)
        requests = list(map(self._cards.bare, await self._ledger.sound([row.id for row in asked])))
        more = [block for part in self.parts for block in await part(user)]
        return home.Inbox(await self._waiting_for(user), requests, more)

    async def _waiting_for(self, user: str) -> list[AnyCard]:
        access, cards, drawn = self._access, dict[str, AnyCard](), set[str]()
        if (await access.directory.person(user)).standing is not Standing.MEMBER:
            return []
        scope, names = await access.scope(user), await access.names_of(user)
        async with self._ledger.read() as tables:
            candidates = await tables.proposals.awaiting(scope, names, limit=_PROPOSALS_SEARCHED)
        for row in candidates:
            # A batch's member that is in doubt has a card of its own.
            card_id = row.batch if row.batch and row.status == Status.PENDING else row.id
            if len(cards) > home.WAITING_SHOWN:
                break
            with suppress(BrokenLink):
                if card_id not in drawn and await access.waits_for(user, await self._ledger.get(row.id)):
                    cards |= await self._cards.waiting_for(user, card_id)
                    drawn.add(card_id)
        return list(cards.values())
