"""What the audit table says of grants, for lookups and checks. It authorises nothing."""

from relaine_bot.domain import Status
from relaine_bot.domain.grants import ENDED, GIVEN
from relaine_bot.domain.ids import is_grant_id, origin_of
from relaine_bot.evidence import Event
from relaine_bot.store.connection import Table, marks


class Grants(Table):
    async def uses(self, grant_id: str, *, up_to: int = 2**53) -> int:
        sql = "SELECT COUNT(*) FROM audit_events WHERE actor = ? AND position <= ?"
        return int((await self._db.seek(sql, f"rule:{grant_id}", up_to))[0][0])

    async def ending(self, grant_id: str) -> Event | None:
        sql = f"SELECT {', '.join(Event._fields)} FROM audit_events WHERE proposal_id = ? AND kind = ?"
        rows = await self._db.seek(sql, origin_of(grant_id), ENDED)
        return Event(*rows[0]) if rows else None

    async def waiting(self, agent: str, action: str) -> list[str]:
        """That agent's pending calls of that action, oldest first."""
        sql = """SELECT id FROM proposals WHERE status = ? AND requester = ? AND EXISTS (
                     SELECT 1 FROM audit_events WHERE proposal_id = proposals.id AND action = ?)
                 ORDER BY position"""
        return [row[0] for row in await self._db.seek(sql, Status.PENDING, agent, action)]

    async def origins_of(self, proposal_ids: list[str]) -> set[str]:
        """The proposals that gave the grants which these used."""
        sql = f"SELECT actor FROM audit_events WHERE kind = 'rule' AND proposal_id IN ({marks(proposal_ids)})"
        names = (row[0].removeprefix("rule:") for row in await self._db.fetch(sql, *proposal_ids))
        return set(map(origin_of, filter(is_grant_id, names)))

    async def used_in(self, proposal_ids: list[str], first: int, last: int) -> set[str]:
        """Those of these whose grant covered a call that has an event between the two positions."""
        sql = f"""SELECT proposal_id FROM audit_events AS given
                  WHERE kind = ? AND proposal_id IN ({marks(proposal_ids)}) AND EXISTS (
                      SELECT 1 FROM audit_events AS u JOIN audit_events AS e ON e.proposal_id = u.proposal_id
                      WHERE u.actor = 'rule:G-' || substr(given.proposal_id, 3)
                        AND e.position BETWEEN ? AND ?)"""
        return {row[0] for row in await self._db.fetch(sql, GIVEN, *proposal_ids, first, last)}
