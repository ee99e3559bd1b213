"""Commands for the evidence, the keys and backups."""

import asyncio
from pathlib import Path
from typing import Annotated, Literal

import typer

from relaine_bot.cli.commands.options import AsJson, Demo, Since, Until

commands = typer.Typer()
keys = typer.Typer(
    help="Show the public keys, replace all keys, or go on after a loss.", no_args_is_help=True
)
commands.add_typer(keys, name="keys")

Output = Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The file to write.")]
Format = Annotated[
    str | None,
    typer.Option("--format", metavar="jsonl|html|csv|v1", help="By default FILE's ending, or else jsonl."),
]
Checkpoints = Annotated[
    list[str] | None, typer.Option(metavar="TEXT", help="A checkpoint, as pasted from Slack.")
]
Backup = Annotated[Path, typer.Argument(metavar="FILE", help="A backup.")]


@commands.command()
def export(
    output: Output,
    named: Annotated[
        list[str] | None, typer.Argument(metavar="ID", help="One proposal, such as P-7K3QX9AB, or task:12.")
    ] = None,
    since: Since = None,
    until: Until = None,
    form: Format = None,
    demo: Demo = False,
) -> None:
    """Write the evidence for the whole log, a period or one proposal."""
    from relaine_bot.cli import exporting

    scope = exporting.scope_of(" ".join(named) if named else None, since, until)
    raise typer.Exit(asyncio.run(exporting.export(output, scope, form, demo=demo)))


@commands.command()
def report(
    output: Output,
    since: Since = None,
    until: Until = None,
    reader: Annotated[
        str,
        typer.Option(
            "--for", metavar="READER", help='Who will read it: everyone, auditor, "#channel" or a user id.'
        ),
    ] = "everyone",
    demo: Demo = False,
) -> None:
    """Write a row for each proposal: as .csv, as .json, or as .html under a summary with charts."""
    from relaine_bot.cli import exporting, reporting

    period = exporting.scope_of(None, since, until)
    raise typer.Exit(asyncio.run(reporting.report(output, period, reader, demo=demo)))


@commands.command()
def verify(
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="An export. Without one, the live store.")
    ] = None,
    trust: Annotated[
        Path | None,
        typer.Option(metavar="KEYS", envvar="RELAINE_TRUST", help="A file saved from `relaine keys show`."),
    ] = None,
    checkpoint: Checkpoints = None,
    as_json: AsJson = False,
    demo: Demo = False,
) -> None:
    """Check the audit log and every signed link. Exits 1 on a custody fault, or 3 if all are acknowledged."""
    from relaine_bot.cli.verifying import print_verdict

    raise typer.Exit(asyncio.run(print_verdict(file, trust, checkpoint or (), as_json=as_json, demo=demo)))


@commands.command()
def acknowledge(
    faults: Annotated[
        list[str] | None,
        typer.Argument(metavar="FAULT", help="A quarantined proposal's id, or a broken rulebook's event."),
    ] = None,
    demo: Demo = False,
) -> None:
    """Mend or quarantine what `verify` finds, and record that the faults named were looked into."""
    from relaine_bot.cli import acknowledging

    asyncio.run(acknowledging.acknowledge(faults or [], demo=demo))


@keys.command()
def show(
    form: Annotated[
        Literal["v1", "v2"],
        typer.Option("--format", help="v1 has only Relaine's own keys, for a client of the first release."),
    ] = "v2",
    as_json: AsJson = False,
    demo: Demo = False,
) -> None:
    """Print the public keys, as the JSON file that `verify --trust` takes."""
    from relaine_bot.cli.keys import print_keys

    asyncio.run(print_keys(as_v1=form == "v1", demo=demo))


@keys.command()
def rotate(demo: Demo = False) -> None:
    """Have the old keys sign new ones. Stop every server first."""
    from relaine_bot.cli import keys

    asyncio.run(keys.rotate(demo=demo))


@keys.command()
def recover(
    trust: Annotated[
        Path | None,
        typer.Option(metavar="KEYS", help="From `relaine keys show`, if keys/trusted.json is lost or old."),
    ] = None,
    checkpoint: Checkpoints = None,
    no_checkpoint: Annotated[
        bool, typer.Option("--no-checkpoint", help="Go on without keys/head.json although none was kept.")
    ] = False,
    backup: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Restore this backup, if the database is lost too.")
    ] = None,
    demo: Demo = False,
) -> None:
    """Go on with new keys after a loss in the keys folder, and record it. Stop every server first."""
    from relaine_bot.cli import recovering

    asyncio.run(recovering.recover(trust, checkpoint or (), backup, no_checkpoint=no_checkpoint, demo=demo))


@commands.command()
def backup(output: Output, demo: Demo = False) -> None:
    """Copy the database to one file and verify it, while the bot runs. The keys are not in it."""
    from relaine_bot.cli.backups import back_up

    if not asyncio.run(back_up(output, demo=demo)):
        raise typer.Exit(1)


@commands.command()
def restore(file: Backup, demo: Demo = False) -> None:
    """Verify a backup and put it in the database's place. Stop every server first."""
    from relaine_bot.cli import backups

    asyncio.run(backups.restore(file, demo=demo))
