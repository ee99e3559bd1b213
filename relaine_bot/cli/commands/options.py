"""Options that several commands share."""

from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Demo = Annotated[bool, typer.Option("--demo", help="Use the demo's data.")]
Since = Annotated[str | None, typer.Option(metavar="DATE", help="The first day or moment, in UTC.")]
Until = Annotated[
    str | None, typer.Option(metavar="DATE", help="The last day, or the moment to stop at, in UTC.")
]
# Curly quotes hold nothing together in a shell, so the JSON may arrive in pieces.
Params = Annotated[
    list[str] | None, typer.Argument(metavar="JSON", help="The parameters, or - for standard input.")
]
