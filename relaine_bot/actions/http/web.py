"""One request and its reply, for an action and a preview alike. No secret of ours comes back out."""

import asyncio
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import httpx
import jmespath

from relaine_bot.actions.http.urls import filled
from relaine_bot.actions.surroundings import VARIABLE, Surroundings, scrubber_of
from relaine_bot.domain import shorten
from relaine_bot.domain.scrubbing import Scrubber
from relaine_bot.errors import SettingsError
from relaine_bot.evidence import JsonObject
from relaine_bot.tls import tls_context

READ_MAX_BYTES = 256 * 1024
# These prove that nothing was sent.
NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.InvalidURL, httpx.UnsupportedProtocol)

_CONNECT_SECONDS = 10.0
_WORDS_MAX_LENGTH = 500
_SECRET_HEADER = re.compile("auth|key|token|secret|cookie", re.IGNORECASE)
# Where providers put the sentence that says what is wrong.
_WORDS = jmespath.compile(
    "[error.message, error_description, detail, message, errors[0].message, errors[0].detail, error, title]"
)


@dataclass(frozen=True)
class Reply:
    status: int
    # It goes a little past `READ_MAX_BYTES` where there was more.
    raw: bytes
    text: str
    headers: httpx.Headers

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    @cached_property
    def json(self) -> object:
        """None unless it is JSON."""
        try:
            return json.loads(self.text.removeprefix("\ufeff"))
        except (ValueError, RecursionError):
            return None

    @property
    def words(self) -> str:
        """What it says of a failure, on one line."""
        said = (found for found in _WORDS.search(self.json) or () if found and isinstance(found, str))
        text = next(said, self.text)[: 4 * _WORDS_MAX_LENGTH].encode(errors="replace").decode()
        return shorten(" ".join(text.split()), _WORDS_MAX_LENGTH)


@dataclass(frozen=True)
class Endpoint:
    action: str
    method: str
    # These two are as they were written, with `{name}` and `${NAME}`.
    url: str
    headers: Mapping[str, str]
    around: Surroundings

    def expanded(self, template: str) -> str:
        return self.around.expanded(template, self.action)

    def check_secrets(self) -> None:
        self.expanded(self.url)
        if not all(value.isascii() and value.isprintable() for value in self._headers.values()):
            raise SettingsError(f"actions.{self.action}.headers: a value is not plain ASCII on one line.")

    def line(self, params: JsonObject) -> str:
        """Raises `InvalidParams`."""
        return f"{self.method} {filled(self.url, params)}"

    def written(self, params: JsonObject, ours: Mapping[str, str]) -> str:
        """The request up to its body. A secret that was typed into the file is left out."""
        headers = {
            name: "[hidden]" if _SECRET_HEADER.search(name) and not VARIABLE.search(value) else value
            for name, value in self.headers.items()
        }
        lines = (f"{name}: {value}" for name, value in _merged(ours, headers).items())
        return "\n".join([self.line(params), *lines])

    async def call(
        self, params: JsonObject, ours: Mapping[str, str], body: bytes | None, seconds: float
    ) -> Reply:
        """Raises `TimeoutError`, `httpx.HTTPError` or one of `NOT_SENT`."""
        url = filled(self.url, params, self.expanded)
        headers = _merged(ours, self._headers) | {"Accept-Encoding": "identity"}
        # Connecting gives up first, so that its failure, which proves that nothing was sent, is seen as such.
        limits = httpx.Timeout(None, connect=min(_CONNECT_SECONDS, seconds / 2))
        raw = b""
        # A new connection each time: on a reused one, a failure could have come before or after sending.
        async with (
            asyncio.timeout(seconds),
            httpx.AsyncClient(verify=tls_context(), timeout=limits, follow_redirects=False) as client,
            client.stream(self.method, url, content=body, headers=headers) as reply,
        ):
            async for chunk in reply.aiter_raw():
                raw += chunk
                if len(raw) > READ_MAX_BYTES:
                    break
        return Reply(reply.status_code, raw, self._scrubbed(raw.decode(errors="replace")), reply.headers)

    @cached_property
    def _headers(self) -> dict[str, str]:
        return {name: self.expanded(value).strip() for name, value in self.headers.items()}

    @cached_property
    def _scrubbed(self) -> Scrubber:
        secrets = self.around.secrets_in([self.url, *self.headers.values()], self.action)
        secrets |= {
            value.split()[-1]
            for name, value in self._headers.items()
            if value and _SECRET_HEADER.search(name)
        }
        return scrubber_of(secrets)


def _merged(ours: Mapping[str, str], declared: Mapping[str, str]) -> dict[str, str]:
    replaced = {name.lower() for name in declared}
    return {name: value for name, value in ours.items() if name.lower() not in replaced} | dict(declared)
