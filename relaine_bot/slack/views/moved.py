"""The values that have moved under a card, and who moved them."""

from collections.abc import Mapping

from relaine_bot.domain import Proposal, Status
from relaine_bot.slack.views.blocks import code, mention
from relaine_bot.slack.views.outcome import who

# By value: the proposal that last changed it, or None where the reader may not see that one.
Moved = Mapping[str, Proposal | None]


def moved_lines(proposal: Proposal, moved: Moved) -> list[str]:
    target, lines = f"{proposal.snapshot.runner} #{proposal.task_id}", []
    for name, mover in moved.items():
        by = f", by {code(mover.id)}: {_credits(mover)}." if mover else f". Try `/relaine show {target}`."
        lines.append(f"⚠️ *The {name} of {target} has been changed* since this was proposed{by}")
    if lines and proposal.status is Status.PENDING:
        lines.append(f"Approving {code(proposal.id)} will change nothing. It can then be proposed again.")
    return lines


def _credits(mover: Proposal) -> str:
    editor = [f"edited by {who(mover.first.actor)}"] if mover.snapshot.supersedes else []
    voters = ", ".join(dict.fromkeys(mention(vote.actor.id) for vote in mover.approvals))
    decided = f"approved by {voters}" if voters else "allowed by a rule"
    return "; ".join([f"asked by {who(mover.requester)}", *editor, decided])
