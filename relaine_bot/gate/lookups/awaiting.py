"""What waits for one person's decision."""

from collections.abc import Iterable

from relaine_bot.domain import Proposal, Status
from relaine_bot.gate.access import Access
from relaine_bot.ledger import Ledger
from relaine_bot.policy.visibility import may_see

_PROPOSALS_SEARCHED = 200


async def awaiting(ledger: Ledger, access: Access, user: str) -> list[Proposal]:
    """The oldest that they can see, may decide and have not voted on."""
    names, found = await access.names_of(user), []
    async with ledger.read() as tables:
        is_named = await tables.proposals.awaiting(None, names, limit=1)
    # Nothing waits for most people most of the time, and Slack need not be asked about them.
    if not (is_named and await access.is_member(user)):
        return []
    scope = await access.scope(user)
    async with ledger.read() as tables:
        rows = await tables.proposals.awaiting(scope, names, limit=_PROPOSALS_SEARCHED)
    for proposal in await ledger.sound([row.id for row in rows]):
        if may_see(scope, await access.audience(proposal)) and await access.waits_for(user, proposal, names):
            found.append(proposal)
    return found


def calls_by_agent(waiting: Iterable[Proposal]) -> dict[str, list[Proposal]]:
    """Those that can be rejected, which a question and a doubt cannot."""
    calls: dict[str, list[Proposal]] = {}
    for call in waiting:
        if call.requester.kind == "agent" and call.status is Status.PENDING and not call.is_question:
            calls.setdefault(call.requester.id, []).append(call)
    return calls
