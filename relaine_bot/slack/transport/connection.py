"""Checks the tokens before anything relies on them. Left to itself, Bolt would retry a wrong one for ever."""

import logging

from pydantic import SecretStr
from slack_bolt.async_app import AsyncApp
from slack_bolt.authorization import AuthorizeResult
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from relaine_bot.errors import SettingsError
from relaine_bot.slack.directory import Identity
from relaine_bot.slack.manifest import SCOPES
from relaine_bot.slack.transport.web_api import BAD_TOKEN, SlackRefused, SlackUnavailable, WebApi

_TOKENS = {
    "SLACK_BOT_TOKEN": ("xoxb-", "the Bot User OAuth Token, under OAuth & Permissions"),
    "SLACK_APP_TOKEN": ("xapp-", "an app-level token with connections:write, under Basic Information"),
}


def require_token(name: str, token: SecretStr | None) -> str:
    prefix, where = _TOKENS[name]
    if token is None:
        raise SettingsError(f"{name} is not set. It is {where} in your Slack app's settings.")
    secret = token.get_secret_value().strip()
    if not (secret.startswith(prefix) and secret.isascii() and secret.isprintable()):
        raise SettingsError(f"{name} should begin with {prefix} and be plain ASCII. It is {where}.")
    return secret


def signing_secret(app_token: SecretStr | None, secret: SecretStr | None) -> str | None:
    """Given only for HTTP mode. An app token means Socket Mode, whatever else is set."""
    if app_token is not None:
        return None
    if secret is None:
        raise SettingsError(
            f"SLACK_APP_TOKEN is not set. It is {_TOKENS['SLACK_APP_TOKEN'][1]} in your Slack app's "
            "settings. For HTTP mode, set SLACK_SIGNING_SECRET instead."
        )
    text = secret.get_secret_value().strip()
    if not (text and text.isascii() and text.isprintable()) or text.startswith(("xoxb-", "xapp-")):
        raise SettingsError(
            "SLACK_SIGNING_SECRET should be plain ASCII, and not a token. It is the Signing Secret, under "
            "Basic Information in your Slack app's settings."
        )
    return text


async def identify(api: WebApi) -> Identity:
    identity, scopes = await authenticate(api)
    if scopes is not None:
        require_scopes(scopes)
    return identity


async def authenticate(api: WebApi) -> tuple[Identity, set[str] | None]:
    """With the scopes that were granted, unless a proxy has dropped the header that lists them."""
    reply = await _try_token(api, "SLACK_BOT_TOKEN", "auth.test")
    granted = next((value for name, value in reply.headers.items() if name.lower() == "x-oauth-scopes"), None)
    identity = Identity(reply["team_id"], reply.get("enterprise_id"), reply["user_id"], reply.get("bot_id"))
    return identity, None if granted is None else {scope.strip() for scope in granted.split(",")}


def require_scopes(granted: set[str]) -> None:
    if missing := SCOPES.keys() - granted:
        raise SettingsError(
            f"SLACK_BOT_TOKEN lacks these scopes: {', '.join(sorted(missing))}. "
            "Add them under OAuth & Permissions, then install the app again."
        )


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
    return AsyncApp(
        name="relaine",
        client=api.new_client(None),
        authorize=authorize,
        logger=logger,
        # `http_mode` checks signatures itself, before Bolt parses the body.
        request_verification_enabled=False,
    )
