"""Commands that look things up."""

import asyncio

import typer

from relaine_bot.cli.commands.options import AsJson, Demo, ProposalId

commands = typer.Typer()


@commands.command()
def tasks(as_json: AsJson = False, demo: Demo = False) -> None:
    """List the tasks, newest first."""
    from relaine_bot.cli.lookups import print_tasks

    asyncio.run(print_tasks(as_json=as_json, demo=demo))


@commands.command()
def audit(proposal_id: ProposalId = None, as_json: AsJson = False, demo: Demo = False) -> None:
    """List audit events, newest first."""
    from relaine_bot.cli.lookups import print_audit

    asyncio.run(print_audit(proposal_id, as_json=as_json, demo=demo))
