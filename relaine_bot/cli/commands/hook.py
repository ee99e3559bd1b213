"""The command that gates a coding agent's tools."""

from typing import Annotated, Literal

import typer

from relaine_bot.cli.hook import WAIT_MAX_SECONDS, WAIT_SECONDS, run
from relaine_bot.cli.hook.hosts import HOSTS
from relaine_bot.cli.hook.settings import settings_for

commands = typer.Typer()


@commands.command()
def hook(
    program: Annotated[Literal["claude", "codex", "gemini"], typer.Argument(metavar="claude|codex|gemini")],
    wait: Annotated[
        int,
        typer.Option(
            metavar="SECONDS",
            min=0,
            max=WAIT_MAX_SECONDS,
            help="When to answer that a call is still waiting.",
        ),
    ] = WAIT_SECONDS,
    print_settings: Annotated[
        bool, typer.Option("--print-settings", help="Print what to paste in the program's settings.")
    ] = False,
) -> None:
    """Put approvals in front of a coding agent's tools."""
    host = HOSTS[program]
    if not print_settings:
        run(host, wait)
    print(settings_for(host, wait))
    typer.echo(f"Add this to {host.settings_file}, and start {host.title} with RELAINE_TOKEN set.", err=True)
