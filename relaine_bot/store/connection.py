"""The thin layer between plain SQL and an engine. Driver errors end here."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol, Self

import aiosqlite

from relaine_bot.errors import RelaineError

Row = Sequence[Any]

# Short enough that a locked database is reported inside Slack's three seconds.
_LOCK_WAIT_SECONDS = 2.0


class StoreError(RelaineError):
    """The database could not be read or written."""


class Connection(Protocol):
    dialect: str

    async def fetch(self, sql: str, *values: object) -> list[Row]: ...

    async def execute(self, sql: str, *values: object) -> int:
        """Returns how many rows changed."""

    async def run_script(self, sql: str) -> None:
        """Run several statements inside the open transaction."""

    async def has_table(self, name: str) -> bool: ...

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
            driver = await aiosqlite.connect(path, isolation_level=None, timeout=_LOCK_WAIT_SECONDS)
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

    async def has_table(self, name: str) -> bool:
        return bool(await self.fetch("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?", name))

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


def marks(values: Sequence[object]) -> str:
    """Placeholders for a list of values. An empty list matches nothing."""
    return ", ".join("?" * len(values)) or "NULL"
