"""Lists the declared actions that the rules let a person ask for, in the help and on Home."""

from contextlib import suppress

from relaine_bot.domain import ActionSpec
from relaine_bot.domain.people import DirectoryUnavailable
from relaine_bot.errors import InvalidInput
from relaine_bot.gate.assembly import Gate
from relaine_bot.slack.exchange import Exchange
from relaine_bot.slack.payloads import Interaction
from relaine_bot.slack.views import catalogue
from relaine_bot.slack.views.blocks import Block, context
from relaine_bot.wording import _


class Catalogue:
    def __init__(self, gate: Gate) -> None:
        self._ledger = gate.ledger
        self._access = gate.access

    async def in_help(self, user: str) -> list[Block]:
        with suppress(DirectoryUnavailable):
            return catalogue.listed(await self._open_to(user))
        return [context(_("Slack did not say in time what else you may ask for. Please try again."))]

    async def on_home(self, user: str) -> list[Block]:
        return catalogue.listed(await self._open_to(user), most=catalogue.SHOWN_ON_HOME)

    async def more(self, exchange: Exchange, act: Interaction) -> None:
        if not (act.value.isdecimal() and len(act.value) < 10):
            raise InvalidInput(_("That button does not name a page."))
        await exchange.acknowledge()
        await exchange.answer(catalogue.page(await self._open_to(act.user.id), int(act.value)))

    async def _open_to(self, user: str) -> list[ActionSpec]:
        declared = [spec for spec in self._ledger.rulebook.specs.values() if not spec.is_built_in]
        if not declared or not await self._access.is_member(user):
            return []
        names = set(await self._access.askable(user))
        return [spec for spec in declared if spec.name in names]
