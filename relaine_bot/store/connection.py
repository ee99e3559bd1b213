"""The thin layer between plain SQL and an engine. Driver errors end here."""

import sqlite3
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any, Protocol, Self

import aiosqlite

from relaine_bot.errors import RelaineError

Row = Sequence[Any]

# Short enough that a locked database is reported inside Slack's three seconds.
LOCK_WAIT_SECONDS = 2.0
ROWS_PER_BATCH = 500


class StoreError(RelaineError):
    """The database could not be read or written."""


class Connection(Protocol):
    dialect: str

    async def fetch(self, sql: str, *values: object) -> list[Row]: ...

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

    async def commit(self) -> None: ...

    async def rollback(self) -> None:
        """Does nothing where no transaction is open."""

    async def close(self) -> None: ...


class SqliteConnection:
    dialect = "sqlite"

    def __init__(self, connection: aiosqlite.Connection) -> None:
        self._connection = connection

    @classmethod
    async def open(cls, path: Path) -> Self:
        with _translated():
            driver = await aiosqlite.connect(path, isolation_level=None, timeout=LOCK_WAIT_SECONDS)
        # Damaged text should fail verification, which names it, rather than fail to load.
        driver.text_factory = lambda raw: raw.decode(errors="replace")
        connection = cls(driver)
        try:
            await connection.fetch("PRAGMA journal_mode = WAL")
            await connection.fetch("PRAGMA synchronous = FULL")
        except BaseException:
            # Its thread would otherwise keep the process alive.
            await connection.close()
            raise
        return connection

    async def fetch(self, sql: str, *values: object) -> list[Row]:
        with _translated():
            return list(await self._connection.execute_fetchall(sql, values))

    async def execute(self, sql: str, *values: object) -> int:
        with _translated():
            return (await self._connection.execute(sql, values)).rowcount

    async def run_script(self, sql: str) -> None:
        # The driver's executescript would commit first, and so let go of the write lock.
        statement = ""
        for line in sql.splitlines(keepends=True):
            statement += line
            if sqlite3.complete_statement(statement):
                await self.execute(statement)
                statement = ""

    async def stream(self, sql: str) -> AsyncIterator[list[Row]]:
        with _translated():
            cursor = await self._connection.execute(sql)
            while rows := await cursor.fetchmany(ROWS_PER_BATCH):
                yield list(rows)

    async def insert_many(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
        with _translated():
            sql = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks(columns)})"
            await self._connection.executemany(sql, rows)

    async def tables(self) -> dict[str, list[str]]:
        sql = """SELECT t.name, group_concat(c.name) FROM sqlite_master AS t, pragma_table_info(t.name) AS c
                 WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%' GROUP BY 1"""
        return {table: columns.split(",") for table, columns in await self.fetch(sql)}

    async def begin_write(self) -> None:
        # A deferred transaction that later needs the lock fails at once instead of waiting for it.
        await self.execute("BEGIN IMMEDIATE")

    async def begin_read(self) -> None:
        await self.execute("BEGIN")

    async def commit(self) -> None:
        await self.execute("COMMIT")

    async def rollback(self) -> None:
        with _translated():
            await self._connection.rollback()

    async def close(self) -> None:
        await self._connection.close()


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise StoreError(f"The database failed: {error}.") from error
    except (UnicodeEncodeError, OverflowError):
        raise StoreError("The database failed: a value does not fit its column.") from None


@asynccontextmanager
async def writing(connection: Connection) -> AsyncIterator[None]:
    """A transaction that commits unless its body raises."""
    try:
        await connection.begin_write()
        yield
        await connection.commit()
    except BaseException:
        await connection.rollback()
        raise


def marks(values: Sequence[object]) -> str:
    """Placeholders for a list of values. An empty list matches nothing."""
    return ", ".join("?" * len(values)) or "NULL"
