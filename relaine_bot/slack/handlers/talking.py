"""A direct message or a mention, which is then handled as the command is.

Slack repeats an event until it is acknowledged, and sometimes after. So a row says that a message is being
taken in, and then that it has been. Only the second earns an acknowledgement, and the first lapses if the
process dies. Bolt would acknowledge an event before its listener ran, which is why this is middleware.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import timedelta
from typing import Any, Literal

from slack_bolt import BoltResponse
from slack_bolt.async_app import AsyncAck

from relaine_bot.domain import Refusal, Refused
from relaine_bot.domain.people import Standing
from relaine_bot.evidence import JsonObject, timestamp
from relaine_bot.gate.assembly import Gate
from relaine_bot.gate.clicks import Click
from relaine_bot.ledger import Transaction, Writer
from relaine_bot.logs import log
from relaine_bot.slack.exchange import Exchange, Exchanges
from relaine_bot.slack.handlers.asking import Asking
from relaine_bot.slack.language import Languages
from relaine_bot.slack.manifest import COMMAND
from relaine_bot.slack.messenger import Messenger
from relaine_bot.slack.payloads import Spoken
from relaine_bot.slack.transport.web_api import SlackRefused, SlackUnavailable
from relaine_bot.slack.views import talk
from relaine_bot.store.connection import StoreError
from relaine_bot.store.timers import Timer, TimerKind
from relaine_bot.wording.typed import in_english

# Slack's second retry comes after a minute, and its last after a day.
_TAKING, _REMEMBERED = timedelta(seconds=30), timedelta(hours=25)
_LOOKS, _LOOK_SECONDS = 20, 0.1
_GREETINGS = ("hi", "hey", "hello")
_THANKS = re.compile(r"((ok|okay|great|cool|perfect|nice|many) )?(thanks|thank you|thx|ty)( a lot| so much)?")
_DECISIONS = re.compile(r"ok|okay|yes|no|lgtm|go ahead|approved?|reject(ed)?")


class _Ack(AsyncAck):
    """Goes to Slack only once the message is recorded as heard."""

    def __init__(self, writer: Writer, row: Timer) -> None:
        self.response = None
        self.given = asyncio.Event()
        self._writer = writer
        self._row = row

    async def __call__(self, *args: Any, **kwargs: Any) -> BoltResponse:
        await self._writer.write(lambda tx: tx.timers.set(self._row, timestamp(tx.now + _REMEMBERED), tx.at))
        self.given.set()
        return await super().__call__()

    async def take(self) -> bool:
        """False for a repeat. One that is still being taken in elsewhere is left for Slack to send again."""

        async def take(tx: Transaction) -> Literal["mine", "taken", "heard"]:
            due, lapses = await tx.timers.due_at(self._row), timestamp(tx.now + _TAKING)
            if due and due > tx.at:
                # With a margin, since another replica's clock may be ahead.
                return "heard" if due > timestamp(tx.now + _REMEMBERED / 25) else "taken"
            await tx.timers.set(self._row, lapses, tx.at)
            return "mine"

        for _ in range(_LOOKS):
            if (found := await self._writer.write(take)) != "taken":
                break
            await asyncio.sleep(_LOOK_SECONDS)
        if found == "heard":
            self.given.set()
        return found == "mine"


class Talking:
    def __init__(
        self,
        gate: Gate,
        asking: Asking,
        exchanges: Exchanges,
        messenger: Messenger,
        languages: Languages,
        bot_user: str,
    ) -> None:
        self._gate = gate
        self._writer = gate.ledger.writer
        self._asking = asking
        self._exchanges = exchanges
        self._messenger = messenger
        self._languages = languages
        self._bot_user = bot_user
        me = rf"<@{re.escape(bot_user)}(?:\|[^<>]*)?>"
        self._mention = re.compile(rf"\*{me}\*|_{me}_|{me}")

    async def hear(self, body: JsonObject, next_: Callable[[], Awaitable[BoltResponse]]) -> BoltResponse:
        if body.get("event", {}).get("type") not in ("message", "app_mention"):
            return await next_()
        if (spoken := Spoken.of(body)) is None or spoken.user == self._bot_user:
            return BoltResponse(status=200)
        ack = _Ack(self._writer, Timer(f"{spoken.channel_id} {spoken.ts}", TimerKind.HEARD))
        answering, given = (
            asyncio.create_task(self._answer(spoken, ack)),
            asyncio.create_task(ack.given.wait()),
        )
        await asyncio.wait([answering, given], return_when=asyncio.FIRST_COMPLETED)
        given.cancel()
        return BoltResponse(status=200 if ack.given.is_set() else 503)

    async def forget(self, row: Timer) -> None:
        await self._writer.write(lambda tx: tx.timers.take_if_due(row, tx.at))

    async def _answer(self, spoken: Spoken, ack: _Ack) -> None:
        self._exchanges.hold()
        try:
            try:
                if await ack.take():
                    async with self._exchanges.begin("message", ack, spoken) as exchange:
                        await self._understand(exchange, spoken)
            except StoreError as error:
                log.error("database_failed", cause=str(error))
                with await self._languages.of(spoken.user):
                    await self._messenger.reply(spoken.user, talk.held_up(), spoken.posted)
        except (SlackRefused, SlackUnavailable) as error:
            log.warning("not_delivered", cause=str(error))

    async def _understand(self, exchange: Exchange, spoken: Spoken) -> None:
        text = self._without_address(spoken.text)
        gist = _gist(text)
        if (text and not gist and text != "?") or _THANKS.fullmatch(gist):
            return
        await self._refuse_outsider(spoken)
        if _DECISIONS.fullmatch(gist):
            await exchange.answer(talk.nothing_decided())
        elif await self._is_remark(spoken):
            await exchange.answer(talk.remark_unread())
        else:
            text = "" if gist in _GREETINGS else text.removeprefix(COMMAND)
            await self._asking.command(exchange, spoken.model_copy(update={"text": text}))

    async def _is_remark(self, spoken: Spoken) -> bool:
        """Under a card or a notice, people remark on it, and a remark must not become a proposal."""
        if spoken.posted.thread == spoken.ts or self._mention.search(spoken.text):
            return False
        first = replace(spoken.posted, ts=spoken.posted.thread)
        async with self._gate.ledger.read() as tables:
            asked = await tables.proposals.under_key(first.statement["key"])
        has_card = any(proposal.frozen for proposal in await self._gate.ledger.sound(asked))
        return has_card or spoken.parent_user_id == self._bot_user

    def _without_address(self, text: str) -> str:
        """A mention at either end only says whom it is for. Elsewhere it is one of the words."""
        pieces = self._mention.split(text.strip())
        if pieces[1:] and not pieces[-1].strip(".!? "):
            pieces.pop()
        if pieces[1:] and (pieces[0] in ("", "*", "_") or _gist(pieces[0]) in _GREETINGS):
            opening_mark = pieces[0] if pieces[0] in ("*", "_") else ""
            pieces[:2] = [opening_mark + pieces[1].lstrip(",:!\n \N{NO-BREAK SPACE}")]
        return "Relaine".join(pieces).strip()

    async def _refuse_outsider(self, spoken: Spoken) -> None:
        """Slack keeps the command from them, but lets them mention Relaine in a shared channel."""
        if spoken.may_be_outsider:
            click = Click(spoken.actor)
            async with self._gate.clicks.recorded(click), click.in_time():
                person = await self._gate.access.directory.person(spoken.user, team=spoken.actor.team)
                if person.standing is Standing.OUTSIDER:
                    raise Refused(Refusal.OUTSIDER)


def _gist(text: str) -> str:
    """Its words without emoji or punctuation, and in English if they are a set phrase."""
    words = re.findall(r"[^\W_]+(?:['’]\w+)?", re.sub(r":[a-z0-9_+-]+:", " ", text.casefold()))[:10]
    english, used = in_english(words, "replies")
    return " ".join(english if used == len(words) else words)
