"""Commands for agents."""

import typer

commands = typer.Typer()
