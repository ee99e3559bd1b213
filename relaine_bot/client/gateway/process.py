"""The gateway as a process: its standard streams, the server that it starts or calls, and how both end."""

import asyncio
import io
import os
import signal
import sys
import threading
from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress

import anyio
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.server.stdio import stdio_server

from relaine_bot.client.clients import AsyncClient
from relaine_bot.client.gateway.calls import Options
from relaine_bot.client.gateway.endpoint import Endpoint
from relaine_bot.client.gateway.peers import Peer, Server
from relaine_bot.client.gateway.relay import Relay
from relaine_bot.client.gateway.remote import remote_server
from relaine_bot.errors import RelaineError, SettingsError

# With these, or the agent's token, a server could decide or claim by itself.
_SLACK_SECRETS = ("SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", "SLACK_SIGNING_SECRET")


async def serve(command: Sequence[str], options: Options, pass_env: Collection[str]) -> None:
    """Until the client leaves. Raises `RelaineError` if the server stops first."""
    if await _relay_to(_local_server(command, pass_env), options):
        raise RelaineError(f"The MCP server {command[0]} stopped.")


async def serve_remote(url: str, headers: Iterable[str], options: Options) -> None:
    """The same for a Streamable HTTP server. Each header is `NAME=VALUE`."""
    endpoint = Endpoint.parse(url, headers)
    if await _relay_to(remote_server(endpoint), options):
        raise RelaineError(f"The MCP server at {endpoint.shown} ended the session.")


async def _relay_to(opening: AbstractAsyncContextManager[Server], options: Options) -> bool:
    async with AsyncClient() as relaine, opening as server:
        lines = _StandardInput()
        async with stdio_server(stdin=lines) as (incoming, outgoing), incoming, outgoing:
            server_stopped = await Relay(relaine, Peer(incoming, outgoing), server, options).run()
            lines.end()
    return server_stopped


@asynccontextmanager
async def _local_server(command: Sequence[str], pass_env: Collection[str]) -> AsyncIterator[Server]:
    program = StdioServerParameters(command=command[0], args=list(command[1:]), env=_environment(pass_env))
    async with AsyncExitStack() as stack:
        try:
            streams = await stack.enter_async_context(stdio_client(program, sys.stderr))
        except OSError as error:
            cause = error.strerror
            raise SettingsError(f"The MCP server {command[0]} cannot be started: {cause}.") from error
        yield Server(*streams)


def _environment(pass_env: Collection[str]) -> dict[str, str]:
    # Relaine reads its settings in any letter case.
    passed = {name.strip().upper() for name in pass_env}

    def is_withheld(name: str) -> bool:
        return name not in passed and (name.startswith("RELAINE_") or name in _SLACK_SECRETS)

    return {name: value for name, value in os.environ.items() if not is_withheld(name.upper())}


class _StandardInput(anyio.AsyncFile[str]):
    """Can be ended. The SDK's own reader blocks until the client writes, and so would outlive the server."""

    def __init__(self) -> None:
        super().__init__(io.StringIO())
        self._loop = asyncio.get_running_loop()
        self._lines: asyncio.Queue[str] = asyncio.Queue()
        threading.Thread(target=self._read_all, daemon=True).start()
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, lambda *_: self.end())

    async def readline(self) -> str:
        return await self._lines.get()

    def end(self) -> None:
        self._put("")

    def _read_all(self) -> None:
        # Not `sys.stdin`, whose lock Python needs in order to exit.
        with open(0, encoding="utf-8-sig", errors="replace", closefd=False) as stream:
            for line in stream:
                self._put(line)
        self.end()

    def _put(self, line: str) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._lines.put_nowait, line)
