"""Links, payloads and receipts, stored as they were signed. Nothing returned here has been verified."""

from collections.abc import Sequence

from relaine_bot.evidence import Sealed
from relaine_bot.store.connection import Table, marks


def as_sealed(body: object, signature: object, payload: object) -> Sealed:
    return Sealed(str(body).encode(), str(signature), None if payload is None else str(payload).encode())


class Chains(Table):
    async def load(self, proposal_id: str) -> list[Sealed]:
        sql = """SELECT links.body, links.signature, payloads.body
                 FROM links LEFT JOIN payloads USING (proposal_id, position)
                 WHERE proposal_id = ? ORDER BY position"""
        return [as_sealed(*row) for row in await self._db.seek(sql, proposal_id)]

    async def snapshots(self, proposal_ids: Sequence[str]) -> dict[str, tuple[str, str]]:
        """Each one's second link and its payload, which is where a snapshot stands."""
        sql = f"""SELECT proposal_id, links.body, payloads.body FROM links
                  JOIN payloads USING (proposal_id, position)
                  WHERE position = 2 AND proposal_id IN ({marks(proposal_ids)})"""
        rows = await self._db.fetch(sql, *proposal_ids)
        return {name: (str(link), str(payload)) for name, link, payload in rows}

    async def append(self, proposal_id: str, position: int, sealed: Sealed) -> None:
        sql = "INSERT INTO links (proposal_id, position, body, signature) VALUES (?, ?, ?, ?)"
        await self._db.execute(sql, proposal_id, position, sealed.body.decode(), sealed.signature)
        sql = "INSERT INTO payloads (proposal_id, position, body) VALUES (?, ?, ?)"
        await self._db.execute(sql, proposal_id, position, (sealed.payload or b"").decode())

    async def payloads_after(
        self, proposal_id: str, position: int, *, limit: int
    ) -> list[tuple[str, int, str]]:
        sql = """SELECT proposal_id, position, body FROM payloads WHERE (proposal_id, position) > (?, ?)
                 ORDER BY proposal_id, position LIMIT ?"""
        rows = await self._db.fetch(sql, proposal_id, position, limit)
        return [(name, place, str(body)) for name, place, body in rows]

    async def count_payloads(self) -> int:
        return int((await self._db.fetch("SELECT COUNT(*) FROM payloads"))[0][0])

    async def erase(self, proposal_id: str, *, before: int) -> None:
        """The database refuses unless the log records an `erase` link at that position."""
        sql = "DELETE FROM payloads WHERE proposal_id = ? AND position < ?"
        await self._db.execute(sql, proposal_id, before)

    async def free_position(self, proposal_id: str) -> int:
        """A position after everything stored, however the chain was damaged."""
        sql = """SELECT COALESCE(MAX(CAST(position AS INTEGER)), 0) FROM (
                     SELECT position FROM links WHERE proposal_id = ?
                     UNION ALL SELECT position FROM payloads WHERE proposal_id = ?) AS stored"""
        [[last]] = await self._db.fetch(sql, proposal_id, proposal_id)
        return int(last) + 1

    async def add_receipt(self, proposal_id: str, link_hash: str) -> None:
        sql = "INSERT INTO receipts (proposal_id, link_hash) VALUES (?, ?)"
        await self._db.execute(sql, proposal_id, link_hash)
