"""Removing words, and keeping the proof."""

import asyncio
from typing import Annotated

import typer

from relaine_bot.cli.commands.options import Demo

commands = typer.Typer()


@commands.command()
def erase(
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="ID...", help="Proposals that have ended.")
    ] = None,
    matching: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="All that hold this text. With -, it is read from stdin."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Erase them. Without it, they are only listed.")] = False,
    demo: Demo = False,
) -> None:
    """Remove proposals' words for good, and keep the proof."""
    from relaine_bot.cli import erasing

    raise typer.Exit(asyncio.run(erasing.run(ids or [], matching, yes=yes, demo=demo)))
