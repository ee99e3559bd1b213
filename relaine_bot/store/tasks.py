"""The task table."""

from relaine_bot.domain.people import Scope
from relaine_bot.domain.tasks import Task
from relaine_bot.store.connection import Connection, Row, marks

_FIELDS = tuple(Task.model_fields)
_COLUMNS = ", ".join(_FIELDS)
_SAVE = f"""INSERT INTO tasks ({_COLUMNS}) VALUES ({marks(_FIELDS)})
            ON CONFLICT (id) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in _FIELDS[1:])}"""


class Tasks:
    def __init__(self, connection: Connection) -> None:
        self._db = connection

    async def get(self, task_id: int) -> Task | None:
        rows = await self._db.fetch(f"SELECT {_COLUMNS} FROM tasks WHERE id = ?", task_id)
        return _task(rows[0]) if rows else None

    async def next_id(self) -> int:
        [[last]] = await self._db.fetch("SELECT COALESCE(MAX(id), 0) FROM tasks")
        return int(last) + 1

    async def save(self, task: Task) -> None:
        await self._db.execute(_SAVE, *(getattr(task, name) for name in _FIELDS))

    async def newest(self, scope: Scope | None, *, before: int, limit: int) -> list[Task]:
        visible, values = "TRUE", []
        if scope is not None:
            channels = list(scope.channels)
            visible = f"(channel IN ({marks(channels)}) OR ? IN (requester, assignee))"
            values = [*channels, scope.user]
        sql = f"SELECT {_COLUMNS} FROM tasks WHERE id < ? AND {visible} ORDER BY id DESC LIMIT ?"
        return [_task(row) for row in await self._db.fetch(sql, before, *values, limit)]


def _task(row: Row) -> Task:
    return Task(**dict(zip(_FIELDS, row, strict=True)))
