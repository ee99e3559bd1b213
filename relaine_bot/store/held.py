"""The cards that a channel would not take, until it does."""

from relaine_bot.store.connection import Table


class Held(Table):
    async def add(self, about: str, channel: str, now: str) -> None:
        sql = "INSERT INTO held (about, channel, since) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        await self._db.execute(sql, about, channel, now)

    async def remove(self, about: str, channel: str) -> bool:
        return await self._db.execute("DELETE FROM held WHERE about = ? AND channel = ?", about, channel) == 1

    async def has(self, about: str) -> bool:
        return bool(await self._db.seek("SELECT 1 FROM held WHERE about = ?", about))

    async def oldest(self, channel: str) -> str | None:
        rows = await self._db.seek("SELECT about FROM held WHERE channel = ? ORDER BY since LIMIT 1", channel)
        return rows[0][0] if rows else None

    async def channels(self) -> list[str]:
        return [channel for (channel,) in await self._db.fetch("SELECT DISTINCT channel FROM held")]
