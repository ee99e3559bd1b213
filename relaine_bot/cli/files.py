"""The files that commands write."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from relaine_bot.errors import InvalidInput, RelaineError
from relaine_bot.evidence.disk import drafted
from relaine_bot.settings import Settings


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
