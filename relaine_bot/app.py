"""The one place where the parts are wired together. They stop in the reverse of the order they start in."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import lru_cache, partial

from relaine_bot.api.application import application
from relaine_bot.api.metrics import Metrics
from relaine_bot.api.operations import operations_routes
from relaine_bot.api.server import listen, serving
from relaine_bot.built_in import KEEPERS, parse_rulebook, require_public_url
from relaine_bot.domain import Directory
from relaine_bot.domain.reading import Interpreter
from relaine_bot.evidence import Role
from relaine_bot.evidence.keyring import Keyring
from relaine_bot.gate.asking.drafting import ReadersFor
from relaine_bot.gate.assembly import Gate
from relaine_bot.gate.reloading import Reloader
from relaine_bot.gate.running.retention import Retention
from relaine_bot.gate.running.webhooks import Webhooks
from relaine_bot.installation import connector, open_for_writing, utc_now
from relaine_bot.ledger import Clock, Ledger, Transaction, Writer
from relaine_bot.ledger.wiping import wipe_when_due
from relaine_bot.logs import log
from relaine_bot.operations.exporting import Exports
from relaine_bot.operations.verification import Verification
from relaine_bot.policy.file import DEFAULT_PATH, read_config
from relaine_bot.policy.rulebook import Rulebook
from relaine_bot.reading import OllamaModel, Readers
from relaine_bot.reading.language import languages
from relaine_bot.settings import Settings, environment
from relaine_bot.slack.bot import attach
from relaine_bot.slack.delivery.reach import Reach
from relaine_bot.slack.directory import CACHE_SECONDS, SlackDirectory
from relaine_bot.slack.passkeys.page import Page
from relaine_bot.slack.transport.connection import (
    bolt_app,
    identify,
    require_token,
    signing_secret,
    socket_url,
)
from relaine_bot.slack.transport.http_mode import slack_routes
from relaine_bot.slack.transport.socket_mode import SocketMode
from relaine_bot.slack.transport.web_api import WebApi, new_session
from relaine_bot.store.timers import TimerKind
from relaine_bot.tasks import grammar
from relaine_bot.tasks.in_api import add_task_routes
from relaine_bot.tasks.in_slack import TasksInSlack
from relaine_bot.tasks.receipts import due_with
from relaine_bot.tasks.reminders import DUE_TIMER, remind_if_due

# Each look-up of a host's name takes one, as does each commit. They are started only as they are needed.
_THREADS = 1024


@dataclass(frozen=True)
class Running:
    gate: Gate
    verification: Verification
    reloader: Reloader
    retention: Retention
    port: int


@asynccontextmanager
async def running(
    settings: Settings,
    *,
    clock: Clock = utc_now,
    cache_seconds: float = CACHE_SECONDS,
    reload_asked: asyncio.Event | None = None,
) -> AsyncIterator[Running]:
    """Everything that can be wrong with the set-up is found before the data folder is touched."""
    bot_token = require_token("SLACK_BOT_TOKEN", settings.slack_bot_token)
    secret = signing_secret(settings.slack_app_token, settings.slack_signing_secret)
    app_token = None if secret else require_token("SLACK_APP_TOKEN", settings.slack_app_token)
    read = partial(read_config, settings.config)

    def parse(text: str) -> Rulebook:
        rulebook = parse_rulebook(text, settings.config, environment())
        require_public_url(rulebook, settings)
        return rulebook

    rulebook = parse(text := read())
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(listen(settings.host, settings.port))
        session = await stack.enter_async_context(new_session())
        api = WebApi(bot_token, settings.slack_api_url, session)
        identity = await identify(api)
        app_token_api = WebApi(app_token, settings.slack_api_url, session)
        if app_token:
            await socket_url(app_token_api)

        model = OllamaModel(
            host=settings.ollama_host, name=settings.model, timeout_seconds=settings.model_timeout_seconds
        )
        stack.push_async_callback(model.close)

        @lru_cache(maxsize=1)
        def readers_for(rulebook: Rulebook) -> Readers:
            return grammar.readers(list(rulebook.specs.values()), model)

        stack.callback(asyncio.create_task(readers_for(rulebook).warm()).cancel)

        opened = open_for_writing(settings, clock, rulebook.subscriptions)
        writer, keyring = await stack.enter_async_context(opened)
        directory, metrics = SlackDirectory(api, identity, cache_seconds=cache_seconds), Metrics()

        def interpreter_for(book: Rulebook) -> Interpreter:
            return metrics.timed(readers_for(book))

        gate = make_gate(writer, keyring, rulebook, directory, interpreter_for, settings.requests_per_minute)
        metrics.watch(gate)
        writer.watchers.append(_log_events)
        gate.timekeeper.handlers[TimerKind.WIPE] = partial(wipe_when_due, writer, connector(settings))

        bolt, exports = bolt_app(api, identity), Exports(writer.database, keyring)
        verification = Verification(gate.ledger, keyring.trust, keyring.head_file, KEEPERS)
        port = listener.getsockname()[1]
        page = Page(gate, keyring.signer(Role.REVIEW), settings.origin(port))
        attached = attach(gate, exports, verification, bolt, api, identity.bot_user, page, TasksInSlack)
        exchanges = await stack.enter_async_context(attached)
        # Compiling them takes a second, for which the first request would otherwise hold up the event loop.
        await asyncio.to_thread(languages)
        await stack.enter_async_context(gate.working())
        await stack.enter_async_context(Webhooks(gate.ledger, exports.checkpoint).delivering())
        reloader = Reloader(gate.ledger, settings.config or DEFAULT_PATH, text, read, parse)
        stack.callback(asyncio.create_task(reloader.watch(reload_asked or asyncio.Event())).cancel)
        retention = Retention(gate.ledger, due_with)
        stack.callback(asyncio.create_task(retention.keep_up()).cancel)
        # A listener may work on after its acknowledgement, so this outlasts both ways in.
        stack.push_async_callback(exchanges.drain)

        health = partial(operations_routes, writer, reloader, metrics, Reach(gate).has_lost_approvals_channel)
        if secret:
            routes = [slack_routes(bolt, secret), health(lambda: True)]
        else:
            socket = SocketMode(bolt, app_token_api, session)
            await stack.enter_async_context(socket.held_open())
            routes = [health(socket.is_connected)]
        http = application(gate, settings, add_task_routes, page.routes, *routes)
        await stack.enter_async_context(serving(http, listener))
        stack.callback(gate.waiting.close)
        yield Running(gate, verification, reloader, retention, port)


def make_gate(
    writer: Writer, keyring: Keyring, rulebook: Rulebook, directory: Directory, readers: ReadersFor, rate: int
) -> Gate:
    ledger = Ledger(writer, map(keyring.signer, Role), rulebook, KEEPERS)
    gate = Gate(ledger, directory, readers, requests_per_minute=rate)
    gate.timekeeper.handlers[DUE_TIMER] = partial(remind_if_due, ledger, directory)
    return gate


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
