"""Opens the keys and the database, which only make sense together."""

import asyncio
import fcntl
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from datetime import UTC, datetime
from functools import partial
from importlib.util import find_spec

from pydantic import SecretStr

from relaine_bot.errors import SettingsError
from relaine_bot.evidence import Head, Role, Trust
from relaine_bot.evidence.keyring import RECOVER_FOLDER, Keyring
from relaine_bot.ledger.following import FollowedLog
from relaine_bot.ledger.subscribers import Subscriptions
from relaine_bot.ledger.summary import Summary
from relaine_bot.ledger.writer import Clock, Writer, open_writer
from relaine_bot.settings import Settings
from relaine_bot.store.connection import Connection, SqliteConnection, writing
from relaine_bot.store.copy import is_empty
from relaine_bot.store.events import Events
from relaine_bot.store.migrate import migrate, outstanding, version_of
from relaine_bot.store.peers import FolderPeers, OthersRunning, Peers, UnderMaintenance, try_lock
from relaine_bot.store.reading import Connect, Database, connected, open_database

_UPGRADE_TRIES = 10
_IF_DATABASE_LOST = (
    "If it was lost, restore a backup with `relaine restore FILE`. With no backup, move the keys folder "
    "aside to begin a new installation."
)


def utc_now() -> datetime:
    return datetime.now(UTC)


def connector(settings: Settings) -> Connect:
    """Each call of the result opens one connection. On SQLite that creates the file if it is missing."""
    if settings.database_url is None:
        return partial(SqliteConnection.open, settings.database_path)
    url = _server_url(settings.database_url)
    from relaine_bot.store.postgres import PostgresConnection

    return partial(PostgresConnection.open, url)


@asynccontextmanager
async def open_for_writing(
    settings: Settings, clock: Clock = utc_now, subscriptions: Subscriptions | None = None
) -> AsyncIterator[tuple[Writer, Keyring]]:
    """The first start makes the keys and the tables. `subscriptions` hear of a log that is found broken."""
    connect = connector(settings)
    await _upgrade(settings, connect)
    async with AsyncExitStack() as stack:
        stack.enter_context(_folder_locked(settings, fcntl.LOCK_SH, UnderMaintenance))
        peers = await stack.enter_async_context(among_peers(settings))
        if settings.database_url:
            async with connected(connect) as connection:
                keyring = await _keys_for_server(settings, connection)
        else:
            keyring = _keys_for_file(settings)
            async with connected(connect) as connection:
                await migrate(connection)
                _require_its_keys(await Events(connection).head(), keyring.trust, settings)
        audit = keyring.signer(Role.AUDIT)
        log = FollowedLog(keyring.trust, audit, keyring.head_file)
        log.subscribers.own = subscriptions or {}
        summary = Summary(keyring.summary_file, audit)
        yield await stack.enter_async_context(open_writer(connect, log, clock, peers, summary)), keyring


@asynccontextmanager
async def open_existing(settings: Settings) -> AsyncIterator[tuple[Writer, Keyring]]:
    """For writing, by a command that must not make a new installation of a mistyped folder."""
    async with open_for_reading(settings), open_for_writing(settings) as opened:
        yield opened


@asynccontextmanager
async def among_peers(settings: Settings) -> AsyncIterator[Peers]:
    if settings.database_url:
        url = _server_url(settings.database_url)
        from relaine_bot.store.postgres_peers import PostgresPeers

        async with (replicas := PostgresPeers(url)).present():
            yield replicas
    else:
        with ExitStack() as until_closed:
            with _setting_up(settings):
                neighbours = FolderPeers(settings.data_dir / "locks", until_closed)
            yield neighbours


async def _upgrade(settings: Settings, connect: Connect) -> None:
    """An older Relaine that was still running would take the upgraded rows for tampering."""
    if not (settings.database_url or settings.database_path.exists()):
        return
    async with connected(connect) as connection:
        for tries_left in reversed(range(_UPGRADE_TRIES)):
            if not (await version_of(connection) and await outstanding(connection)):
                return
            if not settings.keys_dir.exists():
                raise _missing_keys(settings)
            _require_its_keys(await Events(connection).head(), Keyring(settings.keys_dir).trust, settings)
            try:
                async with alone(settings):
                    await migrate(connection)
            except OthersRunning:
                if not tries_left:
                    raise
                # It may be another replica that is making this very upgrade.
                await asyncio.sleep(0.5)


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
        if not await version_of(connection):
            raise SettingsError("Relaine has no database there yet. Start the bot once to make it.")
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
            raise _missing_keys(settings)
        _make_keys(settings)
    keyring = Keyring(settings.keys_dir)
    has_history = keyring.head_file.read().position > 0
    if not settings.database_path.exists():
        if has_history:
            raise SettingsError(
                f"The keys in {settings.keys_dir} have a history, but {settings.database_path} is missing. "
                f"If it was moved to PostgreSQL, set RELAINE_DATABASE_URL. {_IF_DATABASE_LOST}"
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
                raise _missing_keys(settings)
            _make_keys(settings)
        keyring = Keyring(settings.keys_dir)
        kept = keyring.head_file.read()
        _require_its_keys(await events.head(), keyring.trust, settings)
        if is_new and kept.position:
            raise SettingsError(
                f"The keys in {settings.keys_dir} have a history, but the database is empty. To bring it "
                f"over from SQLite, run: relaine database move. {_IF_DATABASE_LOST}"
            )
        if is_new:
            await events.set_head(kept)
    return keyring


def _missing_keys(settings: Settings) -> SettingsError:
    found = "The database is in use" if settings.database_url else f"{settings.database_path} exists"
    copy = "Copy the keys folder from another replica, if there is one. " if settings.database_url else ""
    return SettingsError(
        f"{found}, but its keys in {settings.keys_dir} are missing, and a start never makes new keys for "
        f"existing history. {copy}{RECOVER_FOLDER}"
    )


def _require_its_keys(stored: Head | None, trust: Trust, settings: Settings) -> None:
    """With the wrong keys a sound log looks broken, and to record that fault would really break it."""
    if stored is None or (stored.installation == trust.installation and stored.key_id in trust.by_id):
        return
    is_ours = stored.installation == trust.installation
    cause = "are from before a rotation" if is_ours else "belong to another installation"
    raise SettingsError(
        f"The keys in {settings.keys_dir} did not sign the database's head: they {cause}, or the head was "
        "altered. Nothing was written. Put this installation's current keys folder there. If that is lost, "
        "run `relaine keys recover --trust FILE`, with its public keys. If the head was altered, run "
        "`relaine restore FILE`."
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
