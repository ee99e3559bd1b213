"""Commands that try the readers."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from relaine_bot.cli.commands.options import AsJson

commands = typer.Typer()


@commands.command()
def read(
    text: Annotated[str, typer.Argument(metavar="TEXT|-", help="A request, or - to read one a line.")],
    now: Annotated[
        str | None, typer.Option(metavar="ISO", help="Read as if at this time, such as 2026-03-11T10:00.")
    ] = None,
    # Accepted as on every reading command; the output is always JSON.
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = True,
) -> None:
    """Show how words would be read, as one JSON line each. Stores nothing."""
    from relaine_bot.cli.reading import print_readings

    asyncio.run(print_readings(text, now))


@commands.command("eval")
def evaluate(
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="Cases as JSON Lines; by default, Relaine's own.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score the configured model on cases."""
    from relaine_bot.cli.reading import print_scores

    asyncio.run(print_scores(file, as_json=as_json))
