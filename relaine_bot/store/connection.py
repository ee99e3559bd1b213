"""The thin layer between plain SQL and an engine. Driver errors end here."""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from operator import methodcaller
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

import aiosqlite

from relaine_bot.errors import RelaineError

Row = Sequence[Any]
Result = TypeVar("Result")

# Short enough that a locked database is reported inside Slack's three seconds.
LOCK_WAIT_SECONDS = 2.0
_SET_UP_WAIT_SECONDS = 60
ROWS_PER_BATCH = 500
_FEW = 200

_PRAGMAS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    -- Not every build's default. Erased words then mostly go at once, ahead of `wiping`.
    PRAGMA secure_delete = ON;
    -- What a savepoint may have to undo would otherwise spill into a file.
    PRAGMA temp_store = MEMORY;
    -- A step touches some thirty pages, so the default would checkpoint every ten approvals.
    PRAGMA wal_autocheckpoint = 4000;
"""


class StoreError(RelaineError):
    """The database could not be read or written."""


class Locked(StoreError):
    """Another writer held the lock for too long."""

    def __init__(self) -> None:
        super().__init__("The database failed: database is locked.")


class Connection(Protocol):
    dialect: str

    async def fetch(self, sql: str, *values: object) -> list[Row]: ...

    async def seek(self, sql: str, *values: object) -> list[Row]:
        """As `fetch`, for a few rows that an index leads straight to, however long the history is."""

    async def execute(self, sql: str, *values: object) -> int:
        """Returns how many rows changed."""

    async def run_script(self, sql: str) -> None:
        """Run several statements inside the open transaction."""

    def stream(self, sql: str) -> AsyncIterator[list[Row]]:
        """The rows of a long query a batch at a time, inside the open transaction."""

    async def insert_many(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None: ...

    async def tables(self) -> dict[str, list[str]]:
        """Each table's columns."""

    async def begin_write(self) -> None:
        """Start a transaction that holds the one write lock."""

    async def begin_read(self) -> None:
        """Start a transaction that sees one moment of the database."""

    def end_read_in_place(self) -> bool:
        """False where that would have to wait, and `rollback` must do it."""

    async def commit(self) -> None: ...

    async def rollback(self) -> None:
        """Does nothing where no transaction is open."""

    async def close(self) -> None: ...


class Table:
    """Named queries on one connection."""

    def __init__(self, connection: Connection) -> None:
        self._db = connection


class SqliteConnection:
    """Whatever may wait or take long runs on the connection's thread: a held lock, a commit, a search.

    A step's other statements take microseconds, far less than a trip to that thread, so they run in place.
    """

    dialect = "sqlite"

    def __init__(self, direct: sqlite3.Connection, threaded: aiosqlite.Connection) -> None:
        self._direct = direct
        self._threaded = threaded
        # It stays true after a cancelled caller, whose statement may still be running.
        self._is_thread_busy = False

    @classmethod
    async def open(cls, path: Path) -> Self:
        with _Translated():
            direct = sqlite3.connect(
                path, isolation_level=None, timeout=LOCK_WAIT_SECONDS, check_same_thread=False
            )
        # Damaged text should fail verification, which names it, rather than fail to load.
        direct.text_factory = methodcaller("decode", "utf-8", "replace")
        connection = cls(direct, await aiosqlite.Connection(lambda: direct, ROWS_PER_BATCH))
        try:
            await _patiently(lambda: connection.run_script(_PRAGMAS))
        except BaseException:
            # Its thread would otherwise keep the process alive.
            await connection.close()
            raise
        return connection

    async def fetch(self, sql: str, *values: object) -> list[Row]:
        return list(await self._on_thread(self._threaded.execute_fetchall(sql, values)))

    async def seek(self, sql: str, *values: object) -> list[Row]:
        if not self._can_run_in_place:
            return await self.fetch(sql, *values)
        with _Translated():
            return self._direct.execute(sql, values).fetchall()

    async def execute(self, sql: str, *values: object) -> int:
        if not self._can_run_in_place:
            return (await self._on_thread(self._threaded.execute(sql, values))).rowcount
        with _Translated():
            return self._direct.execute(sql, values).rowcount

    async def run_script(self, sql: str) -> None:
        # The driver's executescript would commit first, and so let go of the write lock.
        statement = ""
        for line in sql.splitlines(keepends=True):
            statement += line
            if sqlite3.complete_statement(statement):
                await self.fetch(statement)
                statement = ""

    async def stream(self, sql: str) -> AsyncIterator[list[Row]]:
        cursor = await self._on_thread(self._threaded.execute(sql))
        while rows := await self._on_thread(cursor.fetchmany(ROWS_PER_BATCH)):
            yield list(rows)

    async def insert_many(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
        sql = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks(columns)})"
        await self._on_thread(self._threaded.executemany(sql, rows))

    async def tables(self) -> dict[str, list[str]]:
        sql = """SELECT t.name, group_concat(c.name) FROM sqlite_master AS t, pragma_table_info(t.name) AS c
                 WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%' GROUP BY 1"""
        return {table: columns.split(",") for table, columns in await self.fetch(sql)}

    async def begin_write(self) -> None:
        # A deferred transaction that later needs the lock fails at once instead of waiting for it.
        if self._is_thread_busy or not self._begin_without_waiting():
            await self.fetch("BEGIN IMMEDIATE")

    async def begin_read(self) -> None:
        if self._is_thread_busy:
            await self.fetch("BEGIN")
        else:
            with _Translated():
                self._direct.execute("BEGIN")

    def end_read_in_place(self) -> bool:
        if not self._is_thread_busy:
            with suppress(sqlite3.Error):
                self._direct.rollback()
                return True
        return False

    async def commit(self) -> None:
        await self.fetch("COMMIT")

    async def rollback(self) -> None:
        if self._is_thread_busy:
            await self._on_thread(self._threaded.rollback())
        else:
            with _Translated():
                self._direct.rollback()

    async def close(self) -> None:
        await self._threaded.close()

    @property
    def _can_run_in_place(self) -> bool:
        """Outside a transaction, a statement would take its own lock and make its own commit."""
        return not self._is_thread_busy and self._direct.in_transaction

    def _begin_without_waiting(self) -> bool:
        self._direct.execute("PRAGMA busy_timeout = 0")
        with suppress(sqlite3.Error):  # The attempt on the thread waits, and reports.
            self._direct.execute("BEGIN IMMEDIATE")
        self._direct.execute(f"PRAGMA busy_timeout = {LOCK_WAIT_SECONDS * 1000:.0f}")
        return self._direct.in_transaction

    async def _on_thread(self, call: Awaitable[Result]) -> Result:
        self._is_thread_busy = True
        with _Translated():
            result = await call
        self._is_thread_busy = False
        return result


class _Translated:
    """A class, since a generator would cost more than most of the statements that it wraps."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, sqlite3.Error):
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise Locked from error
            raise StoreError(f"The database failed: {error}.") from error
        if isinstance(error, UnicodeEncodeError | OverflowError):
            raise StoreError("The database failed: a value does not fit its column.") from None


@asynccontextmanager
async def writing(connection: Connection) -> AsyncIterator[None]:
    """For setting up: a transaction that commits unless its body raises."""
    try:
        await _patiently(connection.begin_write)
        yield
        await connection.commit()
    except BaseException:
        await connection.rollback()
        raise


async def _patiently(take_lock: Callable[[], Awaitable[None]]) -> None:
    """No click waits on a start, so it can wait for another process that is setting up too."""
    deadline = time.monotonic() + _SET_UP_WAIT_SECONDS
    while time.monotonic() < deadline:
        with suppress(Locked):
            return await take_lock()
        await asyncio.sleep(0.05)
    raise Locked


def marks(values: Sequence[object]) -> str:
    """Placeholders for a list of values. An empty list matches nothing."""
    return ", ".join("?" * len(values)) or "NULL"


async def few(connection: Connection, sql: str, *values: object) -> list[Any] | None:
    """The first column of a query's rows, or None if there are more than a few.

    A page is quick to fill from the newest rows for someone who may see much. For someone who may see
    little, that would search the whole history, so their lookups start from these.
    """
    rows = await connection.fetch(f"{sql} LIMIT {_FEW + 1}", *values)
    return [row[0] for row in rows] if len(rows) <= _FEW else None
