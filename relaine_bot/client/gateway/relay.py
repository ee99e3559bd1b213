"""Passes every message on as it is, except a tool call."""

import asyncio
import logging
from functools import partial

import mcp_types
from mcp_types import JSONRPCError, JSONRPCNotification, JSONRPCRequest, JSONRPCResponse, RequestId

from relaine_bot.client.gateway.calls import Calls, Options
from relaine_bot.client.gateway.catalogue import Catalogue
from relaine_bot.client.gateway.peers import Caller, Peer, Server
from relaine_bot.client.gateway.replies import protocol_error, refusal
from relaine_bot.client.gateway.tasks import ending_in
from relaine_bot.client.routes import Routes
from relaine_bot.errors import RelaineError

log = logging.getLogger("relaine")

# Clients commonly give a server two seconds to exit.
_FINISH_SECONDS = 1.0


class Relay:
    def __init__(self, relaine: Routes, client: Peer, server: Server, options: Options) -> None:
        self._client = client
        self._server = server
        self._catalogue = Catalogue(server)
        self._calls = Calls(relaine, server, self._catalogue, options)
        self._answering: dict[RequestId, asyncio.Task[None]] = {}
        self._listings: set[RequestId | None] = set()

    async def run(self) -> bool:
        """Until either end stops. True if that was the server."""
        client, server = asyncio.create_task(self._from_client()), asyncio.create_task(self._from_server())
        try:
            ended, _ = await asyncio.wait([client, server], return_when=asyncio.FIRST_COMPLETED)
            client.cancel()
            server_stopped = client not in ended
            if not server_stopped:
                for answering in self._answering.values():
                    answering.cancel()
            await self._calls.close(0 if server_stopped else _FINISH_SECONDS)
            await asyncio.gather(*self._answering.values(), return_exceptions=True)
        finally:
            client.cancel()
            server.cancel()
        for pump in ended:
            pump.result()
        return server_stopped

    async def _from_client(self) -> None:
        async for message in self._client.messages():
            match message:
                case JSONRPCRequest(method="tools/call"):
                    # A second request under an id in use could be neither answered nor cancelled.
                    if message.id not in self._answering:
                        self._answering[message.id] = task = asyncio.create_task(self._answer(message))
                        task.add_done_callback(partial(self._answering.pop, message.id))
                case JSONRPCNotification(method="tools/call"):
                    log.warning("A tool call with no id was dropped.")
                case JSONRPCNotification(
                    method="notifications/cancelled", params={"requestId": int() | str() as cancelled}
                ) if cancelled in self._answering:
                    self._answering[cancelled].cancel()
                case _:
                    if isinstance(message, JSONRPCRequest) and message.method == "tools/list":
                        self._listings.add(message.id)
                    await self._server.send(message)

    async def _from_server(self) -> None:
        async for message in self._server.messages():
            match message:
                case JSONRPCResponse() | JSONRPCError() if message.id in self._listings:
                    self._listings.remove(message.id)
                    if isinstance(message, JSONRPCResponse):
                        self._catalogue.note(message.result)
                case JSONRPCNotification(method="notifications/tools/list_changed"):
                    self._catalogue.forget()
                case _ if ending := ending_in(message):
                    await self._calls.end_task(ending)
            await self._client.send(message)

    async def _answer(self, request: JSONRPCRequest) -> None:
        params = request.params or {}
        try:
            if isinstance(params.get("name"), str) and isinstance(params.get("arguments"), dict | None):
                reply = await self._calls.answer(Caller(self._client, params))
            else:
                cause = "A tool call has a name, and an object of arguments."
                reply = protocol_error(mcp_types.INVALID_PARAMS, cause)
        except RelaineError as error:
            reply = refusal(error, params)
        except Exception:
            log.exception("A tool call could not be handled.")
            reply = protocol_error(mcp_types.INTERNAL_ERROR, "Relaine's gateway failed. Its log says why.")
        await self._client.send(reply.model_copy(update={"id": request.id}))
