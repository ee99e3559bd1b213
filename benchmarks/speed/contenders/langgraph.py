"""`interrupt` and `Command(resume=…)`, with the effect in a node of its own after the pause."""

import sqlite3
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import Any, TypedDict

from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, interrupt

from benchmarks.speed.contenders.application import DURABLE, application

TASKS = "tasks.db"


class State(TypedDict, total=False):
    title: str
    approved: bool


class LangGraph:
    def __init__(self, graph: Any) -> None:
        self._graph = graph

    async def propose(self, title: str) -> str:
        ticket = str(uuid.uuid4())
        await self._run({"title": title}, ticket)
        return ticket

    async def approve(self, ticket: str) -> None:
        await self._run(Command(resume=True), ticket)

    async def recover(self, ticket: str) -> None:
        await self._run(None, ticket)

    async def _run(self, given: object, ticket: str) -> None:
        await self._graph.ainvoke(given, {"configurable": {"thread_id": ticket}}, durability="sync")


@asynccontextmanager
async def opened(folder: Path, provider: str | None = None) -> AsyncIterator[LangGraph]:
    async def review(state: State) -> State:
        return {"approved": interrupt(state["title"])}

    async def act(state: State) -> State:
        if state["approved"]:
            await app.effect(state["title"])
        return {}

    graph = StateGraph(State).add_sequence([review, act]).add_edge(START, "review").add_edge("act", END)
    async with (
        application(folder, provider) as app,
        AsyncSqliteSaver.from_conn_string(str(folder / "checkpoints.db")) as saver,
    ):
        await saver.conn.executescript(DURABLE)
        yield LangGraph(graph.compile(checkpointer=saver))


def edit_stored(folder: Path, old: str, new: str) -> int:
    with closing(sqlite3.connect(folder / "checkpoints.db", isolation_level=None)) as db:
        db.create_function("edited", 1, lambda blob: blob.replace(old.encode(), new.encode()))
        sql = "UPDATE checkpoints SET checkpoint = edited(checkpoint) WHERE checkpoint <> edited(checkpoint)"
        return db.execute(sql).rowcount
