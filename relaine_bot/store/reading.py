"""Read-only access. Each reader has a connection of its own and sees one moment of the database."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from relaine_bot.store.agents import Agents
from relaine_bot.store.archive import Archive
from relaine_bot.store.chains import Chains
from relaine_bot.store.connection import Connection
from relaine_bot.store.events import Events
from relaine_bot.store.outbox import Cards, Outbox
from relaine_bot.store.proposals import Proposals
from relaine_bot.store.purchases import Purchases
from relaine_bot.store.statistics import Statistics
from relaine_bot.store.tasks import Tasks
from relaine_bot.store.timers import Timers

Connect = Callable[[], Awaitable[Connection]]

_READERS = 4


class Tables:
    def __init__(self, connection: Connection) -> None:
        self.chains = Chains(connection)
        self.archive = Archive(connection)
        self.proposals = Proposals(connection)
        self.events = Events(connection)
        self.tasks = Tasks(connection)
        self.purchases = Purchases(connection)
        self.agents = Agents(connection)
        self.timers = Timers(connection)
        self.outbox = Outbox(connection)
        self.cards = Cards(connection)
        self.statistics = Statistics(connection)


class Database:
    def __init__(self, idle: asyncio.Queue[Connection]) -> None:
        self._idle = idle
        self._tables: dict[Connection, Tables] = {}

    @asynccontextmanager
    async def read(self) -> AsyncIterator[Tables]:
        connection = await self._idle.get()
        try:
            await connection.begin_read()
            if connection not in self._tables:
                self._tables[connection] = Tables(connection)
            yield self._tables[connection]
        finally:
            # Shielded, or a cancelled reader would hand on a connection that is stuck in the past.
            await asyncio.shield(self._release(connection))

    async def _release(self, connection: Connection) -> None:
        try:
            await connection.rollback()
        finally:
            self._idle.put_nowait(connection)


@asynccontextmanager
async def connected(connect: Connect) -> AsyncIterator[Connection]:
    connection = await connect()
    try:
        yield connection
    finally:
        await connection.close()


@asynccontextmanager
async def open_database(connect: Connect) -> AsyncIterator[Database]:
    idle: asyncio.Queue[Connection] = asyncio.Queue()
    async with AsyncExitStack() as stack:
        for _ in range(_READERS):
            idle.put_nowait(await stack.enter_async_context(connected(connect)))
        yield Database(idle)
