"""Bolt's listeners. Each parses its payload and hands it to the one handler that it names."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from slack_bolt.async_app import AsyncAck, AsyncApp

from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import JsonObject
from relaine_bot.gate.assembly import Gate
from relaine_bot.slack.cards import Cards
from relaine_bot.slack.delivery.notices import NoticeDelivery
from relaine_bot.slack.exchange import Exchange, Exchanges, Kind
from relaine_bot.slack.handlers.answering import Answering
from relaine_bot.slack.handlers.asking import Asking
from relaine_bot.slack.handlers.deciding import Deciding
from relaine_bot.slack.handlers.forms import Forms
from relaine_bot.slack.handlers.lookups import Lookups
from relaine_bot.slack.handlers.presses import Presses
from relaine_bot.slack.home import Home
from relaine_bot.slack.manifest import COMMAND, SHORTCUT
from relaine_bot.slack.payloads import Interaction, SlashCommand
from relaine_bot.slack.views.blocks import Button, Modal
from relaine_bot.wording import _

Handler = Callable[[Exchange, Interaction], Awaitable[None]]


@dataclass(frozen=True)
class Door:
    """The parts that the built-in action adds to."""

    gate: Gate
    cards: Cards
    forms: Forms
    lookups: Lookups
    home: Home
    notices: NoticeDelivery
    buttons: dict[str, Handler]
    modals: dict[str, Handler]


def listen(
    app: AsyncApp, exchanges: Exchanges, asking: Asking, deciding: Deciding, answering: Answering, door: Door
) -> None:
    forms, lookups, home, buttons = door.forms, door.lookups, door.home, door.buttons
    presses = Presses(door.gate)

    async def refresh_home(exchange: Exchange, act: Interaction) -> None:
        await exchange.acknowledge()
        await home.show(act.user.id, afresh=True)

    buttons |= {
        Button.APPROVE: deciding.approve,
        Button.REJECT: deciding.reject,
        Button.REJECT_WITH_REASON: deciding.ask_for_reason,
        Button.REJECT_THE_REST: deciding.list_the_rest,
        Button.ADD_REASON: deciding.add_reason,
        Button.WITHDRAW: deciding.withdraw,
        Button.OPEN: deciding.open,
        Button.AGAIN: deciding.propose_again,
        Button.AGAIN_ANYWAY: partial(deciding.propose_again, is_warned=True),
        Button.HAPPENED: deciding.happened,
        Button.DID_NOT_HAPPEN: deciding.did_not_happen,
        Button.CHOOSE: answering.choose,
        Button.ANSWER: answering.open_form,
        Button.DECLINE: answering.decline,
        Button.EDIT: forms.edit,
        Button.FILL_IN: forms.fill_in,
        Button.SWITCH_FORM: forms.switch,
        Button.CHOOSE_TARGET: forms.choose_target,
        Button.EVIDENCE: lookups.evidence,
        Button.OLDER: lookups.older,
        Button.REFRESH: refresh_home,
        Button.ASK: forms.ask,
        Button.MORE_ACTIONS: lookups.catalogue.more,
    }
    modals = door.modals | {
        Modal.APPROVE: deciding.approve,
        Modal.REJECT: deciding.reject,
        Modal.REJECT_THE_REST: deciding.reject_the_rest,
        Modal.REASON: deciding.explain,
        Modal.ANSWER: answering.submit,
        Modal.FORM: forms.submit,
    }

    def listener(kind: Kind, handler: Handler) -> Callable[..., Awaitable[None]]:
        async def on_interaction(ack: AsyncAck, body: JsonObject) -> None:
            act = Interaction.model_validate(body)
            async with exchanges.begin(kind, ack, act) as exchange:
                await presses.require_deliberate(act)
                await handler(exchange, act)

        return on_interaction

    async def on_button(exchange: Exchange, act: Interaction) -> None:
        if (handler := buttons.get(act.button)) is None:
            raise InvalidInput(_("Relaine does not know that button."))
        await handler(exchange, act)

    async def on_command(ack: AsyncAck, body: JsonObject) -> None:
        command = SlashCommand.model_validate(body)
        async with exchanges.begin("command", ack, command) as exchange:
            await asking.command(exchange, command)

    async def on_home_opened(event: JsonObject) -> None:
        exchanges.hold()
        if event.get("tab") == "home":
            await home.show(event["user"], afresh=True)

    app.command(COMMAND)(on_command)
    app.event("app_home_opened")(on_home_opened)
    app.message_shortcut(SHORTCUT)(listener("click", asking.shortcut))
    app.block_action(re.compile(".*"))(listener("click", on_button))
    for callback_id, handler in modals.items():
        app.view_submission(str(callback_id))(listener("submission", handler))
