"""The two ends of the gateway, and a caller that waits at one of them."""

import asyncio
import secrets
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

import anyio
from mcp.shared.jsonrpc_dispatcher import progress_token_from_params
from mcp.shared.message import SessionMessage
from mcp_types import JSONRPCError, JSONRPCMessage, JSONRPCNotification, JSONRPCRequest, JSONRPCResponse

from relaine_bot.evidence import JsonObject

Reply = JSONRPCResponse | JSONRPCError
Progress = Callable[[JsonObject], Awaitable[None]]


class Outgoing(Protocol):
    async def send(self, item: SessionMessage, /) -> None: ...


class Peer:
    def __init__(self, incoming: AsyncIterable[SessionMessage | Exception], outgoing: Outgoing) -> None:
        self._incoming = incoming
        self._outgoing = outgoing

    async def messages(self) -> AsyncIterator[JSONRPCMessage]:
        """A line that is no message has already been logged or answered by the SDK."""
        async for item in self._incoming:
            if isinstance(item, SessionMessage):
                yield item.message

    async def send(self, message: JSONRPCMessage) -> None:
        """An end that has gone is noticed by whoever reads from it."""
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            await self._outgoing.send(SessionMessage(message))

    async def notify(self, topic: str, params: JsonObject) -> None:
        await self.send(JSONRPCNotification(jsonrpc="2.0", method=f"notifications/{topic}", params=params))


class Server(Peer):
    """Gets the gateway's requests under ids of its own, since a tool call may outlive its caller."""

    def __init__(
        self,
        incoming: AsyncIterable[SessionMessage | Exception],
        outgoing: Outgoing,
        where: str | None = None,
    ) -> None:
        super().__init__(incoming, outgoing)
        # A remote server's URL, less its secrets.
        self.where = where
        self._stem = f"relaine-{secrets.token_hex(4)}-"
        self.has_stopped = False
        self._sent = 0
        self._open: dict[object, tuple[asyncio.Future[Reply], Progress | None]] = {}

    def new_id(self) -> str:
        self._sent += 1
        return f"{self._stem}{self._sent}"

    async def ask(
        self, method: str, params: JsonObject, own_id: str | None = None, on_progress: Progress | None = None
    ) -> Reply:
        own_id, reply = own_id or self.new_id(), asyncio.Future[Reply]()
        if progress_token_from_params(params) is not None:
            params = params | {"_meta": params["_meta"] | {"progressToken": own_id}}
        self._open[own_id] = reply, on_progress
        try:
            await self.send(JSONRPCRequest(jsonrpc="2.0", id=own_id, method=method, params=params))
            return await reply
        except asyncio.CancelledError:
            await self.cancel(own_id)
            raise
        finally:
            del self._open[own_id]

    async def cancel(self, own_id: str) -> None:
        with anyio.move_on_after(0.1):  # It may have stopped reading.
            await self.notify("cancelled", {"requestId": own_id})

    async def messages(self) -> AsyncIterator[JSONRPCMessage]:
        """All but what answers the gateway's own requests."""
        async for message in super().messages():
            match message:
                case JSONRPCResponse(id=str(own)) | JSONRPCError(id=str(own)) if own.startswith(self._stem):
                    if own in self._open and not (reply := self._open[own][0]).done():
                        reply.set_result(message)
                case JSONRPCNotification(
                    method="notifications/progress", params={"progressToken": str(own)}
                ) if own.startswith(self._stem):
                    if own in self._open and (on_progress := self._open[own][1]):
                        await on_progress(message.params or {})
                case _:
                    yield message
        self.has_stopped = True


@dataclass(eq=False)
class Caller:
    """One `tools/call` request. Its progress only rises: first the gateway's count, then the server's."""

    client: Peer
    params: JsonObject
    _ticks: int = 0

    async def tell_waiting(self, message: str) -> None:
        self._ticks += 1
        await self._progress({"progress": self._ticks - 1, "message": message})

    async def tell_progress(self, told: JsonObject) -> None:
        numbers = (name for name in ("progress", "total") if isinstance(told.get(name), int | float))
        await self._progress(told | {name: told[name] + self._ticks for name in numbers})

    async def _progress(self, params: JsonObject) -> None:
        if (token := progress_token_from_params(self.params)) is not None:
            await self.client.notify("progress", params | {"progressToken": token})
