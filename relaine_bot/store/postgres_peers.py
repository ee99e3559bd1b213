"""Replicas meet in one PostgreSQL session each, which holds their leases and hears their news.

The server ends the session of a replica that dies or falls silent, and its leases end with it.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import asyncpg

from relaine_bot.errors import RelaineError, SettingsError
from relaine_bot.store.connection import Connection
from relaine_bot.store.peers import OthersRunning, Peers, UnderMaintenance, job_number
from relaine_bot.store.postgres import CONNECT_DIRECTLY, connect, translated

_CHANNEL = "relaine"
_PRESENCE = job_number("presence")
# "rule". Each replica holds a lock of this class, numbered after its rulebook.
_RULES = 0x72756C65
_HEARTBEAT_SECONDS = 1.0
_SILENCE_SECONDS = 10
_ECHO_SECONDS = 5.0
# The second is for a replica whose socket has filled with news that it does not read.
_END_WHEN_SILENT = f"""SET idle_session_timeout = '{_SILENCE_SECONDS}s';
    SET tcp_user_timeout = '{_SILENCE_SECONDS}s'"""


class PostgresPeers(Peers):
    def __init__(self, url: str) -> None:
        super().__init__()
        self._url = url
        self._name = secrets.token_hex(8)
        self._session: asyncpg.Connection | None = None
        self._one_at_a_time = asyncio.Lock()
        self._rules: int | None = None

    @asynccontextmanager
    async def present(self) -> AsyncIterator[None]:
        await require_own_sessions(self._url)
        heartbeat = asyncio.create_task(self._beat())
        try:
            await self._holds("TRUE")
            yield
        finally:
            heartbeat.cancel()
            await asyncio.wait([heartbeat])
            if self._session:
                await _leave(self._session)

    @asynccontextmanager
    async def lease(self, job: str) -> AsyncIterator[bool]:
        is_held = await self._holds(f"pg_try_advisory_lock({job_number(job)})")
        try:
            yield is_held
        finally:
            if is_held:
                with suppress(RelaineError):  # Then the session is gone, and the lease with it.
                    await self._holds(f"pg_advisory_unlock({job_number(job)})")

    async def announce(self, transaction: Connection) -> None:
        await transaction.run_script(f"NOTIFY {_CHANNEL}, '{self._name}'")

    def start_serving(self) -> bool:
        # A replica that has lost its session may still be in the middle of a call.
        return False

    async def hold_rules(self, digest: str) -> None:
        lock = f"pg_try_advisory_lock_shared({_RULES}, {_rules_number(digest)})"
        unlock = f"pg_advisory_unlock_shared({_RULES}, {self._rules or 0}) IS NOT NULL"
        with suppress(RelaineError):  # Then the next session takes the lock as it joins.
            await self._holds(f"{unlock} AND {lock}")
        self._rules = _rules_number(digest)

    async def any_holds_other_rules(self, digest: str) -> bool:
        held = f"""SELECT FROM pg_locks JOIN pg_database ON oid = database
                   WHERE datname = current_database() AND classid = {_RULES} AND objsubid = 2"""
        return await self._holds(f"EXISTS ({held} AND objid <> {_rules_number(digest)})")

    async def _beat(self) -> None:
        while True:
            await asyncio.sleep(_HEARTBEAT_SECONDS)
            with suppress(RelaineError):
                await self._holds("TRUE")

    async def _holds(self, condition: str) -> bool:
        async with self._one_at_a_time:
            try:
                with translated():
                    if self._session is None or self._session.is_closed():
                        self._session = await connect(self._url)
                        await self._join(self._session)
                    return await _is_true(self._session, condition)
            except RelaineError:
                if self._session:
                    self._session.terminate()
                raise

    async def _join(self, session: asyncpg.Connection) -> None:
        await session.execute(_END_WHEN_SILENT)
        if not await _is_true(session, f"pg_try_advisory_lock_shared({_PRESENCE})"):
            raise UnderMaintenance
        await session.add_listener(_CHANNEL, self._hear)
        if self._rules is not None:
            await session.execute(f"SELECT pg_advisory_lock_shared({_RULES}, {self._rules})")

    def _hear(self, session: object, pid: int, channel: str, sender: object) -> None:
        if sender != self._name:
            self.on_news()


@asynccontextmanager
async def only_replica(url: str) -> AsyncIterator[None]:
    """No replica is running, and none can start."""
    await require_own_sessions(url)
    session = await connect(url)
    try:
        with translated():
            if not await _is_true(session, f"pg_try_advisory_lock({_PRESENCE})"):
                raise OthersRunning
        yield
    finally:
        await _leave(session)


async def require_own_sessions(url: str) -> None:
    """A pooler that lends a session for each transaction loses news, and mixes up replicas' locks."""
    channel, heard = f"{_CHANNEL}_{secrets.token_hex(8)}", asyncio.Event()
    async with AsyncExitStack() as stack:
        stack.callback((listener := await connect(url)).terminate)
        stack.callback((speaker := await connect(url)).terminate)
        # A borrowed session may also hold another client's prepared statements, or lack this one's.
        shared = (asyncpg.DuplicatePreparedStatementError, asyncpg.InvalidSQLStatementNameError)
        with translated(), suppress(*shared):
            await listener.add_listener(channel, lambda *_: heard.set())
            await speaker.execute(f"NOTIFY {channel}")
            with suppress(TimeoutError):
                await asyncio.wait_for(heard.wait(), _ECHO_SECONDS)
    if not heard.is_set():
        raise SettingsError(
            f"RELAINE_DATABASE_URL leads to a transaction pooler: LISTEN hears nothing. {CONNECT_DIRECTLY}."
        )


def _rules_number(digest: str) -> int:
    return int(digest[:7], 16)


async def _leave(session: asyncpg.Connection) -> None:
    """Unlocks first, because the server notices a closed connection a moment late."""
    with suppress(RelaineError), translated():
        await session.execute("SELECT pg_advisory_unlock_all()", timeout=_HEARTBEAT_SECONDS)
    session.terminate()


async def _is_true(session: asyncpg.Connection, condition: str) -> bool:
    # One message, where a prepared statement takes two, between which the server's timeout does not run.
    return await session.execute(f"SELECT WHERE {condition}") == "SELECT 1"
