"""The gateway between the official client and a server, in this process or as a real one."""

import asyncio
import os
import sys
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import anyio
import uvicorn
from mcp import Client, StdioServerParameters
from mcp.client._memory import InMemoryTransport

from relaine_bot.client.gateway import Options
from relaine_bot.client.gateway.endpoint import Endpoint
from relaine_bot.client.gateway.peers import Peer, Server
from relaine_bot.client.gateway.relay import Relay
from relaine_bot.client.gateway.remote import remote_server

PROJECT = Path(__file__).parents[2]


@asynccontextmanager
async def in_memory(server):
    async with InMemoryTransport(server) as streams:
        yield Server(*streams)


def relayed(relaine, server, **options):
    return relayed_to(relaine, in_memory(server), **options)


@asynccontextmanager
async def relayed_to(relaine, opening, **options):
    """The client's two streams."""
    to_gateway, from_client = anyio.create_memory_object_stream(0)
    to_client, from_gateway = anyio.create_memory_object_stream(0)
    async with opening as server, to_gateway, from_client, to_client, from_gateway:
        relay = Relay(relaine, Peer(from_client, to_client), server, Options(**options))
        running = asyncio.create_task(relay.run())
        try:
            yield from_gateway, to_gateway
        finally:
            to_gateway.close()
            await running


def through(relaine, sample, *, mode="auto", client=None, **options):
    return Client(relayed(relaine, sample.server, **options), mode=mode, cache=None, **client or {})


def through_url(relaine, url, *headers, mode="auto", client=None, **options):
    opening = remote_server(Endpoint.parse(url, headers))
    return Client(relayed_to(relaine, opening, **options), mode=mode, cache=None, **client or {})


class Hosted:
    """An SDK server on loopback. `heard` has each request's headers; `faults` answer the next tool calls."""

    def __init__(self, server, **options):
        self.app = server.streamable_http_app(**options)
        self.heard, self.faults = [], []

    async def __call__(self, scope, receive, send):
        headers = {name.decode(): value.decode() for name, value in scope.get("headers", ())}
        self.heard += [headers] if headers else []
        is_faulty = self.faults and headers.get("mcp-method") == "tools/call"
        await (self.faults.pop(0) if is_faulty else self.app)(scope, receive, send)

    def cut_lines(self):
        for connection in list(self._uvicorn.server_state.connections):
            connection.transport.abort()

    def stop_listening(self):
        self._uvicorn.servers[0].close()
        self.cut_lines()

    async def __aenter__(self):
        config = uvicorn.Config(self, port=0, log_config=None, lifespan="off", interface="asgi3", ws="none")
        config.load()
        self._stack, self._uvicorn = AsyncExitStack(), uvicorn.Server(config)
        await self._stack.enter_async_context(self.app.router.lifespan_context(self.app))
        self._uvicorn.lifespan = config.lifespan_class(config)
        await self._uvicorn.startup()
        self.url = f"http://127.0.0.1:{self._uvicorn.servers[0].sockets[0].getsockname()[1]}/mcp"
        return self

    async def __aexit__(self, *_):
        self.stop_listening()
        await self._stack.aclose()


def started_by(*command, **environment):
    program, *arguments = map(str, command)
    inherited = os.environ | {"PYTHONPATH": str(PROJECT)}
    return StdioServerParameters(command=program, args=arguments, env=inherited | environment)


def behind_gateway(*command, options=(), **environment):
    return started_by(sys.executable, "-m", "relaine_bot", "mcp", *options, "--", *command, **environment)


def text_of(result):
    return "\n".join(block.text for block in result.content)
