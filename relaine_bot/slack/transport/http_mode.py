"""Takes Slack's payloads over HTTP. Nothing of a request is parsed before its signature has been checked."""

import math

from cachetools import TTLCache
from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from slack_bolt.async_app import AsyncApp, AsyncBoltRequest
from slack_sdk.signature import SignatureVerifier

from relaine_bot.logs import log
from relaine_bot.slack.manifest import EVENTS_PATH
from relaine_bot.slack.transport.bodies import Unread, body_of

# A click in a view carries the view back: up to 250 kB, which form encoding can triple, and what was typed.
BODY_MAX_BYTES = 2 * 1024 * 1024

_LOGGED_EVERY_SECONDS = 60


def slack_routes(app: AsyncApp, signing_secret: str) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    verifier = SignatureVerifier(signing_secret)
    logged: TTLCache[int, bool] = TTLCache(math.inf, _LOGGED_EVERY_SECONDS)

    def refuse(status: int, cause: str) -> Response:
        """Anyone can send these, so none is an audit event, and a flood is one line a minute."""
        if status not in logged:
            logged[status] = True
            log.warning("slack_request_refused", status=status, cause=cause)
        return PlainTextResponse(cause, status)

    @router.post(EVENTS_PATH)
    async def receive(request: Request) -> Response:
        try:
            body = await body_of(request, BODY_MAX_BYTES)
        except Unread as unread:
            return refuse(unread.status, str(unread))
        if not _is_signed(verifier, body, request):
            return refuse(401, "The signature is missing, wrong or more than five minutes from our clock.")
        try:
            parsed = AsyncBoltRequest(body=body.decode(), headers=dict(request.headers))
        except (ValueError, AttributeError, TypeError):
            return refuse(400, "The body is not a payload of Slack's.")
        reply = await app.async_dispatch(parsed)
        return Response(reply.body, reply.status, reply.first_headers_without_set_cookie())

    return router


def _is_signed(verifier: SignatureVerifier, body: bytes, request: Request) -> bool:
    try:
        return verifier.is_valid_request(body, request.headers)
    except OverflowError:  # The SDK turns the timestamp into a float.
        return False
