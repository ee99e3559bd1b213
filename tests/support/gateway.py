"""The gateway between the official client and a server, in this process or as a real one."""

import asyncio
import os
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters
from mcp.client._memory import InMemoryTransport

from relaine_bot.client.gateway import Options
from relaine_bot.client.gateway.peers import Peer, Server
from relaine_bot.client.gateway.relay import Relay

PROJECT = Path(__file__).parents[2]


@asynccontextmanager
async def relayed(relaine, server, **options):
    """The client's two streams."""
    to_gateway, from_client = anyio.create_memory_object_stream(0)
    to_client, from_gateway = anyio.create_memory_object_stream(0)
    async with InMemoryTransport(server) as streams, to_gateway, from_client, to_client, from_gateway:
        relay = Relay(relaine, Peer(from_client, to_client), Server(*streams), Options(**options))
        running = asyncio.create_task(relay.run())
        try:
            yield from_gateway, to_gateway
        finally:
            to_gateway.close()
            await running


def through(relaine, sample, *, mode="auto", client=None, **options):
    return Client(relayed(relaine, sample.server, **options), mode=mode, cache=None, **client or {})


def started_by(*command, **environment):
    program, *arguments = map(str, command)
    inherited = os.environ | {"PYTHONPATH": str(PROJECT)}
    return StdioServerParameters(command=program, args=arguments, env=inherited | environment)


def behind_gateway(*command, options=(), **environment):
    return started_by(sys.executable, "-m", "relaine_bot", "mcp", *options, "--", *command, **environment)


def text_of(result):
    return "\n".join(block.text for block in result.content)
