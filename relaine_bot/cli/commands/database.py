"""Commands for the database."""

import asyncio

import typer

commands = typer.Typer()
database = typer.Typer(help="Look after the database.", no_args_is_help=True)
commands.add_typer(database, name="database")


@database.command()
def move() -> None:
    """Move the data folder's SQLite database to the empty one in RELAINE_DATABASE_URL."""
    from relaine_bot.cli.moving import move_to_postgres

    asyncio.run(move_to_postgres())
