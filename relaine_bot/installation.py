"""Opens the keys and the database, which only make sense together."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from importlib.util import find_spec

from relaine_bot.custody.keyring import Keyring
from relaine_bot.custody.keys import Role
from relaine_bot.errors import SettingsError
from relaine_bot.settings import Settings
from relaine_bot.store.connection import Connection, SqliteConnection, writing
from relaine_bot.store.copy import is_empty
from relaine_bot.store.events import Events
from relaine_bot.store.ledger import Ledger
from relaine_bot.store.migrate import migrate, outstanding
from relaine_bot.store.reading import Connect, Database, connected, open_database
from relaine_bot.store.writing import Clock, Store, open_store

_NO_NEW_KEYS = "Relaine never makes new keys for existing history."


def connector(settings: Settings) -> Connect:
    """Each call of the result opens one connection. On SQLite that creates the file if it is missing."""
    if settings.database_url is None:
        return partial(SqliteConnection.open, settings.database_path)
    if not find_spec("asyncpg"):
        raise SettingsError(
            "RELAINE_DATABASE_URL needs PostgreSQL's driver: pip install 'relaine[postgres]'."
        )
    from relaine_bot.store.postgres import PostgresConnection

    return partial(PostgresConnection.open, settings.database_url.get_secret_value())


@asynccontextmanager
async def open_for_writing(settings: Settings, clock: Clock) -> AsyncIterator[tuple[Store, Keyring]]:
    """The first start makes the keys and the tables."""
    connect = connector(settings)
    if settings.database_url:
        async with connected(connect) as connection:
            keyring = await _keys_for_server(settings, connection)
    else:
        keyring = _keys_for_file(settings)
    ledger = Ledger(keyring.trust, keyring.signer(Role.AUDIT), keyring.head_file)
    async with open_store(connect, ledger, clock) as store:
        yield store, keyring


@asynccontextmanager
async def open_for_reading(settings: Settings) -> AsyncIterator[tuple[Database, Keyring]]:
    """Creates nothing, changes nothing and reads no private key."""
    if not (settings.database_url or settings.database_path.exists()):
        raise SettingsError(
            f"There is no database at {settings.database_path}. Set RELAINE_DATA_DIR or "
            "RELAINE_DATABASE_URL, or add --demo for the demo's data."
        )
    connect = connector(settings)
    async with connected(connect) as connection:
        if await outstanding(connection):
            raise SettingsError("The database is new, or from an older Relaine. Start the bot once first.")
    async with open_database(connect) as database:
        yield database, Keyring(settings.keys_dir)


def _keys_for_file(settings: Settings) -> Keyring:
    if not settings.keys_dir.exists():
        if settings.database_path.exists():
            raise SettingsError(
                f"{settings.database_path} exists, but its keys in {settings.keys_dir} are missing. Put them "
                f"back from a backup. {_NO_NEW_KEYS}"
            )
        _make_keys(settings)
    keyring = Keyring(settings.keys_dir)
    if not settings.database_path.exists():
        if keyring.head_file.read().position:
            raise SettingsError(
                f"The keys in {settings.keys_dir} have a history, but {settings.database_path} is missing. "
                "If it was moved to PostgreSQL, set RELAINE_DATABASE_URL. If it was lost, restore a backup."
            )
        with _setting_up(settings):
            settings.database_path.touch(mode=0o600)
    return keyring


async def _keys_for_server(settings: Settings, connection: Connection) -> Keyring:
    """The first replica to hold the write lock marks the database as its keys' own, with their head."""
    await migrate(connection)
    async with writing(connection):
        events, is_new = Events(connection), await is_empty(connection)
        if not settings.keys_dir.exists():
            if not is_new:
                raise SettingsError(
                    f"The database is in use, but its keys in {settings.keys_dir} are missing. Copy the keys "
                    f"folder from another replica, or put it back from a backup. {_NO_NEW_KEYS}"
                )
            _make_keys(settings)
        keyring = Keyring(settings.keys_dir)
        kept, stored = keyring.head_file.read(), await events.head()
        if stored and stored.installation != kept.installation:
            raise SettingsError(
                f"The keys in {settings.keys_dir} belong to another installation than the database does. "
                "Every replica needs a copy of the same keys folder."
            )
        if is_new and kept.position:
            raise SettingsError(
                f"The keys in {settings.keys_dir} have a history, but the database is empty. To bring it "
                "over from SQLite, run: relaine database move. If it was lost, restore a backup."
            )
        if is_new:
            await events.set_head(kept)
    return keyring


def _make_keys(settings: Settings) -> None:
    with _setting_up(settings):
        settings.data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
        Keyring.create(settings.keys_dir)


@contextmanager
def _setting_up(settings: Settings) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SettingsError(f"Relaine cannot set up {settings.data_dir}: {error.strerror}.") from error
