"""Counts for whoever watches the installation. They come from the indexes unverified, and decide nothing."""

from collections.abc import Sequence
from typing import NamedTuple

from relaine_bot.domain import OPEN
from relaine_bot.store.connection import Table, marks


class Backlog(NamedTuple):
    size: int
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
        [row] = await self._db.fetch("SELECT COUNT(*), MIN(queued_at) FROM outbox")
        return Backlog(*row)

    async def requested_at(self, proposal_ids: Sequence[str]) -> dict[str, str]:
        sql = f"SELECT id, created_at FROM proposals WHERE id IN ({marks(proposal_ids)})"
        return {row[0]: row[1] for row in await self._db.fetch(sql, *proposal_ids)}
