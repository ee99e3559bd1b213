"""`relaine database move`."""

from pathlib import Path

from relaine_bot.built_in import KEEPERS
from relaine_bot.errors import RelaineError, SettingsError
from relaine_bot.evidence.keyring import Keyring
from relaine_bot.installation import alone, connector
from relaine_bot.ledger import Records, Verified
from relaine_bot.operations.replay import Verdict
from relaine_bot.operations.verification import Verification
from relaine_bot.settings import Settings
from relaine_bot.store.connection import SqliteConnection
from relaine_bot.store.copy import copy_database, is_empty
from relaine_bot.store.events import Events
from relaine_bot.store.reading import Connect, connected, open_database


async def move_to_postgres() -> None:
    """The file is set aside first, so that at no moment can both databases be served."""
    settings = Settings.load()
    live, aside = settings.database_path, settings.database_path.with_suffix(".db.moved")
    if settings.database_url is None:
        raise SettingsError("Set RELAINE_DATABASE_URL to the empty PostgreSQL database to move to.")
    if not (live.exists() or aside.exists()):
        raise SettingsError(f"There is no database at {live}. Set RELAINE_DATA_DIR.")
    keyring, target = Keyring(settings.keys_dir), connector(settings)

    async with alone(settings), connected(target) as server:
        if not await is_empty(server):
            cause = "The database in RELAINE_DATABASE_URL is not empty."
            hint = "" if live.exists() else " If an earlier move filled it, check it with: relaine verify"
            raise SettingsError(f"{cause} Nothing was moved.{hint}")
        await _require_whole(live if live.exists() else aside, keyring)
        # Otherwise this is a second try, after one that was interrupted.
        if live.exists():
            await _set_aside(live, aside)
        try:
            async with connected(lambda: SqliteConnection.open(aside)) as file:
                await copy_database(file, server)
        except RelaineError as error:
            raise type(error)(f"{error} {_way_back(live, aside)} Or run this command again.") from error

        verdict = await _verdict(target, keyring)
        # A proposal in quarantine is a fault for good, and must not keep an installation from moving.
        if verdict.faults and _summary(verdict) != _summary(
            await _verdict(lambda: SqliteConnection.open(aside), keyring)
        ):
            raise RelaineError(f"The copy does not verify as the original does. {_way_back(live, aside)}")

    print(f"Moved {verdict.events:,} events and {verdict.proposals:,} proposals to PostgreSQL.")
    if verdict.faults:
        print("The custody faults that the original has came with it. To see them, run: relaine verify")
    else:
        print("Everything verifies.")
    print(f"The old file is now {aside}, which Relaine never serves. Keep RELAINE_DATABASE_URL set.")


async def _require_whole(source: Path, keyring: Keyring) -> None:
    async with connected(lambda: SqliteConnection.open(source)) as file:
        tip = await Events(file).tip()
    if (tip.position if tip else 0) < keyring.head_file.read().position:
        raise SettingsError(
            f"{source} is an older copy: its log falls short of the head kept beside the keys. Nothing was "
            "moved. If there is no newer one, give this file to: relaine restore"
        )


async def _set_aside(live: Path, aside: Path) -> None:
    if aside.exists():
        raise SettingsError(f"{aside} is left from an earlier move. Put it somewhere else first.")
    # The last connection to close folds the write-ahead log into the file, and removes it.
    async with connected(lambda: SqliteConnection.open(live)) as file:
        await file.tables()
    if live.with_suffix(".db-wal").exists():
        raise SettingsError(f"Another program has {live} open. Close it first.")
    live.rename(aside)


async def _verdict(connect: Connect, keyring: Keyring) -> Verdict:
    async with open_database(connect) as database:
        records = Records(database, Verified(keyring.trust))
        return await Verification(records, keyring.trust, keyring.head_file, KEEPERS).verify(None)


def _summary(verdict: Verdict) -> tuple[int, int, list[str]]:
    return verdict.events, verdict.links, sorted(map(str, verdict.faults))


def _way_back(live: Path, aside: Path) -> str:
    return f"To stay on SQLite, rename {aside} to {live.name} and unset RELAINE_DATABASE_URL."
