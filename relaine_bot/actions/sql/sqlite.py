"""The operator's SQLite file. Everything happens on the session's own thread."""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from operator import methodcaller
from pathlib import Path
from typing import TypeVar

from relaine_bot.actions.sql.session import (
    CREATE_RECEIPTS,
    IS_OURS,
    LOCK_WAIT_SECONDS,
    OUR_TABLES,
    ROWS_KEPT,
    Lost,
    Mode,
    Rejected,
    Reply,
    Unavailable,
    as_row,
    as_text,
)
from relaine_bot.actions.sql.statements import Statement
from relaine_bot.evidence import JsonObject

Result = TypeVar("Result")

_STEPS_BETWEEN_LOOKS = 10_000
_PASSING = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_CANTOPEN)
_BROKEN = (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL)


class SqliteSession:
    def __init__(self, path: Path, seconds: float) -> None:
        self._path, self._lock_wait = path, min(LOCK_WAIT_SECONDS, seconds / 2)
        self._thread = ThreadPoolExecutor(1, "sql")
        self._db: sqlite3.Connection
        self._is_closed = False

    async def begin(self, mode: Mode) -> None:
        await self._on_thread(lambda: self._begin(mode))

    async def run(self, statement: Statement, params: JsonObject, limit: int) -> Reply:
        return await self._on_thread(lambda: self._run(statement, params, limit))

    async def read(self, query: Statement, params: JsonObject, limit: int) -> list[JsonObject]:
        def read() -> list[JsonObject]:
            self._db.execute("PRAGMA query_only = ON")
            rows = self._run(query, params, limit).rows
            self._db.execute("PRAGMA query_only = OFF")
            return rows

        return await self._on_thread(read)

    async def prepare(self, statement: Statement) -> None:
        sql, nothing = statement.marked("?" * len(statement.names)), [None] * len(statement.names)
        await self._on_thread(lambda: self._db.execute(f"EXPLAIN {sql}", nothing).close())

    async def misfits(self, statement: Statement, params: JsonObject) -> dict[str, str]:
        return {}  # Its parameters have no types.

    async def make_receipts(self) -> None:
        await self._on_thread(lambda: self._db.execute(CREATE_RECEIPTS).close())

    async def commit(self) -> None:
        await self._on_thread(lambda: self._db.commit())

    def close(self) -> None:
        self._is_closed = True
        self._thread.submit(self._disconnect)
        self._thread.shutdown(wait=False)

    def _disconnect(self) -> None:
        if hasattr(self, "_db"):
            self._db.close()

    def _begin(self, mode: Mode) -> None:
        try:
            names = self._path.stat().st_nlink
        except OSError as error:
            raise Unavailable(f"{self._path} cannot be opened: {error.strerror}.") from None
        # Each name would get a journal of its own, so even to open it could damage it, or hide whose it is.
        if names > 1 and self._path.is_file():
            raise Rejected(f"{self._path} has a second name, a hard link, and SQLite is not safe with one.")
        uri = f"{self._path.as_uri()}?mode=rw"
        db = self._db = sqlite3.connect(uri, self._lock_wait, isolation_level=None, uri=True)
        db.text_factory = methodcaller("decode", "utf-8", "replace")
        db.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        db.set_progress_handler(lambda: self._is_closed, _STEPS_BETWEEN_LOOKS)
        if set(OUR_TABLES) <= {name for [name] in db.execute("SELECT name FROM sqlite_master")}:
            raise Rejected(IS_OURS)
        db.execute("PRAGMA foreign_keys = ON")
        db.execute("PRAGMA synchronous = FULL")
        db.execute("BEGIN" if mode == "read" else "BEGIN IMMEDIATE")

    def _run(self, statement: Statement, params: JsonObject, limit: int) -> Reply:
        given = (params.get(name) for name in statement.names)
        values = [as_text(value) if isinstance(value, dict | list) else value for value in given]
        before = self._db.total_changes
        with closing(self._db.execute(statement.marked("?" * len(values)), values)) as cursor:
            columns = [column[0] for column in cursor.description or ()]
            rows = [as_row(columns, row) for row in cursor.fetchmany(min(limit + 1, ROWS_KEPT))]
            returned = len(rows) + sum(1 for _ in islice(cursor, limit + 1 - len(rows)))
        if not (with_triggers := self._db.total_changes - before):
            return Reply(returned, rows)
        # The driver counts nothing after WITH. On a view, the triggers make all the changes.
        [[own]] = self._db.execute("SELECT changes()")
        return Reply(own or with_triggers, rows)

    async def _on_thread(self, work: Callable[[], Result]) -> Result:
        try:
            return await asyncio.wrap_future(self._thread.submit(work))
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            kind = Unavailable if code in _PASSING else Lost if code in _BROKEN else Rejected
            raise kind(str(error)) from None
