"""Carries a graph on when the people in Slack have decided."""

import time
from collections.abc import Awaitable, Callable
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.pregel import Pregel
from langgraph.types import StateSnapshot

from relaine_bot.client.clients import AsyncClient, Client, Session, finish, session_for
from relaine_bot.client.errors import StillWaiting
from relaine_bot.client.langgraph.tools import INTERRUPT_KEY
from relaine_bot.client.routes import is_paused
from relaine_bot.domain import Status

Graph = Pregel[Any, Any, Any, Any]


def resume(
    graph: Graph,
    config: RunnableConfig,
    *,
    client: Client | AsyncClient | None = None,
    timeout: float | None = None,
    **options: Any,
) -> Any:
    """Wait for each decision and carry the thread on, until it ends or stops for another reason.

    Returns the thread's state. Raises `StillWaiting` after `timeout` seconds. `options` go to `invoke`.
    """
    config = _latest(config)

    async def state() -> StateSnapshot:
        return graph.get_state(config)

    async def carry_on() -> None:
        graph.invoke(None, config, **options)

    async def steps() -> Any:
        async with session_for(client, is_async=False) as relaine:
            return await _follow(relaine, state, carry_on, timeout)

    return finish(steps())


async def aresume(
    graph: Graph,
    config: RunnableConfig,
    *,
    client: Client | AsyncClient | None = None,
    timeout: float | None = None,
    **options: Any,
) -> Any:
    """`resume`, for asyncio."""
    config = _latest(config)
    async with session_for(client, is_async=True) as relaine:
        return await _follow(
            relaine, lambda: graph.aget_state(config), lambda: graph.ainvoke(None, config, **options), timeout
        )


def _latest(config: RunnableConfig) -> RunnableConfig:
    """A snapshot's own config names one checkpoint, which would look interrupted for ever."""
    where = {name: value for name, value in config.get("configurable", {}).items() if name != "checkpoint_id"}
    return {**config, "configurable": where}


async def _follow(
    relaine: Session,
    state: Callable[[], Awaitable[StateSnapshot]],
    carry_on: Callable[[], Awaitable[object]],
    timeout: float | None,
) -> Any:
    began = time.monotonic()
    # A node that raised before it could interrupt, as when Relaine was away, has no proposal to wait for.
    if any(task.error and not task.interrupts for task in (await state()).tasks):
        await carry_on()
    while True:
        now = await state()
        values = (item.value for task in now.tasks if task.result is None for item in task.interrupts)
        ours = (value for value in values if isinstance(value, dict) and INTERRUPT_KEY in value)
        awaited = [value[INTERRUPT_KEY] for value in ours]
        if not awaited:
            return now.values
        left = None if timeout is None else timeout - (time.monotonic() - began)
        proposal = await relaine.wait(awaited[0], timeout=left)
        if proposal.status in (Status.PENDING, Status.EXECUTING) or is_paused(proposal):
            raise StillWaiting(proposal)
        await carry_on()
