"""What the first release cannot read. Its client is refused the claim of it, and its verifier an export."""

from relaine_bot.domain.payloads import Snapshot
from relaine_bot.domain.proposal import Proposal

FIRST_RUNNERS = ("task", "http", "agent")


def why_v2_chain(proposal: Proposal) -> str | None:
    """To the first client, any other use of a grant reads as a rule's."""
    return "was approved by a grant while it waited" if proposal.grant_use and proposal.was_shown else None


def why_v2(call: Snapshot) -> str | None:
    """In words that follow "it" or "which". None where v1 can hold it."""
    if call.is_question:
        return "is a question"
    if call.runner not in FIRST_RUNNERS:
        return f"is a call of {call.action} by the {call.runner} runner"
    if call.hidden:
        return "has a hidden value"
    if call.on_behalf_of:
        return "was asked on someone's behalf"
    return None
