"""Bolt's listeners: parse, call one use case, answer.

A request is stored, and a click is decided or refused, before it is acknowledged.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from slack_bolt.async_app import AsyncAck, AsyncApp

from relaine_bot.custody.canonical import JsonObject
from relaine_bot.domain.ids import Reference
from relaine_bot.domain.refusals import Refusal
from relaine_bot.errors import InvalidInput
from relaine_bot.gate.clicks import Click, Clicks
from relaine_bot.gate.intake import Intake
from relaine_bot.gate.review import Review
from relaine_bot.gate.revising import Revising
from relaine_bot.slack.commands import parse_lookup
from relaine_bot.slack.exchange import Exchange, Exchanges, Kind
from relaine_bot.slack.lookups import Lookups
from relaine_bot.slack.manifest import COMMAND
from relaine_bot.slack.messenger import Messenger
from relaine_bot.slack.payloads import Interaction, SlashCommand, unescape
from relaine_bot.slack.views import notices
from relaine_bot.slack.views.blocks import Button
from relaine_bot.slack.views.card import APPROVE_VIEW
from relaine_bot.slack.web_api import WebApi
from relaine_bot.store.connection import StoreError

Handler = Callable[[Exchange, Interaction], Awaitable[None]]


class Listeners:
    def __init__(
        self,
        *,
        api: WebApi,
        messenger: Messenger,
        exchanges: Exchanges,
        intake: Intake,
        revising: Revising,
        review: Review,
        clicks: Clicks,
        lookups: Lookups,
    ) -> None:
        self._api = api
        self._messenger = messenger
        self._exchanges = exchanges
        self._intake = intake
        self._revising = revising
        self._review = review
        self._clicks = clicks
        self._lookups = lookups

    def register(self, app: AsyncApp) -> None:
        app.command(COMMAND)(self._command)
        app.view(APPROVE_VIEW)(self._listener("submission", self._approve))
        for button, handler in {
            Button.APPROVE: self._approve,
            Button.REJECT: self._reject,
            Button.OPEN: self._open,
            Button.AGAIN: self._propose_again,
            Button.OLDER: self._older,
        }.items():
            app.action(str(button))(self._listener("click", handler))

    def _listener(self, kind: Kind, handler: Handler) -> Callable[..., Awaitable[None]]:
        async def listen(ack: AsyncAck, body: JsonObject) -> None:
            act = Interaction.model_validate(body)
            async with self._exchanges.begin(kind, ack, act.user.id, act.response_url) as exchange:
                await handler(exchange, act)

        return listen

    async def _command(self, ack: AsyncAck, body: JsonObject) -> None:
        command = SlashCommand.model_validate(body)
        async with self._exchanges.begin("command", ack, command.user_id, command.response_url) as exchange:
            text = unescape(command.text).strip()
            if lookup := parse_lookup(text):
                await exchange.acknowledge()
                await exchange.answer(await self._lookups.answer(command.user_id, lookup))
            else:
                await self._request(exchange, command, text)

    async def _request(self, exchange: Exchange, command: SlashCommand, text: str) -> None:
        try:
            proposal = await self._intake.receive(command.actor, command.channel_id, text)
        except StoreError:
            await exchange.answer(
                notices.database_failed("it could not take your request. Please try again.")
            )
            with suppress(StoreError):
                await self._intake.record_refusal(command.actor, Refusal.DATABASE_ERROR)
            return
        self._messenger.response_urls[proposal.id] = command.response_url
        await exchange.answer(notices.received(proposal))

    async def _approve(self, exchange: Exchange, act: Interaction) -> None:
        await exchange.answer(notices.voted(await self._review.vote(_click(act), "approve")))

    async def _reject(self, exchange: Exchange, act: Interaction) -> None:
        await exchange.answer(notices.voted(await self._review.vote(_click(act), "reject")))

    async def _propose_again(self, exchange: Exchange, act: Interaction) -> None:
        await exchange.answer(notices.renewed(await self._revising.propose_again(_click(act))))

    async def _open(self, exchange: Exchange, act: Interaction) -> None:
        async with self._clicks.admitted(_click(act)) as proposal:
            view = self._lookups.card(proposal).view()
        await exchange.acknowledge()
        await self._api.post("views.open", trigger_id=act.trigger_id, view=view)

    async def _older(self, exchange: Exchange, act: Interaction) -> None:
        before, _, text = act.value.partition(" ")
        lookup = parse_lookup(text)
        if lookup is None or not before.isdecimal():
            raise InvalidInput("That button does not name a page.")
        await exchange.acknowledge()
        await exchange.answer(
            await self._lookups.answer(act.user.id, lookup, before=int(before)), replace=True
        )


def _click(act: Interaction) -> Click:
    return Click(act.actor, Reference.parse(act.value), act.card)
