"""What each rulebook meant, by its hash."""

from relaine_bot.store.connection import Table


class Rulebooks(Table):
    async def add(self, digest: str, meaning: bytes) -> None:
        if await self.get(digest) is None:
            sql = "INSERT INTO rulebooks (hash, body) VALUES (?, ?)"
            await self._db.execute(sql, digest, meaning.decode())

    async def get(self, digest: str) -> bytes | None:
        """As stored, and not verified."""
        rows = await self._db.seek("SELECT body FROM rulebooks WHERE hash = ?", digest)
        return str(rows[0][0]).encode() if rows else None
