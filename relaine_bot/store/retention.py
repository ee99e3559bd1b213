"""How far `keep_payloads` has come. Without its one row it begins again, with a day's notice."""

from typing import NamedTuple

from relaine_bot.store.connection import Table, marks


class Progress(NamedTuple):
    # The period that notice was given of, and how much of that notice is left.
    period_seconds: int
    notice_seconds: int
    # The time by which ages are judged, and the system's when that was last advanced.
    clock: str
    ticked_at: str
    # In the audit log. Whatever ended up to here has been dealt with.
    position: int = 0


_COLUMNS = ", ".join(Progress._fields)


class Retention(Table):
    async def get(self) -> Progress | None:
        rows = await self._db.seek(f"SELECT {_COLUMNS} FROM retention")
        return Progress(*rows[0]) if rows else None

    async def put(self, progress: Progress | None) -> None:
        await self._db.execute("DELETE FROM retention")
        if progress:
            await self._db.execute(
                f"INSERT INTO retention ({_COLUMNS}) VALUES ({marks(progress)})", *progress
            )

    async def reach(self, position: int) -> None:
        await self._db.execute("UPDATE retention SET position = ?", position)
