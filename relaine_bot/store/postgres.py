"""PostgreSQL, made to behave as SQLite does: one writer at a time, and text that is only bytes."""

import itertools
import re
import ssl
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Self

import asyncpg

from relaine_bot.errors import SettingsError
from relaine_bot.store.connection import LOCK_WAIT_SECONDS, ROWS_PER_BATCH, Locked, Row, StoreError

# "rela" and "ine!". Leases use the form with one number, which PostgreSQL keeps apart from this one.
_LOCK_CLASS, _LOCK_ID = 0x72656C61, 0x696E6521
WRITE_LOCK = f"SELECT pg_advisory_xact_lock({_LOCK_CLASS}, {_LOCK_ID})"

_CONNECT_SECONDS = 5
# Only for a server that has vanished without closing the connection.
_ANSWER_SECONDS = 60
# How long a writer may hold the lock in silence before it is taken to be frozen.
_SILENCE_SECONDS = 5

# Each statement must see what the last holder of the lock committed, whatever the server's default is.
_BEGIN_WRITE = f"""BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '{_SILENCE_SECONDS}s';
    SET LOCAL lock_timeout = '{LOCK_WAIT_SECONDS}s';
    {WRITE_LOCK}"""
# The timeout above does not run while a statement is half sent or its answer half read.
_END_SILENT_WRITER = f"""
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND classid = {_LOCK_CLASS} AND objid = {_LOCK_ID} AND objsubid = 2
      AND granted AND datname = current_database() AND wait_event_type = 'Client'
      AND state_change < clock_timestamp() - interval '{_SILENCE_SECONDS}s'"""

# PostgreSQL's text cannot hold NUL. JSON holds neither of these raw, so signed bytes are stored as they are.
_ESCAPES = str.maketrans({"\x00": "\x01\x01", "\x01": "\x01\x02"})
_ESCAPED = re.compile("\x01([\x01\x02])")

CONNECT_DIRECTLY = "Give the address of the server itself, since Relaine needs sessions of its own"
_FORM_OF_A_URL = (
    "It looks like postgresql://USER:PASSWORD@HOST:5432/NAME, "
    "and any @ : / ? # or % in the password is percent-encoded."
)
_NAME_AN_AUTHORITY = (
    "Its sslmode checks the server's certificate, so add &sslrootcert=FILE, the authority's own."
)

_FAILURES = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)


class PostgresConnection:
    dialect = "postgres"

    def __init__(self, url: str, driver: asyncpg.Connection) -> None:
        self._url = url
        self._driver = driver

    @classmethod
    async def open(cls, url: str) -> Self:
        return cls(url, await connect(url))

    async def fetch(self, sql: str, *values: object) -> list[Row]:
        with translated():
            return [_loaded(row) for row in await self._driver.fetch(_numbered(sql), *_stored(values))]

    seek = fetch

    async def execute(self, sql: str, *values: object) -> int:
        with translated():
            count = (await self._driver.execute(_numbered(sql), *_stored(values))).rpartition(" ")[2]
        return int(count) if count.isdigit() else 0

    async def stream(self, sql: str) -> AsyncIterator[list[Row]]:
        await self.run_script(f"DECLARE streamed NO SCROLL CURSOR FOR {sql}")
        with translated():
            # Prepared afresh, since the cache would remember the columns of an earlier cursor.
            next_rows = await self._driver.prepare(f"FETCH {ROWS_PER_BATCH} FROM streamed")
            while rows := await next_rows.fetch():
                yield list(map(_loaded, rows))
        await self.run_script("CLOSE streamed")

    async def insert_many(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
        with translated():
            await self._driver.copy_records_to_table(table, columns=columns, records=map(_stored, rows))

    async def run_script(self, sql: str) -> None:
        with translated():
            await self._driver.execute(sql)

    async def tables(self) -> dict[str, list[str]]:
        sql = """SELECT table_name::text, array_agg(column_name::text ORDER BY ordinal_position)
                 FROM information_schema.columns WHERE table_schema = current_schema() GROUP BY 1"""
        return {row[0]: row[1] for row in await self.fetch(sql)}

    async def begin_write(self) -> None:
        try:
            await self._begin(_BEGIN_WRITE)
        except Locked:
            await self.rollback()
            with suppress(StoreError):
                await self.run_script(_END_SILENT_WRITER)
            raise

    async def begin_read(self) -> None:
        await self._begin("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def end_read_in_place(self) -> bool:
        return False

    async def commit(self) -> None:
        with translated():
            # After a failed statement, COMMIT rolls back and reports no error.
            if await self._driver.execute("COMMIT") != "COMMIT":
                raise StoreError("The database failed: the transaction was rolled back.")

    async def rollback(self) -> None:
        # Sent even if no transaction seems open: a cancelled BEGIN may still be on its way.
        try:
            await self.run_script("ROLLBACK")
        except StoreError:
            self._driver.terminate()

    async def close(self) -> None:
        self._driver.terminate()

    async def _begin(self, sql: str) -> None:
        """Between transactions nothing is at stake, so this is where a lost connection is replaced."""
        try:
            await self.run_script(sql)
        except Locked:
            raise
        except StoreError:
            self._driver.terminate()
            self._driver = await connect(self._url)
            await self.run_script(sql)


async def connect(url: str) -> asyncpg.Connection:
    """Its errors are worded here: the driver's and the server's quote parts of the URL, which is a secret."""
    try:
        # Compiling pays off for long queries, and Relaine has none.
        named = {"application_name": "relaine", "jit": "off"}
        return await asyncpg.connect(
            url, timeout=_CONNECT_SECONDS, command_timeout=_ANSWER_SECONDS, server_settings=named
        )
    except ssl.SSLCertVerificationError:
        cause = (
            "its certificate is not for that host, has expired, or was not signed by sslrootcert's authority"
        )
    except ssl.SSLError:
        cause = "TLS failed. Check that sslrootcert, sslcert and sslkey name PEM files"
    except (FileNotFoundError, PermissionError) as error:
        cause = (
            f"a file cannot be opened ({error.strerror}). Check any certificate, key or socket that the URL "
            "names, and that HOME is a folder which this user may enter, since ~/.postgresql is looked for"
        )
    except (ValueError, OverflowError, asyncpg.UndefinedObjectError) as error:
        advice = _NAME_AN_AUTHORITY if "root certificate" in str(error) else _FORM_OF_A_URL
        raise SettingsError(f"RELAINE_DATABASE_URL cannot be used. {advice}") from None
    except asyncpg.ProtocolViolationError:
        cause = f"it refused the connection, as a pooler does. {CONNECT_DIRECTLY}"
    except asyncpg.InvalidAuthorizationSpecificationError:
        cause = "it refused the user or the password"
    except asyncpg.InvalidCatalogNameError:
        cause = "it has no database of that name"
    except asyncpg.TooManyConnectionsError:
        cause = "it has too many connections"
    except asyncpg.CannotConnectNowError:
        cause = "it is starting or stopping"
    except _FAILURES as error:
        lacks_tls = "rejected SSL upgrade" in str(error)
        cause = "it does not offer TLS" if lacks_tls else f"it cannot be reached ({type(error).__name__})"
    raise StoreError(f"The PostgreSQL server in RELAINE_DATABASE_URL cannot be used: {cause}.")


@contextmanager
def translated() -> Iterator[None]:
    """Never chained, and never with the details, which quote rows."""
    try:
        yield
    except asyncpg.LockNotAvailableError:
        raise Locked from None
    except (asyncpg.DataError, TypeError, OverflowError):
        raise StoreError("The database failed: a value does not fit its column.") from None
    except asyncpg.PostgresError as error:
        raise StoreError(f"The database failed: {error.args[0]}.") from None
    except _FAILURES:
        raise StoreError("The database failed: the connection was lost.") from None


@lru_cache(maxsize=512)
def _numbered(sql: str) -> str:
    numbers = itertools.count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql)


def _stored(values: Row) -> list[object]:
    return [
        value.translate(_ESCAPES) if isinstance(value, str) and ("\0" in value or "\1" in value) else value
        for value in values
    ]


def _loaded(row: asyncpg.Record) -> Row:
    return tuple([_unescaped(value) if type(value) is str and "\1" in value else value for value in row])


def _unescaped(text: str) -> str:
    return _ESCAPED.sub(lambda match: chr(ord(match[1]) - 1), text)
