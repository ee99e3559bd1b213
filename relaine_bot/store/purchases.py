"""Purchases: one row for each paid proposal that was claimed."""

from typing import NamedTuple

from relaine_bot.domain.money import Money
from relaine_bot.domain.people import Viewer
from relaine_bot.domain.purchases import Charge, Purchase
from relaine_bot.store.connection import Connection, marks
from relaine_bot.store.proposals import visible_proposals

_COLUMNS = ", ".join(Purchase._fields)


class Spending(NamedTuple):
    action: str
    is_repeat: bool
    is_reserved: bool
    purchases: int
    money: Money


class Purchases:
    def __init__(self, connection: Connection) -> None:
        self._db = connection

    async def get(self, proposal_id: str) -> Purchase | None:
        rows = await self._db.seek(f"SELECT {_COLUMNS} FROM purchases WHERE proposal_id = ?", proposal_id)
        return Purchase(*rows[0]) if rows else None

    async def put(self, proposal_id: str, purchase: Purchase | None) -> None:
        await self._db.execute("DELETE FROM purchases WHERE proposal_id = ?", proposal_id)
        if purchase:
            await self._db.execute(
                f"INSERT INTO purchases ({_COLUMNS}) VALUES ({marks(purchase)})", *purchase
            )

    async def of_subject(self, subject: str) -> list[Purchase]:
        return await self._where("subject = ? ORDER BY at, proposal_id", subject)

    async def of_buyer(self, buyer: str, channel: str, *, since: str) -> list[Purchase]:
        """Newest first. Only those proposed in `channel`, since that is where they will be shown."""
        there = "EXISTS (SELECT 1 FROM proposals WHERE id = purchases.proposal_id AND channel = ?)"
        condition = f"buyer = ? AND at >= ? AND charge <> ? AND {there} ORDER BY at DESC"
        return await self._where(condition, buyer, since, Charge.VOID, channel)

    async def spending(self, since: str, scope: Viewer = None) -> list[Spending]:
        """What is in flight or in doubt counts in every period until it is settled."""
        visible, values = visible_proposals(scope)
        if scope is not None:
            visible = f"EXISTS (SELECT 1 FROM proposals WHERE id = purchases.proposal_id AND {visible})"
        rows = await self._db.fetch(
            f"""SELECT action, repeat_of IS NOT NULL, charge, currency, COUNT(*), SUM(millionths)
                FROM purchases WHERE (charge = 'reserved' OR (charge = 'spent' AND at >= ?)) AND {visible}
                GROUP BY 1, 2, 3, 4 ORDER BY 1""",
            since,
            *values,
        )
        return [
            Spending(action, bool(repeat), charge == Charge.RESERVED, count, Money.of(int(amount), currency))
            for action, repeat, charge, currency, count, amount in rows
        ]

    async def _where(self, condition: str, *values: object) -> list[Purchase]:
        rows = await self._db.fetch(f"SELECT {_COLUMNS} FROM purchases WHERE {condition}", *values)
        return [Purchase(*row) for row in rows]
