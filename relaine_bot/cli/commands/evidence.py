"""Commands for the evidence and the keys."""

import asyncio

import typer

from relaine_bot.cli.commands.options import AsJson, Demo

commands = typer.Typer()


@commands.command()
def verify(as_json: AsJson = False, demo: Demo = False) -> None:
    """Check the audit log and every signed link. Exits 1 on a custody fault."""
    from relaine_bot.cli.verifying import print_verdict

    if not asyncio.run(print_verdict(as_json=as_json, demo=demo)):
        raise typer.Exit(1)
