"""The evidence in bulk, for exports and full checks. Nothing returned here has been verified."""

from collections.abc import Sequence
from typing import NamedTuple

from relaine_bot.domain import OPEN, Purchase
from relaine_bot.evidence import Event, Sealed, Step
from relaine_bot.evidence.export_format import Entry
from relaine_bot.evidence.keyring import HEAD_FILE
from relaine_bot.evidence.log import RECOVERY, RESTORATION
from relaine_bot.store.chains import Chains, as_sealed
from relaine_bot.store.connection import Row, Table, marks
from relaine_bot.store.proposals import ProposalRow

_LOGGED = "SELECT 1 FROM audit_events AS e WHERE e.link_hash IS NOT NULL AND e.proposal_id"
_ROW_LENGTH = len(ProposalRow._fields)
_DERIVED = f"""WITH asked (id) AS (VALUES {{}})
    SELECT asked.id, link_hash, person,
           p.{", p.".join(ProposalRow._fields)}, b.{", b.".join(Purchase._fields)}
    FROM asked LEFT JOIN proposals AS p ON p.id = asked.id
    LEFT JOIN receipts AS r ON r.proposal_id = asked.id
    LEFT JOIN purchases AS b ON b.proposal_id = asked.id
    LEFT JOIN proposal_people AS n ON n.proposal_id = asked.id"""


class Derived(NamedTuple):
    """The unsigned rows of one proposal."""

    row: ProposalRow | None
    receipt: str | None
    purchase: Purchase | None
    people: set[str]


class Archive(Table):
    async def entries(self, events: Sequence[tuple[Event, str]], *, last: int) -> list[Entry]:
        """These events with their links. `last` is the last position that the reader will be given."""
        positions = [event.position for event, _ in events]
        sql = f"""SELECT e.position, l.body, l.signature, p.body FROM audit_events AS e
                  JOIN links AS l ON l.proposal_id = e.proposal_id AND l.position = e.link_position
                  LEFT JOIN payloads AS p ON p.proposal_id = l.proposal_id AND p.position = l.position
                  WHERE e.position IN ({marks(positions)}) AND e.link_hash IS NOT NULL"""
        links = {position: as_sealed(*stored) for position, *stored in await self._db.fetch(sql, *positions)}
        for event, _ in events:
            if event.kind == Step.QUARANTINE and (found := await self._quarantine_link(event)):
                links[event.position] = found
        ended = [event.position for event, _ in events if event.proposal_id and event.status not in OPEN]
        followed = await self._followed(ended, last)
        firsts = (event for event, _ in events if event.link_position == 1 and event.position in links)
        erasures = await self._erasures([it.position for it in firsts if links[it.position].payload is None])
        return [
            Entry(event, str(digest), links.get(at), at in followed, erasure=erasures.get(at))
            for event, digest in events
            for at in [event.position]
        ]

    async def period(self, since: str | None, until: str | None) -> tuple[int, int] | None:
        """The first and last positions of events from `since` up to, but not at, `until`.

        Where events of the period may have been lost, in a restore or with the kept head, it takes in both
        sides of that gap.
        """
        bounds = {"at >= ?": since, "at < ?": until}
        where = " AND ".join(condition for condition, value in bounds.items() if value)
        sql = f"SELECT MIN(position), MAX(position) FROM audit_events WHERE {where}"
        [[first, last]] = await self._db.fetch(sql, *filter(None, bounds.values()))
        positions = [first, last] if first else []
        for before, before_at, after, after_at in await self._gaps():
            if (not since or after_at >= since) and (not until or before_at < until):
                positions += [before, after]
        return (min(positions), max(positions)) if positions else None

    async def active(self, proposal_ids: Sequence[str], first: int, last: int) -> set[str]:
        """Those of these proposals that have an event between the two positions."""
        sql = f"""SELECT DISTINCT proposal_id FROM audit_events
                  WHERE proposal_id IN ({marks(proposal_ids)}) AND position BETWEEN ? AND ?"""
        return {row[0] for row in await self._db.fetch(sql, *proposal_ids, first, last)}

    async def derived(self, proposal_ids: Sequence[str]) -> list[Derived]:
        asked = ", ".join(["(?)"] * len(proposal_ids)) or "(NULL)"
        read = self._db.seek if len(proposal_ids) == 1 else self._db.fetch
        found: dict[str, Derived] = {}
        for name, receipt, person, *rest in await read(_DERIVED.format(asked), *proposal_ids):
            if name not in found:
                row, bought = ProposalRow(*rest[:_ROW_LENGTH]), Purchase(*rest[_ROW_LENGTH:])
                found[name] = Derived(
                    row if row.id else None, receipt, bought if bought.proposal_id else None, set()
                )
            if person is not None:
                found[name].people.add(person)
        return [found[name] for name in proposal_ids]

    async def stray_proposals(self, sound_links: int) -> list[str]:
        """Those with a row, in any table, that no event accounts for.

        Each link that verified has its own row in two tables. One that holds no more needs no search.
        """
        by_link = [
            f"""SELECT proposal_id FROM {table} AS t
                WHERE NOT EXISTS ({_LOGGED} = t.proposal_id AND e.link_position = t.position)"""
            for table in ("links", "payloads")
            if (await self._db.fetch(f"SELECT COUNT(*) FROM {table}"))[0][0] != sound_links
        ]
        by_proposal = ("receipts", "purchases", "proposal_people")
        named_in = {"proposals": "id"} | dict.fromkeys(by_proposal, "proposal_id")
        by_id = (
            f"SELECT {column} FROM {table} AS t WHERE NOT EXISTS ({_LOGGED} = t.{column})"
            for table, column in named_in.items()
        )
        return sorted(str(row[0]) for row in await self._db.fetch(" UNION ".join((*by_link, *by_id))))

    async def _erasures(self, positions: Sequence[int]) -> dict[int, Sealed]:
        """For each of these events, the `erase` link of its proposal."""
        sql = f"""SELECT asked.position, l.body, l.signature, p.body FROM audit_events AS asked
                  JOIN audit_events AS e ON e.proposal_id = asked.proposal_id AND e.kind = ?
                  JOIN links AS l ON l.proposal_id = e.proposal_id AND l.position = e.link_position
                  JOIN payloads AS p ON p.proposal_id = l.proposal_id AND p.position = l.position
                  WHERE asked.position IN ({marks(positions)})"""
        rows = await self._db.fetch(sql, Step.ERASE, *positions) if positions else []
        return {position: as_sealed(*stored) for position, *stored in rows}

    async def _gaps(self) -> list[Row]:
        sql = """SELECT prior.position, prior.at, e.position, e.at FROM audit_events AS e
                 JOIN audit_events AS prior
                   ON prior.position = (SELECT MAX(position) FROM audit_events WHERE position < e.position)
                 WHERE (e.kind = ? AND prior.position < e.position - 1) OR (e.kind = ? AND e.reason LIKE ?)"""
        return await self._db.fetch(sql, RESTORATION, RECOVERY, f"%{HEAD_FILE}%")

    async def _followed(self, positions: Sequence[int], last: int) -> set[int]:
        sql = f"""SELECT position FROM audit_events AS e WHERE position IN ({marks(positions)}) AND EXISTS (
                      SELECT 1 FROM audit_events AS later WHERE later.proposal_id = e.proposal_id
                      AND later.position > e.position AND later.position <= ?)"""
        return {row[0] for row in await self._db.fetch(sql, *positions, last)}

    async def _quarantine_link(self, event: Event) -> Sealed | None:
        """It is stored after the damaged rows, and so not under the position that it names."""
        chain = await Chains(self._db).load(str(event.proposal_id))
        return next((sealed for sealed in chain if sealed.hash == event.link_hash), None)
