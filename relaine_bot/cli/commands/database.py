"""Commands for the database."""

import typer

commands = typer.Typer()
