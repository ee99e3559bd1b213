"""Things to do at a later time. Being rows, they survive a restart.

One that was set by a clock which has since been put back is due at once. Its handler may set it again.
"""

from enum import StrEnum
from typing import NamedTuple

from relaine_bot.domain.clock import horizon
from relaine_bot.store.connection import Table, marks


class TimerKind(StrEnum):
    EXPIRE = "expire"
    REMIND = "remind"
    ESCALATE = "escalate"
    DOUBT = "doubt"
    RESEND = "resend"
    CHECKPOINT = "checkpoint"
    RULES = "rules"
    STRAY = "stray"
    HEARD = "heard"
    GRANT = "grant"
    WIPE = "wipe"
    TICKET = "ticket"


class Timer(NamedTuple):
    # A proposal's id, or whatever else its kind is about.
    about: str
    kind: str


# It never fires. While its row is there, open proposals have yet to be brought under a new rulebook.
UNDER_OLD_RULES = Timer("", TimerKind.RULES)


class Timers(Table):
    async def set(self, timer: Timer, due_at: str, now: str | None = None) -> None:
        """Without `now`, it is due at once."""
        sql = """INSERT INTO timers (about, kind, due_at, set_at) VALUES (?, ?, ?, ?)
                 ON CONFLICT (about, kind) DO UPDATE SET due_at = excluded.due_at, set_at = excluded.set_at"""
        await self._db.execute(sql, *timer, due_at, now or due_at)

    async def due_at(self, timer: Timer) -> str | None:
        rows = await self._db.seek("SELECT due_at FROM timers WHERE about = ? AND kind = ?", *timer)
        return rows[0][0] if rows else None

    async def of_kind(self, kind: str) -> dict[Timer, str]:
        rows = await self._db.fetch("SELECT about, due_at FROM timers WHERE kind = ?", kind)
        return {Timer(about, kind): due_at for about, due_at in rows}

    async def take(self, timer: Timer) -> bool:
        """True for exactly one caller."""
        return await self._db.execute("DELETE FROM timers WHERE about = ? AND kind = ?", *timer) == 1

    async def clear(self, about: str) -> None:
        await self._db.execute("DELETE FROM timers WHERE about = ?", about)

    async def due(self, now: str, *kinds: str, limit: int) -> list[Timer]:
        sql = f"SELECT about, kind FROM timers WHERE kind IN ({marks(kinds)}) AND "
        # Apart, so that each reads only the first rows of its own index.
        rows = await self._db.seek(f"{sql} due_at <= ? ORDER BY due_at LIMIT ?", *kinds, now, limit)
        ahead = await self._db.seek(f"{sql} set_at > ? ORDER BY set_at LIMIT ?", *kinds, horizon(now), limit)
        return list(dict.fromkeys(Timer(*row) for row in (*rows, *ahead)))[:limit]

    async def take_if_due(self, timer: Timer, now: str) -> bool:
        sql = "DELETE FROM timers WHERE about = ? AND kind = ? AND (due_at <= ? OR set_at > ?)"
        return await self._db.execute(sql, *timer, now, horizon(now)) == 1
