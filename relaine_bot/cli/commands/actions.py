"""Commands for the actions in `relaine.toml`."""

import asyncio
from typing import Annotated

import typer

from relaine_bot.cli.commands.options import AsJson, Demo, Params

commands = typer.Typer()
actions = typer.Typer(help="Try the actions in relaine.toml.", no_args_is_help=True)
commands.add_typer(actions, name="actions")


@actions.command("test")
def test_action(
    name: Annotated[str, typer.Argument(metavar="NAME", help="An action in relaine.toml.")],
    params: Params = None,
    as_json: AsJson = False,
    demo: Demo = False,
) -> None:
    """Show what a call would send, and read its preview. Changes nothing."""
    from relaine_bot.cli.actions import try_action

    asyncio.run(try_action(name, " ".join(params or ()), as_json=as_json, demo=demo))
