"""Grants in Slack: giving and revoking one, listing them, and the one message that keeps each tally."""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from relaine_bot.domain import Reference, Scope
from relaine_bot.domain.ids import is_grant_id
from relaine_bot.domain.people import DirectoryUnavailable
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import BrokenLink
from relaine_bot.gate.assembly import Gate
from relaine_bot.gate.deciding.granting import Granting
from relaine_bot.gate.lookups.history import Page
from relaine_bot.policy.visibility import may_see
from relaine_bot.slack.delivery.placing import Placing
from relaine_bot.slack.exchange import Exchange
from relaine_bot.slack.handlers.commands import Lookup
from relaine_bot.slack.handlers.lookups import Lookups
from relaine_bot.slack.language import Languages
from relaine_bot.slack.payloads import Interaction
from relaine_bot.slack.transport.web_api import SlackRefused
from relaine_bot.slack.views import grants as views
from relaine_bot.slack.views.blocks import Message
from relaine_bot.slack.views.card import fault_card
from relaine_bot.store.outbox import Letter
from relaine_bot.wording import _
from relaine_bot.wording.formats import number

_PER_PAGE = 5


class GrantsInSlack:
    def __init__(self, gate: Gate, granting: Granting, placing: Placing, lookups: Lookups) -> None:
        self._ledger = gate.ledger
        self._access = gate.access
        self._granting = granting
        self._placing = placing
        self._lookups = lookups
        self._languages = Languages(gate.ledger, gate.access.directory)

    async def open_form(self, exchange: Exchange, act: Interaction) -> None:
        await exchange.open(views.form(await self._granting.offer(act.click)))

    async def submit(self, exchange: Exchange, act: Interaction) -> None:
        reference, _space, rule = act.value.partition(" ")
        click = replace(act.click, reference=Reference.parse(reference))
        most = views.most_of(await self._granting.offer(click))
        chosen = {name: _whole(act.entered.get(name)) for name in most}
        if wrong := [name for name in most if not 1 <= chosen[name] <= most[name]]:
            await exchange.correct(
                {name: _("Give a whole number from 1 to {most}.", most=number(most[name])) for name in wrong}
            )
            return
        calls, span = chosen[views.CALLS_FIELD], timedelta(minutes=chosen[views.MINUTES_FIELD])
        await exchange.answer(views.given(*await self._granting.give(click, rule, calls=calls, span=span)))

    async def revoke(self, exchange: Exchange, act: Interaction) -> None:
        name, _space, where = act.value.partition(" ")
        if not is_grant_id(name):
            raise InvalidInput(_("That button does not name a grant."))
        await exchange.answer(views.revoked(*await self._granting.revoke(act.actor, name)))
        if where == views.IN_THE_LIST:
            # It is revoked, whatever becomes of the list.
            with suppress(DirectoryUnavailable):
                await self._lookups.reply(exchange, act.actor, Lookup("grants"), replacing=act)

    async def listed(self, scope: Scope | None, lookup: Lookup, before: int) -> Message:
        """A grant is seen by those who may see the call that it was given on."""
        seen = [
            it
            for it in reversed(await self._granting.grants.standing())
            if it.grant.vote.log_position < before
            and may_see(scope, await self._access.audience(it.grant.origin))
        ]
        page = Page.of(seen, _PER_PAGE, lambda it: it.grant.vote.log_position)
        return views.listed(page.items, page.older)

    async def keep_tally(self, letter: Letter) -> None:
        """Where that call's card is, and failing that, with the giver."""
        name = letter.about
        async with self._ledger.read() as tables:
            places = await tables.cards.places(name)
        try:
            standing = await self._granting.grants.get(name)
        except BrokenLink as fault:
            for place in places:
                await self._placing.update(name, [fault_card(fault)], place, ())
            return
        for place in places:
            with await self._languages.of(place.reader):
                await self._placing.update(name, [views.tally(standing)], place, ())
        if places:
            return
        channel, giver = standing.grant.origin.channel, standing.grant.giver
        for reader in ("", giver) if channel else (giver,):
            try:
                with await self._languages.of(reader):
                    await self._placing.post(name, [views.tally(standing)], channel, reader, ())
                return
            except SlackRefused:
                if reader:
                    raise


def _whole(entered: object) -> int:
    """Nought for anything else."""
    text = str(entered).strip()
    return int(text) if text.isdecimal() and len(text) < 10 else 0
