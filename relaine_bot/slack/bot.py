"""Puts the gate in Slack. This is the only place that is given the means to record a vote."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from slack_bolt.async_app import AsyncApp

from relaine_bot.gate.assembly import Gate
from relaine_bot.gate.checkpoints import schedule_checkpoints
from relaine_bot.gate.custodian import Custodian
from relaine_bot.gate.review import Review
from relaine_bot.operations.exporting import Exports
from relaine_bot.operations.verification import Verification
from relaine_bot.slack.asking import Asking
from relaine_bot.slack.card_delivery import CardDelivery
from relaine_bot.slack.cards import Cards
from relaine_bot.slack.deciding import Deciding
from relaine_bot.slack.delivery import Delivery
from relaine_bot.slack.evidence import Evidence
from relaine_bot.slack.exchange import Exchanges
from relaine_bot.slack.forms import Forms
from relaine_bot.slack.home import Home
from relaine_bot.slack.listeners import listen
from relaine_bot.slack.lookups import Lookups
from relaine_bot.slack.messenger import Messenger
from relaine_bot.slack.notice_delivery import NoticeDelivery
from relaine_bot.slack.web_api import WebApi

_PARCELS_AT_ONCE = 8
_STOP_GRACE_SECONDS = 2.0


@asynccontextmanager
async def attach(
    gate: Gate,
    for_review: Custodian,
    exports: Exports,
    verification: Verification,
    app: AsyncApp,
    api: WebApi,
) -> AsyncIterator[Exchanges]:
    """Register the listeners on `app`, and deliver the outbox until the context ends."""
    messenger, cards = Messenger(api), Cards(gate)
    home, forms, lookups = (
        Home(gate, cards, api),
        Forms(gate),
        Lookups(gate, cards, Evidence(gate, exports, messenger, api), verification),
    )
    exchanges = Exchanges(messenger, home)
    deciding = Deciding(gate, Review(for_review, gate.clicks, gate.records, gate.eligibility), cards)
    listen(app, exchanges, Asking(gate, lookups, forms, messenger), deciding, forms, lookups, home)

    notices = NoticeDelivery(gate, cards, exports, messenger)
    delivery = Delivery(gate.store, CardDelivery(gate, cards, messenger), notices)
    courier = gate.courier(delivery.waiting, delivery.deliver, at_once=_PARCELS_AT_ONCE)
    gate.store.watchers.append(lambda committed: home.note_change() if committed.recorded else None)
    gate.store.listeners.append(lambda _: home.note_change())
    gate.drafting.on_database_error = notices.tell_of_database_error
    await gate.store.write(schedule_checkpoints)
    courier.start()
    refreshing = asyncio.create_task(home.keep_fresh())
    try:
        yield exchanges
    finally:
        refreshing.cancel()
        await courier.stop(grace_seconds=_STOP_GRACE_SECONDS)
