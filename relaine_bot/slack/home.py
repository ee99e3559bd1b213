"""Publishes App Home, and keeps it true for whoever may be looking.

Slack does not say when a tab is closed. So each is kept for a working day after its last use, and then says
that it has stopped. The tabs are rows, which any process can take up.
"""

import asyncio
import hashlib
import json
import time
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from weakref import WeakValueDictionary

from relaine_bot.errors import RelaineError
from relaine_bot.evidence import JsonObject
from relaine_bot.ledger import Ledger, Transaction
from relaine_bot.logs import log
from relaine_bot.slack.inbox import Inboxes
from relaine_bot.slack.language import Languages
from relaine_bot.slack.messenger import Messenger
from relaine_bot.slack.transport.web_api import SlackRefused, SlackUnavailable
from relaine_bot.slack.views import home, notices
from relaine_bot.store.presence import Tab
from relaine_bot.wording.retelling import retold
from relaine_bot.worker import wait_at_most

_KEPT = timedelta(hours=12)
# A change of someone's channels or groups is no event, so every tab is drawn this often anyway.
_OLD_SECONDS = 300
# What one tab's turn costs. Slack takes 100 publications and 50 lists of someone's channels a minute, and
# clicks need their share of both. A tab that asks Slack nothing only has to leave the database some peace.
_TURN_SECONDS, _QUIET_TURN_SECONDS = 2.0, 0.1
_BURST_SECONDS = 20.0
_PAUSE_SECONDS, _POLL_SECONDS = 0.25, 2.0


class Home:
    def __init__(self, ledger: Ledger, inboxes: Inboxes, messenger: Messenger, languages: Languages) -> None:
        self.parts = inboxes.parts
        self._ledger = ledger
        self._inboxes = inboxes
        self._messenger = messenger
        self._languages = languages
        self._drawing = WeakValueDictionary[str, asyncio.Lock]()
        # When this process last set out to draw each tab, and those whose row it knows to be what Slack has.
        self._drawn_at: dict[str, float] = {}
        self._sure_of: set[str] = set()
        self._changed = asyncio.Event()
        self._changed_at = self._next_turn = -_BURST_SECONDS

    async def show(self, user: str, *, afresh: bool) -> None:
        """The person has just used the tab. `afresh` lets go of the cards that no longer wait for them."""
        with await self._languages.of(user, afresh=afresh):
            await self._show(user, afresh=afresh)

    async def _show(self, user: str, *, afresh: bool) -> None:
        try:
            await self._ledger.write(lambda tx: tx.homes.see(user, tx.at, afresh=afresh))
            await self._publish(user)
        except (SlackRefused, SlackUnavailable) as error:
            log.warning("home_not_shown", cause=str(error))
        except RelaineError as error:
            self._sure_of.discard(user)
            with suppress(SlackRefused, SlackUnavailable):
                await self._messenger.publish(
                    user, home.set_aside(notices.problem(retold(str(error))).blocks)
                )

    def note_change(self) -> None:
        self._changed_at = time.monotonic()
        self._changed.set()

    async def keep_fresh(self) -> None:
        while True:
            self._changed.clear()
            try:
                # Slack's rates are for the whole app, so one replica at a time spends them.
                if await self._most_overdue():
                    async with self._ledger.writer.peers.lease("homes") as is_held:
                        while is_held and (tab := await self._most_overdue()):
                            await self._refresh(tab)
            except Exception as error:
                log.warning("home_not_refreshed", cause=type(error).__name__)
                await asyncio.sleep(_TURN_SECONDS)
            await asyncio.sleep(_PAUSE_SECONDS)
            await wait_at_most(_POLL_SECONDS, self._changed)

    async def _most_overdue(self) -> Tab | None:
        """The longer someone has been away, the longer their tab can wait. None waits for ever."""
        now = time.monotonic()

        def is_stale(tab: Tab) -> bool:
            is_old = self._drawn_at.get(tab.person, 0) < max(self._changed_at, now - _OLD_SECONDS)
            return is_old or not tab.digest or tab.person not in self._sure_of or self._away(tab) > _KEPT

        def overdue(tab: Tab) -> float:
            waited = now - self._drawn_at.get(tab.person, now - _OLD_SECONDS)
            return waited / (1 + self._away(tab).total_seconds())

        async with self._ledger.read() as tables:
            return max(filter(is_stale, await tables.homes.all()), key=overdue, default=None)

    async def _refresh(self, tab: Tab) -> None:
        try:
            with await self._languages.of(tab.person):
                has_asked_slack = await self._publish(tab.person)
        except SlackRefused as refused:
            log.warning("home_not_refreshed", cause=refused.code)
            has_asked_slack = True
            await self._ledger.write(partial(_replace, tab, None))
        turn, now = _TURN_SECONDS if has_asked_slack else _QUIET_TURN_SECONDS, time.monotonic()
        self._next_turn = max(self._next_turn, now - _BURST_SECONDS) + turn
        await asyncio.sleep(self._next_turn - now)

    async def _publish(self, user: str) -> bool:
        """False where the tab has no cards and was up to date."""
        async with self._drawing.setdefault(user, asyncio.Lock()):
            is_sure = user in self._sure_of
            self._sure_of.discard(user)
            while True:
                self._drawn_at[user] = time.monotonic()
                async with self._ledger.read() as tables:
                    if (tab := await tables.homes.of(user)) is None:
                        return False
                drawn, views = await self._draw(tab)
                if is_up_to_date := is_sure and drawn == tab:
                    break
                await self._messenger.publish(user, *views)
                if await self._ledger.write(partial(_replace, tab, drawn)):
                    break
                # Another replica published meanwhile, and nothing says whose view Slack got last.
                is_sure = False
            self._sure_of.add(user)
            return bool(tab.cards) or not is_up_to_date

    async def _draw(self, tab: Tab) -> tuple[Tab | None, list[JsonObject]]:
        """The tab as it will be once it is published, and its views, best first."""
        if self._away(tab) > _KEPT:
            return None, [home.resting()]
        inbox = await self._inboxes.of(tab.person, tab.cards.split())
        view = home.home(inbox)
        digest = hashlib.sha256(json.dumps(view).encode()).hexdigest()
        drawn = tab._replace(cards=" ".join(inbox.cards), digest=digest)
        return drawn, [view, home.home(inbox, with_content=False)]

    def _away(self, tab: Tab) -> timedelta:
        return abs(self._ledger.clock() - datetime.fromisoformat(tab.seen_at))


async def _replace(before: Tab, after: Tab | None, tx: Transaction) -> bool:
    return await tx.homes.replace(before, after)
