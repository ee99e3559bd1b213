"""The command that gates an MCP server."""

import asyncio
from functools import partial
from typing import Annotated

import typer

from relaine_bot.errors import SettingsError

commands = typer.Typer()

_seconds = partial(typer.Option, metavar="SECONDS", min=1, max=7 * 24 * 3600)


# Whatever follows the server's program is the server's, with or without `--`.
@commands.command(context_settings={"allow_interspersed_args": False})
def mcp(
    command: Annotated[
        list[str] | None, typer.Argument(metavar="-- COMMAND…", help="Starts the MCP server.")
    ] = None,
    url: Annotated[
        str | None,
        typer.Option("--url", metavar="URL", help="A Streamable HTTP server, in place of a command."),
    ] = None,
    header: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Sent to that server. ${NAME} is read from the environment."),
    ] = None,
    prefix: Annotated[
        str, typer.Option(metavar="NAME", help="Rules then see a tool as NAME.TOOL. The agent does not.")
    ] = "",
    wait: Annotated[int, _seconds(help="When to answer that a call is still waiting.")] = 45,
    timeout: Annotated[int, _seconds(help="When a tool that has not answered is in doubt.")] = 900,
    pass_env: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A variable to give the server although Relaine reads it too."),
    ] = None,
) -> None:
    """Put approvals in front of an MCP server's tools."""
    from relaine_bot.client.gateway import Options, serve, serve_remote

    options = Options(prefix=prefix, wait_seconds=wait, timeout_seconds=timeout)
    if command and url is None and not header:
        asyncio.run(serve(command, options, pass_env or []))
    elif url is not None and not (command or pass_env):
        asyncio.run(serve_remote(url, header or [], options))
    else:
        raise SettingsError("Give either -- COMMAND, with any --pass-env, or --url, with any --header.")
