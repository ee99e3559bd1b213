"""The HTTP side of the Web API and of `response_url`: tokens, scopes, rate limits and ordered faults."""

import asyncio
import contextlib
import hmac
import json
from collections.abc import Callable

from aiohttp import web

from . import reading_methods as reading
from . import writing_methods as writing
from .rate_limits import RateLimits
from .snapshots import Call
from .state import State
from .wire import Json, Refusal

# Each method with the scope it always needs. The conversation methods check theirs by channel type.
_METHODS: dict[str, tuple[Callable[[State, Json], Json], str | None]] = {
    "auth.test": (reading.auth_test, None),
    "apps.connections.open": (reading.open_connection, None),
    "blocks.validate": (writing.validate_blocks, None),
    "chat.postMessage": (writing.post_message, "chat:write"),
    "chat.postEphemeral": (writing.post_ephemeral, "chat:write"),
    "chat.update": (writing.update_message, "chat:write"),
    "conversations.history": (reading.conversation_history, None),
    "conversations.info": (reading.conversation_info, None),
    "conversations.list": (reading.list_conversations, None),
    "conversations.members": (reading.conversation_members, None),
    "conversations.open": (reading.open_conversation, "im:write"),
    "files.completeUploadExternal": (writing.share_files, "files:write"),
    "files.getUploadURLExternal": (writing.reserve_file, "files:write"),
    "usergroups.list": (reading.list_groups, "usergroups:read"),
    "usergroups.users.list": (reading.group_members, "usergroups:read"),
    "users.conversations": (reading.user_conversations, None),
    "users.info": (reading.user_info, "users:read"),
    "users.list": (reading.list_users, "users:read"),
    "views.open": (writing.open_view, None),
    "views.publish": (writing.publish_view, None),
    "views.push": (writing.push_view, None),
    "views.update": (writing.update_view, None),
}
_JSON_ARGUMENTS = ("blocks", "message", "view", "metadata", "files")


class WebApi:
    def __init__(self, state: State, limits: RateLimits) -> None:
        self._state = state
        self._limits = limits

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/{method}", self._call),
            web.post("/api/{method}", self._call),
            web.post("/respond/{key}", self._respond),
            web.post("/upload/{key}", self._state.files.receive),
            web.get("/files/{key}/{name}", self._state.files.download),
            web.get("/link", self._state.delivery.accept),
        ]

    async def _call(self, request: web.Request) -> web.Response:
        method, args = request.match_info["method"], await _arguments(request)
        token = str(args.pop("token", ""))
        token = request.headers.get("Authorization", "").removeprefix("Bearer ") or token
        response = await self._answer(request, method, args, lambda: self._run(method, token, args))
        if token == self._state.app.bot_token:
            response.headers["x-oauth-scopes"] = ",".join(self._state.app.scopes)
        return response

    async def _respond(self, request: web.Request) -> web.Response:
        key, args = request.match_info["key"], await _arguments(request)
        return await self._answer(
            request, "response_url", args, lambda: self._state.responses.post(key, args)
        )

    def _run(self, method: str, token: str, args: Json) -> Json:
        if method not in _METHODS:
            raise Refusal("unknown_method")
        self._authenticate(method, token)
        handler, scope = _METHODS[method]
        if scope:
            self._state.app.require_scope(scope)
        self._limits.spend(method, str(args.get("channel")))
        return {"ok": True, **handler(self._state, args)}

    def _authenticate(self, method: str, token: str) -> None:
        wanted, other = self._state.app.bot_token, self._state.app.app_token
        if method == "apps.connections.open":
            wanted, other = other, wanted
        if not token:
            raise Refusal("not_authed")
        if same_secret(token, other):
            raise Refusal("not_allowed_token_type")
        if not same_secret(token, wanted):
            raise Refusal("invalid_auth")

    async def _answer(
        self, request: web.Request, method: str, args: Json, act: Callable[[], Json]
    ) -> web.Response:
        faults = self._state.faults
        if seconds := faults.delays.take(method):
            await asyncio.sleep(seconds)
        refusal = faults.failures.take(method)
        if refusal is None:
            try:
                body = act()
            except Refusal as error:
                refusal = error
        self._state.record(Call(method, args, refusal.code if refusal else None))
        if refusal:
            return web.json_response(refusal.body, status=refusal.status, headers=refusal.headers)
        if faults.drops.take(method) and request.transport:
            request.transport.abort()
        return web.json_response(body)


def same_secret(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode("utf-8", "replace"), expected.encode())


async def _arguments(request: web.Request) -> Json:
    """The SDK uses the query string, a form or JSON, depending on the method."""
    args: Json = dict(request.query)
    if request.content_type != "application/json":
        args |= {name: value for name, value in (await request.post()).items() if isinstance(value, str)}
    elif request.can_read_body:
        try:
            args |= {**await request.json()}
        except (ValueError, TypeError):
            body = json.dumps(Refusal("invalid_json").body)
            raise web.HTTPBadRequest(text=body, content_type="application/json") from None
    for name in _JSON_ARGUMENTS:
        if isinstance(args.get(name), str):
            # Text that does not parse stays text, and the method refuses it with its own error.
            with contextlib.suppress(ValueError):
                args[name] = json.loads(args[name])
    return args
