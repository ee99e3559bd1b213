"""One row for each proposal, in the operator's database. Whoever inserts it decides what came of the call.

It commits with the change. A call that ends without one gets a row too, which shuts out any slower attempt.
"""

import json

from relaine_bot.actions.protocol import Outcome
from relaine_bot.actions.sql.session import RECEIPTS, Session, as_text
from relaine_bot.actions.sql.statements import Statement
from relaine_bot.domain import Snapshot

_TAKE = Statement.parse(f"INSERT INTO {RECEIPTS} (proposal) VALUES (:key) ON CONFLICT DO NOTHING")
_READ = Statement.parse(f"SELECT outcome FROM {RECEIPTS} WHERE proposal = :key")
_FILL = Statement.parse(f"UPDATE {RECEIPTS} SET outcome = :outcome WHERE proposal = :key")


async def take(session: Session, snapshot: Snapshot) -> Outcome | None:
    """Waits for any attempt that is under way. Returns what is on record, or None if the row is now ours."""
    await session.make_receipts()
    if (await session.run(_TAKE, {"key": _key(snapshot)}, 1)).count:
        return None
    [row] = (await session.run(_READ, {"key": _key(snapshot)}, 1)).rows
    return Outcome(**json.loads(row["outcome"]))


async def fill(session: Session, snapshot: Snapshot, outcome: Outcome) -> None:
    kept = {"kind": outcome.kind, "output": outcome.output, "reason": outcome.reason}
    await session.run(_FILL, {"key": _key(snapshot), "outcome": as_text(kept)}, 1)


def _key(snapshot: Snapshot) -> str:
    return f"{snapshot.proposal_id} {snapshot.installation}"
