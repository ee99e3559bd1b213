"""Commands for the actions in `relaine.toml`."""

import asyncio
from typing import Annotated

import typer

from relaine_bot.cli.commands.options import AsJson, Demo

commands = typer.Typer()
actions = typer.Typer(help="Try the actions in relaine.toml.", no_args_is_help=True)
commands.add_typer(actions, name="actions")


@actions.command("test")
def test_action(
    name: Annotated[str, typer.Argument(metavar="NAME", help="An action in relaine.toml.")],
    params: Annotated[
        list[str] | None, typer.Argument(metavar="JSON", help="The parameters, or - for standard input.")
    ] = None,
    as_json: AsJson = False,
    demo: Demo = False,
) -> None:
    """Show what a call would send, and read its preview. Changes nothing."""
    from relaine_bot.cli.actions import try_action

    # Curly quotes hold nothing together in a shell, so the JSON may arrive in pieces.
    asyncio.run(try_action(name, " ".join(params or ()), as_json=as_json, demo=demo))
