"""The index of proposals: one row each, derived from the chain and checked against it."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from relaine_bot.domain.people import Scope
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.states import Status
from relaine_bot.store.connection import Connection, StoreError, marks


class ProposalRow(NamedTuple):
    id: str
    position: int
    status: str
    channel: str
    requester: str
    created_at: str
    task_id: int | None = None
    renews: str | None = None

    @classmethod
    def of(cls, proposal: Proposal) -> Self:
        first = proposal.envelope.hand_offs[0].link
        return cls(
            id=proposal.id,
            position=first.log_position,
            status=proposal.status,
            channel=proposal.channel,
            requester=proposal.requester.id,
            created_at=first.at,
            task_id=proposal.task_id,
            renews=proposal.frozen.renews if proposal.frozen else None,
        )


_COLUMNS = ", ".join(ProposalRow._fields)
_INSERT = f"INSERT INTO proposals ({_COLUMNS}) VALUES ({marks(ProposalRow._fields)})"
_ASSIGN = ", ".join(f"{column} = ?" for column in ProposalRow._fields[1:])


def visible_proposals(scope: Scope | None) -> tuple[str, list[object]]:
    """A condition on the table `proposals`, with its values. No scope means no restriction."""
    if scope is None:
        return "TRUE", []
    channels = list(scope.channels)
    named = "EXISTS (SELECT 1 FROM proposal_people WHERE person = ? AND proposal_id = proposals.id)"
    return f"(proposals.channel IN ({marks(channels)}) OR {named})", [*channels, scope.user]


class Proposals:
    def __init__(self, connection: Connection) -> None:
        self._db = connection

    async def get(self, proposal_id: str) -> ProposalRow | None:
        rows = await self._db.fetch(f"SELECT {_COLUMNS} FROM proposals WHERE id = ?", proposal_id)
        return ProposalRow(*rows[0]) if rows else None

    async def add(self, row: ProposalRow) -> None:
        await self._db.execute(_INSERT, *row)

    async def move(self, row: ProposalRow, *, expected: Status) -> None:
        """Compare and set."""
        sql = f"UPDATE proposals SET {_ASSIGN} WHERE id = ? AND status = ?"
        if await self._db.execute(sql, *row[1:], row.id, expected) != 1:
            raise StoreError(f"{row.id} is no longer {expected}.")

    async def overwrite(self, row: ProposalRow) -> None:
        await self._db.execute("DELETE FROM proposals WHERE id = ?", row.id)
        await self.add(row)

    async def name_people(self, proposal_id: str, people: Iterable[str]) -> None:
        for person in people:
            await self._db.execute(
                "INSERT INTO proposal_people (person, proposal_id) VALUES (?, ?) ON CONFLICT DO NOTHING",
                person,
                proposal_id,
            )

    async def is_visible(self, proposal_id: str, scope: Scope | None) -> bool:
        visible, values = visible_proposals(scope)
        sql = f"SELECT 1 FROM proposals WHERE id = ? AND {visible}"
        return bool(await self._db.fetch(sql, proposal_id, *values))

    async def oldest(self, status: Status, *, limit: int) -> list[str]:
        sql = "SELECT id FROM proposals WHERE status = ? ORDER BY position LIMIT ?"
        return [row[0] for row in await self._db.fetch(sql, status, limit)]

    async def newest(
        self, status: Status, scope: Scope | None, *, before: int, limit: int
    ) -> list[ProposalRow]:
        visible, values = visible_proposals(scope)
        rows = await self._db.fetch(
            f"""SELECT {_COLUMNS} FROM proposals WHERE status = ? AND position < ? AND {visible}
                ORDER BY position DESC LIMIT ?""",
            status,
            before,
            *values,
            limit,
        )
        return [ProposalRow(*row) for row in rows]

    async def count_since(self, requester: str, moment: str) -> int:
        sql = "SELECT COUNT(*) FROM proposals WHERE requester = ? AND created_at > ?"
        [[count]] = await self._db.fetch(sql, requester, moment)
        return int(count)

    async def renewal_of(self, proposal_id: str) -> str | None:
        rows = await self._db.fetch("SELECT id FROM proposals WHERE renews = ?", proposal_id)
        return rows[0][0] if rows else None
