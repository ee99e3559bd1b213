"""Commands that look things up."""

import asyncio
from typing import Annotated

import typer

from relaine_bot.cli.commands.options import AsJson, Demo

commands = typer.Typer()

_FILTERS = "As in Slack: an id, task:12, a user id, agent:NAME, an action, an outcome, since monday."


@commands.command()
def tasks(as_json: AsJson = False, demo: Demo = False) -> None:
    """List the tasks, newest first."""
    from relaine_bot.cli.lookups import print_tasks

    asyncio.run(print_tasks(as_json=as_json, demo=demo))


@commands.command()
def audit(
    filters: Annotated[list[str] | None, typer.Argument(metavar="ID | FILTERS", help=_FILTERS)] = None,
    as_json: AsJson = False,
    demo: Demo = False,
) -> None:
    """List audit events, newest first."""
    from relaine_bot.cli.lookups import print_audit

    asyncio.run(print_audit(" ".join(filters or ()), as_json=as_json, demo=demo))
