"""Counts for whoever watches the installation. They come from the indexes unverified, and decide nothing."""

from collections.abc import Sequence
from typing import NamedTuple

from relaine_bot.domain import OPEN
from relaine_bot.store.connection import Table, marks
from relaine_bot.store.outbox import Occasion, Urgency

# Of one lane, so that a look at a dead endpoint's backlog stays cheap.
_COUNTED = 10_000


class Backlog(NamedTuple):
    size: int
    oldest: str | None


class Owed(NamedTuple):
    """The events that a webhook has yet to take."""

    size: int
    failed: int
    oldest: str | None


class Statistics(Table):
    async def open_proposals(self) -> dict[str, Backlog]:
        """By status, the empty ones too."""
        statuses = sorted(map(str, OPEN))
        sql = f"""SELECT status, COUNT(*), MIN(created_at) FROM proposals
                  WHERE status IN ({marks(statuses)}) GROUP BY status"""
        rows = await self._db.fetch(sql, *statuses)
        return dict.fromkeys(statuses, Backlog(0, None)) | {row[0]: Backlog(*row[1:]) for row in rows}

    async def outbox(self) -> Backlog:
        """Slack's part of it."""
        sql = f"SELECT COUNT(*), MIN(queued_at) FROM outbox WHERE lane < '{Urgency.WEBHOOK}'"
        [row] = await self._db.seek(sql)
        return Backlog(*row)

    async def owed_to(self, webhook: str) -> Owed:
        sql = f"""SELECT COUNT(*), MIN(about) FROM
                  (SELECT about FROM outbox WHERE lane = ? ORDER BY queued_at LIMIT {_COUNTED}) AS counted"""
        [new] = await self._db.seek(sql, Urgency.WEBHOOK + webhook)
        [failed] = await self._db.seek(sql, Urgency.WEBHOOK_AGAIN + webhook)
        times = (occasion.at for row in (new, failed) if (occasion := Occasion.read(row[1] or "")))
        return Owed(new[0] + failed[0], failed[0], min(times, default=None))

    async def requested_at(self, proposal_ids: Sequence[str]) -> dict[str, str]:
        sql = f"SELECT id, created_at FROM proposals WHERE id IN ({marks(proposal_ids)})"
        return {row[0]: row[1] for row in await self._db.fetch(sql, *proposal_ids)}
