"""What a pause touches, by the index. These rows steer queues and counts, and never let a call run."""

from typing import NamedTuple

from relaine_bot.domain import Status
from relaine_bot.domain.pauses import Pauses
from relaine_bot.store.connection import Connection, marks

_EVENTS_SEARCHED = 100_000


class Covered(NamedTuple):
    id: str
    batch: str | None


async def covered(db: Connection, pauses: Pauses, *statuses: Status) -> list[Covered]:
    if not pauses:
        return []
    action = "SELECT MIN(action) FROM audit_events WHERE proposal_id = proposals.id"
    sql = f"SELECT id, batch, COALESCE(({action}), ''), agent FROM proposals"
    rows = await db.fetch(f"{sql} WHERE status IN ({marks(statuses)}) ORDER BY position", *statuses)
    return [Covered(name, batch) for name, batch, *call in rows if pauses.covering(*call)]


async def recent_actions(db: Connection, tip: int) -> set[str]:
    sql = "SELECT DISTINCT action FROM audit_events WHERE position > ? AND action IS NOT NULL"
    return {row[0] for row in await db.fetch(sql, tip - _EVENTS_SEARCHED)}


async def unverified_settings(db: Connection) -> dict[str, str | None]:
    """The pauses, as a log that may be damaged tells them."""
    sql = "SELECT setting, setting_hash FROM audit_events WHERE kind IN ('pause', 'resume') ORDER BY position"
    return {str(name): value for name, value in await db.fetch(sql)}
