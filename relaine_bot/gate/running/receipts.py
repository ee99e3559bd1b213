"""Settles a call whose outcome is unknown by the receipt that its target keeps.

Nothing is run here. A call that provably never ran gets its approval back, so the ordinary claim asks the
expiry, the rules and the preview again.
"""

from datetime import datetime, timedelta

from relaine_bot.actions.protocol import Action, Outcome
from relaine_bot.domain import Proposal, Status
from relaine_bot.evidence import Step
from relaine_bot.ledger import Alarm, Entries, Moment
from relaine_bot.policy.rulebook import Rulebook
from relaine_bot.store.timers import TimerKind

_SHORTEST_WAIT, _LONGEST_WAIT = timedelta(seconds=1), timedelta(minutes=1)
_EVERY_ATTEMPT = 2**31 - 1


def keeper(proposal: Proposal, rulebook: Rulebook) -> Action | None:
    """Any of today's actions that can read the receipt of an unsettled call, whatever became of its own."""
    if proposal.status not in (Status.EXECUTING, Status.IN_DOUBT):
        return None
    return next((it for it in rulebook.actions.values() if it.keeps_receipt_of(proposal.snapshot)), None)


def look_later(proposal: Proposal, at: Moment) -> Entries:
    """A look that shows nothing signs nothing, so they can go on for as long as the doubt does."""
    waited = at.now - datetime.fromisoformat(proposal.latest_move.at)
    yield Alarm(TimerKind.RESEND, at.now + min(max(waited / 4, _SHORTEST_WAIT), _LONGEST_WAIT))


async def look_up(action: Action, proposal: Proposal) -> Outcome:
    if not proposal.links_of(Step.RESTORE):
        return await action.for_attempt(len(proposal.links_of(Step.CLAIM))).look_up(proposal.snapshot)
    # In the stretch that was lost it may have been tried any number of times, or withdrawn.
    outcome = await action.for_attempt(_EVERY_ATTEMPT).look_up(proposal.snapshot)
    return Outcome("failed", reason="no_receipt") if outcome.kind == "not_sent" else outcome
