"""Getting a payload to the app, over Socket Mode or signed HTTP, and waiting for its acknowledgement."""

import asyncio
import contextlib
import hashlib
import hmac
import json
import secrets
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlencode

import aiohttp
from aiohttp import web

from .directory import APP
from .faults import Faults
from .snapshots import Ack
from .wire import Json, is_loopback
from .words import Words

ACK_SECONDS = 3
MAX_CONNECTIONS = 10
_CONNECTION_INFO = {"debug_info": {"host": "local-workspace"}, "connection_info": {"app_id": APP}}


@dataclass(eq=False)
class _Link:
    socket: web.WebSocketResponse
    silent: bool = False
    asked_to_leave: bool = False


class Delivery:
    def __init__(
        self, signing_secret: str, faults: Faults, on_change: Callable[[], None], words: Words
    ) -> None:
        self._ = words
        self.request_url: str | None = None
        self._signing_secret = signing_secret
        self._faults = faults
        self._on_change = on_change
        self._tickets: set[str] = set()
        self._links: list[_Link] = []
        self._sent = 0
        self._awaiting: dict[str, asyncio.Future[object]] = {}

    @property
    def connections(self) -> int:
        return len(self._usable())

    def issue_ticket(self) -> str:
        ticket = secrets.token_urlsafe(18)
        self._tickets.add(ticket)
        return ticket

    async def accept(self, request: web.Request) -> web.StreamResponse:
        ticket = request.query.get("ticket", "")
        if ticket not in self._tickets:
            raise web.HTTPUnauthorized(text="Call apps.connections.open for a fresh URL.")
        if self._faults.handshakes_to_refuse > 0:
            self._faults.handshakes_to_refuse -= 1
            if self._faults.refusal_spends_url:
                self._tickets.remove(ticket)
            raise web.HTTPServiceUnavailable()
        self._tickets.remove(ticket)

        # Pings are answered by hand, so that a link can fall silent.
        link = _Link(web.WebSocketResponse(autoping=False, timeout=1))
        await link.socket.prepare(request)
        if self.connections >= MAX_CONNECTIONS:
            await self._ask_to_leave(link, "too_many_websockets")
            await link.socket.close()
            return link.socket
        self._links.append(link)
        self._on_change()
        try:
            with contextlib.suppress(ConnectionError):
                hello = {"type": "hello", "num_connections": self.connections, **_CONNECTION_INFO}
                await link.socket.send_json(hello)
                async for frame in link.socket:
                    if not link.silent:
                        await self._receive(link, frame)
        finally:
            self._links.remove(link)
            self._on_change()
        return link.socket

    async def send(self, envelope_type: str, payload: Json) -> Ack:
        started = time.monotonic()
        try:
            async with asyncio.timeout(ACK_SECONDS):
                if self.request_url:
                    answer = await self._over_http(self.request_url, envelope_type, payload)
                else:
                    answer = await self._over_socket(envelope_type, payload)
        except TimeoutError:
            problem = self._("The app did not answer within {n} seconds (operation_timeout).", n=ACK_SECONDS)
        except (ConnectionError, aiohttp.ClientError):
            problem = self._("The app could not be reached (dispatch_failed).")
        else:
            content = answer if isinstance(answer, dict) and answer else None
            return Ack(True, time.monotonic() - started, content)
        return Ack(False, time.monotonic() - started, problem=problem)

    async def ask_reconnect(self) -> None:
        for link in self._usable():
            await self._ask_to_leave(link, "refresh_requested")

    def go_silent(self) -> None:
        for link in self._links:
            link.silent = True
        self._on_change()

    async def close(self) -> None:
        await asyncio.gather(*(link.socket.close() for link in self._links))

    def _usable(self) -> list[_Link]:
        return [it for it in self._links if not (it.silent or it.asked_to_leave or it.socket.closed)]

    async def _ask_to_leave(self, link: _Link, reason: str) -> None:
        link.asked_to_leave = True
        with contextlib.suppress(ConnectionError):
            await link.socket.send_json({"type": "disconnect", "reason": reason, **_CONNECTION_INFO})

    async def _receive(self, link: _Link, frame: aiohttp.WSMessage) -> None:
        if frame.type is aiohttp.WSMsgType.PING:
            await link.socket.pong(frame.data)
        elif frame.type is aiohttp.WSMsgType.TEXT:
            # Slack ignores a frame that is not an acknowledgement it is still waiting for.
            with contextlib.suppress(ValueError, KeyError, TypeError, asyncio.InvalidStateError):
                ack = json.loads(frame.data)
                self._awaiting[ack["envelope_id"]].set_result(ack.get("payload"))

    async def _over_socket(self, envelope_type: str, payload: Json) -> object:
        links = self._usable()
        if not links:
            raise ConnectionError("no open socket")
        self._sent += 1
        envelope_id = str(uuid.uuid4())
        takes_answer = envelope_type == "slash_commands" or payload.get("type") == "view_submission"
        envelope: Json = {"envelope_id": envelope_id, "type": envelope_type, "payload": payload}
        envelope["accepts_response_payload"] = takes_answer
        if envelope_type == "events_api":
            envelope |= {"retry_attempt": 0, "retry_reason": ""}
        answer = self._awaiting[envelope_id] = asyncio.get_running_loop().create_future()
        try:
            await links[self._sent % len(links)].socket.send_json(envelope)
            return await answer
        finally:
            del self._awaiting[envelope_id]

    async def _over_http(self, url: str, envelope_type: str, payload: Json) -> object:
        if envelope_type == "events_api":
            body, content_type = json.dumps(payload), "application/json"
        else:
            form = payload if envelope_type == "slash_commands" else {"payload": json.dumps(payload)}
            body, content_type = urlencode(form), "application/x-www-form-urlencoded"
        timestamp = str(int(time.time()))
        digest = hmac.new(self._signing_secret.encode(), f"v0:{timestamp}:{body}".encode(), hashlib.sha256)
        headers = {
            "Content-Type": content_type,
            "X-Slack-Request-Timestamp": timestamp,
            "X-Slack-Signature": f"v0={digest.hexdigest()}",
        }
        posting = aiohttp.request("POST", url, data=body, headers=headers, allow_redirects=False)
        async with posting as response:
            if response.status != 200:
                raise ConnectionError(f"HTTP {response.status}")
            if response.content_type == "application/json":
                return await response.json()
            text = await response.text()
            return {"text": text} if text else None


def require_loopback(url: str, what: str) -> None:
    if not is_loopback(url):
        raise ValueError(f"The {what} must be on 127.0.0.1 or localhost, but it is {url!r}.")
