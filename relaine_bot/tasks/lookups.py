"""The list of tasks."""

from relaine_bot.domain import Viewer
from relaine_bot.gate.lookups.history import NEWEST, Page
from relaine_bot.ledger import Records
from relaine_bot.tasks.rows import TaskRows
from relaine_bot.tasks.types import Task


async def task_page(records: Records, viewer: Viewer, *, before: int = NEWEST, size: int) -> Page[Task]:
    async with records.read() as tables:
        tasks = await TaskRows(tables.connection).newest(viewer, before=before, limit=size + 1)
    return Page.of(tasks, size, lambda task: task.id)
