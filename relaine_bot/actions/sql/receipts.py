"""One row for each proposal, in the operator's database, which commits with the change.

A row with no output says that nothing was done, and shuts out every attempt up to the one that it names. So
an attempt that was given up for dead cannot wake and make the change after all.
"""

import json

from relaine_bot.actions.protocol import Outcome
from relaine_bot.actions.sql.session import RECEIPTS, Rejected, Session, as_text
from relaine_bot.actions.sql.statements import Statement
from relaine_bot.domain import Snapshot
from relaine_bot.domain.hidden import Hidden

NOT_RUN = Outcome("not_sent", {"error": "It was interrupted, and left no receipt."}, "not_sent")

_TAKE = Statement.parse(f"""
    INSERT INTO {RECEIPTS} AS kept (proposal, attempt) VALUES (:key, :attempt)
    ON CONFLICT (proposal) DO UPDATE SET attempt = excluded.attempt, written_at = excluded.written_at
    WHERE kept.output IS NULL AND kept.attempt < excluded.attempt""")
_READ = Statement.parse(f"SELECT output FROM {RECEIPTS} WHERE proposal = :key")
_FILL = Statement.parse(f"UPDATE {RECEIPTS} SET output = :output WHERE proposal = :key")


async def take(session: Session, snapshot: Snapshot, attempt: int) -> Outcome | None:
    """Waits for any attempt that is under way. Returns what is on record, or None if the row is now ours."""
    await session.make_receipts()
    named = {"key": _key(snapshot), "attempt": attempt}
    if (await session.run(_TAKE, named, 1)).count:
        return None
    [row] = (await session.run(_READ, named, 1)).rows
    return Outcome("succeeded", json.loads(row["output"])) if row["output"] else NOT_RUN


async def fill(session: Session, snapshot: Snapshot, outcome: Outcome) -> None:
    """The row outlives the call, so it keeps no hidden value that the result echoes."""
    output = outcome.output
    if isinstance(output, dict) and "result" in output:
        scrubbed = Hidden.of(snapshot.params, snapshot.hidden or ()).scrubbed
        output = output | {"result": scrubbed(output["result"])}
    if not (await session.run(_FILL, {"key": _key(snapshot), "output": as_text(output)}, 1)).count:
        raise Rejected(f"A statement has put the call's row in {RECEIPTS} out of reach.")


def _key(snapshot: Snapshot) -> str:
    return f"{snapshot.proposal_id} {snapshot.installation}"
