"""A workflow that waits in `DBOS.recv`, with the effect as a step. On SQLite it polls, here every 10 ms."""

import base64
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path

from dbos import DBOS

from benchmarks.speed.contenders.application import DURABLE, application

TASKS = "tasks.db"
_POLL_SECONDS = 0.01


class Dbos:
    def __init__(self, workflow: object) -> None:
        self._workflow = workflow
        self._handles = {}

    async def propose(self, title: str) -> str:
        handle = await DBOS.start_workflow_async(self._workflow, title)
        self._handles[handle.workflow_id] = handle
        return handle.workflow_id

    async def approve(self, ticket: str) -> None:
        await DBOS.send_async(ticket, True)
        await self.recover(ticket)

    async def recover(self, ticket: str) -> None:
        # Launching has recovered every workflow already. A handle of this process's own need not poll.
        handle = self._handles.pop(ticket, None) or await DBOS.retrieve_workflow_async(ticket)
        await handle.get_result(polling_interval_sec=_POLL_SECONDS)


@asynccontextmanager
async def opened(folder: Path, provider: str | None = None) -> AsyncIterator[Dbos]:
    @DBOS.step()
    async def act(title: str) -> None:
        await app.effect(title)

    @DBOS.workflow()
    async def gated(title: str) -> None:
        if await DBOS.recv_async(timeout_seconds=3600):
            await act(title)

    # WAL is kept in the file, and FULL is SQLite's default.
    with closing(sqlite3.connect(folder / "dbos.db")) as db:
        db.executescript(DURABLE)
    config = {
        "name": "benchmark",
        "system_database_url": f"sqlite:///{folder / 'dbos.db'}",
        "notification_listener_polling_interval_sec": _POLL_SECONDS,
        "enable_otlp": False,
        "log_level": "ERROR",
    }
    async with application(folder, provider) as app:
        DBOS(config=config)
        DBOS.launch()
        yield Dbos(gated)


def edit_stored(folder: Path, old: str, new: str) -> int:
    def edited(text: str | None) -> str | None:
        return text and base64.b64encode(base64.b64decode(text).replace(old.encode(), new.encode())).decode()

    with closing(sqlite3.connect(folder / "dbos.db", isolation_level=None)) as db:
        db.create_function("edited", 1, edited)
        tables = """SELECT t.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c
                    WHERE t.type = 'table' AND c.name = 'inputs'"""
        return sum(
            db.execute(f"UPDATE {table} SET inputs = edited(inputs) WHERE inputs <> edited(inputs)").rowcount
            for (table,) in db.execute(tables).fetchall()
        )
