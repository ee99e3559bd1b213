"""The command that gates an MCP server."""

import asyncio
from functools import partial
from typing import Annotated

import typer

commands = typer.Typer()

_seconds = partial(typer.Option, metavar="SECONDS", min=1, max=7 * 24 * 3600)


# Whatever follows the server's program is the server's, with or without `--`.
@commands.command(context_settings={"allow_interspersed_args": False})
def mcp(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND…", help="Starts the MCP server.")],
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
    from relaine_bot.client.gateway import Options, serve

    options = Options(prefix=prefix, wait_seconds=wait, timeout_seconds=timeout)
    asyncio.run(serve(command, options, pass_env or []))
