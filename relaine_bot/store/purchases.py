"""Purchases: one row for each paid proposal that was claimed."""

from typing import NamedTuple, Self

from relaine_bot.domain import Charge, Money, Purchase, Viewer
from relaine_bot.domain.purchases import Period, hashed_subject
from relaine_bot.store.connection import Row, Table, marks
from relaine_bot.store.proposals import visible_proposals

COLUMNS = ", ".join(Purchase._fields)
# What is in flight or in doubt counts in every period until it is settled.
SPENDING = """SELECT action, repeat_of IS NOT NULL, charge, currency, COUNT(*), SUM(millionths)
              FROM purchases WHERE (charge = 'reserved' OR (charge = 'spent' AND at >= ? AND at < ?)) AND {}
              GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4"""


class Spending(NamedTuple):
    action: str
    is_repeat: bool
    is_reserved: bool
    purchases: int
    money: Money

    @classmethod
    def of(cls, row: Row) -> Self:
        action, repeat, charge, currency, count, amount = row
        return cls(action, bool(repeat), charge == Charge.RESERVED, count, Money.of(int(amount), currency))


class Purchases(Table):
    async def get(self, proposal_id: str) -> Purchase | None:
        rows = await self._db.seek(f"SELECT {COLUMNS} FROM purchases WHERE proposal_id = ?", proposal_id)
        return Purchase(*rows[0]) if rows else None

    async def put(self, proposal_id: str, purchase: Purchase | None) -> None:
        await self._db.execute("DELETE FROM purchases WHERE proposal_id = ?", proposal_id)
        if purchase:
            await self._db.execute(f"INSERT INTO purchases ({COLUMNS}) VALUES ({marks(purchase)})", *purchase)

    async def of_subject(self, subject: str) -> list[Purchase]:
        return await self._where(
            "subject IN (?, ?) ORDER BY at, proposal_id", subject, hashed_subject(subject)
        )

    async def of_buyer(self, buyer: str, channel: str, viewer: Viewer, period: Period) -> list[Purchase]:
        """Those proposed in `channel`, newest first."""
        visible, values = visible_proposals(viewer)
        there = f"SELECT 1 FROM proposals WHERE id = purchases.proposal_id AND channel = ? AND {visible}"
        condition = f"buyer = ? AND at >= ? AND at < ? AND charge <> ? AND EXISTS ({there}) ORDER BY at DESC"
        return await self._where(condition, buyer, *period, Charge.VOID, channel, *values)

    async def after(self, proposal_id: str, *, limit: int) -> list[Purchase]:
        return await self._where("proposal_id > ? ORDER BY proposal_id LIMIT ?", proposal_id, limit)

    async def spending(self, period: Period, viewer: Viewer = None) -> list[Spending]:
        visible, values = visible_proposals(viewer)
        if viewer is not None:
            visible = f"EXISTS (SELECT 1 FROM proposals WHERE id = purchases.proposal_id AND {visible})"
        return list(map(Spending.of, await self._db.fetch(SPENDING.format(visible), *period, *values)))

    async def _where(self, condition: str, *values: object) -> list[Purchase]:
        rows = await self._db.fetch(f"SELECT {COLUMNS} FROM purchases WHERE {condition}", *values)
        return [Purchase(*row) for row in rows]
