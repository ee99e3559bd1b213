"""The task table. A row is only a copy of the task's latest receipt."""

from collections.abc import Sequence

from relaine_bot.domain import Agent, Viewer
from relaine_bot.store.connection import Row, Table, few, marks
from relaine_bot.tasks.types import Task

_FIELDS = tuple(Task.model_fields)
_COLUMNS = ", ".join(_FIELDS)
_SAVE = f"""INSERT INTO tasks ({_COLUMNS}) VALUES ({marks(_FIELDS)})
            ON CONFLICT (id) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in _FIELDS[1:])}"""


class TaskRows(Table):
    async def get(self, task_id: int) -> Task | None:
        rows = await self._db.seek(f"SELECT {_COLUMNS} FROM tasks WHERE id = ?", task_id)
        return _task(rows[0]) if rows else None

    async def next_id(self) -> int:
        """From the log, so that deleting a task's row never frees its number."""
        sql = "SELECT COALESCE(MAX(task_id), 0) FROM audit_events WHERE kind = 'execute'"
        [[last]] = await self._db.seek(sql)
        return int(last) + 1

    async def last_to_write(self, task_id: int) -> str | None:
        """The proposal whose receipt holds the task as it should now be."""
        sql = """SELECT proposal_id FROM audit_events WHERE kind = 'execute' AND task_id = ?
                 ORDER BY position DESC LIMIT 1"""
        rows = await self._db.seek(sql, task_id)
        return rows[0][0] if rows else None

    async def waiting_cards(self, task_id: int) -> list[str]:
        """Of the changes to it. Spelled so that the task's index serves, and not that of all that waits."""
        sql = "SELECT COALESCE(batch, id) FROM proposals WHERE task_id = ? AND status || '' = 'pending'"
        return [row[0] for row in await self._db.fetch(sql, task_id)]

    async def writers(self, task_id: int) -> list[str]:
        """The proposals that made or changed it, but for any in quarantine."""
        sql = "SELECT id FROM proposals WHERE task_id = ? AND status || '' = 'succeeded' ORDER BY position"
        return [row[0] for row in await self._db.fetch(sql, task_id)]

    async def overtaken_cards(self, task_id: int) -> list[str]:
        """Of the changes to it that wait or went stale. They quote the change that came first."""
        sql = """SELECT COALESCE(batch, id) FROM proposals
                 WHERE task_id = ? AND status || '' IN ('pending', 'stale')"""
        return [row[0] for row in await self._db.fetch(sql, task_id)]

    async def last_written_at(self, positions: Sequence[int]) -> dict[int, Task]:
        """For each of these receipts that is still its task's latest, the task's row. It may be all nulls."""
        rows = await self._db.fetch(
            f"""SELECT e.position, {", ".join(f"t.{name}" for name in _FIELDS)}
                FROM audit_events AS e LEFT JOIN tasks AS t ON t.id = e.task_id
                WHERE e.position IN ({marks(positions)}) AND NOT EXISTS (
                    SELECT 1 FROM audit_events AS later
                    WHERE later.kind = 'execute' AND later.task_id = e.task_id
                      AND later.position > e.position)""",
            *positions,
        )
        return {position: _task(row) for position, *row in rows}

    async def strays(self) -> list[int]:
        sql = """SELECT id FROM tasks WHERE NOT EXISTS (
                     SELECT 1 FROM audit_events WHERE kind = 'execute' AND task_id = tasks.id) ORDER BY id"""
        return [row[0] for row in await self._db.fetch(sql)]

    async def remove(self, task_id: int, *, made_by: str = "") -> None:
        await self._db.execute("DELETE FROM tasks WHERE id = ? OR proposal_id = ?", task_id, made_by)

    async def save(self, task: Task) -> None:
        await self._db.execute(_SAVE, *(getattr(task, name) for name in _FIELDS))

    async def newest(self, scope: Viewer, *, before: int, limit: int) -> list[Task]:
        """Of those that `may_see` lets the viewer see."""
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
        sql = f"""SELECT {_COLUMNS} FROM tasks
                  WHERE (assignee = ? OR (requester = ? AND assignee IS NULL))
                    AND status IN ('open', 'in_progress')
                  ORDER BY due IS NULL, due, id DESC LIMIT ?"""
        return [_task(row) for row in await self._db.fetch(sql, user, user, limit)]


def _task(row: Row) -> Task:
    # Not validated: a tampered row should fail its check, which names it, rather than fail to load.
    return Task.model_construct(**dict(zip(_FIELDS, row, strict=True)))
