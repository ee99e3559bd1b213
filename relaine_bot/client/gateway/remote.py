"""A Streamable HTTP server behind the gateway, through the SDK's transport.

The transport follows a redirect only within the server's origin. What a client's session would add is added
here, since the gateway holds none.
"""

import logging
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2
import mcp_types
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client
from mcp.shared import inbound
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp_types import JSONRPCError, JSONRPCMessage, JSONRPCNotification, JSONRPCRequest, JSONRPCResponse

from relaine_bot.client.gateway.catalogue import tools_in
from relaine_bot.client.gateway.endpoint import Endpoint
from relaine_bot.client.gateway.peers import Outgoing, Server
from relaine_bot.client.gateway.replies import protocol_error
from relaine_bot.domain.hosts import is_loopback
from relaine_bot.evidence import JsonObject

# The gateway's own limit bounds a call, and the stream of notifications may be quiet for days.
_TIMEOUT = httpx2.Timeout(30, read=None)
_FAREWELL_TIMEOUT = httpx2.Timeout(1)
# An idle connection is dropped before the server would drop it under a call, which would then be in doubt.
_LIMITS = httpx2.Limits(max_connections=None, keepalive_expiry=2)
_NOT_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)
_SESSION_ENDED = "The MCP server has ended the session, and did not take the request."


@asynccontextmanager
async def remote_server(endpoint: Endpoint) -> AsyncIterator[Server]:
    # Its messages quote URLs and answers.
    logging.getLogger(streamable_http_client.__module__).disabled = True
    async with (
        _Http(endpoint) as http,
        streamable_http_client(
            str(endpoint.url), http_client=http, max_sse_event_size=None, keep_open_on_network_error=True
        ) as streams,
    ):
        line = _Line(endpoint, *streams)
        yield Server(line, line, where=endpoint.shown)


class _Http(httpx2.AsyncClient):
    """Tells a request that was not taken from one that may have been, which the SDK's errors do not."""

    def __init__(self, endpoint: Endpoint) -> None:
        is_local = is_loopback(endpoint.url.host)
        super().__init__(headers=endpoint.headers, timeout=_TIMEOUT, limits=_LIMITS, trust_env=not is_local)
        self._server = f"The MCP server at {endpoint.shown}"

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if request.method == "DELETE":
            request.extensions["timeout"] = _FAREWELL_TIMEOUT.as_dict()
        try:
            response = await super().send(request, **options)
        except _NOT_SENT as error:
            cause = type(error).__name__
            return _failure(request, f"{self._server} cannot be reached ({cause}), so nothing was sent.")
        if request.method == "POST" and (failure := await self._failure_in(response)):
            await response.aclose()
            return failure
        return response

    async def _failure_in(self, response: httpx2.Response) -> httpx2.Response | None:
        request, status = response.request, response.status_code
        answered = f"{self._server} answered {status}"
        if status == 404 and MCP_SESSION_ID in request.headers:
            return _failure(request, _SESSION_ENDED)
        if status in (307, 308):
            return None
        if response.is_client_error and status != 408:
            if b'"jsonrpc"' in await response.aread():
                return None
            return _failure(request, f"{answered}, and did not take the request. Check --url and --header.")
        kind = response.headers.get("content-type", "").lower()
        is_answer = status == 200 and kind.startswith(("application/json", "text/event-stream"))
        if is_answer:
            return None
        # A proxy says 502 or 504 whether or not the tool has run. For a notification, this goes unread.
        return _failure(request, f"{answered}, but not as MCP does.", mcp_types.CONNECTION_CLOSED)


def _failure(request: httpx2.Request, words: str, code: int = mcp_types.INTERNAL_ERROR) -> httpx2.Response:
    """The transport hands it on where it answers a POST. A GET that resumes a call still ends in doubt."""
    return httpx2.Response(400, json=protocol_error(code, words).model_dump(), request=request)


class _Line:
    """Puts the protocol's headers on what goes out, and takes secrets out of what comes back."""

    def __init__(
        self, endpoint: Endpoint, incoming: AsyncIterable[SessionMessage | Exception], outgoing: Outgoing
    ) -> None:
        self._endpoint = endpoint
        self._incoming = incoming
        self._outgoing = outgoing
        self._agreed: dict[str, str] = {}
        self._tools: dict[str, JsonObject] = {}

    async def send(self, item: SessionMessage, /) -> None:
        headers = self._agreed | self._routing(item.message)
        await self._outgoing.send(SessionMessage(item.message, ClientMessageMetadata(headers=headers)))

    async def __aiter__(self) -> AsyncIterator[SessionMessage]:
        """It ends with the session, since only the client can begin another."""
        async for item in self._incoming:
            if isinstance(item, SessionMessage):
                yield SessionMessage(self._taken_in(item.message))
                if isinstance(item.message, JSONRPCError) and item.message.error.message == _SESSION_ENDED:
                    return

    def _routing(self, message: JSONRPCMessage) -> dict[str, str]:
        """With no handshake, a server wants parts of each request repeated in its headers."""
        match message:
            case JSONRPCRequest(params={"_meta": {mcp_types.PROTOCOL_VERSION_META_KEY: str(version)}}):
                method, params = message.method, message.params or {}
            case _:
                return {}
        told = {inbound.MCP_PROTOCOL_VERSION_HEADER: version, inbound.MCP_METHOD_HEADER: method}
        if isinstance(name := params.get(inbound.NAME_BEARING_METHODS.get(method, "taskId")), str):
            told[inbound.MCP_NAME_HEADER] = name
        headers = {header: inbound.encode_header_value(value) for header, value in told.items()}
        schema = self._tools.get(str(name), {}).get("inputSchema") if method == "tools/call" else None
        if schema and not inbound.find_invalid_x_mcp_header(schema):
            headers |= inbound.mcp_param_headers(inbound.x_mcp_header_map(schema), params["arguments"])
        return headers

    def _taken_in(self, message: JSONRPCMessage) -> JSONRPCMessage:
        scrubbed = self._endpoint.scrubbed
        match message:
            case JSONRPCResponse(result={"tools": list()}):
                # A header may choose tools by name, and those names must stay whole.
                self._tools |= tools_in(message.result)
                return message
            case JSONRPCResponse(result={"protocolVersion": str(version), "capabilities": _}):
                self._agreed = {inbound.MCP_PROTOCOL_VERSION_HEADER: inbound.encode_header_value(version)}
        match message:
            case JSONRPCResponse(result=result):
                return message.model_copy(update={"result": scrubbed(result)})
            case JSONRPCError(error=error):
                words = {"message": scrubbed(error.message), "data": scrubbed(error.data)}
                return message.model_copy(update={"error": error.model_copy(update=words)})
            case JSONRPCRequest(params=dict(params)) | JSONRPCNotification(params=dict(params)):
                return message.model_copy(update={"params": scrubbed(params)})
        return message
