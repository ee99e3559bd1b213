"""The task table."""

from relaine_bot.domain.agents import Agent
from relaine_bot.domain.people import Viewer
from relaine_bot.domain.tasks import Task
from relaine_bot.store.connection import Connection, Row, few, marks

_FIELDS = tuple(Task.model_fields)
_COLUMNS = ", ".join(_FIELDS)
_SAVE = f"""INSERT INTO tasks ({_COLUMNS}) VALUES ({marks(_FIELDS)})
            ON CONFLICT (id) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in _FIELDS[1:])}"""


class Tasks:
    def __init__(self, connection: Connection) -> None:
        self._db = connection

    async def get(self, task_id: int) -> Task | None:
        rows = await self._db.seek(f"SELECT {_COLUMNS} FROM tasks WHERE id = ?", task_id)
        return _task(rows[0]) if rows else None

    async def next_id(self) -> int:
        """From the log, so that deleting a task's row never frees its number."""
        [[last]] = await self._db.seek(
            "SELECT COALESCE(MAX(task_id), 0) FROM audit_events WHERE kind = 'execute'"
        )
        return int(last) + 1

    async def remove(self, task_id: int, *, made_by: str = "") -> None:
        await self._db.execute("DELETE FROM tasks WHERE id = ? OR proposal_id = ?", task_id, made_by)

    async def save(self, task: Task) -> None:
        await self._db.execute(_SAVE, *(getattr(task, name) for name in _FIELDS))

    async def newest(self, scope: Viewer, *, before: int, limit: int) -> list[Task]:
        visible = "TRUE"
        values: list[object] = []
        if isinstance(scope, Agent):
            visible, values = "requester = ?", [scope.name]
        elif scope is not None:
            channels = list(scope.channels)
            there = f"channel IN ({marks(channels)})"
            # Spelled so that no index serves it: it is checked from the newest row back, without a sort.
            visible, values = f"({there} OR ? IN (requester, assignee))", [*channels, scope.user]
            by_index = f"SELECT id FROM tasks WHERE {there} OR requester = ? OR assignee = ?"
            if (ids := await few(self._db, by_index, *values, scope.user)) is not None:
                visible, values = f"id IN ({marks(ids)})", ids
        sql = f"SELECT {_COLUMNS} FROM tasks WHERE id < ? AND {visible} ORDER BY id DESC LIMIT ?"
        return [_task(row) for row in await self._db.fetch(sql, before, *values, limit)]

    async def unfinished_of(self, user: str, *, limit: int) -> list[Task]:
        """Theirs to do: assigned to them, or asked for by them and assigned to nobody. Soonest due first."""
        rows = await self._db.fetch(
            f"""SELECT {_COLUMNS} FROM tasks
                WHERE (assignee = ? OR (requester = ? AND assignee IS NULL))
                  AND status IN ('open', 'in_progress')
                ORDER BY due IS NULL, due, id DESC LIMIT ?""",
            user,
            user,
            limit,
        )
        return [_task(row) for row in rows]


def _task(row: Row) -> Task:
    # Not validated: a tampered row should fail its check, which names it, rather than fail to load.
    return Task.model_construct(**dict(zip(_FIELDS, row, strict=True)))
