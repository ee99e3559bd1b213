"""Checks the tokens and holds the socket. Left to itself, Bolt would retry a wrong token for ever."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from pydantic import SecretStr
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_bolt.authorization import AuthorizeResult
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from relaine_bot.errors import SettingsError
from relaine_bot.slack.directory import Identity
from relaine_bot.slack.exchange import Exchanges
from relaine_bot.slack.manifest import SCOPES
from relaine_bot.slack.web_api import BAD_TOKEN, SlackRefused, SlackUnavailable, WebApi

_TOKENS = {
    "SLACK_BOT_TOKEN": ("xoxb-", "the Bot User OAuth Token, under OAuth & Permissions"),
    "SLACK_APP_TOKEN": ("xapp-", "an app-level token with connections:write, under Basic Information"),
}
_PING_SECONDS = 5.0
# Bolt sends an acknowledgement from a loop that looks every 10 ms.
_LAST_ACK_SECONDS = 0.05


def require_token(name: str, token: SecretStr | None) -> str:
    prefix, where = _TOKENS[name]
    if token is None:
        raise SettingsError(f"{name} is not set. It is {where} in your Slack app's settings.")
    secret = token.get_secret_value().strip()
    if not (secret.startswith(prefix) and secret.isascii() and secret.isprintable()):
        raise SettingsError(f"{name} should begin with {prefix} and be plain ASCII. It is {where}.")
    return secret


async def identify(api: WebApi) -> Identity:
    reply = await _try_token(api, "SLACK_BOT_TOKEN", "auth.test")
    granted = next((value for name, value in reply.headers.items() if name.lower() == "x-oauth-scopes"), None)
    if granted is not None and (missing := SCOPES.keys() - {scope.strip() for scope in granted.split(",")}):
        raise SettingsError(
            f"SLACK_BOT_TOKEN lacks these scopes: {', '.join(sorted(missing))}. "
            "Add them under OAuth & Permissions, then install the app again."
        )
    return Identity(reply["team_id"], reply.get("enterprise_id"), reply["user_id"], reply.get("bot_id"))


async def socket_url(app_token_api: WebApi) -> str:
    url: str = (await _try_token(app_token_api, "SLACK_APP_TOKEN", "apps.connections.open"))["url"]
    return url


async def _try_token(api: WebApi, name: str, method: str) -> AsyncSlackResponse:
    try:
        return await api.post(method)
    except (SlackUnavailable, SlackRefused) as error:
        if isinstance(error, SlackRefused) or error.code in BAD_TOKEN | {"missing_scope"}:
            advice = f"It should be {_TOKENS[name][1]}."
            raise SettingsError(f"Slack refused {name} ({error.code}). {advice}") from error
        raise SettingsError(
            f"Slack could not be reached to check {name} ({error.code}). Check the network, and "
            "RELAINE_SLACK_API_URL if you set it."
        ) from error


def bolt_app(api: WebApi, identity: Identity) -> AsyncApp:
    async def authorize() -> AuthorizeResult:
        """Known since the start, so that no request spends its three seconds on `auth.test`."""
        return AuthorizeResult(
            enterprise_id=identity.enterprise,
            team_id=identity.team,
            bot_user_id=identity.bot_user,
            bot_id=identity.bot,
            bot_token=api.client.token,
        )

    # Below this level Bolt logs whole payloads, which hold people's words and response URLs.
    logger = logging.getLogger("relaine.bolt")
    logger.setLevel(logging.ERROR)
    return AsyncApp(name="relaine", client=api.new_client(None), authorize=authorize, logger=logger)


@asynccontextmanager
async def open_socket(
    app: AsyncApp, app_token: str, url: str, exchanges: Exchanges, *, ping_seconds: float = _PING_SECONDS
) -> AsyncIterator[AsyncSocketModeHandler]:
    handler = AsyncSocketModeHandler(app, app_token, ping_interval=ping_seconds)
    handler.client.wss_uri = url
    handler.client.proxy = app.client.proxy
    try:
        await handler.client.connect()
        yield handler
    finally:
        # Answer what has arrived while the socket is still open, then whatever slipped in meanwhile.
        await exchanges.drain()
        await asyncio.sleep(_LAST_ACK_SECONDS)
        await handler.client.close()
        await exchanges.drain()
