"""The audit table. Events are added through `Transaction.record`, which chains them."""

from dataclasses import dataclass

from pydantic import ValidationError

from relaine_bot.custody.log import Event, Head, Tip
from relaine_bot.domain.people import Scope
from relaine_bot.store.connection import Connection, marks
from relaine_bot.store.proposals import visible_proposals

_COLUMNS = ", ".join(Event._fields)
_INSERT = f"INSERT INTO audit_events ({_COLUMNS}, hash) VALUES ({marks(Event._fields)}, ?)"


@dataclass(frozen=True)
class AuditFilter:
    proposal_id: str | None = None


class Events:
    def __init__(self, connection: Connection) -> None:
        self._db = connection

    async def add(self, event: Event, event_hash: str) -> None:
        await self._db.execute(_INSERT, *event, event_hash)

    async def after(self, position: int, *, limit: int) -> list[tuple[Event, str]]:
        sql = f"SELECT {_COLUMNS}, hash FROM audit_events WHERE position > ? ORDER BY position LIMIT ?"
        return [(Event(*row[:-1]), row[-1]) for row in await self._db.fetch(sql, position, limit)]

    async def tip(self) -> Tip | None:
        rows = await self._db.fetch("SELECT position, hash FROM audit_events ORDER BY position DESC LIMIT 1")
        return Tip(*rows[0]) if rows else None

    async def head(self) -> Head | None:
        rows = await self._db.fetch("SELECT head FROM audit_head")
        try:
            return Head.model_validate_json(rows[0][0]) if rows else None
        except ValidationError:
            return None

    async def set_head(self, head: Head) -> None:
        await self._db.execute(
            """INSERT INTO audit_head (only_row, head) VALUES (1, ?)
               ON CONFLICT (only_row) DO UPDATE SET head = excluded.head""",
            head.model_dump_json(),
        )

    async def link_hashes(self, proposal_id: str) -> list[str]:
        sql = "SELECT link_hash FROM audit_events WHERE proposal_id = ? AND link_hash IS NOT NULL"
        return [row[0] for row in await self._db.fetch(f"{sql} ORDER BY position", proposal_id)]

    async def newest(
        self, wanted: AuditFilter, scope: Scope | None, *, before: int, limit: int
    ) -> list[Event]:
        conditions: list[str] = ["position < ?"]
        values: list[object] = [before]
        if wanted.proposal_id:
            conditions.append("proposal_id = ?")
            values.append(wanted.proposal_id)
        if scope is not None:
            visible, visible_values = visible_proposals(scope)
            conditions.append(
                f"""((proposal_id IS NULL AND actor = ?) OR EXISTS (
                        SELECT 1 FROM proposals WHERE id = audit_events.proposal_id AND {visible}))"""
            )
            values += [f"person:{scope.user}", *visible_values]
        sql = f"SELECT {_COLUMNS} FROM audit_events WHERE {' AND '.join(conditions)}"
        rows = await self._db.fetch(f"{sql} ORDER BY position DESC LIMIT ?", *values, limit)
        return [Event(*row) for row in rows]
