"""What commands write: rows as they are read, a progress bar, and files."""

import json
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import Progress as Bar

from relaine_bot.domain import visible
from relaine_bot.errors import InvalidInput, RelaineError
from relaine_bot.evidence import CustodyFault, JsonObject
from relaine_bot.evidence.keyring import drafted
from relaine_bot.operations.log_reading import Progress
from relaine_bot.settings import Settings


async def print_rows(rows: AsyncIterator[JsonObject], line: str, if_none: str, *, as_json: bool) -> None:
    """`line` is a format string over a row's fields. JSON is one array."""
    is_first = True
    async for row in rows:
        if as_json:
            print("[" if is_first else ",", json.dumps(row), sep="\n  ", end="")
        else:
            if is_first:
                print(line.format_map({name: name.removesuffix("_id").upper() for name in row}))
            cells = {name: "" if value is None else visible(str(value)) for name, value in row.items()}
            print(line.format_map(cells).rstrip())
        is_first = False
    if as_json:
        print("[]" if is_first else "\n]")
    elif is_first:
        print(if_none)


def exit_status(faults: Sequence[CustodyFault]) -> int:
    """A fault that the bot has recorded is still news, until the operator acknowledges it."""
    if not faults:
        return 0
    return 3 if all(fault.acknowledged_at for fault in faults) else 1


@contextmanager
def progress_bar(doing: str) -> Iterator[Progress]:
    console = Console(stderr=True)
    with Bar(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(doing, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


@contextmanager
def output_file(path: Path, settings: Settings) -> Iterator[Path]:
    """A draft that becomes `path` only when it is complete, so a failure spoils no earlier file."""
    target, database = path.expanduser().resolve(), settings.database_path.resolve()
    is_database = target.parent == database.parent and target.name.partition("-")[0] == database.name
    if is_database or target.is_relative_to(settings.keys_dir.resolve()):
        raise InvalidInput(f"{path} is part of Relaine's own data. Give --output another file.")
    if not target.parent.is_dir() or (target.exists() and not target.is_file()):
        raise InvalidInput(f"{path} cannot be written. Give --output a file in a folder that exists.")
    with disk_errors(f"{path} cannot be written"), drafted(target) as draft:
        yield draft


@contextmanager
def disk_errors(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RelaineError(f"{what}: {error.strerror}.") from error
