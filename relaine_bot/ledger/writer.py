"""The one writer.

A transaction is a function that the writer runs, so no coroutine ever shares the connection or holds the
lock while it waits on something else. Functions that queue up together share one commit, each in its
own savepoint. A caller hears back only after the commit, and after the head beside the keys has moved.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from relaine_bot.errors import RelaineError
from relaine_bot.evidence import RELAINE, BrokenLog, Tip
from relaine_bot.ledger.following import FollowedLog
from relaine_bot.ledger.summary import Summary
from relaine_bot.ledger.transaction import EventKind, Transaction
from relaine_bot.ledger.verified import Verified
from relaine_bot.logs import log
from relaine_bot.store.connection import Connection, StoreError, writing
from relaine_bot.store.outbox import AUDIT_CHANNEL, Letter, Topic
from relaine_bot.store.peers import Peers
from relaine_bot.store.reading import Connect, Database, Tables, connected, open_database
from relaine_bot.wording import ENGLISH, speaking
from relaine_bot.worker import wait_at_most

Result = TypeVar("Result")
Work = Callable[[Transaction], Awaitable[Result]]
Clock = Callable[[], datetime]

_WRITES_PER_COMMIT = 64
_INSIST_SECONDS = 1.0
_PATIENCE_SECONDS = 0.03
# As many as the courier has in hand, so that a backlog of mail never waits.
_PATIENT_WRITES = 8
_TURN_SECONDS = 0.01
# Not for good, since no write may come to a replica that says it is not ready.
_DOUBT_SECONDS = 60
# For news that was lost, and for SQLite, which sends none.
_FOLLOW_SECONDS = 1.0
# However much news there is, following it leaves room for this process's own writes.
_FOLLOW_PAUSE_SECONDS = 0.02
# The most that a start has to replay after a crash.
_EVENTS_PER_SUMMARY = 10_000


@dataclass
class _Write:
    work: Work[Any]
    reply: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None


class Writer:
    def __init__(
        self, connection: Connection, database: Database, log: FollowedLog, clock: Clock, peers: Peers
    ) -> None:
        self.database = database
        self.read = database.read
        self.clock = clock
        self.log = log
        self.verified = Verified(log.trust)
        self.peers = peers
        # Each is called with every transaction that has committed.
        self.watchers: list[Callable[[Transaction], None]] = []
        # The latest hash of each setting, as far as the log has been vouched for and committed.
        self.settings = log.memory.settings
        # Where a summary stood in for the history, which has then yet to be checked.
        self.resumed_at = log.memory.tip
        self._tables = Tables(connection)
        self._connection_is_free = asyncio.Lock()
        self._queue: list[_Write] = []
        self._writer: asyncio.Task[None] | None = None
        self._fault_recorded = False
        self._doubted_until = 0.0

    async def write(self, work: Work[Result], *, patient: bool = False) -> Result:
        """Run `work` atomically. If it raises, nothing that it wrote is kept.

        Cancelling the caller does not stop the write. After a `StoreError` it may still have committed.
        A `patient` write is one that nobody waits for. It gives others a moment to share their commit.
        """
        reply: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._queue.append(_Write(work, reply))
        if patient and len(self._queue) < _PATIENT_WRITES:
            patience = asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, self._start_writer)
            reply.add_done_callback(lambda _: patience.cancel())
        else:
            self._start_writer()
        return await reply

    async def insist(self, work: Work[Result], *, patient: bool = False) -> Result:
        return await insisting(lambda: self.write(work, patient=patient))

    async def check_log(self) -> None:
        """Every write begins by checking the log, so an empty one does only that."""
        await self.write(lambda _: asyncio.sleep(0))

    @property
    def has_failed_to_commit(self) -> bool:
        """Lately, and with no change stored since. A full disk still gives the lock to an empty write."""
        return time.monotonic() < self._doubted_until

    async def follow(self) -> None:
        """Take in what other processes have written, without keeping them from writing."""
        async with self._connection_is_free:
            try:
                await self._tables.connection.begin_read()
                await self.log.catch_up(self._tables)
                self.settings = self.log.memory.settings
            finally:
                await self._tables.connection.rollback()
        if self.log.fault and not self._fault_recorded:
            await self.check_log()

    async def halt(self, fault: BrokenLog) -> None:
        """For damage behind the log's end, which only a full replay finds."""
        self.log.fault = self.log.fault or fault
        await self.check_log()

    async def summarise(self, summary: Summary, *, after_events: int) -> None:
        """With a broken log there is no summary, so that the next start finds the damage before it acts."""
        if self.log.fault:
            summary.discard()
        elif (
            self.log.memory.tip.position >= summary.position + after_events
            or summary.would_mislead_a_restore(self.settings)
        ):
            async with self._connection_is_free:
                await summary.keep(self.log.memory)

    def standing_by(self) -> asyncio.Lock:
        """While this is held, the writer keeps out of the database and its writes queue up."""
        return self._connection_is_free

    async def drain(self) -> None:
        self._start_writer()
        if self._writer:
            await asyncio.shield(self._writer)

    def _start_writer(self) -> None:
        if self._queue and (self._writer is None or self._writer.done()):
            # It writes for everyone, and would inherit the language of whoever came first.
            with speaking(ENGLISH):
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
        db, log = self._tables.connection, self.log
        try:
            await db.begin_write()
            start = await log.catch_up(self._tables)
            with log.memory.attempt():
                fault, (done, tip) = log.fault, await self._run(group, start)
                head = log.sign(tip) if tip != start and not fault else None
                if head:
                    await self._tables.events.set_head(head)
                    await self.peers.announce(db)
                try:
                    await db.commit()
                except StoreError:
                    self._doubted_until = time.monotonic() + _DOUBT_SECONDS
                    raise
        except BaseException:
            await db.rollback()
            raise

        self._fault_recorded, self.settings = fault is not None, log.memory.settings
        if head:
            self._doubted_until = 0.0
            try:
                await log.keep(head)
            except BrokenLog as fork:
                log.fault = fork
                raise StoreError(str(fork)) from fork
        for transaction in done:
            for watcher in self.watchers:
                watcher(transaction)

    async def _run(self, group: list[_Write], tip: Tip) -> tuple[list[Transaction], Tip]:
        done, paused_at = [], time.monotonic()
        if self.log.fault and not self._fault_recorded:
            done.append(Transaction(self._tables, self.verified, self.log, self.clock(), tip))
            await _record_fault(done[0], self.log.fault)
            tip = done[0].tip
        for write in group:
            transaction = Transaction(self._tables, self.verified, self.log, self.clock(), tip)
            if await self._attempt(write, transaction):
                done.append(transaction)
                tip = transaction.tip
            # On SQLite a write may never pause, and a long group would hold up everything else.
            if time.monotonic() > paused_at + _TURN_SECONDS:
                await asyncio.sleep(0)
                paused_at = time.monotonic()
        return done, tip

    async def _attempt(self, write: _Write, transaction: Transaction) -> bool:
        db = self._tables.connection
        await db.execute("SAVEPOINT attempt")
        try:
            with self.log.memory.attempt():
                write.result = await write.work(transaction)
        except Exception as error:
            write.error = error
            await db.execute("ROLLBACK TO attempt")
        await db.execute("RELEASE attempt")
        return write.error is None


async def insisting(write: Callable[[], Awaitable[Result]]) -> Result:
    """For recording what has already happened outside. `write` must be safe to repeat."""
    while True:
        try:
            return await write()
        except StoreError as error:
            log.warning("will_retry", worker="store", cause=str(error))
            await asyncio.sleep(_INSIST_SECONDS)


async def _record_fault(transaction: Transaction, fault: BrokenLog) -> None:
    log.error("custody_fault", fault=str(fault))
    await transaction.record(EventKind.CUSTODY_FAULT, RELAINE, reason="log_broken")
    await transaction.send(Letter("", Topic.LOG_FAULT, AUDIT_CHANNEL))


@asynccontextmanager
async def open_writer(
    connect: Connect, log: FollowedLog, clock: Clock, peers: Peers, summary: Summary
) -> AsyncIterator[Writer]:
    """The log is followed to its end before anything else is written."""
    async with connected(connect) as connection, open_database(connect) as database:
        with closing(log.memory):
            await summary.resume(log.memory, Tables(connection).events)
            writer = Writer(connection, database, log, clock, peers)
            try:
                await writer.follow()
                # A frozen replica may hold the lock. It is cut off in seconds, and a start can wait for that.
                async with writing(connection):
                    pass
                async with _following(writer, summary):
                    yield writer
            finally:
                await writer.drain()
                await writer.summarise(summary, after_events=1)


@asynccontextmanager
async def _following(writer: Writer, summary: Summary) -> AsyncIterator[None]:
    news, is_over = asyncio.Event(), False

    async def keep_up() -> None:
        while True:
            await wait_at_most(_FOLLOW_SECONDS, news)
            if is_over:
                return
            news.clear()
            try:
                await writer.follow()
                await writer.summarise(summary, after_events=_EVENTS_PER_SUMMARY)
            except RelaineError as error:
                log.warning("will_retry", worker="follower", cause=str(error))
            await asyncio.sleep(_FOLLOW_PAUSE_SECONDS)

    writer.peers.on_news = news.set
    follower = asyncio.create_task(keep_up(), name="follower")
    try:
        yield
    finally:
        # Not cancelled: it shares the writer's connection, and must not leave a transaction open there.
        is_over = True
        news.set()
        await follower
