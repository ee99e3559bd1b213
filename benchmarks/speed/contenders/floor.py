"""The least that a signed gate could do: five chained signatures in three durable commits.

It has no validation, rules, timers, outbox or kept head. Transactions that queue up share a commit.
"""

import asyncio
import hashlib
import sqlite3
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from pathlib import Path

from nacl.signing import SigningKey

from benchmarks.speed.contenders.application import DURABLE

TASKS = "floor.db"
_TABLES = """CREATE TABLE links (id INTEGER PRIMARY KEY, ticket, title, body, signature);
             CREATE INDEX links_by_ticket ON links (ticket);
             CREATE TABLE tasks (id INTEGER PRIMARY KEY, title);"""


class Floor:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._key = SigningKey.generate()
        self._tip = b""
        self._queue: list[Callable[[], None]] = []
        self._turn = asyncio.Lock()

    async def propose(self, title: str) -> str:
        ticket = str(uuid.uuid4())
        await self._commit(lambda: self._sign(ticket, title, "request", "propose"))
        return ticket

    async def approve(self, ticket: str) -> None:
        def execute() -> None:
            self._sign(ticket, title := self._verified(ticket), "claim", "execute")
            self._db.execute("INSERT INTO tasks (title) VALUES (?)", [title])

        await self._commit(lambda: self._sign(ticket, self._verified(ticket), "review"))
        await self._commit(execute)

    def _sign(self, ticket: str, title: str, *steps: str) -> None:
        for step in steps:
            body = f"{self._tip.hex()} {ticket} {step} {title}".encode()
            self._tip = hashlib.sha256(body).digest()
            sql = "INSERT INTO links (ticket, title, body, signature) VALUES (?, ?, ?, ?)"
            self._db.execute(sql, [ticket, title, body, self._key.sign(body).signature])

    def _verified(self, ticket: str) -> str:
        rows = self._db.execute(
            "SELECT body, signature, title FROM links WHERE ticket = ?", [ticket]
        ).fetchall()
        for body, signature, _ in rows:
            self._key.verify_key.verify(body, signature)
        return rows[0][2]

    async def _commit(self, work: Callable[[], None]) -> None:
        self._queue.append(work)
        async with self._turn:
            if work in self._queue:
                group, self._queue = self._queue, []
                await asyncio.to_thread(self._run, group)

    def _run(self, group: list[Callable[[], None]]) -> None:
        with self._db:
            for work in group:
                work()


@asynccontextmanager
async def opened(folder: Path) -> AsyncIterator[Floor]:
    with closing(sqlite3.connect(folder / TASKS, check_same_thread=False)) as db:
        db.executescript(DURABLE + _TABLES)
        yield Floor(db)
