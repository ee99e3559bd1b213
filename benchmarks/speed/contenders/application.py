"""What an application on LangGraph or DBOS keeps for itself: its tasks. It writes no audit log."""

import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path

import aiosqlite
import httpx

DURABLE = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"


class Application:
    def __init__(self, db: aiosqlite.Connection, provider: str | None) -> None:
        self._db = db
        self._provider = provider

    async def effect(self, title: str) -> None:
        if self._provider:
            async with httpx.AsyncClient(trust_env=False) as client:
                await client.post(self._provider, json={"title": title})
        else:
            await self._db.execute("INSERT INTO tasks (title) VALUES (?)", [title])


@asynccontextmanager
async def application(folder: Path, provider: str | None) -> AsyncIterator[Application]:
    async with aiosqlite.connect(folder / "tasks.db", isolation_level=None) as db:
        await db.executescript(f"{DURABLE} CREATE TABLE IF NOT EXISTS tasks (id INTEGER PRIMARY KEY, title)")
        yield Application(db, provider)


def count_tasks(path: Path) -> int:
    with closing(sqlite3.connect(path)) as db:
        return db.execute("SELECT COUNT(*) FROM tasks").fetchone()[0]
