"""Puts the gate in Slack. This is the only place that is given the means to record a vote."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from slack_bolt.async_app import AsyncApp

from relaine_bot.gate.assembly import Gate
from relaine_bot.gate.custodian import Custodian
from relaine_bot.gate.review import Review
from relaine_bot.slack.delivery import Delivery
from relaine_bot.slack.exchange import Exchanges
from relaine_bot.slack.listeners import Listeners
from relaine_bot.slack.lookups import Lookups
from relaine_bot.slack.messenger import Messenger
from relaine_bot.slack.web_api import WebApi
from relaine_bot.store.transaction import Transaction
from relaine_bot.worker import Worker

_PARCELS_AT_ONCE = 8
_STOP_GRACE_SECONDS = 2.0


@asynccontextmanager
async def attach(gate: Gate, for_review: Custodian, app: AsyncApp, api: WebApi) -> AsyncIterator[Exchanges]:
    """Register the listeners on `app`, and deliver the outbox until the context ends."""
    messenger = Messenger(api)
    exchanges = Exchanges(messenger)
    Listeners(
        api=api,
        messenger=messenger,
        exchanges=exchanges,
        intake=gate.intake,
        revising=gate.revising,
        review=Review(for_review, gate.clicks, gate.records, gate.eligibility),
        clicks=gate.clicks,
        lookups=Lookups(gate.access, gate.history, gate.verification, gate.specs),
    ).register(app)

    delivery = Delivery(
        gate.store,
        gate.records,
        gate.revising,
        messenger,
        gate.specs,
        audit_channel=gate.config.workspace.audit_channel,
    )
    courier = Worker("delivery", delivery.waiting, delivery.deliver, at_once=_PARCELS_AT_ONCE)

    def wake_courier(committed: Transaction) -> None:
        if committed.has_mail:
            courier.wake()

    gate.store.watchers.append(wake_courier)
    gate.drafting.on_database_error = delivery.tell_of_database_error
    courier.start()
    try:
        yield exchanges
    finally:
        await courier.stop(grace_seconds=_STOP_GRACE_SECONDS)
