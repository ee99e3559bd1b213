"""Opens the keys and the database, which only make sense together."""

import fcntl
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from functools import partial
from importlib.util import find_spec

from pydantic import SecretStr

from relaine_bot.errors import SettingsError
from relaine_bot.evidence.keyring import Keyring
from relaine_bot.evidence.keys import Role, Trust
from relaine_bot.evidence.log import Head
from relaine_bot.settings import Settings
from relaine_bot.store.connection import Connection, SqliteConnection, writing
from relaine_bot.store.copy import is_empty
from relaine_bot.store.events import Events
from relaine_bot.store.ledger import Ledger
from relaine_bot.store.migrate import migrate, outstanding
from relaine_bot.store.peers import FolderPeers, OthersRunning, Peers, UnderMaintenance, try_lock
from relaine_bot.store.reading import Connect, Database, connected, open_database
from relaine_bot.store.writing import Clock, Store, open_store

_NO_NEW_KEYS = "Relaine never makes new keys for existing history."


def connector(settings: Settings) -> Connect:
    """Each call of the result opens one connection. On SQLite that creates the file if it is missing."""
    if settings.database_url is None:
        return partial(SqliteConnection.open, settings.database_path)
    url = _server_url(settings.database_url)
    from relaine_bot.store.postgres import PostgresConnection

    return partial(PostgresConnection.open, url)


@asynccontextmanager
async def open_for_writing(settings: Settings, clock: Clock) -> AsyncIterator[tuple[Store, Keyring]]:
    """The first start makes the keys and the tables."""
    connect = connector(settings)
    async with AsyncExitStack() as stack:
        stack.enter_context(_folder_locked(settings, fcntl.LOCK_SH, UnderMaintenance))
        peers: Peers
        if settings.database_url:
            from relaine_bot.store.postgres_peers import PostgresPeers

            peers = PostgresPeers(_server_url(settings.database_url))
            await stack.enter_async_context(peers.present())
            async with connected(connect) as connection:
                keyring = await _keys_for_server(settings, connection)
        else:
            keyring = _keys_for_file(settings)
            async with connected(connect) as connection:
                await migrate(connection)
                _require_its_keys(await Events(connection).head(), keyring.trust, settings)
            with _setting_up(settings):
                peers = FolderPeers(settings.data_dir / "locks", stack.enter_context(ExitStack()))
        ledger = Ledger(keyring.trust, keyring.signer(Role.AUDIT), keyring.head_file)
        yield await stack.enter_async_context(open_store(connect, ledger, clock, peers)), keyring


@asynccontextmanager
async def alone(settings: Settings) -> AsyncIterator[None]:
    """No process has the installation open for writing, and none can open it. It reads no key and no row."""
    async with AsyncExitStack() as stack:
        stack.enter_context(_folder_locked(settings, fcntl.LOCK_EX, OthersRunning))
        if settings.database_url:
            url = _server_url(settings.database_url)
            from relaine_bot.store.postgres_peers import only_replica

            await stack.enter_async_context(only_replica(url))
        yield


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
        if "migrations" not in await connection.tables():
            raise SettingsError("Relaine has no database there yet. Start the bot once to make it.")
        if await outstanding(connection):
            raise SettingsError("The database is from an older Relaine. Start the bot once to upgrade it.")
    async with open_database(connect) as database:
        yield database, Keyring(settings.keys_dir)


def _server_url(url: SecretStr) -> str:
    """The driver is an extra, so the modules that need it are imported only after this."""
    if not find_spec("asyncpg"):
        raise SettingsError(
            "RELAINE_DATABASE_URL needs PostgreSQL's driver: pip install 'relaine[postgres]'."
        )
    return url.get_secret_value()


def _keys_for_file(settings: Settings) -> Keyring:
    has_database = settings.database_path.exists()
    if not settings.keys_dir.exists():
        if has_database:
            raise SettingsError(
                f"{settings.database_path} exists, but its keys in {settings.keys_dir} are missing. Put them "
                f"back from a backup. {_NO_NEW_KEYS}"
            )
        _make_keys(settings)
    keyring = Keyring(settings.keys_dir)
    has_history = keyring.head_file.read().position > 0
    if not settings.database_path.exists():
        if has_history:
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
        kept = keyring.head_file.read()
        _require_its_keys(await events.head(), keyring.trust, settings)
        if is_new and kept.position:
            raise SettingsError(
                f"The keys in {settings.keys_dir} have a history, but the database is empty. To bring it "
                "over from SQLite, run: relaine database move. If it was lost, restore a backup."
            )
        if is_new:
            await events.set_head(kept)
    return keyring


def _require_its_keys(stored: Head | None, trust: Trust, settings: Settings) -> None:
    """With the wrong keys a sound log looks broken, and to record that fault would really break it."""
    if stored is None or (stored.installation == trust.installation and stored.key_id in trust.by_id):
        return
    is_ours = stored.installation == trust.installation
    cause = "are from before a rotation" if is_ours else "belong to another installation"
    raise SettingsError(
        f"The keys in {settings.keys_dir} did not sign the database's head: they {cause}, or the head was "
        "altered. Put this installation's current keys folder there. Nothing was written."
    )


def _make_keys(settings: Settings) -> None:
    with _setting_up(settings):
        try:
            Keyring.create(settings.keys_dir)
        except OSError:
            # Unless another process that shares this folder has just made them.
            if not settings.keys_dir.exists():
                raise


@contextmanager
def _folder_locked(settings: Settings, kind: int, otherwise: type[SettingsError]) -> Iterator[None]:
    with _setting_up(settings):
        settings.data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
        folder = os.open(settings.data_dir, os.O_RDONLY)
    try:
        if not try_lock(folder, kind):
            raise otherwise
        yield
    finally:
        os.close(folder)


@contextmanager
def _setting_up(settings: Settings) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SettingsError(f"Relaine cannot set up {settings.data_dir}: {error.strerror}.") from error
