"""The encrypted hidden values of open proposals."""

from relaine_bot.store.connection import Table

TABLE = "hidden_values"


class HiddenValues(Table):
    async def put(self, proposal_id: str, sealed: str) -> None:
        await self.erase(proposal_id)
        sql = "INSERT INTO hidden_values (proposal_id, sealed) VALUES (?, ?)"
        await self._db.execute(sql, proposal_id, sealed)

    async def get(self, proposal_id: str) -> str | None:
        rows = await self._db.seek("SELECT sealed FROM hidden_values WHERE proposal_id = ?", proposal_id)
        return rows[0][0] if rows else None

    async def erase(self, proposal_id: str) -> None:
        await self._db.execute("DELETE FROM hidden_values WHERE proposal_id = ?", proposal_id)

    async def all(self) -> dict[str, str]:
        rows = await self._db.fetch("SELECT proposal_id, sealed FROM hidden_values")
        return {row[0]: row[1] for row in rows}
