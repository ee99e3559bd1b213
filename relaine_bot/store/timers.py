"""Things to do at a later time. Being rows, they survive a restart."""

from enum import StrEnum
from typing import NamedTuple

from relaine_bot.store.connection import Connection, marks


class TimerKind(StrEnum):
    EXPIRE = "expire"
    REMIND = "remind"
    ESCALATE = "escalate"
    TASK_DUE = "task_due"
    DOUBT = "doubt"
    RESEND = "resend"
    CHECKPOINT = "checkpoint"


class Timer(NamedTuple):
    # A proposal's id, or a task's number.
    about: str
    kind: str


class Timers:
    def __init__(self, connection: Connection) -> None:
        self._db = connection

    async def set(self, timer: Timer, due_at: str) -> None:
        await self._db.execute(
            """INSERT INTO timers (about, kind, due_at) VALUES (?, ?, ?)
               ON CONFLICT (about, kind) DO UPDATE SET due_at = excluded.due_at""",
            *timer,
            due_at,
        )

    async def due_at(self, timer: Timer) -> str | None:
        rows = await self._db.seek("SELECT due_at FROM timers WHERE about = ? AND kind = ?", *timer)
        return rows[0][0] if rows else None

    async def take(self, timer: Timer) -> bool:
        """True for exactly one caller."""
        return await self._db.execute("DELETE FROM timers WHERE about = ? AND kind = ?", *timer) == 1

    async def clear(self, about: str) -> None:
        await self._db.execute("DELETE FROM timers WHERE about = ?", about)

    async def due(self, now: str, *kinds: TimerKind, limit: int) -> list[Timer]:
        sql = f"""SELECT about, kind FROM timers WHERE due_at <= ? AND kind IN ({marks(kinds)})
                  ORDER BY due_at LIMIT ?"""
        return [Timer(*row) for row in await self._db.seek(sql, now, *kinds, limit)]

    async def take_if_due(self, timer: Timer, now: str) -> bool:
        sql = "DELETE FROM timers WHERE about = ? AND kind = ? AND due_at <= ?"
        return await self._db.execute(sql, *timer, now) == 1
