"""The one writer.

A transaction is a function that the store runs, so no coroutine ever shares the connection or holds the
lock while it waits on something else. Functions that queue up together share one commit, each in its
own savepoint. A caller hears back only after the commit, and after the head beside the keys has moved.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

import structlog

from relaine_bot.errors import RelaineError
from relaine_bot.evidence.faults import BrokenLog
from relaine_bot.evidence.links import RELAINE
from relaine_bot.store.connection import Connection, StoreError, writing
from relaine_bot.store.events import Events
from relaine_bot.store.ledger import Ledger
from relaine_bot.store.migrate import migrate
from relaine_bot.store.outbox import AUDIT_CHANNEL, Parcel, Topic
from relaine_bot.store.peers import Peers
from relaine_bot.store.reading import Connect, Database, connected, open_database
from relaine_bot.store.transaction import EventKind, Transaction

Result = TypeVar("Result")
Clock = Callable[[], datetime]

_WRITES_PER_COMMIT = 64
_INSIST_SECONDS = 1.0
_PATIENCE_SECONDS = 0.01
_TURN_SECONDS = 0.01
# For news that was lost, and for SQLite, which sends none.
_FOLLOW_SECONDS = 1.0
# However much news there is, following it leaves room for this process's own writes.
_FOLLOW_PAUSE_SECONDS = 0.02

log = structlog.get_logger()


@dataclass
class _Write:
    work: Callable[[Transaction], Awaitable[Any]]
    reply: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None


class Store:
    def __init__(
        self, connection: Connection, database: Database, ledger: Ledger, clock: Clock, peers: Peers
    ) -> None:
        self.database = database
        self.read = database.read
        self.clock = clock
        # Each is called with every transaction that has committed.
        self.watchers: list[Callable[[Transaction], None]] = []
        self.listeners = ledger.listeners
        self.peers = peers
        self._connection = connection
        self._connection_is_free = asyncio.Lock()
        self._ledger = ledger
        self._queue: list[_Write] = []
        self._writer: asyncio.Task[None] | None = None
        self._fault_recorded = False

    @property
    def log_fault(self) -> BrokenLog | None:
        return self._ledger.fault

    def knows_as_open(self, proposal_id: str) -> bool:
        return proposal_id in self._ledger.follower.latest_links

    def setting_hash(self, setting: str) -> str | None:
        """The latest that the log holds, as far as this process has followed it."""
        return self._ledger.follower.settings.get(setting)

    async def write(
        self, work: Callable[[Transaction], Awaitable[Result]], *, patient: bool = False
    ) -> Result:
        """Run `work` atomically. If it raises, nothing that it wrote is kept.

        Cancelling the caller does not stop the write. After a `StoreError` it may still have committed.
        A `patient` write is one that nobody waits for. It gives others a moment to share their commit.
        """
        reply: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._queue.append(_Write(work, reply))
        if patient:
            patience = asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, self._start_writer)
            reply.add_done_callback(lambda _: patience.cancel())
        else:
            self._start_writer()
        return await reply

    async def insist(
        self, work: Callable[[Transaction], Awaitable[Result]], *, patient: bool = False
    ) -> Result:
        """For recording what has already happened outside. `work` must be safe to repeat."""
        while True:
            try:
                return await self.write(work, patient=patient)
            except StoreError as error:
                log.warning("will_retry", worker="store", cause=str(error))
                await asyncio.sleep(_INSIST_SECONDS)

    async def check_log(self) -> None:
        """Every write begins by checking the log, so an empty one does only that."""
        await self.write(lambda _: asyncio.sleep(0))

    async def follow(self) -> None:
        """Take in what other processes have written, without keeping them from writing."""
        async with self._connection_is_free:
            try:
                await self._connection.begin_read()
                await self._ledger.catch_up(Events(self._connection))
            finally:
                await self._connection.rollback()
        if self._ledger.fault and not self._fault_recorded:
            await self.check_log()

    async def halt(self, fault: BrokenLog) -> None:
        """For damage behind the log's end, which only a full replay finds."""
        self._ledger.fault = self._ledger.fault or fault
        await self.check_log()

    async def drain(self) -> None:
        self._start_writer()
        if self._writer:
            await asyncio.shield(self._writer)

    def _start_writer(self) -> None:
        if self._queue and (self._writer is None or self._writer.done()):
            self._writer = asyncio.create_task(self._write_all())

    async def _write_all(self) -> None:
        while self._queue:
            group, self._queue = self._queue[:_WRITES_PER_COMMIT], self._queue[_WRITES_PER_COMMIT:]
            try:
                async with self._connection_is_free:
                    await self._commit(group)
            except Exception as error:
                for write in group:
                    write.error = error
            for write in group:
                if write.reply.cancelled():
                    continue
                if write.error:
                    write.reply.set_exception(write.error)
                else:
                    write.reply.set_result(write.result)

    async def _commit(self, group: list[_Write]) -> None:
        db, ledger, events = self._connection, self._ledger, Events(self._connection)
        done: list[Transaction] = []
        try:
            await db.begin_write()
            tip = start = await ledger.catch_up(events)
            fault = ledger.fault
            if fault and not self._fault_recorded:
                done.append(Transaction(db, ledger, self.clock(), tip, []))
                await _record_fault(done[0], fault)
                tip = done[0].tip
            paused_at = time.monotonic()
            for write in group:
                transaction = Transaction(db, ledger, self.clock(), tip, done)
                if await self._attempt(write, transaction):
                    done.append(transaction)
                    tip = transaction.tip
                # On SQLite a write may never pause, and a long group would hold up everything else.
                if time.monotonic() > paused_at + _TURN_SECONDS:
                    await asyncio.sleep(0)
                    paused_at = time.monotonic()
            head = ledger.sign(tip) if tip != start and not fault else None
            if head:
                await events.set_head(head)
                await self.peers.announce(db)
            await db.commit()
        except BaseException:
            await db.rollback()
            raise

        self._fault_recorded = fault is not None
        for transaction in done:
            for event, event_hash in transaction.recorded:
                ledger.follower.accept(event, event_hash)
        if head:
            try:
                await ledger.keep(head)
            except BrokenLog as fork:
                ledger.fault = fork
                raise StoreError(str(fork)) from fork
        for transaction in done:
            for watcher in self.watchers:
                watcher(transaction)

    async def _attempt(self, write: _Write, transaction: Transaction) -> bool:
        await self._connection.execute("SAVEPOINT attempt")
        try:
            write.result = await write.work(transaction)
        except Exception as error:
            write.error = error
            await self._connection.execute("ROLLBACK TO attempt")
        await self._connection.execute("RELEASE attempt")
        return write.error is None


async def _record_fault(transaction: Transaction, fault: BrokenLog) -> None:
    log.error("custody_fault", fault=str(fault))
    await transaction.record(EventKind.CUSTODY_FAULT, RELAINE, reason="log_broken")
    await transaction.send(Parcel("", Topic.LOG_FAULT, AUDIT_CHANNEL))


@asynccontextmanager
async def open_store(
    connect: Connect, ledger: Ledger, clock: Clock, peers: Peers | None = None
) -> AsyncIterator[Store]:
    """Migrate, then replay the whole log before anything else is written."""
    async with connected(connect) as connection:
        await migrate(connection)
        async with open_database(connect) as database:
            store = Store(connection, database, ledger, clock, peers or Peers())
            try:
                await store.follow()
                # A frozen replica may hold the lock. It is cut off in seconds, and a start can wait for that.
                async with writing(connection):
                    pass
                async with _following(store):
                    yield store
            finally:
                await store.drain()


@asynccontextmanager
async def _following(store: Store) -> AsyncIterator[None]:
    news, is_over = asyncio.Event(), False

    async def keep_up() -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_FOLLOW_SECONDS):
                    await news.wait()
            if is_over:
                return
            news.clear()
            try:
                await store.follow()
            except RelaineError as error:
                log.warning("will_retry", worker="follower", cause=str(error))
            await asyncio.sleep(_FOLLOW_PAUSE_SECONDS)

    store.peers.on_news = news.set
    follower = asyncio.create_task(keep_up(), name="follower")
    try:
        yield
    finally:
        # Not cancelled: it shares the writer's connection, and must not leave a transaction open there.
        is_over = True
        news.set()
        await follower
