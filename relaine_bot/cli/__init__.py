"""The `relaine` command."""

import sys

import typer

from relaine_bot.cli.commands import agents, database, evidence, gateway, lookups, reading, running
from relaine_bot.errors import InvalidInput, RelaineError, SettingsError

app = typer.Typer(
    help="The human gate between AI and consequences, in Slack.",
    no_args_is_help=True,
    add_completion=False,
    # Its tracebacks would show local variables, which hold tokens.
    pretty_exceptions_enable=False,
)

for area in (running, reading, lookups, agents, gateway, evidence, database):
    app.add_typer(area.commands)


def main() -> None:
    try:
        app()
    except RelaineError as error:
        from relaine_bot.domain.text import visible

        print(f"relaine: {visible(str(error), keep_lines=True)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, SettingsError | InvalidInput) else 1)
