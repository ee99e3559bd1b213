"""Commands that set the bot up and run it."""

import asyncio
from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def demo(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The page's port; 0 takes a free one.")] = 8471,
    browser: Annotated[bool, typer.Option(help="Open the page, if there is a screen.")] = True,
) -> None:
    """Try Relaine in a browser, with no Slack account."""
    from relaine_bot.cli.demo import run_demo

    run_demo(port=port, open_browser=browser)


@commands.command()
def serve() -> None:
    """Run the bot against Slack."""
    from relaine_bot.cli.serve import run_bot

    asyncio.run(run_bot())
