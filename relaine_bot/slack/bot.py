"""Puts the gate in Slack. This is the only place that is given the means to record a vote or an answer."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from slack_bolt.async_app import AsyncApp

from relaine_bot.gate.assembly import Gate
from relaine_bot.gate.deciding.answers import Answers
from relaine_bot.gate.deciding.granting import Granting
from relaine_bot.gate.deciding.votes import Votes
from relaine_bot.gate.running.timers import schedule_checkpoints
from relaine_bot.operations.exporting import Exports
from relaine_bot.operations.verification import Verification
from relaine_bot.slack.cards import Cards
from relaine_bot.slack.delivery.cards import CardDelivery
from relaine_bot.slack.delivery.lanes import Lanes
from relaine_bot.slack.delivery.notices import NoticeDelivery
from relaine_bot.slack.delivery.outbox import Delivery
from relaine_bot.slack.delivery.placing import Placing
from relaine_bot.slack.delivery.reach import Reach
from relaine_bot.slack.delivery.strays import Strays
from relaine_bot.slack.exchange import Exchanges
from relaine_bot.slack.handlers.answering import Answering
from relaine_bot.slack.handlers.asking import Asking
from relaine_bot.slack.handlers.deciding import Deciding
from relaine_bot.slack.handlers.evidence import Evidence
from relaine_bot.slack.handlers.forms import Forms
from relaine_bot.slack.handlers.grants import GrantsInSlack
from relaine_bot.slack.handlers.listeners import Door, listen
from relaine_bot.slack.handlers.lookups import Lookups
from relaine_bot.slack.handlers.pausing import Pausing
from relaine_bot.slack.handlers.talking import Talking
from relaine_bot.slack.home import Home
from relaine_bot.slack.inbox import Inboxes
from relaine_bot.slack.language import Languages
from relaine_bot.slack.messenger import Messenger
from relaine_bot.slack.passkeys.page import Page
from relaine_bot.slack.transport.web_api import WebApi
from relaine_bot.slack.views.blocks import Button, Modal
from relaine_bot.store.timers import TimerKind
from relaine_bot.worker import Worker

_LETTERS_AT_ONCE = 8
_STOP_GRACE_SECONDS = 2.0
PlugIn = Callable[[Door], object]


@asynccontextmanager
async def attach(
    gate: Gate,
    exports: Exports,
    verification: Verification,
    app: AsyncApp,
    api: WebApi,
    bot_user: str,
    page: Page,
    plug_in: PlugIn,
) -> AsyncIterator[Exchanges]:
    """Register the listeners on `app`, and deliver the outbox until the context ends."""
    ledger, writer, messenger = gate.ledger, gate.ledger.writer, Messenger(api)
    cards, forms = Cards(ledger, gate.access, gate.spend), Forms(gate)
    languages = Languages(ledger, gate.access.directory)
    home = Home(ledger, Inboxes(ledger, gate.access, cards), messenger, languages)
    notices = NoticeDelivery(gate, cards, exports, messenger)
    lookups = Lookups(gate, cards, Evidence(gate, exports, messenger, api), verification, notices.quoting)
    pausing = Pausing(gate)
    notices.topics.update(pausing.topics.items())
    home.parts.append(pausing.on_home)
    home.parts.append(lookups.catalogue.on_home)
    exchanges = Exchanges(messenger, home, languages)
    votes, strays = Votes(ledger, gate.access, gate.clicks), Strays(ledger, api, bot_user)
    offers = page.attach(votes, cards, languages)
    lookups.personal["passkey"] = offers.listed
    deciding, placing = Deciding(gate, votes, cards, offers), Placing(ledger, messenger, strays)
    grants = GrantsInSlack(gate, Granting(ledger, gate.access, gate.clicks, votes), placing, lookups)
    lookups.answers["grants"] = grants.listed
    answering = Answering(Answers(gate.access, gate.clicks))
    door = Door(gate, cards, forms, lookups, home, notices, buttons={}, modals={Modal.GRANT: grants.submit})
    door.buttons.update({Button.APPROVE_SIMILAR: grants.open_form, Button.REVOKE: grants.revoke})
    door.buttons[Button.PASSKEY] = offers.followed
    asking = Asking(gate, lookups, forms, pausing, messenger)
    talking = Talking(gate, asking, exchanges, messenger, languages, bot_user)
    app.use(talking.hear)
    listen(app, exchanges, asking, deciding, answering, door)
    plug_in(door)

    lanes, reach = Lanes(writer, api.pace), Reach(gate)
    card_delivery = CardDelivery(gate, cards, placing, reach)
    delivery = Delivery(writer, card_delivery, notices, grants, strays, languages)
    courier = gate.courier(lanes.waiting, delivery.deliver, at_once=_LETTERS_AT_ONCE, turns=lanes)
    healer = Worker("reach", reach.worth_trying, reach.try_again, at_once=_LETTERS_AT_ONCE)
    gate.timekeeper.handlers[TimerKind.STRAY] = strays.fire
    gate.timekeeper.handlers[TimerKind.HEARD] = talking.forget
    writer.watchers.append(lambda committed: home.note_change() if committed.recorded else None)
    writer.log.listeners.append(lambda _: home.note_change())
    gate.drafting.on_database_error = notices.tell_of_database_error
    await ledger.write(schedule_checkpoints)
    courier.start()
    healer.start()
    refreshing = asyncio.create_task(home.keep_fresh())
    try:
        yield exchanges
    finally:
        refreshing.cancel()
        await healer.stop()
        await courier.stop(grace_seconds=_STOP_GRACE_SECONDS)
