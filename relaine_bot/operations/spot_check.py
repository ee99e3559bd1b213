"""What any member may ask for: a check whose cost does not grow with the log."""

import asyncio
from collections.abc import Sequence

from relaine_bot.domain import Proposal, Scope, UnknownProposal
from relaine_bot.evidence import BrokenLink, Tip
from relaine_bot.evidence.walk import LogWalk
from relaine_bot.ledger.derived import Keeper
from relaine_bot.ledger.verified import Book
from relaine_bot.operations.checks import check_stored
from relaine_bot.operations.log_reading import last_position
from relaine_bot.operations.replay import Story, Verdict

NEWEST_CHECKED = 100


async def spot_check(
    book: Book, scope: Scope, proposal_id: str | None, *, kept: Tip, keepers: Sequence[Keeper]
) -> Verdict:
    """The log's signed end, and one proposal or the newest that the member can see."""
    last = await last_position(book)
    verdict = Verdict(unchecked=["The log before its last event. An auditor's check replays all of it."])
    if proposal_id is None:
        rows = await book.proposals.newest(None, scope, before=last + 1, limit=NEWEST_CHECKED + 1)
        names = [row.id for row in rows[:NEWEST_CHECKED]]
        if len(rows) > NEWEST_CHECKED:
            verdict.unchecked.append(
                f"Proposals before your newest {NEWEST_CHECKED}. Add an id to check one."
            )
    elif await book.proposals.is_visible(proposal_id, scope):
        names = [proposal_id]
    else:
        raise UnknownProposal(proposal_id)

    walk = LogWalk(book.verified.trust, kept=kept)
    for event, stored_hash in await book.events.after(last - 1, limit=1):
        walk.take(event, stored_hash, is_next=False)
    walk.end(await book.events.head())
    verdict.faults += [walk.fault] if walk.fault else []
    verdict.events = walk.events

    sound: list[Proposal] = []
    for name in names:
        try:
            await check_stored(book, proposal := await book.proposal(name))
            sound.append(proposal)
            verdict.count(Story(name, proposal))
        except BrokenLink as fault:
            verdict.count(Story(name, fault=fault))
        # On SQLite a read may never pause.
        await asyncio.sleep(0)
    for keeper in keepers:
        verdict.faults += await keeper.faults(book, sound)
    verdict.tell_of_erasures()
    return verdict
