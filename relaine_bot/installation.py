"""Opens a data folder: the keys and the database, which only make sense together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from relaine_bot.custody.keyring import Keyring
from relaine_bot.custody.keys import Role
from relaine_bot.errors import SettingsError
from relaine_bot.settings import Settings
from relaine_bot.store.connection import SqliteConnection
from relaine_bot.store.ledger import Ledger
from relaine_bot.store.migrate import outstanding
from relaine_bot.store.reading import Database, open_database
from relaine_bot.store.writing import Clock, Store, open_store


@asynccontextmanager
async def open_for_writing(settings: Settings, clock: Clock) -> AsyncIterator[tuple[Store, Keyring]]:
    """The first start makes the keys, and then the database."""
    if not settings.keys_dir.exists():
        if settings.database_path.exists():
            raise SettingsError(
                f"{settings.database_path} exists, but its keys in {settings.keys_dir} are missing. Put them "
                "back from a backup. Relaine never makes new keys for existing history."
            )
        try:
            settings.data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
            Keyring.create(settings.keys_dir)
            settings.database_path.touch(mode=0o600)
        except OSError as error:
            raise SettingsError(f"Relaine cannot set up {settings.data_dir}: {error.strerror}.") from error
    keyring = Keyring(settings.keys_dir)
    ledger = Ledger(keyring.trust, keyring.signer(Role.AUDIT), keyring.head_file)
    async with open_store(partial(SqliteConnection.open, settings.database_path), ledger, clock) as store:
        yield store, keyring


@asynccontextmanager
async def open_for_reading(settings: Settings) -> AsyncIterator[tuple[Database, Keyring]]:
    """Creates nothing, changes nothing and reads no private key."""
    if not settings.database_path.exists():
        raise SettingsError(
            f"There is no database at {settings.database_path}. Set RELAINE_DATA_DIR, or add --demo for the "
            "demo's data."
        )
    connect = partial(SqliteConnection.open, settings.database_path)
    connection = await connect()
    try:
        if await outstanding(connection):
            raise SettingsError("The database is from an older Relaine. Start the bot once to upgrade it.")
    finally:
        await connection.close()
    async with open_database(connect) as database:
        yield database, Keyring(settings.keys_dir)
