"""`relaine backup` and `restore`. On either engine a backup is one SQLite file, and holds no key."""

import shutil
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from relaine_bot.built_in import KEEPERS
from relaine_bot.cli.keys import require_keys
from relaine_bot.cli.output import disk_errors, output_file, progress_bar
from relaine_bot.cli.pausing import how_to_lift
from relaine_bot.domain import visible
from relaine_bot.domain.pauses import Pause, pauses_in
from relaine_bot.errors import InvalidInput, SettingsError
from relaine_bot.evidence import CustodyFault, Head, Role, Trust
from relaine_bot.evidence.keyring import HEAD_FILE, SUMMARY_FILE, Keyring, put_in_place, sync
from relaine_bot.evidence.keys import held_keys_in
from relaine_bot.installation import alone, connector, open_for_reading, utc_now
from relaine_bot.ledger.summary import read_summary
from relaine_bot.operations.restoration import Restored, check_backup, furthest, record_restore, unrecorded
from relaine_bot.settings import Settings
from relaine_bot.store import hidden
from relaine_bot.store.connection import SqliteConnection, StoreError
from relaine_bot.store.copy import copy_database, is_empty
from relaine_bot.store.events import Events
from relaine_bot.store.migrate import migrate
from relaine_bot.store.reading import Connect, connected

# SQLite keeps a database's latest commits beside it.
_COMPANIONS = ("-wal", "-shm")


async def back_up(output: Path, *, demo: bool) -> bool:
    """False where the backup was written but does not verify."""
    settings = Settings.load(demo=demo)
    if output.expanduser().exists():
        raise InvalidInput(f"{output} exists. A backup never replaces another.")
    async with open_for_reading(settings) as (_, keyring):
        kept = keyring.head_file.read().tip
    with output_file(output, settings) as draft, progress_bar("Backing up") as bar:
        await _copy(connector(settings), _sqlite(draft))
        verdict = await check_backup(_sqlite(draft), keyring.trust, KEEPERS, bar, kept)
    faults = unrecorded(verdict)
    for fault in faults:
        print(visible(str(fault)), file=sys.stderr)
    outcome = "It does not verify, so `relaine restore` will refuse it" if faults else "It verifies"
    print(f"Wrote {visible(str(output))} (events: {verdict.events:,}). {outcome}.")
    print(f"It holds no keys. It can be restored only with {settings.keys_dir}, so back that up too, apart.")
    return not faults


async def restore(backup: Path, *, demo: bool) -> None:
    settings = Settings.load(demo=demo)
    require_keys(settings)
    async with alone(settings):
        keyring = Keyring(settings.keys_dir)
        reached = furthest(keyring, await stored_head(settings))
        paused, revoked = await last_stops(settings, keyring.trust)
        with disk_errors("The restore stopped and can be run again"):
            async with replacement(backup, settings, keyring.trust) as (copy, scratch):
                restored = await record_restore(copy, keyring, reached, utc_now, scratch, paused, revoked)
            keyring.head_file.advance(restored.head)
    tell_of_restore(restored, settings)


async def stored_head(settings: Settings) -> Head | None:
    """None where the database is missing or empty, or is a file too damaged to read."""
    if settings.database_url:
        async with connected(connector(settings)) as connection:
            return None if await is_empty(connection) else await Events(connection).head()
    if settings.database_path.exists() and settings.database_path.stat().st_size:
        with suppress(StoreError):
            async with connected(connector(settings)) as connection:
                return await Events(connection).head()
    return None


async def last_stops(settings: Settings, trust: Trust) -> tuple[list[Pause], set[str]]:
    """Pauses and revoked keys, by the summary and by the database that is being replaced.

    Believing either can only stop calls.
    """
    summary = read_summary(settings.keys_dir / SUMMARY_FILE, trust.current[Role.AUDIT])
    kept = summary.settings if summary else {}
    pauses, keys = list(pauses_in(kept)), held_keys_in(kept)
    if await stored_head(settings):
        with suppress(StoreError):
            async with connected(connector(settings)) as connection:
                pauses += pauses_in(await Events(connection).unverified_pauses())
                keys += held_keys_in(await Events(connection).unverified_keys())
    return pauses, {key.setting for key in keys if key.is_revoked}


@asynccontextmanager
async def replacement(backup: Path, settings: Settings, trust: Trust) -> AsyncIterator[tuple[Connect, Path]]:
    """A checked copy to work on, and a scratch folder. The copy takes the database's place last."""
    if settings.database_url:
        async with connected(connector(settings)) as connection:
            if not await is_empty(connection):
                raise SettingsError(
                    "On PostgreSQL a backup is restored into an empty database, so that the one it replaces "
                    "is kept. Create one, and point RELAINE_DATABASE_URL at it."
                )
    async with _checked_copy(backup.expanduser(), settings, trust) as copy:
        yield _sqlite(copy), copy.parent
        if settings.database_url:
            await _copy(_sqlite(copy), connector(settings))
        else:
            _replace_file(settings.database_path, copy)


@asynccontextmanager
async def _checked_copy(backup: Path, settings: Settings, trust: Trust) -> AsyncIterator[Path]:
    if not backup.is_file():
        raise InvalidInput(f"There is no backup at {backup}.")
    with TemporaryDirectory(prefix=".restore-", dir=settings.data_dir) as folder:
        given, copy = Path(folder) / "given.db", Path(folder) / "relaine.db"
        _copy_files(backup, given)
        given.chmod(0o600)
        copy.touch(mode=0o600)
        try:
            async with connected(_sqlite(given)) as connection:
                if await is_empty(connection):
                    raise InvalidInput(f"{backup} is empty, or is not a backup of Relaine's.")
                await migrate(connection)
            # Only its rows are taken, so that triggers or views put into the file do not come along.
            await _copy(_sqlite(given), _sqlite(copy))
        except StoreError as error:
            raise InvalidInput(f"{backup} cannot be read as a backup. {error}") from error
        given.unlink()
        with progress_bar("Verifying") as bar:
            faults = unrecorded(await check_backup(_sqlite(copy), trust, KEEPERS, bar))
        if faults:
            raise CustodyFault(f"{faults[0]}\n{backup} does not verify with these keys. Nothing was changed.")
        yield copy


def _replace_file(database: Path, copy: Path) -> None:
    if database.exists():
        folder = Path(mkdtemp(prefix=f"replaced-{utc_now():%Y%m%dT%H%M%SZ}-", dir=database.parent))
        _copy_files(database, folder / database.name)
        sync(folder)
        sync(folder.parent)
        print(f"The database that was in use is kept in {folder}.")
    for suffix in _COMPANIONS:
        Path(f"{database}{suffix}").unlink(missing_ok=True)
    put_in_place(copy, database)


def _copy_files(database: Path, target: Path) -> None:
    """Byte for byte, since it may be too damaged to open."""
    for suffix in ("", *_COMPANIONS):
        if (source := Path(f"{database}{suffix}")).exists():
            sync(Path(shutil.copy(source, f"{target}{suffix}")))


def tell_of_restore(restored: Restored, settings: Settings) -> None:
    lost = restored.lost
    print(f"Restored, and recorded as event {lost.stop:,}.")
    if lost:
        print(f"Events {lost.start:,} to {lost.stop - 1:,} came after the backup and are not in it.")
    tell_of_doubts(restored)
    for pause in restored.pauses:
        print(visible(f"Still paused: {pause}. {how_to_lift(pause, settings)}"))
    if settings.database_url:
        print(
            "Replicas that use the old database cannot be seen from here, and would go on acting. Stop each, "
            f"and give it the new RELAINE_DATABASE_URL and a copy of {settings.keys_dir / HEAD_FILE}."
        )


def tell_of_doubts(restored: Restored, *, heading: str = "") -> None:
    if restored.stopped:
        counts = ", ".join(f"{status}: {count:,}" for status, count in restored.stopped.items())
        print(f"Open proposals may since have run, so none of them will run now ({counts}).")
    if heading:
        print(heading)
    consequence = "budgets have that much more room, and a repeat purchase looks like a first"
    print(f"Later spend is missing: {consequence}.")
    print("Later token revocations are missing. Revoke those again before you start the bot.")
    print("Agents' keys and passkeys that came later are missing. `relaine keys show` lists the rest.")
    if restored.agents:
        print(f"Tokens that now work: {', '.join(restored.agents)}.")


def _sqlite(path: Path) -> Connect:
    return partial(SqliteConnection.open, path)


async def _copy(source: Connect, target: Connect) -> None:
    async with connected(source) as reader, connected(target) as writer:
        # Nothing runs after a restore, so a backup has no use for hidden values, and must not outlive them.
        await copy_database(reader, writer, without=[hidden.TABLE])
