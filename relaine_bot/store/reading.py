"""Read-only access. Each reader has a connection of its own and sees one moment of the database."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from relaine_bot.store.agents import Agents
from relaine_bot.store.archive import Archive
from relaine_bot.store.chains import Chains
from relaine_bot.store.connection import Connection
from relaine_bot.store.events import Events
from relaine_bot.store.grants import Grants
from relaine_bot.store.held import Held
from relaine_bot.store.hidden import HiddenValues
from relaine_bot.store.migrate import outstanding
from relaine_bot.store.outbox import Cards, Outbox
from relaine_bot.store.pings import Pings
from relaine_bot.store.presence import Homes, Presses
from relaine_bot.store.proposals import Proposals
from relaine_bot.store.purchases import Purchases
from relaine_bot.store.retention import Retention
from relaine_bot.store.rulebooks import Rulebooks
from relaine_bot.store.statistics import Statistics
from relaine_bot.store.timers import Timers

Connect = Callable[[], Awaitable[Connection]]

_READERS = 4


class Tables:
    def __init__(self, connection: Connection, *, is_upgraded: bool = True) -> None:
        """A database of the first release can be read and checked before it is upgraded."""
        self.connection = connection
        self.is_upgraded = is_upgraded
        self.chains = Chains(connection)
        self.archive = Archive(connection)
        self.proposals = Proposals(connection)
        self.events = Events(connection)
        self.rulebooks = Rulebooks(connection)
        self.purchases = Purchases(connection)
        self.agents = Agents(connection)
        self.grants = Grants(connection)
        self.timers = Timers(connection)
        self.outbox = Outbox(connection)
        self.cards = Cards(connection)
        self.held = Held(connection)
        self.hidden = HiddenValues(connection)
        self.homes = Homes(connection)
        self.pings = Pings(connection)
        self.presses = Presses(connection)
        self.retention = Retention(connection)
        self.statistics = Statistics(connection)


class Database:
    def __init__(self, idle: asyncio.Queue[Tables]) -> None:
        self._idle = idle

    @asynccontextmanager
    async def read(self) -> AsyncIterator[Tables]:
        tables = await self._idle.get()
        try:
            await tables.connection.begin_read()
            yield tables
        finally:
            if tables.connection.end_read_in_place():
                self._idle.put_nowait(tables)
            else:
                # Shielded, or a cancelled reader would hand on a connection that is stuck in the past.
                await asyncio.shield(self._release(tables))

    async def _release(self, tables: Tables) -> None:
        try:
            await tables.connection.rollback()
        finally:
            self._idle.put_nowait(tables)


@asynccontextmanager
async def connected(connect: Connect) -> AsyncIterator[Connection]:
    connection = await connect()
    try:
        yield connection
    finally:
        await connection.close()


@asynccontextmanager
async def open_database(connect: Connect) -> AsyncIterator[Database]:
    idle: asyncio.Queue[Tables] = asyncio.Queue()
    async with AsyncExitStack() as stack:
        connections = [await stack.enter_async_context(connected(connect)) for _ in range(_READERS)]
        is_upgraded = not await outstanding(connections[0])
        for connection in connections:
            idle.put_nowait(Tables(connection, is_upgraded=is_upgraded))
        yield Database(idle)
