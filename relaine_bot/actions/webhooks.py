"""An endpoint that `[[webhooks]]` declares, and one Standard Webhooks request to it.

Any part of a URL can be a credential, so an endpoint is known everywhere else by a hash.
"""

import hashlib
import hmac
import re
import time
from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import suppress
from difflib import get_close_matches
from typing import Annotated, NamedTuple

import httpx
from pydantic import AfterValidator, Field, computed_field

from relaine_bot.actions.http.web import NOT_SENT, Endpoint
from relaine_bot.actions.mistakes import blaming
from relaine_bot.actions.surroundings import VARIABLE, Surroundings
from relaine_bot.domain import Status, glob_matches
from relaine_bot.evidence import Record

CHECKPOINT, CUSTODY_FAULT = "checkpoint", "custody.fault"
STATUS_TYPES = {status: f"proposal.{status}" for status in Status}

_TYPES = (*STATUS_TYPES.values(), CHECKPOINT, CUSTODY_FAULT)
_ANSWER_SECONDS = 15.0
_LONGEST_WAIT_SECONDS = 3600
_DOWN = (429, 502, 503, 504)
_KEY_MIN_BYTES = 24
_USER_AND_PASSWORD = re.compile(r"(?<=//)[^/?#]*@")


def _url(text: str) -> str:
    if set(text) & set("{} "):
        raise ValueError("It holds a brace or a space. Write %7B, %7D or %20, and a variable as ${NAME}")
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(text)
        if url.scheme in ("http", "https") and url.host and 0 < (url.port or 1) < 2**16:
            return text
    raise ValueError("Write a whole URL, beginning with https:// or http://")


def _key(secret: str) -> bytes:
    with suppress(ValueError):
        digits = secret.removeprefix("whsec_").rstrip("=")
        if len(key := b64decode(digits + "=" * (-len(digits) % 4), validate=True)) >= _KEY_MIN_BYTES:
            return key
    advice = "Make one with: echo whsec_$(openssl rand -base64 32)"
    raise ValueError(f"A secret is whsec_ and then at least {_KEY_MIN_BYTES} bytes in base64. {advice}")


def _checked(check: Callable[[str], object]) -> AfterValidator:
    """What has a variable in it is checked when the environment is known."""

    def checked(text: str) -> str:
        if not VARIABLE.search(text := text.strip()):
            check(text)
        return text

    return AfterValidator(checked)


def _glob(glob: str) -> str:
    if any(glob_matches(glob, name) for name in _TYPES):
        return glob
    close = get_close_matches(glob, _TYPES, n=1) or get_close_matches(f"proposal.{glob}", _TYPES, n=1)
    known = f"proposal.STATUS, {CHECKPOINT} and {CUSTODY_FAULT}"
    raise ValueError(f"It matches no type. The types are {known}" + "".join(f". Try {it}" for it in close))


def _some(globs: tuple[str, ...]) -> tuple[str, ...]:
    if not globs:
        raise ValueError("Name a type, or leave the key out for all of them")
    return globs


class WebhookConfig(Record):
    url: Annotated[str, _checked(_url)] = Field(exclude=True, repr=False)
    secret: Annotated[str, _checked(_key)] = Field(exclude=True, repr=False)
    events: Annotated[tuple[Annotated[str, AfterValidator(_glob)], ...], AfterValidator(_some)] = ("*",)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def name(self) -> str:
        """Of the URL as written, so a backlog follows a variable. A password could be guessed from a hash."""
        return hashlib.sha256(_USER_AND_PASSWORD.sub("", self.url).encode()).hexdigest()[:12]


class Trouble(NamedTuple):
    """Why an event was not taken, in words that quote neither the URL nor the reply."""

    cause: str
    # If not, the endpoint may have refused this event alone.
    is_down: bool = True
    # What its `Retry-After` asks for, within reason.
    wait_seconds: float = 0


class Webhook:
    def __init__(self, config: WebhookConfig, around: Surroundings) -> None:
        self._config = config
        self._around = around

    def check_secrets(self) -> None:
        """Raises `Misfit`."""
        with blaming("url"):
            _url(self._expanded(self._config.url))
        with blaming("secret"):
            _key(self._expanded(self._config.secret))

    async def send(self, message_id: str, body: bytes) -> Trouble | None:
        now, key = int(time.time()), _key(self._expanded(self._config.secret))
        signature = hmac.digest(key, f"{message_id}.{now}.".encode() + body, "sha256")
        headers = {
            "Content-Type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(now),
            "webhook-signature": f"v1,{b64encode(signature).decode()}",
        }
        endpoint = Endpoint(self._config.name, "POST", self._expanded(self._config.url), {}, self._around)
        try:
            reply = await endpoint.call({}, headers, body, _ANSWER_SECONDS)
        except NOT_SENT:
            return Trouble("It cannot be reached.")
        except TimeoutError:
            return Trouble("It did not answer in time.")
        except httpx.HTTPError:
            return Trouble("The connection was lost.")
        if reply.is_success:
            return None
        is_down, asked = reply.status in _DOWN, reply.headers.get("Retry-After", "")
        seconds = min(float(asked), _LONGEST_WAIT_SECONDS) if is_down and asked.isdecimal() else 0
        return Trouble(f"It answered {reply.status}.", is_down, seconds)

    def _expanded(self, template: str) -> str:
        for name in VARIABLE.findall(template):
            if not self._around.environment.get(name, "").strip():
                raise ValueError(f"${{{name}}} is not set. Add it to the environment or .env")
        return self._around.expanded(template, self._config.name)
