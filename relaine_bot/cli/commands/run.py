"""The command that gates any other."""

from typing import Annotated, Any

import typer
from typer.core import TyperCommand

commands = typer.Typer()

# As `env` and `timeout` have it. Any lower status could be the command's own.
_NOTHING_RAN = 125


class _Wrapper(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except Exception as error:
            # Typer does not export the class of a usage error.
            if getattr(error, "exit_code", 0):
                error.exit_code = _NOTHING_RAN  # type: ignore[attr-defined]
            raise


# Whatever follows the program is the program's, with or without `--`.
@commands.command(cls=_Wrapper, context_settings={"allow_interspersed_args": False})
def run(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND…", help="Runs with no shell.")],
    action: Annotated[str, typer.Option(metavar="NAME", help="What the rules know it as.")] = "run",
    why: Annotated[str, typer.Option(metavar="TEXT", help="The reason, for the approver.")] = "",
    show: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Put its text on the card, and pin it.")
    ] = None,
    pin: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Run nothing if it changes before the start.")
    ] = None,
    timeout: Annotated[
        int,
        typer.Option(
            metavar="SECONDS",
            min=1,
            max=7 * 24 * 3600,
            help="When a command that has not ended is in doubt. It is not stopped.",
        ),
    ] = 3600,
) -> None:
    """Run a command once it is approved, and exit as it did: 125 if nothing ran."""
    from relaine_bot.client.command import Call, run

    status = run(Call(command, show or (), pin or ()), action=action, why=why, timeout_seconds=timeout)
    raise typer.Exit(_NOTHING_RAN if status is None else status)
