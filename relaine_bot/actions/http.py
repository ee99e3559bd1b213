"""An action that Relaine carries out with one POST. It holds the secret, so an agent cannot go around it."""

import asyncio
import hashlib
import json
import re
import ssl
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import cache, cached_property

import httpx

from relaine_bot.actions.config import ActionConfig
from relaine_bot.actions.declared import DeclaredAction, Reader
from relaine_bot.actions.protocol import Outcome, Terms
from relaine_bot.actions.surroundings import Surroundings, without_secrets
from relaine_bot.domain import Snapshot
from relaine_bot.errors import SettingsError
from relaine_bot.evidence import JsonObject, Label, Unrepresentable
from relaine_bot.evidence.canonical import canonical
from relaine_bot.evidence.exact import exact

REPLY_MAX_BYTES = 64 * 1024

_TIMEOUT = timedelta(seconds=60)
_CONNECT_SECONDS = 10.0
_DEEPEST_REPLY = 32
# These answers leave open whether the provider is still at work on the call.
_UNDECIDED = (408, 409)


class HttpAction(DeclaredAction):
    runner = "http"

    def __init__(self, name: str, config: ActionConfig, around: Surroundings, reader: Reader | None) -> None:
        super().__init__(name, config, reader)
        self.is_idempotent = config.idempotent
        self._around = around

    def check_secrets(self) -> None:
        super().check_secrets()
        self._expanded(self._config.url or "")
        if not all(value.isascii() and value.isprintable() for value in self._headers.values()):
            raise SettingsError(f"actions.{self.spec.name}.headers: a value is not plain ASCII on one line.")

    @property
    def definition(self) -> str:
        """A variable in the URL is part of the destination. One in a header can be renewed freely."""
        url = self._expanded(self._config.url or "")
        return Label.ACTION.of({"declared": super().definition, "url": url})

    def terms(self, params: JsonObject) -> Terms:
        timeout = self._config.timeout or _TIMEOUT
        return replace(super().terms(params), destination=self._config.url, timeout=timeout)

    async def send(self, snapshot: Snapshot) -> Outcome:
        seconds = snapshot.timeout_seconds or _TIMEOUT.total_seconds()
        headers = httpx.Headers({"Content-Type": "application/json", "Accept-Encoding": "identity"})
        headers.update(self._headers | {"Idempotency-Key": snapshot.proposal_id})
        # Connecting gives up first, so that its failure, which proves that nothing was sent, is seen as such.
        limits = httpx.Timeout(None, connect=min(_CONNECT_SECONDS, seconds / 2))
        url, body = self._expanded(snapshot.destination or ""), exact(snapshot.params)
        try:
            # A new connection each time: on a reused one, a failure could have come before or after sending.
            async with (
                asyncio.timeout(seconds),
                httpx.AsyncClient(verify=_tls(), timeout=limits, follow_redirects=False) as client,
                client.stream("POST", url, content=body, headers=headers) as reply,
            ):
                return _outcome(reply.status_code, await self._read(reply))
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.InvalidURL, httpx.UnsupportedProtocol):
            return Outcome("not_sent", reason="not_sent")
        except TimeoutError:
            return Outcome("unknown", reason="timeout")
        except httpx.HTTPError:
            return Outcome("unknown", reason="connection_lost")

    async def _read(self, reply: httpx.Response) -> JsonObject:
        raw = b""
        async for chunk in reply.aiter_raw():
            raw += chunk
            # Read past the limit, so that a secret which straddles it is still hidden whole.
            if len(raw) > 2 * REPLY_MAX_BYTES:
                break
        text = self._without_secrets(raw.decode(errors="replace"))
        if len(raw) > REPLY_MAX_BYTES:
            kept = text.encode()[:REPLY_MAX_BYTES].decode(errors="ignore")
            return {"status": reply.status_code, "body": kept, "truncated": True}
        return {"status": reply.status_code, "body": _parsed(text), "sha256": hashlib.sha256(raw).hexdigest()}

    @cached_property
    def _headers(self) -> dict[str, str]:
        return {name: self._expanded(value).strip() for name, value in self._config.headers.items()}

    def _expanded(self, template: str) -> str:
        return self._around.expanded(template, self.spec.name)

    def _without_secrets(self, text: str) -> str:
        templates = [self._config.url or "", *self._config.headers.values()]
        secrets = self._around.secrets_in(templates, self.spec.name)
        secrets |= {
            value.split()[-1]
            for name, value in self._headers.items()
            if value and re.search("auth|key|token|secret|cookie", name, re.IGNORECASE)
        }
        return without_secrets(text, secrets)


def _outcome(status: int, output: JsonObject) -> Outcome:
    if 200 <= status < 300:
        return Outcome("succeeded", output)
    if 300 <= status < 400:
        # Some providers redirect to what they have just made, so this proves nothing either way.
        return Outcome("unknown", output, "redirected")
    if 400 <= status < 500 and status not in _UNDECIDED:
        return Outcome("failed", output, "provider_refused")
    return Outcome("unknown", output, "provider_error")


def _parsed(text: str) -> object:
    """A reply that a receipt cannot hold exactly as JSON is kept as its text."""
    with suppress(ValueError, RecursionError, Unrepresentable):
        body = json.loads(text)
        canonical({"body": body}, deepest=_DEEPEST_REPLY)
        return body
    return text


@cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()
