"""Relaine's database and the one that SQL actions change, as the soak reads and obstructs them."""

import asyncio
import sqlite3
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

import asyncpg

from relaine_bot.store.postgres import WRITE_LOCK
from tests.support.databases import PostgresServer

_EFFECTS = "CREATE TABLE effects (name TEXT NOT NULL)"
_OTHERS = "FROM pg_stat_activity WHERE backend_type = 'client backend' AND application_name != 'soak'"


class Sqlite:
    url = None

    def __init__(self, folder: Path) -> None:
        self._files = {"relaine": folder / "replica0" / "relaine.db", "shop": folder / "shop.db"}
        self._open: dict[str, sqlite3.Connection] = {}
        self.shop_url = f"sqlite:///{self._files['shop']}"

    async def open(self) -> None:
        with closing(sqlite3.connect(self._files["shop"])) as shop:
            shop.execute(_EFFECTS)

    async def rows(self, sql: str, database: str = "relaine") -> list[dict]:
        if database not in self._open:
            self._open[database] = sqlite3.connect(self._files[database], timeout=0)
            self._open[database].row_factory = sqlite3.Row
        return [dict(row) for row in await _when_free(self._open[database], sql)]

    @asynccontextmanager
    async def locked(self, database: str) -> AsyncIterator[None]:
        with closing(sqlite3.connect(self._files[database], timeout=0)) as holder:
            await _when_free(holder, "BEGIN IMMEDIATE")
            yield

    async def dump(self, into: Path) -> None:
        """Its file is in the data folder already."""

    async def close(self) -> None:
        for connection in self._open.values():
            connection.close()


async def _when_free(connection: sqlite3.Connection, sql: str) -> list[sqlite3.Row]:
    while True:
        try:
            return connection.execute(sql).fetchall()
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise
        await asyncio.sleep(0.02)


class Postgres:
    """A cluster of its own, so that a restart strikes one installation."""

    async def open(self) -> None:
        self._server = await asyncio.to_thread(PostgresServer)
        self._open: dict[str, asyncpg.Connection] = {}
        # Held by each read, and while the cluster is down.
        self._turn = asyncio.Lock()
        self.url = self._server.url("relaine")
        self.shop_url = self._server.url("shop").replace(self._server.password, "${SHOP_PASSWORD}")
        self.password = self._server.password
        for name in ("relaine", "shop"):
            await self.rows(f"CREATE DATABASE {name}", "postgres")
        await self.rows(_EFFECTS, "shop")

    async def rows(self, sql: str, database: str = "relaine") -> list[dict]:
        async with self._turn:
            if database not in self._open:
                self._open[database] = await self._connect(database)
            return [dict(row) for row in await self._open[database].fetch(sql)]

    @asynccontextmanager
    async def locked(self, database: str) -> AsyncIterator[None]:
        holder = await self._connect(database)
        try:
            await holder.execute(
                f"BEGIN; {'LOCK effects IN SHARE MODE' if database == 'shop' else WRITE_LOCK}"
            )
            yield
        finally:
            holder.terminate()

    async def cut(self) -> int:
        """Ends every connection but the soak's own, and returns how many."""
        return len(await self.rows(f"SELECT pg_terminate_backend(pid) {_OTHERS}"))

    async def crash(self, seconds: float) -> None:
        async with self._turn:
            self._hang_up()
            await asyncio.to_thread(self._server.stop, "immediate")
            await asyncio.sleep(seconds)
            await asyncio.to_thread(self._server.start)

    async def dump(self, into: Path) -> None:
        await asyncio.to_thread(subprocess.run, ["pg_dump", "--file", into, self.url], check=True)

    async def close(self) -> None:
        self._hang_up()
        # It is down already if the run was stopped in the middle of a crash.
        with suppress(subprocess.CalledProcessError):
            await asyncio.to_thread(self._server.close)

    async def _connect(self, database: str) -> asyncpg.Connection:
        settings = {"application_name": "soak"}
        return await asyncpg.connect(
            self._server.url(database), server_settings=settings, statement_cache_size=0
        )

    def _hang_up(self) -> None:
        while self._open:
            self._open.popitem()[1].terminate()
