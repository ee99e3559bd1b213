"""Things to do at a later time. Being rows, they survive a restart."""

from enum import StrEnum
from typing import NamedTuple

from relaine_bot.store.connection import Connection


class TimerKind(StrEnum):
    EXPIRE = "expire"


class Timer(NamedTuple):
    proposal_id: str
    kind: str


class Timers:
    def __init__(self, connection: Connection) -> None:
        self._db = connection

    async def set(self, timer: Timer, due_at: str) -> None:
        await self._db.execute(
            """INSERT INTO timers (proposal_id, kind, due_at) VALUES (?, ?, ?)
               ON CONFLICT (proposal_id, kind) DO UPDATE SET due_at = excluded.due_at""",
            *timer,
            due_at,
        )

    async def take(self, timer: Timer) -> bool:
        """True for exactly one caller."""
        return await self._db.execute("DELETE FROM timers WHERE proposal_id = ? AND kind = ?", *timer) == 1

    async def clear(self, proposal_id: str) -> None:
        await self._db.execute("DELETE FROM timers WHERE proposal_id = ?", proposal_id)

    async def due(self, now: str, *, limit: int) -> list[Timer]:
        sql = "SELECT proposal_id, kind FROM timers WHERE due_at <= ? ORDER BY due_at LIMIT ?"
        return [Timer(*row) for row in await self._db.fetch(sql, now, limit)]
