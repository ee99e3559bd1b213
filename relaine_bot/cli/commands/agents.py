"""Commands for agents."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from relaine_bot.cli.commands.options import AsJson, Demo

commands = typer.Typer()
agent = typer.Typer(help="Give out and take back agents' tokens and keys.", no_args_is_help=True)
commands.add_typer(agent, name="agent")

Name = Annotated[str, typer.Argument(metavar="NAME", help="What cards and the audit call the agent.")]


@agent.command()
def add(
    name: Name,
    actions: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="The only actions that it may ask for. Repeat it, or use commas."),
    ] = None,
    owner: Annotated[
        str | None, typer.Option(metavar="USER", help="The Slack id of a person who counts as its requester.")
    ] = None,
    as_json: AsJson = False,
    demo: Demo = False,
) -> None:
    """Make a token and print it. It cannot be shown again."""
    from relaine_bot.cli.tokens import add_agent

    asyncio.run(add_agent(name, actions or [], owner, as_json=as_json, demo=demo))


@agent.command()
def key(
    name: Name,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Make a key, and write it to this new file.")
    ] = None,
    public_key: Annotated[
        str | None, typer.Option(metavar="HEX", help="Record an Ed25519 key that was made elsewhere.")
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Revoke the key that it had.")] = False,
    revoke: Annotated[bool, typer.Option("--revoke", help="Revoke its key, and leave its token.")] = False,
    demo: Demo = False,
) -> None:
    """Give an agent the key with which it signs parcels, or revoke that."""
    from relaine_bot.cli.agent_keys import change_key

    asyncio.run(change_key(name, output, public_key, replace=replace, revoke=revoke, demo=demo))


@agent.command()
def revoke(name: Name, demo: Demo = False) -> None:
    """Stop an agent's token and key at once, also while the bot runs."""
    from relaine_bot.cli.tokens import revoke_agent

    asyncio.run(revoke_agent(name, demo=demo))


@agent.command("list")
def list_agents(as_json: AsJson = False, demo: Demo = False) -> None:
    """List the agents. No token is shown."""
    from relaine_bot.cli.tokens import print_agents

    asyncio.run(print_agents(as_json=as_json, demo=demo))
