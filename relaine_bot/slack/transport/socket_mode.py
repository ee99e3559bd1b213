"""Holds a Socket Mode connection open, and hands what arrives on it to Bolt.

The SDK's own client retries a spent URL for ever, logs it with its ticket, and closes the old socket with
acknowledgements still owed. Here every attempt has a fresh URL, and an old socket is heard out.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager

import aiohttp
from slack_bolt.async_app import AsyncApp, AsyncBoltRequest

from relaine_bot.evidence import JsonObject
from relaine_bot.logs import log
from relaine_bot.slack.transport.web_api import SlackRefused, SlackUnavailable, WebApi

# A socket that is quiet for this long is pinged, and given half as long again to answer.
_PING_SECONDS = 10.0
_FIRST_RETRY_SECONDS = 0.5
_LONGEST_RETRY_SECONDS = 15.0
# Slack warns about ten seconds before it closes a socket, and may use it until then.
_OVERLAP_SECONDS = 10.0
# Slack takes no acknowledgement after this.
_ACK_SECONDS = 3.0
_CLOSE_SECONDS = 1.0


Tasks = set[asyncio.Task[None]]


class _Connection:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse, app: AsyncApp) -> None:
        self.is_greeted = False
        # Set to the cause, once Slack can no longer be expected to use this socket.
        self.ended: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._socket = socket
        self._app = app
        self._answering: Tasks = set()

    async def listen(self) -> None:
        try:
            async for frame in self._socket:
                if frame.type is aiohttp.WSMsgType.TEXT:
                    self._receive(frame.json())
        except (aiohttp.ClientError, OSError, ValueError) as error:
            self._end(type(error).__name__)
        finally:
            self._end("silent" if isinstance(self._socket.exception(), TimeoutError) else "closed")
            await self.answered()
            await self._socket.close()

    async def answered(self) -> None:
        if self._answering:
            await asyncio.wait(self._answering, timeout=_ACK_SECONDS)

    def _receive(self, frame: JsonObject) -> None:
        if frame.get("type") == "hello":
            self.is_greeted = True
            log.info("slack_connected", connections=frame.get("num_connections"))
        elif frame.get("type") == "disconnect":
            self._end(frame.get("reason", "disconnect"))
        elif "envelope_id" in frame:
            _keep(self._answering, self._answer(frame))

    async def _answer(self, envelope: JsonObject) -> None:
        """Without an acknowledgement, Slack tells the person that it did not work."""
        reply = await self._app.async_dispatch(AsyncBoltRequest(mode="socket_mode", body=envelope["payload"]))
        if reply.status != 200:
            log.warning("not_acknowledged", kind=envelope.get("type"), status=reply.status)
            return
        ack = {"envelope_id": envelope["envelope_id"]}
        if reply.body:
            is_json = reply.first_headers()["content-type"].startswith("application/json")
            ack["payload"] = json.loads(reply.body) if is_json else {"text": reply.body}
        try:
            await self._socket.send_json(ack)
        except (aiohttp.ClientError, OSError):
            log.warning("not_acknowledged", kind=envelope.get("type"), cause="closed")

    def _end(self, cause: str) -> None:
        if not self.ended.done():
            self.ended.set_result(cause)


class SocketMode:
    def __init__(self, app: AsyncApp, app_token_api: WebApi, session: aiohttp.ClientSession) -> None:
        self._app = app
        self._api = app_token_api
        self._session = session
        self._latest: _Connection | None = None
        self._listening: Tasks = set()
        self._has_tried = asyncio.Event()

    def is_connected(self) -> bool:
        return self._latest is not None and self._latest.is_greeted and not self._latest.ended.done()

    @asynccontextmanager
    async def held_open(self) -> AsyncIterator[None]:
        """Begins after the first attempt, whatever came of it. Ends once what has arrived is answered."""
        supervisor = asyncio.create_task(self._supervise())
        try:
            await self._has_tried.wait()
            yield
        finally:
            supervisor.cancel()
            if self._latest:
                await self._latest.answered()
            for task in self._listening:
                task.cancel()
            await asyncio.gather(supervisor, *self._listening, return_exceptions=True)

    async def _supervise(self) -> None:
        loop, backoff = asyncio.get_running_loop(), 0.0
        while True:
            began, asked = loop.time(), None
            try:
                cause = await self._hold_one()
            except SlackUnavailable as error:
                cause, asked = error.code, error.seconds
            except SlackRefused as error:
                cause = error.code
            except Exception as error:
                # Only its kind: a handshake's error quotes the URL, which is a credential.
                cause = type(error).__name__
            self._has_tried.set()
            if loop.time() - began > _LONGEST_RETRY_SECONDS:
                backoff = 0.0
            tell = log.info if cause in ("warning", "refresh_requested") else log.warning
            tell("slack_disconnected", cause=cause, retry_seconds=asked or backoff)
            await asyncio.sleep(asked or backoff)
            backoff = min(max(backoff * 2, _FIRST_RETRY_SECONDS), _LONGEST_RETRY_SECONDS)

    async def _hold_one(self) -> str:
        socket = await self._session.ws_connect(
            (await self._api.post("apps.connections.open"))["url"],
            heartbeat=_PING_SECONDS,
            proxy=self._api.client.proxy,
            timeout=aiohttp.ClientWSTimeout(ws_close=_CLOSE_SECONDS),
        )
        self._latest = _Connection(socket, self._app)
        listening = _keep(self._listening, self._latest.listen())
        self._has_tried.set()
        cause = await self._latest.ended
        overlap = 0 if cause == "too_many_websockets" else _OVERLAP_SECONDS
        asyncio.get_running_loop().call_later(overlap, listening.cancel)
        return cause


def _keep(tasks: Tasks, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
    task = asyncio.create_task(work)
    tasks.add(task)
    task.add_done_callback(tasks.discard)
    return task
