"""The one place where the parts are wired together. They stop in the reverse of the order they start in."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

import aiohttp
import structlog

from relaine_bot.actions.registry import Registry
from relaine_bot.api.application import application
from relaine_bot.api.metrics import Metrics
from relaine_bot.api.operations import operations_routes
from relaine_bot.api.server import listen, serving
from relaine_bot.evidence.interceptor import Interceptor
from relaine_bot.evidence.keys import Role
from relaine_bot.gate.assembly import Gate
from relaine_bot.gate.custodian import Custodian
from relaine_bot.installation import open_for_writing
from relaine_bot.operations.exporting import Exports
from relaine_bot.operations.verification import Verification
from relaine_bot.policy import load_config
from relaine_bot.reading import OllamaModel, Readers
from relaine_bot.settings import Settings, environment
from relaine_bot.slack.bot import attach
from relaine_bot.slack.connection import bolt_app, identify, require_token, signing_secret, socket_url
from relaine_bot.slack.directory import CACHE_SECONDS, SlackDirectory
from relaine_bot.slack.http_mode import slack_routes
from relaine_bot.slack.socket_mode import SocketMode
from relaine_bot.slack.web_api import TIMEOUT_SECONDS, WebApi
from relaine_bot.store.transaction import Transaction
from relaine_bot.store.writing import Clock

log = structlog.get_logger()


@dataclass(frozen=True)
class Running:
    gate: Gate
    verification: Verification
    port: int


def utc_now() -> datetime:
    return datetime.now(UTC)


@asynccontextmanager
async def running(
    settings: Settings, *, clock: Clock = utc_now, cache_seconds: float = CACHE_SECONDS
) -> AsyncIterator[Running]:
    """Everything that can be wrong with the set-up is found before the data folder is touched."""
    bot_token = require_token("SLACK_BOT_TOKEN", settings.slack_bot_token)
    secret = signing_secret(settings.slack_app_token, settings.slack_signing_secret)
    app_token = None if secret else require_token("SLACK_APP_TOKEN", settings.slack_app_token)
    config = load_config(settings.config)
    actions = Registry(config, environment())
    actions.check_secrets()
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(listen(settings.host, settings.port))
        timeout = aiohttp.ClientTimeout(total=TIMEOUT_SECONDS)
        session = await stack.enter_async_context(aiohttp.ClientSession(timeout=timeout))
        api = WebApi(bot_token, settings.slack_api_url, session)
        identity = await identify(api)
        app_token_api = WebApi(app_token, settings.slack_api_url, session)
        if app_token:
            await socket_url(app_token_api)

        model = OllamaModel(
            host=settings.ollama_host, name=settings.model, timeout_seconds=settings.model_timeout_seconds
        )
        stack.push_async_callback(model.close)
        readers = Readers(list(actions.specs.values()), model)
        stack.callback(asyncio.create_task(readers.warm()).cancel)

        store, keyring = await stack.enter_async_context(open_for_writing(settings, clock))
        directory = SlackDirectory(api, identity, cache_seconds=cache_seconds)
        metrics = Metrics()
        gate = Gate(
            store,
            keyring,
            config,
            actions,
            directory,
            metrics.timed(readers),
            requests_per_minute=settings.requests_per_minute,
        )
        metrics.watch(gate)
        store.watchers.append(_log_events)

        bolt = bolt_app(api, identity)
        for_review = Custodian(
            store, keyring.trust, Interceptor(keyring.signer(Role.REVIEW)), gate.quarantine
        )
        exports = Exports(store.database, keyring)
        verification = Verification(store.database, gate.records, keyring.trust, keyring.head_file)
        exchanges = await stack.enter_async_context(
            attach(gate, for_review, exports, verification, bolt, api)
        )
        await gate.start()
        stack.push_async_callback(gate.stop)
        # A listener may work on after its acknowledgement, so this outlasts both ways in.
        stack.push_async_callback(exchanges.drain)

        if secret:
            routes = [slack_routes(bolt, secret), operations_routes(store, metrics, lambda: True)]
        else:
            socket = SocketMode(bolt, app_token_api, session)
            await stack.enter_async_context(socket.held_open())
            routes = [operations_routes(store, metrics, socket.is_connected)]
        http = application(gate, settings, *routes)
        await stack.enter_async_context(serving(http, listener))
        stack.callback(gate.waiting.close)
        yield Running(gate, verification, listener.getsockname()[1])


def _log_events(committed: Transaction) -> None:
    """An audit event holds only ids and fixed wording, so it can be logged as it is."""
    for event, _ in committed.recorded:
        facts = {
            "proposal": event.proposal_id,
            "status": event.status,
            "reason": event.reason,
            "action": event.action,
            "task": event.task_id,
            "actor": event.actor,
            "position": event.position,
        }
        log.info(event.kind, **{name: fact for name, fact in facts.items() if fact is not None})
