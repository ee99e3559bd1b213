"""The operator's PostgreSQL. A value travels as text, and the server reads it as its column's type."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal

import asyncpg
from asyncpg.transaction import Transaction

from relaine_bot.actions.sql.session import (
    CREATE_RECEIPTS,
    IS_OURS,
    LOCK_WAIT_SECONDS,
    OUR_TABLES,
    RECEIPTS,
    ROWS_KEPT,
    Lost,
    Mode,
    Overtaken,
    Rejected,
    Reply,
    Unavailable,
    as_row,
    as_text,
)
from relaine_bot.actions.sql.statements import Statement
from relaine_bot.evidence import JsonObject

_CONNECT_SECONDS = 5.0
_IS_OURS = """SELECT 1 FROM pg_catalog.pg_class WHERE relname = ANY($1)
              GROUP BY relnamespace HAVING count(*) = cardinality($1)"""
# Beneath any domain and with no length, since a cast would cut a long value where the column refuses it.
_TYPE_NAMES = """
    WITH RECURSIVE beneath(place, type) AS (
        SELECT place, type FROM unnest($1::oid[]) WITH ORDINALITY AS given(type, place)
        UNION ALL SELECT place, typbasetype FROM beneath JOIN pg_type ON oid = type WHERE typtype = 'd')
    SELECT format_type(type, -1) FROM beneath JOIN pg_type ON oid = type WHERE typtype <> 'd'
    ORDER BY place"""
_JSON = ("json", "jsonb")
_BUSY = (asyncpg.LockNotAvailableError, asyncpg.InsufficientResourcesError)
_CANNOT_LOCK = (
    asyncpg.FeatureNotSupportedError,
    asyncpg.InsufficientPrivilegeError,
    asyncpg.WrongObjectTypeError,
)
_FAILURES = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)
_WHY_NOT = {
    asyncpg.InvalidAuthorizationSpecificationError: "it refused the user or the password",
    asyncpg.InvalidCatalogNameError: "it has no database of that name",
    asyncpg.TooManyConnectionsError: "it has too many connections",
    asyncpg.CannotConnectNowError: "it is starting or stopping",
    ValueError: "its URL, or a file that the URL names, is not right",
}


class PostgresSession:
    def __init__(self, url: str, seconds: float) -> None:
        self._url, self._seconds = url, seconds
        self._db: asyncpg.Connection
        self._transaction: Transaction
        self._is_guarded = False

    async def begin(self, mode: Mode) -> None:
        await self._connect()
        self._is_guarded, whole = mode == "guarded", round(self._seconds * 1000) + 1000
        with _translated():
            self._transaction = self._db.transaction(
                isolation="serializable" if self._is_guarded else "read_committed", readonly=mode == "read"
            )
            await self._transaction.start()
            # So that the server lets go of the locks of a process that has vanished.
            await self._db.execute(f"""
                SET LOCAL statement_timeout = {whole};
                SET LOCAL idle_in_transaction_session_timeout = {whole};
                SET LOCAL lock_timeout = {max(1, round(min(LOCK_WAIT_SECONDS, self._seconds / 2) * 1000))};
                SET LOCAL standard_conforming_strings = on""")
            if await self._db.fetchval(_IS_OURS, OUR_TABLES):
                raise Rejected(IS_OURS)
            for name in _JSON:
                await self._db.set_type_codec(name, schema="pg_catalog", encoder=str, decoder=json.loads)
            await self._db.set_type_codec("interval", schema="pg_catalog", encoder=str, decoder=str)

    async def run(self, statement: Statement, params: JsonObject, limit: int) -> Reply:
        with _translated():
            return await self._run(*await self._bound(statement, params), limit)

    async def read(self, query: Statement, params: JsonObject, limit: int) -> list[JsonObject]:
        with _translated():
            sql, values = await self._bound(query, params)
            await self._db.execute("SAVEPOINT preview; SET LOCAL transaction_read_only = on")
            reply = await self._run(sql, values, limit)
            await self._db.execute("ROLLBACK TO preview")
            if self._is_guarded:
                # It fails if a row has moved since the transaction began. A total has no rows to lock.
                with suppress(*_CANNOT_LOCK):
                    async with self._db.transaction():
                        await self._db.execute(f"SELECT FROM ({sql}) AS preview FOR SHARE", *values)
            return reply.rows

    async def prepare(self, statement: Statement) -> None:
        with _translated():
            await self._types(statement)

    async def misfits(self, statement: Statement, params: JsonObject) -> dict[str, str]:
        found = {}
        with _translated():
            for name, wanted in zip(statement.names, await self._types(statement), strict=True):
                try:
                    async with self._db.transaction():
                        await self._db.execute(f"SELECT $1::text::{wanted}", _text(params.get(name), wanted))
                except asyncpg.DataError:
                    found[name] = wanted
        return found

    async def make_receipts(self) -> None:
        with _translated():
            # Looked for first, since IF NOT EXISTS takes the right to create it.
            if not await self._db.fetchval("SELECT to_regclass($1) IS NOT NULL", RECEIPTS):
                await self._db.execute(
                    f"SELECT pg_advisory_xact_lock(hashtext('{RECEIPTS}')); {CREATE_RECEIPTS}"
                )

    async def commit(self) -> None:
        with _translated():
            await self._transaction.commit()

    def close(self) -> None:
        if hasattr(self, "_db"):
            self._db.terminate()

    async def _connect(self) -> None:
        """Its errors are worded here, since the driver's quote parts of the URL."""
        seconds, named = min(_CONNECT_SECONDS, self._seconds / 2), {"application_name": "relaine action"}
        try:
            self._db = await asyncpg.connect(self._url, timeout=seconds, server_settings=named)
        except (*_FAILURES, ValueError, OverflowError) as error:
            known = (why for kind, why in _WHY_NOT.items() if isinstance(error, kind))
            why = next(known, f"it cannot be reached ({type(error).__name__})")
            raise Unavailable(f"The PostgreSQL server cannot be used: {why}.") from None

    async def _types(self, statement: Statement) -> list[str]:
        numbered = statement.marked(f"${number}" for number, _ in enumerate(statement.names, 1))
        wanted = (await self._db.prepare(numbered)).get_parameters()
        return [row[0] for row in await self._db.fetch(_TYPE_NAMES, [each.oid for each in wanted])]

    async def _bound(self, statement: Statement, params: JsonObject) -> tuple[str, list[str | None]]:
        types = await self._types(statement)
        sql = statement.marked(f"(${number}::text::{wanted})" for number, wanted in enumerate(types, 1))
        return sql, [_text(params.get(name), kind) for name, kind in zip(statement.names, types, strict=True)]

    async def _run(self, sql: str, values: list[str | None], limit: int) -> Reply:
        prepared = await self._db.prepare(sql)
        if columns := [column.name for column in prepared.get_attributes()]:
            cursor = await prepared.cursor(*values)
            records = await cursor.fetch(min(limit + 1, ROWS_KEPT))
            more = await cursor.forward(limit + 1 - ROWS_KEPT) if ROWS_KEPT == len(records) <= limit else 0
            return Reply(len(records) + more, [as_row(columns, tuple(record)) for record in records])
        await prepared.fetch(*values)
        count = (prepared.get_statusmsg() or "").rpartition(" ")[2]
        return Reply(int(count) if count.isdigit() else 0, [])


def _text(value: object, wanted: str) -> str | None:
    if value is None:
        return None
    if wanted in _JSON:
        return as_text(value)
    if isinstance(value, list) and wanted.endswith("[]"):
        return "{" + ",".join(_element(item, wanted) for item in value) + "}"
    if isinstance(value, float):
        # By its shortest spelling, so 0.1 is a tenth, and 25.0 fits an integer.
        return f"{Decimal(repr(value)):f}".removesuffix(".0")
    return value if isinstance(value, str) else as_text(value)


def _element(item: object, array: str) -> str:
    kind = array.removesuffix("[]")
    if isinstance(item, list) and kind not in _JSON:
        return str(_text(item, array))
    text = _text(item, kind)
    return "NULL" if text is None else '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


@contextmanager
def _translated() -> Iterator[None]:
    """Never chained, and never with the details, which quote whole rows."""
    try:
        yield
    except (asyncpg.SerializationError, asyncpg.DeadlockDetectedError) as error:
        raise Overtaken(error.args[0]) from None
    except _BUSY as error:
        raise Unavailable(error.args[0]) from None
    except _FAILURES as error:
        # Classes 08 and 57 are of the line and of the server's stopping, which may follow a commit.
        if isinstance(error, asyncpg.PostgresError) and error.sqlstate[:2] not in ("08", "57", "58", "XX"):
            raise Rejected(error.args[0]) from None
        raise Lost("The connection to the database was lost.") from None
    except (ValueError, OverflowError, RecursionError):
        raise Rejected("A column holds a value that Relaine cannot read. Cast it to text.") from None
