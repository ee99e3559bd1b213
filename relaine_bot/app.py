"""The one place where the parts are wired together. They stop in the reverse of the order they start in."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

import aiohttp

from relaine_bot.actions.registry import Registry
from relaine_bot.api.application import application
from relaine_bot.api.operations import operations_routes
from relaine_bot.api.server import listen, serving
from relaine_bot.config import load_config
from relaine_bot.custody.interceptor import Interceptor
from relaine_bot.custody.keys import Role
from relaine_bot.gate.assembly import Gate
from relaine_bot.gate.custodian import Custodian
from relaine_bot.installation import open_for_writing
from relaine_bot.interpret import OllamaModel, Readers
from relaine_bot.settings import Settings, environment
from relaine_bot.slack.bot import attach
from relaine_bot.slack.connection import bolt_app, identify, open_socket, require_token, socket_url
from relaine_bot.slack.directory import CACHE_SECONDS, SlackDirectory
from relaine_bot.slack.web_api import TIMEOUT_SECONDS, WebApi
from relaine_bot.store.writing import Clock


@dataclass(frozen=True)
class Running:
    gate: Gate
    port: int


def utc_now() -> datetime:
    return datetime.now(UTC)


@asynccontextmanager
async def running(
    settings: Settings, *, clock: Clock = utc_now, cache_seconds: float = CACHE_SECONDS
) -> AsyncIterator[Running]:
    """Everything that can be wrong with the set-up is found before the data folder is touched."""
    bot_token = require_token("SLACK_BOT_TOKEN", settings.slack_bot_token)
    app_token = require_token("SLACK_APP_TOKEN", settings.slack_app_token)
    config = load_config(settings.config)
    actions = Registry(config, environment())
    actions.check_secrets()
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(listen(settings.host, settings.port))
        timeout = aiohttp.ClientTimeout(total=TIMEOUT_SECONDS)
        session = await stack.enter_async_context(aiohttp.ClientSession(timeout=timeout))
        api = WebApi(bot_token, settings.slack_api_url, session)
        identity = await identify(api)
        url = await socket_url(WebApi(app_token, settings.slack_api_url, session))

        model = OllamaModel(
            host=settings.ollama_host, name=settings.model, timeout_seconds=settings.model_timeout_seconds
        )
        stack.push_async_callback(model.close)
        readers = Readers(list(actions.specs.values()), model)
        stack.callback(asyncio.create_task(readers.warm()).cancel)

        store, keyring = await stack.enter_async_context(open_for_writing(settings, clock))
        directory = SlackDirectory(api, identity, cache_seconds=cache_seconds)
        gate = Gate(
            store,
            keyring,
            config,
            actions,
            directory,
            readers,
            requests_per_minute=settings.requests_per_minute,
        )

        bolt = bolt_app(api, identity)
        for_review = Custodian(
            store, keyring.trust, Interceptor(keyring.signer(Role.REVIEW)), gate.quarantine
        )
        exchanges = await stack.enter_async_context(attach(gate, for_review, bolt, api))
        await gate.start()
        stack.push_async_callback(gate.stop)
        await stack.enter_async_context(open_socket(bolt, app_token, url, exchanges))

        http = application(gate, settings, operations_routes())
        await stack.enter_async_context(serving(http, listener))
        stack.callback(gate.waiting.close)
        yield Running(gate, listener.getsockname()[1])
