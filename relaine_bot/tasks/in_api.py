"""The route that lists an agent's tasks."""

from fastapi import APIRouter

from relaine_bot.api.admission import Caller
from relaine_bot.api.lookups import PAGE_SIZE, Before, Limit
from relaine_bot.client import wire
from relaine_bot.gate.assembly import Gate
from relaine_bot.gate.lookups.history import NEWEST
from relaine_bot.tasks.lookups import task_page
from relaine_bot.tasks.types import Task


class TaskPage(wire.Paged):
    tasks: list[Task]


def add_task_routes(router: APIRouter, gate: Gate) -> None:
    @router.get("/tasks")
    async def list_tasks(agent: Caller, before: Before = NEWEST, limit: Limit = PAGE_SIZE) -> TaskPage:
        """The tasks that your proposals created."""
        page = await task_page(gate.ledger, agent, before=before, size=limit)
        return TaskPage(tasks=page.items, older=page.older)
