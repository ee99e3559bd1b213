"""The ways to ask in words: the command, a message, the shortcut. A request is stored before its answer."""

from contextlib import suppress

from relaine_bot.domain import Refusal
from relaine_bot.domain.limits import REQUEST_MAX_LENGTH
from relaine_bot.gate.asking.people import Written
from relaine_bot.gate.asking.secret_words import MayHoldSecrets
from relaine_bot.gate.assembly import Gate
from relaine_bot.gate.clicks import record_refusal
from relaine_bot.reading.usage import form_asked_for
from relaine_bot.slack.exchange import Exchange
from relaine_bot.slack.handlers.forms import Forms
from relaine_bot.slack.handlers.lookups import Lookups
from relaine_bot.slack.handlers.pausing import Pausing
from relaine_bot.slack.messenger import Messenger
from relaine_bot.slack.pasted import unformatted
from relaine_bot.slack.payloads import Act, Interaction, SlashCommand, Spoken, unescape
from relaine_bot.slack.views import notices, pauses, talk
from relaine_bot.store.connection import StoreError
from relaine_bot.wording import _


class Asking:
    def __init__(
        self, gate: Gate, lookups: Lookups, forms: Forms, pausing: Pausing, messenger: Messenger
    ) -> None:
        self._gate = gate
        self._lookups = lookups
        self._forms = forms
        self._pausing = pausing
        self._messenger = messenger

    async def command(self, exchange: Exchange, command: SlashCommand | Spoken) -> None:
        text = unformatted(unescape(command.text))
        if not text and isinstance(command, Spoken):
            await exchange.answer(talk.greeting())
        elif not text:
            await self._forms.begin(exchange, command.actor, command.channel_id)
        elif order := await self._pausing.parse(unescape(command.text)):
            await exchange.acknowledge()
            await exchange.answer(await self._pausing.answer(command.actor, order))
        elif lookup := self._lookups.parse(text):
            await exchange.acknowledge()
            await self._lookups.reply(exchange, command.actor, lookup)
        elif spec := form_asked_for(text, self._gate.ledger.rulebook.specs.values()):
            if isinstance(command, Spoken):
                await exchange.answer(talk.form_offered(spec.name))
            else:
                await self._forms.begin_with(exchange, command.actor, command.channel_id, spec.name)
        else:
            await self._request(exchange, command, command.channel_id, text)
            if await self._pausing.may_have_been_meant(command.actor, text):
                await exchange.answer(pauses.taken_as_a_request())

    async def shortcut(self, exchange: Exchange, act: Interaction) -> None:
        text, channel = unformatted(unescape(act.message.text)), act.channel.id if act.channel else ""
        if 0 < len(text) <= REQUEST_MAX_LENGTH:
            await self._request(
                exchange, act, channel, text, source=act.permalink, written=act.message.written
            )
        else:
            await self._forms.begin(exchange, act.actor, channel, source=act.permalink)

    async def _request(
        self,
        exchange: Exchange,
        act: Act,
        channel: str,
        text: str,
        *,
        source: str | None = None,
        written: Written | None = None,
    ) -> None:
        posted = act.posted if isinstance(act, Spoken) else None
        try:
            proposal = await self._gate.intake.receive(
                act.actor, channel, text, source=source, written=written, posted=posted
            )
        except MayHoldSecrets as refusal:
            if posted:
                await exchange.answer(talk.secret_in_message(refusal.action.name))
                return
            # What was taken for formatting may be part of a hidden value, and no card would show its loss.
            is_as_typed = isinstance(act, SlashCommand) and unescape(act.text).strip() == text
            typed = text if is_as_typed else None
            await self._forms.instead_of_words(exchange, act.actor, channel, typed, refusal, source=source)
            return
        except StoreError:
            what = _("it could not take your request. If no card appears, please try again.")
            await exchange.answer(notices.database_failed(what))
            with suppress(StoreError):
                await record_refusal(self._gate.ledger, act.actor, Refusal.DATABASE_ERROR)
            return
        if act.response_url:
            self._messenger.response_urls[proposal.id] = act.response_url
        await exchange.answer(notices.received(proposal))
