"""A real graph on a SQLite checkpointer. As a program, it resumes and is killed inside the tool."""

import asyncio
import os
import signal
from contextlib import asynccontextmanager
from pathlib import Path

from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

from relaine_bot.client.langgraph import aresume, gated

THREAD = {"configurable": {"thread_id": "one"}}


def effects():
    return Path("effects").read_text().splitlines() if Path("effects").exists() else []


@tool
async def refund(order: str, amount: float = 12) -> str:
    """Refund an order."""
    with Path("effects").open("a") as file:
        print(order, amount, file=file)
    if __name__ == "__main__":
        os.kill(os.getpid(), signal.SIGKILL)
    await asyncio.sleep(0.05)
    return f"Refund number {len(effects())}."


def asking(*calls, **fields):
    """A model's message. Like some models, it numbers its calls from the start each time."""
    numbered = [{"name": name, "args": args, "id": f"call_{n}"} for n, (name, args) in enumerate(calls)]
    return {"messages": [AIMessage("", tool_calls=numbered, **fields)]}


@asynccontextmanager
async def opened(*tools, node=None, retry=None, **options):
    node = node or ToolNode(gated(tools or [refund], **options))
    async with AsyncSqliteSaver.from_conn_string("graph.db") as checkpointer:
        builder = StateGraph(MessagesState).add_node("tools", node, retry_policy=retry)
        yield builder.add_edge(START, "tools").compile(checkpointer)


async def main():
    async with opened(timeout_seconds=60) as graph:
        await aresume(graph, THREAD)


if __name__ == "__main__":
    asyncio.run(main())
