"""An action that Relaine carries out with one request. It holds the secret, so no agent can go around it."""

import hashlib
import json
from contextlib import suppress
from datetime import timedelta

import httpx

from relaine_bot.actions.config import ActionConfig
from relaine_bot.actions.declared import DeclaredAction, Reader
from relaine_bot.actions.http.urls import is_template
from relaine_bot.actions.http.web import NOT_SENT, Endpoint, Reply
from relaine_bot.actions.picking import pick_result
from relaine_bot.actions.protocol import Outcome
from relaine_bot.actions.surroundings import Surroundings
from relaine_bot.actions.templates import placeholders
from relaine_bot.domain import Snapshot
from relaine_bot.evidence import JsonObject, Label, Unrepresentable
from relaine_bot.evidence.canonical import canonical
from relaine_bot.evidence.exact import exact

REPLY_MAX_BYTES = 64 * 1024

_TIMEOUT = timedelta(seconds=60)
_DEEPEST_REPLY = 32
# These answers leave open whether the provider is still at work on the call.
_UNDECIDED = (408, 409)


class HttpAction(DeclaredAction):
    runner = "http"
    default_timeout = _TIMEOUT

    def __init__(self, name: str, config: ActionConfig, around: Surroundings, reader: Reader | None) -> None:
        super().__init__(name, config, reader)
        self.is_idempotent = config.idempotent
        self._endpoint = Endpoint(name, config.method or "POST", config.url or "", config.headers, around)

    def check_secrets(self) -> None:
        super().check_secrets()
        self._endpoint.check_secrets()

    @property
    def definition(self) -> str:
        """A variable in the URL is part of the destination. One in a header can be renewed freely."""
        url = self._endpoint.url
        # The first release sent braces as they were, so an approval from then is for another request.
        template = {"template": True} if is_template(url) else {}
        meaning: JsonObject = {"declared": super().definition, "url": self._endpoint.expanded(url)}
        return Label.ACTION.of(meaning | template)

    def destination(self, params: JsonObject) -> str:
        return self._endpoint.line(params)

    def outgoing(self, params: JsonObject) -> str:
        body = self._body(params)
        head = self._endpoint.written(params, _headers("(the proposal's id)", body))
        return f"{head}\n\n{body.decode()}" if body else head

    async def send(self, snapshot: Snapshot) -> Outcome:
        seconds, body = self.seconds_for(snapshot), self._body(snapshot.params)
        try:
            reply = await self._endpoint.call(
                snapshot.params, _headers(snapshot.proposal_id, body), body, seconds
            )
        except NOT_SENT:
            return Outcome("not_sent", reason="not_sent")
        except TimeoutError:
            return Outcome("unknown", reason="timeout")
        except httpx.HTTPError:
            return Outcome("unknown", reason="connection_lost")
        return _outcome(reply.status, _kept(reply) | self._told(reply))

    def _body(self, params: JsonObject) -> bytes | None:
        """What the URL does not carry."""
        in_url = placeholders(self._endpoint.url)
        rest = {name: value for name, value in params.items() if name not in in_url}
        return exact(rest) if rest or self._endpoint.method != "DELETE" else None

    def _told(self, reply: Reply) -> JsonObject:
        if not reply.is_success:
            return {"error": reply.words} if reply.words else {}
        return {"result": pick_result(self._config.result, reply.json)} if self._config.result else {}


def _headers(key: str, body: bytes | None) -> dict[str, str]:
    return ({"Content-Type": "application/json"} if body else {}) | {"Idempotency-Key": key}


def _outcome(status: int, output: JsonObject) -> Outcome:
    if 200 <= status < 300:
        return Outcome("succeeded", output)
    if 300 <= status < 400:
        # Some providers redirect to what they have just made, so this proves nothing either way.
        return Outcome("unknown", output, "redirected")
    if 400 <= status < 500 and status not in _UNDECIDED:
        return Outcome("failed", output, "provider_refused")
    return Outcome("unknown", output, "provider_error")


def _kept(reply: Reply) -> JsonObject:
    if len(reply.raw) > REPLY_MAX_BYTES:
        kept = reply.text.encode()[:REPLY_MAX_BYTES].decode(errors="ignore")
        return {"status": reply.status, "body": kept, "truncated": True}
    return {
        "status": reply.status,
        "body": _parsed(reply.text),
        "sha256": hashlib.sha256(reply.raw).hexdigest(),
    }


def _parsed(text: str) -> object:
    """A reply that a receipt cannot hold exactly as JSON is kept as its text."""
    with suppress(ValueError, RecursionError, Unrepresentable):
        body = json.loads(text)
        canonical({"body": body}, deepest=_DEEPEST_REPLY)
        return body
    return text
