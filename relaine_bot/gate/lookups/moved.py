"""Which of a proposal's before-values have moved, and what moved them."""

from relaine_bot.domain import Proposal, Status
from relaine_bot.gate.lookups.history import NEWEST, History

_PAGE_SIZE = 20


async def movers(history: History, proposal: Proposal) -> dict[str, Proposal]:
    """By value, the last proposal to change it: until now if this one waits, or until it went stale."""
    was, found = proposal.snapshot.before, dict[str, Proposal]()
    before: int | None = None
    if proposal.snapshot.target and proposal.status is Status.PENDING:
        before = NEWEST
    elif proposal.reason == "target_changed":
        before = proposal.latest_move.log_position
    while before and found.keys() != was.keys():
        page = await history.writes(None, proposal.task_id or 0, before=before, size=_PAGE_SIZE)
        for writer in page.items:
            old, new = writer.snapshot.before, writer.snapshot.params
            found = {name: writer for name in was if name in old and old[name] != new[name]} | found
        # The values were read a moment before the request was stored, so one write before that still counts.
        before = page.older if (page.older or 0) > proposal.first.log_position else None
    return {
        name: found[name] for name in was if name in found and found[name].snapshot.params[name] != was[name]
    }
