"""The values that have moved under a card, and who moved them."""

from collections.abc import Mapping

from relaine_bot.domain import Proposal, Status
from relaine_bot.evidence.exact import by_value, changed_names
from relaine_bot.gate.lookups.deeds import Changes
from relaine_bot.slack.views.blocks import code, mention
from relaine_bot.slack.views.outcome import who
from relaine_bot.wording import _

# By value: the proposal that last changed it, or None where the reader may not see that one.
Moved = Mapping[str, Proposal | None]


def moved_lines(proposal: Proposal, moved: Moved) -> list[str]:
    return [*moves(proposal, moved), *consequence(proposal, moved)]


def moves(proposal: Proposal, moved: Moved) -> list[str]:
    kind, lines = _(proposal.snapshot.runner.capitalize()).lower(), []
    for name, mover in moved.items():
        value = _("due date") if name == "due" else _(name.capitalize()).lower()
        changed = _(
            "⚠️ *The {value} of {kind} #{number} has been changed* since this was proposed",
            value=value,
            kind=kind,
            number=proposal.task_id,
        )
        if mover:
            by = _(", by {id}: {credits}.", id=code(mover.id), credits=_credits(mover))
        else:
            by = ". " + _(
                "Try `/relaine show {target}`.", target=f"{proposal.snapshot.runner} #{proposal.task_id}"
            )
        lines.append(changed + by)
    return lines


def consequence(proposal: Proposal, moved: Moved) -> list[str]:
    if moved and proposal.status is Status.PENDING:
        return [_("Approving {id} will change nothing. It can then be proposed again.", id=code(proposal.id))]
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
    credits = [_("asked by {who}", who=who(mover.requester))]
    if mover.snapshot.supersedes:
        credits.append(_("edited by {who}", who=who(mover.first.actor)))
    elif mover.snapshot.renews:
        credits.append(_("proposed again by {who}", who=who(mover.first.actor)))
    voters = ", ".join(dict.fromkeys(mention(vote.actor.id) for vote in mover.approvals))
    decided = _("approved by {who}", who=voters) if voters else _("allowed by a rule")
    return _("; ").join([*credits, decided])
