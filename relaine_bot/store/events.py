"""The audit table. Events are added through `Transaction.record`, which chains them."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from relaine_bot.domain import Scope, Status, Viewer
from relaine_bot.evidence import Event, Head, Tip
from relaine_bot.store.connection import Table, few, marks
from relaine_bot.store.proposals import few_visible_proposals, visible_proposals

_COLUMNS = ", ".join(Event._fields)
_INSERT = f"INSERT INTO audit_events ({_COLUMNS}, hash) VALUES ({marks(Event._fields)}, ?)"

# These turn times into positions, so that a period is a range of the table's own order. Neither looks past
# the period's end, where a clock that ran ahead may have stamped earlier events.
_FIRST_WITHIN = "(SELECT position FROM audit_events WHERE at >= ? AND at < ? ORDER BY at, position LIMIT 1)"
_LAST_BEFORE = "(SELECT position FROM audit_events WHERE at < ? ORDER BY at DESC, position DESC LIMIT 1)"
_END_OF_TIME = "9999-13"
_SEARCHED_FOR_ACTIONS = 100_000
# SQL, each with its values.
_Conditions = list[tuple[str, list[object]]]

REFUSED = "refused"
# The outcomes that one person can bring about, each with the reasons on the events of their doing so.
_OWN_DEEDS: dict[str | None, tuple[str, ...]] = {
    Status.APPROVED: ("approve",),
    # A question that was declined ends rejected too.
    Status.REJECTED: ("reject", "decline"),
    Status.SUPERSEDED: ("edited",),
    Status.WITHDRAWN: ("by_requester",),
}


@dataclass(frozen=True)
class AuditFilter:
    proposal_id: str | None = None
    task_id: int | None = None
    # As events name one, such as `person:U024BE7LH`.
    actor: str | None = None
    action: str | None = None
    # A status, or `REFUSED`.
    outcome: str | None = None
    # Timestamps. The first is included and the second is not.
    since: str | None = None
    until: str | None = None
    # The edits and renewals that go with the proposal, and those that led to the making of the task.
    with_proposal: tuple[str, ...] = ()
    with_task: tuple[str, ...] = ()

    @property
    def own_deeds(self) -> tuple[str, ...]:
        """Asked of a person, `approved` is their vote, whatever became of the proposal."""
        return _OWN_DEEDS.get(self.outcome, ()) if (self.actor or "").startswith("person:") else ()


class Events(Table):
    async def add(self, event: Event, event_hash: str) -> None:
        await self._db.execute(_INSERT, *event, event_hash)

    async def after(self, position: int, *, limit: int) -> list[tuple[Event, str]]:
        sql = f"SELECT {_COLUMNS}, hash FROM audit_events WHERE position > ? ORDER BY position LIMIT ?"
        return [(Event(*row[:-1]), row[-1]) for row in await self._db.fetch(sql, position, limit)]

    async def at(self, position: int) -> Event | None:
        rows = await self._db.seek(f"SELECT {_COLUMNS} FROM audit_events WHERE position = ?", position)
        return Event(*rows[0]) if rows else None

    async def latest_by(self, actor: str, kind: str, reasons: Sequence[str], limit: int) -> list[Event]:
        found = await self._newest_by_reason([("actor = ? AND kind = ?", [actor, kind])], reasons, limit)
        return [event for event, _ in found]

    async def holds(self, tip: Tip) -> bool:
        return bool(await self._db.seek("SELECT 1 FROM audit_events WHERE position = ? AND hash = ?", *tip))

    async def has_any_before_the_first(self) -> bool:
        return bool(await self._db.fetch("SELECT 1 FROM audit_events WHERE position < 1 LIMIT 1"))

    async def tip(self) -> Tip | None:
        rows = await self._db.seek("SELECT position, hash FROM audit_events ORDER BY position DESC LIMIT 1")
        return Tip(*rows[0]) if rows else None

    async def head(self) -> Head | None:
        rows = await self._db.seek("SELECT head FROM audit_head")
        try:
            return Head.model_validate_json(rows[0][0]) if rows else None
        except ValidationError:
            return None

    async def set_head(self, head: Head) -> None:
        sql = """INSERT INTO audit_head (only_row, head) VALUES (1, ?)
                 ON CONFLICT (only_row) DO UPDATE SET head = excluded.head"""
        await self._db.execute(sql, head.model_dump_json())

    async def unverified_keys(self) -> dict[str, str | None]:
        """The settings that record others' keys, for a reader that goes on to check the whole log."""
        return await self._settings("proposal_id IS NULL AND kind = 'key'")

    async def unverified_pauses(self) -> dict[str, str | None]:
        """As a log that may be damaged tells them."""
        return await self._settings("kind IN ('pause', 'resume')")

    async def recent_actions(self, tip: int) -> set[str]:
        sql = "SELECT DISTINCT action FROM audit_events WHERE position > ? AND action IS NOT NULL"
        return {row[0] for row in await self._db.fetch(sql, tip - _SEARCHED_FOR_ACTIONS)}

    async def link_hashes(self, proposal_id: str) -> list[str]:
        sql = "SELECT link_hash FROM audit_events WHERE proposal_id = ? AND link_hash IS NOT NULL"
        return [row[0] for row in await self._db.seek(f"{sql} ORDER BY position", proposal_id)]

    async def erasures(self) -> dict[str, str]:
        """When each proposal was erased. It reads the whole table."""
        rows = await self._db.fetch("SELECT proposal_id, at FROM audit_events WHERE kind = 'erase'")
        return {row[0]: row[1] for row in rows}

    async def has_erased(self, about: str, *, since: int) -> bool:
        """After that position: this proposal, a member of this batch, or a proposal for this task."""
        sql = """SELECT 1 FROM audit_events AS e JOIN proposals AS p ON p.id = e.proposal_id
                 WHERE e.position > ? AND kind = 'erase' AND ? IN (p.id, batch, CAST(p.task_id AS text))"""
        return bool(await self._db.fetch(sql, since, about))

    async def first_to_write(self, task_id: int) -> str | None:
        """The proposal that made the task."""
        sql = "SELECT proposal_id FROM audit_events WHERE kind = 'execute' AND task_id = ?"
        rows = await self._db.seek(f"{sql} ORDER BY position LIMIT 1", task_id)
        return rows[0][0] if rows else None

    async def naming_task(self, task_id: int) -> list[str]:
        """The proposals, by the log's own word. It reads the whole table, as an export does anyway."""
        sql = "SELECT DISTINCT proposal_id FROM audit_events WHERE task_id = ? AND proposal_id IS NOT NULL"
        return [row[0] for row in await self._db.fetch(sql, task_id)]

    async def newest(
        self, wanted: AuditFilter, scope: Viewer, *, before: int, limit: int
    ) -> list[tuple[Event, str]]:
        conditions: _Conditions = [("position < ?", [before]), *_conditions(wanted)]
        conditions += await self._shortcuts(wanted)
        if scope is not None:
            visible, values = visible_proposals(scope)
            own = f"person:{scope.user}" if isinstance(scope, Scope) else str(scope.actor)
            seen = f"EXISTS (SELECT 1 FROM proposals WHERE id = audit_events.proposal_id AND {visible})"
            conditions.append((f"((proposal_id IS NULL AND actor = ?) OR {seen})", [own, *values]))
            if (ids := await few_visible_proposals(self._db, scope)) is not None:
                among = f"""SELECT position FROM audit_events WHERE proposal_id IN ({marks(ids)})
                            UNION ALL SELECT position FROM audit_events
                            WHERE proposal_id IS NULL AND actor = ?"""
                conditions.append((f"position IN ({among})", [*ids, own]))
        if wanted.own_deeds:
            return await self._newest_by_reason(conditions, wanted.own_deeds, limit)
        return await self._newest(conditions, limit)

    async def _newest_by_reason(
        self, conditions: _Conditions, reasons: Sequence[str], limit: int
    ) -> list[tuple[Event, str]]:
        """One by one, so that an index serves however many other events the actor has."""
        found = []
        for reason in reasons:
            found += await self._newest([*conditions, ("reason = ?", [reason])], limit)
        return sorted(found, reverse=True)[:limit]

    async def _newest(self, conditions: _Conditions, limit: int) -> list[tuple[Event, str]]:
        where = " AND ".join(text for text, _ in conditions)
        sql = f"SELECT {_COLUMNS}, hash FROM audit_events WHERE {where} ORDER BY position DESC LIMIT ?"
        bound = [value for _, values in conditions for value in values]
        return [(Event(*row[:-1]), row[-1]) for row in await self._db.fetch(sql, *bound, limit)]

    async def _settings(self, condition: str) -> dict[str, str | None]:
        sql = f"SELECT setting, setting_hash FROM audit_events WHERE {condition} ORDER BY position"
        return {str(name): value for name, value in await self._db.fetch(sql)}

    async def _shortcuts(self, wanted: AuditFilter) -> _Conditions:
        """A busy person's events are not searched for an outcome or an action that hardly anything has."""
        rare = {
            "status = ?": None if wanted.outcome == REFUSED or wanted.own_deeds else wanted.outcome,
            "action IS NOT NULL AND lower(action) = ?": wanted.action and wanted.action.lower(),
        }
        for condition, value in rare.items():
            sql = f"SELECT proposal_id FROM audit_events WHERE {condition}"
            if wanted.actor and value and (ids := await few(self._db, sql, value)) is not None:
                among = f"SELECT position FROM audit_events WHERE proposal_id IN ({marks(ids)})"
                return [(f"position IN ({among})", ids)]
        return []


def _conditions(wanted: AuditFilter) -> _Conditions:
    def matching(condition: str) -> str:
        """A person's own events seldom hold the outcome or the action, so look at their whole proposal."""
        if not wanted.actor:
            return condition
        same = "e.proposal_id = audit_events.proposal_id"
        return f"EXISTS (SELECT 1 FROM audit_events AS e WHERE {same} AND {condition})"

    # A person's own deeds are picked by `newest`.
    outcome: tuple[str, object] = matching("status = ?"), None if wanted.own_deeds else wanted.outcome
    if wanted.outcome == REFUSED:
        outcome = "status IS NULL AND kind = ?", "refusal"
    elif wanted.outcome == Status.APPROVED and not wanted.actor:
        # A vote that falls short of the quorum leaves the status as it was.
        outcome = "reason IN (?, 'allow')", "approve"
    of_task = f"SELECT id FROM proposals WHERE task_id = ? OR id IN ({marks(wanted.with_task)})"
    found: list[tuple[str, object, *tuple[object, ...]]] = [
        (f"proposal_id IN (?, {marks(wanted.with_proposal)})", wanted.proposal_id, *wanted.with_proposal),
        (f"proposal_id IN ({of_task})", wanted.task_id, *wanted.with_task),
        ("actor = ?", wanted.actor),
        (matching("action IS NOT NULL AND lower(action) = ?"), wanted.action and wanted.action.lower()),
        outcome,
        (f"position >= {_FIRST_WITHIN}", wanted.since, wanted.until or _END_OF_TIME),
        (f"position <= {_LAST_BEFORE}", wanted.until),
    ]
    return [(condition, values) for condition, *values in found if values[0] is not None]
