"""The index of proposals: one row each, derived from the chain and checked against it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from relaine_bot.domain import EVERYONE, OPEN, Agent, Proposal, Scope, Status, Viewer
from relaine_bot.domain.clock import horizon
from relaine_bot.domain.pauses import Pauses
from relaine_bot.store.connection import Connection, StoreError, Table, few, marks
from relaine_bot.store.timers import TimerKind


class ProposalRow(NamedTuple):
    id: str
    position: int
    status: str
    channel: str
    requester: str
    created_at: str
    task_id: int | None = None
    renews: str | None = None
    runner: str | None = None
    agent: str | None = None
    batch: str | None = None
    # An agent's call, and the idempotency key that it came with.
    call_hash: str | None = None
    key_hash: str | None = None

    @classmethod
    def of(cls, proposal: Proposal) -> Self:
        first = proposal.first
        return cls(
            id=proposal.id,
            position=first.log_position,
            status=proposal.status,
            channel=proposal.channel,
            requester=proposal.requester.id,
            created_at=first.at,
            task_id=proposal.task_id,
            renews=proposal.frozen.renews if proposal.frozen else None,
            runner=proposal.frozen.runner if proposal.frozen else None,
            agent=proposal.agent,
            batch=proposal.batch.id if proposal.batch else None,
            call_hash=proposal.hashes.get("call"),
            key_hash=first.statement.get("key"),
        )


class Errand(NamedTuple):
    proposal_id: str
    action: str


_COLUMNS = ", ".join(ProposalRow._fields)
_SELECT = f"SELECT {_COLUMNS} FROM proposals WHERE"
_INSERT = f"INSERT INTO proposals ({_COLUMNS}) VALUES ({marks(ProposalRow._fields)})"

_ACTION = "COALESCE((SELECT MIN(action) FROM audit_events WHERE proposal_id = proposals.id), '')"


def visible_proposals(scope: Viewer) -> tuple[str, list[object]]:
    """`policy.visibility.may_see`, as a condition on the table `proposals`, with its values."""
    if scope is None:
        return "TRUE", []
    if isinstance(scope, Agent):
        return "proposals.agent = ?", [scope.name]
    channels, names = list(scope.channels), list(scope.approves_as)
    named = "EXISTS (SELECT 1 FROM proposal_people WHERE person = ? AND proposal_id = proposals.id)"
    # A request that got no snapshot was answered privately, and stays private.
    in_channel = f"(proposals.runner IS NOT NULL AND proposals.channel IN ({marks(channels)}))"
    condition = f"({in_channel} OR {named} OR {_approved_by(names)})"
    return condition, [*channels, scope.user, *names]


async def few_visible_proposals(db: Connection, scope: Scope | Agent) -> list[str] | None:
    """Their ids, or None if there are more than a few."""
    if isinstance(scope, Agent):
        return await few(db, "SELECT id FROM proposals WHERE agent = ?", scope.name)
    channels, names = list(scope.channels), list(scope.approves_as)
    sql = f"""SELECT id FROM proposals WHERE runner IS NOT NULL AND channel IN ({marks(channels)})
              UNION ALL SELECT proposal_id FROM proposal_people WHERE person = ?
              UNION ALL SELECT proposal_id FROM proposal_approvers WHERE name IN ({marks(names)})"""
    return await few(db, sql, *channels, scope.user, *names)


def _approved_by(names: list[str]) -> str:
    named = f"proposal_id = proposals.id AND name IN ({marks(names)})"
    return f"EXISTS (SELECT 1 FROM proposal_approvers WHERE {named})"


class Proposals(Table):
    async def get(self, proposal_id: str) -> ProposalRow | None:
        rows = await self._db.seek(f"{_SELECT} id = ?", proposal_id)
        return ProposalRow(*rows[0]) if rows else None

    async def add(self, row: ProposalRow) -> None:
        await self._db.execute(_INSERT, *row)

    async def move(self, before: ProposalRow, after: ProposalRow) -> None:
        """Compare and set. Only what differs is named, or SQLite would write every index again."""
        fields = zip(after._fields, before, after, strict=True)
        changed = {name: new for name, old, new in fields if old != new} | {"status": after.status}
        sql = f"UPDATE proposals SET {' = ?, '.join(changed)} = ? WHERE id = ? AND status = ?"
        if await self._db.execute(sql, *changed.values(), before.id, before.status) != 1:
            raise StoreError(f"{before.id} is no longer {before.status}.")

    async def overwrite(self, row: ProposalRow) -> None:
        await self._db.execute("DELETE FROM proposals WHERE id = ?", row.id)
        await self.add(row)

    async def name_people(self, proposal_id: str, people: Iterable[str]) -> None:
        sql = "INSERT INTO proposal_people (person, proposal_id) VALUES (?, ?) ON CONFLICT DO NOTHING"
        for person in people:
            await self._db.execute(sql, person, proposal_id)

    async def forget_people(self, proposal_id: str) -> None:
        await self._db.execute("DELETE FROM proposal_people WHERE proposal_id = ?", proposal_id)

    async def is_visible(self, proposal_id: str, scope: Viewer) -> bool:
        visible, values = visible_proposals(scope)
        sql = f"SELECT 1 FROM proposals WHERE id = ? AND {visible}"
        return bool(await self._db.seek(sql, proposal_id, *values))

    async def approvers(self, proposal_id: str) -> set[str]:
        sql = "SELECT name FROM proposal_approvers WHERE proposal_id = ?"
        return {row[0] for row in await self._db.seek(sql, proposal_id)}

    async def name_approvers(self, proposal_id: str, names: Iterable[str]) -> None:
        await self._db.execute("DELETE FROM proposal_approvers WHERE proposal_id = ?", proposal_id)
        for name in names:
            sql = "INSERT INTO proposal_approvers (proposal_id, name) VALUES (?, ?)"
            await self._db.execute(sql, proposal_id, name)

    async def oldest(self, status: Status, *, but_for_agents: bool = False, limit: int = 2**31) -> list[str]:
        ours = "AND runner <> 'agent'" if but_for_agents else ""
        sql = f"SELECT id FROM proposals WHERE status = ? {ours} ORDER BY position LIMIT ?"
        return [row[0] for row in await self._db.seek(sql, status, limit)]

    async def errands(self, timed: Sequence[str]) -> list[Errand]:
        """Approvals for Relaine to run, oldest first. Of those with a timer to wait for, only `timed`."""
        select = f"SELECT id, {_ACTION}, position FROM proposals WHERE"
        sql = f"""{select} status = ? AND runner <> 'agent'
                  AND NOT EXISTS (SELECT 1 FROM timers WHERE about = proposals.id AND kind = ?)
                  UNION {select} id IN ({marks(timed)}) ORDER BY 3"""
        rows = await self._db.fetch(sql, Status.APPROVED, TimerKind.RESEND, *timed)
        return [Errand(*row[:2]) for row in rows]

    async def paused(self, pauses: Pauses, *statuses: Status) -> dict[str, str | None]:
        """Oldest first, each with its batch. This steers queues and counts, and never lets a call run."""
        if not pauses:
            return {}
        sql = f"SELECT id, batch, {_ACTION}, agent FROM proposals WHERE status IN ({marks(statuses)})"
        rows = await self._db.fetch(f"{sql} ORDER BY position", *statuses)
        return {name: batch for name, batch, *call in rows if pauses.covering(*call)}

    async def newest(
        self, status: Status | Sequence[Status] | None, scope: Viewer, *, before: int, limit: int
    ) -> list[ProposalRow]:
        visible, values = visible_proposals(scope)
        if statuses := [status] if isinstance(status, Status) else status:
            visible, values = f"status IN ({marks(statuses)}) AND {visible}", [*statuses, *values]
        where = f"position < ? AND {visible} ORDER BY position DESC LIMIT ?"
        return await self._rows(where, before, *values, limit)

    async def awaiting(self, scope: Viewer, names: Iterable[str], *, limit: int) -> list[ProposalRow]:
        """Those that wait for a person and name one of these, or everyone, to decide. Oldest first."""
        (visible, values), names = visible_proposals(scope), [*names, EVERYONE]
        where = f"status IN (?, ?) AND {visible} AND {_approved_by(names)} ORDER BY position LIMIT ?"
        return await self._rows(where, Status.PENDING, Status.IN_DOUBT, *values, *names, limit)

    async def asked_by(self, requester: str, *, limit: int) -> list[ProposalRow]:
        where = "requester = ? AND runner IS NOT NULL ORDER BY created_at DESC LIMIT ?"
        return await self._rows(where, requester, limit)

    async def pending_changes(self, requester: str) -> list[ProposalRow]:
        """Those of theirs that wait, and would change something that is stored."""
        return await self._rows(
            "status = ? AND requester = ? AND task_id IS NOT NULL", Status.PENDING, requester
        )

    async def in_batch(self, batch_id: str) -> list[ProposalRow]:
        return await self._rows("batch = ? ORDER BY position", batch_id)

    async def under_key(self, key_hash: str) -> list[str]:
        return [row[0] for row in await self._db.seek(f"{_SELECT} key_hash = ? ORDER BY position", key_hash)]

    async def open_calls(self, call_hash: str) -> list[str]:
        statuses = sorted(OPEN)
        sql = f"{_SELECT} call_hash = ? AND status IN ({marks(statuses)}) ORDER BY position"
        return [row[0] for row in await self._db.seek(sql, call_hash, *statuses)]

    async def count_since(self, requester: str, moment: str) -> int:
        """Without those stamped by a clock that has since been put back."""
        sql = "SELECT COUNT(*) FROM proposals WHERE requester = ? AND created_at > ? AND created_at < ?"
        [[count]] = await self._db.seek(sql, requester, moment, horizon(moment))
        return int(count)

    async def renewal_of(self, proposal_id: str) -> str | None:
        rows = await self._rows("renews = ?", proposal_id)
        return rows[0].id if rows else None

    async def _rows(self, where: str, *values: object) -> list[ProposalRow]:
        return [ProposalRow(*row) for row in await self._db.fetch(f"{_SELECT} {where}", *values)]
