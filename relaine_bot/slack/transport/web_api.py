"""Calls to Slack. Every failure leaves as one of two errors: try again, or do not."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from relaine_bot.domain.hosts import is_loopback
from relaine_bot.errors import RelaineError
from relaine_bot.evidence import JsonObject
from relaine_bot.slack.transport.pace import POST, Allowance, Pace
from relaine_bot.worker import RetryLater

TIMEOUT_SECONDS = 10

_ENDED_TOKEN = ("token_revoked", "token_expired", "account_inactive")
BAD_TOKEN = frozenset({"invalid_auth", "not_authed", "not_allowed_token_type", *_ENDED_TOKEN})
_OUTAGES = ("internal_error", "fatal_error", "service_unavailable", "request_timeout", "update_failed")
_MOVES = ("team_added_to_org", "org_login_required", "external_channel_migrating")
# A token or a scope can be put right, and what was waiting should go out then.
_PASSING = BAD_TOKEN | {"missing_scope", *_OUTAGES, *_MOVES}
_RATE_LIMITED = ("ratelimited", "rate_limited")


class SlackUnavailable(RetryLater):
    """The call may or may not have taken effect."""

    def __init__(self, method: str, code: str, *, seconds: float | None = None) -> None:
        super().__init__(f"Slack's {method} failed: {code}.", seconds=seconds)
        self.code = code


class SlackRefused(RelaineError):
    def __init__(self, method: str, code: str, reasons: Sequence[str] = ()) -> None:
        super().__init__(f"Slack refused {method}: {code}.")
        self.code = code
        # In Slack's words. They may quote what was sent, so they stay out of the message and the log.
        self.reasons = reasons


@dataclass
class Pages:
    items: list[Any] = field(default_factory=list)
    cursor: str | None = None


def new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS))


class WebApi:
    def __init__(self, token: str | None, base_url: str, session: aiohttp.ClientSession) -> None:
        self._base_url = base_url
        self._session = session
        self.client = self.new_client(token)
        self.pace = Pace()
        self._clock_lead = time.time() - time.monotonic()

    def slacks_time(self) -> float:
        """Unix time by Slack's clock, as its last answer gave it. This machine's may be wrong."""
        return time.monotonic() + self._clock_lead

    def new_client(self, token: str | None) -> AsyncWebClient:
        # The SDK's own retry would post a message twice when the line drops after Slack accepted it.
        client = AsyncWebClient(token, base_url=self._base_url, session=self._session, retry_handlers=[])
        if is_loopback(urlsplit(self._base_url).hostname or ""):
            client.proxy = None  # The SDK takes HTTPS_PROXY and ignores NO_PROXY.
        return client

    async def get(self, method: str, **params: object) -> AsyncSlackResponse:
        return await self._call(Allowance(method), params=params)

    async def post(self, method: str, **body: object) -> AsyncSlackResponse:
        return await self._call(Allowance(method, str(body["channel"]) if method == POST else ""), body=body)

    async def every(self, method: str, key: str, read: Pages | None = None, /, **params: object) -> list[Any]:
        """All pages of a list. After a failure, the same `read` goes on from the page that failed."""
        read = read or Pages()
        while True:
            page = await self.get(method, limit=200, cursor=read.cursor, **params)
            read.items += page[key]
            read.cursor = (page.get("response_metadata") or {}).get("next_cursor")
            if not read.cursor:
                return read.items

    async def respond(self, response_url: str, body: JsonObject) -> bool:
        """False where Slack did not take it. The URL is a credential, so no error may quote it."""
        try:
            async with self._session.post(response_url, json=body, proxy=self.client.proxy) as reply:
                return reply.ok
        except (aiohttp.ClientError, TimeoutError):
            return False

    async def _call(
        self, allowance: Allowance, *, params: JsonObject | None = None, body: JsonObject | None = None
    ) -> AsyncSlackResponse:
        method = allowance.method
        if pause := await self.pace.take_turn(allowance):
            raise SlackUnavailable(method, "ratelimited", seconds=pause)
        try:
            verb = "GET" if body is None else "POST"
            reply = await self.client.api_call(method, http_verb=verb, params=params, json=body)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise SlackUnavailable(method, type(error).__name__) from error
        except SlackApiError as error:
            raise self._translate(allowance, error) from error
        if date := parsedate_tz(reply.headers.get("Date", "")):
            self._clock_lead = mktime_tz(date) - time.monotonic()
        return reply

    def _translate(self, allowance: Allowance, error: SlackApiError) -> RelaineError:
        method, reply = allowance.method, error.response
        if not isinstance(reply, AsyncSlackResponse):
            return SlackUnavailable(method, "unreadable_reply")
        code = reply.data.get("error") if isinstance(reply.data, dict) else None
        if reply.status_code == 429 or code in _RATE_LIMITED:
            seconds = float(reply.headers.get("Retry-After") or 1)
            self.pace.slow_down(allowance, seconds)
            return SlackUnavailable(method, "ratelimited", seconds=seconds)
        if reply.status_code >= 500 or code is None or code in _PASSING:
            return SlackUnavailable(method, code or f"HTTP {reply.status_code}")
        faults = (item for item in reply.get("errors") or () if isinstance(item, dict))
        return SlackRefused(method, code, [f"{it.get('message')} (at {it.get('pointer')})" for it in faults])
