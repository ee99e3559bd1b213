"""The stop switch."""

import asyncio
from typing import Annotated

import typer

from relaine_bot.cli.commands.options import Demo

commands = typer.Typer()

Glob = Annotated[
    str | None, typer.Argument(metavar="GLOB", help="An action, or a glob in quotes, such as 'render_*'.")
]
Agent = Annotated[str | None, typer.Option(metavar="NAME", help="Only this agent's calls.")]


@commands.command()
def pause(glob: Glob = None, agent: Agent = None, demo: Demo = False) -> None:
    """Keep calls from running until resumed. By default, all."""
    from relaine_bot.cli import pausing

    asyncio.run(pausing.pause(glob, agent, demo=demo))


@commands.command()
def resume(glob: Glob = None, agent: Agent = None, demo: Demo = False) -> None:
    """Lift the pause that has these arguments. By default, all."""
    from relaine_bot.cli import pausing

    asyncio.run(pausing.resume(glob, agent, demo=demo))
