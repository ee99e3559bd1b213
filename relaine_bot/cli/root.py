"""The commands of `relaine`, gathered, and how a failure ends one."""

import io
import os
import sys
from contextlib import suppress
from typing import Annotated, NoReturn

import typer
from typer.core import TyperArgument

from relaine_bot.cli.commands import (
    actions,
    agents,
    database,
    erasing,
    evidence,
    gateway,
    hook,
    lookups,
    passkeys,
    pausing,
    reading,
    run,
    running,
)
from relaine_bot.errors import InvalidInput, RelaineError, SettingsError

# Typer has no setting to leave Python's types, such as <list[str]>, out of an argument's help.
TyperArgument.display_type_rich = lambda self, ctx: None  # type: ignore[method-assign]

app = typer.Typer(
    help="The human gate between AI and consequences, in Slack.",
    no_args_is_help=True,
    add_completion=False,
    # The other modes show each switch as if it took a value.
    rich_markup_mode=None,
    # Its tracebacks would show local variables, which hold tokens.
    pretty_exceptions_enable=False,
)

for area in (
    running,
    actions,
    reading,
    lookups,
    agents,
    passkeys,
    pausing,
    run,
    hook,
    gateway,
    evidence,
    erasing,
    database,
):
    app.add_typer(area.commands)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"relaine {version('relaine')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    _prepare_streams()
    try:
        try:
            app()
        finally:
            sys.stdout.flush()
    except RelaineError as error:
        _fail(str(error), 2 if isinstance(error, SettingsError | InvalidInput) else 1)
    except OSError as error:
        # Python would try again to write what is left, as it exits.
        with suppress(OSError):
            sys.stdout.close()
        if isinstance(error, BrokenPipeError):  # As after `| head`.
            sys.exit(1)
        _fail(f"{error.filename or 'Input or output'} failed: {error.strerror or type(error).__name__}.", 1)


def _prepare_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        # The number of a closed one would go to the next file or socket, which would then get the log.
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _fail(message: str, code: int) -> NoReturn:
    from relaine_bot.domain.text import visible

    try:
        print(f"relaine: {visible(message, keep_lines=True)}", file=sys.stderr)
    except OSError:
        with suppress(OSError):
            sys.stderr.close()
    sys.exit(code)
