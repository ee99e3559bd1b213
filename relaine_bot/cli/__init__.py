"""The `relaine` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import asyncio
import sys
from pathlib import Path
from typing import Annotated

import typer

from relaine_bot.errors import InvalidInput, RelaineError, SettingsError

app = typer.Typer(
    help="The human gate between AI and consequences, in Slack.",
    no_args_is_help=True,
    add_completion=False,
    # Its tracebacks would show local variables, which hold tokens.
    pretty_exceptions_enable=False,
)

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Demo = Annotated[bool, typer.Option("--demo", help="Use the demo's data.")]
ProposalId = Annotated[str | None, typer.Argument(metavar="[ID]", help="One proposal, such as P-7K3QX9AB.")]


@app.command()
def demo(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The page's port; 0 takes a free one.")] = 8471,
    browser: Annotated[bool, typer.Option(help="Open the page, if there is a screen.")] = True,
) -> None:
    """Try Relaine in a browser, with no Slack account."""
    from relaine_bot.cli.demo import run_demo

    run_demo(port=port, open_browser=browser)


@app.command()
def serve() -> None:
    """Run the bot against Slack."""
    from relaine_bot.cli.serve import run_bot

    asyncio.run(run_bot())


@app.command()
def read(
    text: Annotated[str, typer.Argument(metavar="TEXT|-", help="A request, or - to read one a line.")],
    now: Annotated[
        str | None, typer.Option(metavar="ISO", help="Read as if at this time, such as 2026-03-11T10:00.")
    ] = None,
    # Accepted as on every reading command; the output is always JSON.
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = True,
) -> None:
    """Show how words would be read, as one JSON line each. Stores nothing."""
    from relaine_bot.cli.reading import print_readings

    asyncio.run(print_readings(text, now))


@app.command("eval")
def evaluate(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Cases as JSON Lines; by default, Relaine's own.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score the configured model on cases."""
    from relaine_bot.cli.evaluation import print_scores

    asyncio.run(print_scores(file, as_json=as_json))


@app.command()
def tasks(as_json: AsJson = False, demo: Demo = False) -> None:
    """List the tasks, newest first."""
    from relaine_bot.cli.lookups import print_tasks

    asyncio.run(print_tasks(as_json=as_json, demo=demo))


@app.command()
def audit(proposal_id: ProposalId = None, as_json: AsJson = False, demo: Demo = False) -> None:
    """List audit events, newest first."""
    from relaine_bot.cli.lookups import print_audit

    asyncio.run(print_audit(proposal_id, as_json=as_json, demo=demo))


@app.command()
def verify(as_json: AsJson = False, demo: Demo = False) -> None:
    """Check the audit log and every signed link. Exits 1 on a custody fault."""
    from relaine_bot.cli.lookups import print_verdict

    if not asyncio.run(print_verdict(as_json=as_json, demo=demo)):
        raise typer.Exit(1)


def main() -> None:
    try:
        app()
    except RelaineError as error:
        from relaine_bot.domain.text import visible

        print(f"relaine: {visible(str(error), keep_lines=True)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, SettingsError | InvalidInput) else 1)
