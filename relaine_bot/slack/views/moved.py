"""The values that have moved under a card, and who moved them."""

from collections.abc import Mapping

from relaine_bot.domain import Proposal, Status
from relaine_bot.evidence.exact import by_value, changed_names
from relaine_bot.gate.lookups.deeds import Changes
from relaine_bot.slack.views.blocks import code, mention
from relaine_bot.slack.views.outcome import who

# By value: the proposal that last changed it, or None where the reader may not see that one.
Moved = Mapping[str, Proposal | None]


def moved_lines(proposal: Proposal, moved: Moved) -> list[str]:
    return [*moves(proposal, moved), *consequence(proposal, moved)]


def moves(proposal: Proposal, moved: Moved) -> list[str]:
    target, lines = f"{proposal.snapshot.runner} #{proposal.task_id}", []
    for name, mover in moved.items():
        by = f", by {code(mover.id)}: {_credits(mover)}." if mover else f". Try `/relaine show {target}`."
        value = "due date" if name == "due" else name
        lines.append(f"⚠️ *The {value} of {target} has been changed* since this was proposed{by}")
    return lines


def consequence(proposal: Proposal, moved: Moved) -> list[str]:
    if moved and proposal.status is Status.PENDING:
        return [f"Approving {code(proposal.id)} will change nothing. It can then be proposed again."]
    return []


def preview_moves(proposal: Proposal) -> Changes:
    """Each value of the preview that made it stale, before and after. Empty for who may not see those."""
    if proposal.previewed_again is None:
        return {}
    sides = {"before": proposal.snapshot.previewed, "after": proposal.previewed_again}
    return {
        label: {side: values[label] for side, values in sides.items() if label in values}
        for label in changed_names(*map(by_value, sides.values()))
    }


def _credits(mover: Proposal) -> str:
    revised = "edited" if mover.snapshot.supersedes else "proposed again" if mover.snapshot.renews else None
    reviser = [f"{revised} by {who(mover.first.actor)}"] if revised else []
    voters = ", ".join(dict.fromkeys(mention(vote.actor.id) for vote in mover.approvals))
    decided = f"approved by {voters}" if voters else "allowed by a rule"
    return "; ".join([f"asked by {who(mover.requester)}", *reviser, decided])
