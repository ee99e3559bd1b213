"""Commands for people's passkeys."""

import asyncio
from typing import Annotated

import typer

from relaine_bot.cli.commands.options import AsJson, Demo

commands = typer.Typer()
passkey = typer.Typer(help="List and remove the passkeys that people have enrolled.", no_args_is_help=True)
commands.add_typer(passkey, name="passkey")


@passkey.command("list")
def list_passkeys(as_json: AsJson = False, demo: Demo = False) -> None:
    """List the passkeys, with those that were removed."""
    from relaine_bot.cli.passkeys import print_passkeys

    asyncio.run(print_passkeys(as_json=as_json, demo=demo))


@passkey.command()
def remove(
    code: Annotated[str, typer.Argument(metavar="CODE", help="As `relaine passkey list` shows it.")],
    demo: Demo = False,
) -> None:
    """Stop a passkey at once, also while the bot runs. Its earlier votes still verify."""
    from relaine_bot.cli.passkeys import remove_passkey

    asyncio.run(remove_passkey(code, demo=demo))
