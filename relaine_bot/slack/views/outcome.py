"""Where a proposal stands, in a line or two of mrkdwn."""

from relaine_bot.custody.links import Actor, Link
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.states import Status
from relaine_bot.slack.views.blocks import code, mention, when

_WHY = {
    "not_decided_in_time": "Nobody decided in time.",
    "not_run_in_time": "It could not be run in time.",
    "target_changed": "The task changed while this was waiting.",
    "action_changed": "The action's definition changed while this was waiting.",
}


def who(actor: Actor) -> str:
    match actor.kind:
        case "person":
            return mention(actor.id)
        case "model" | "agent" | "rule":
            return f"the {actor.kind} {code(actor.id)}"
        case "quick":
            return "the quick syntax"
        case "form":
            return "a form"
    return "Relaine"


def standing(proposal: Proposal) -> str:
    return "\n".join([*map(_vote, proposal.votes), *filter(None, [result(proposal)])])


def result(proposal: Proposal) -> str | None:
    """None where the votes say it all."""
    last = proposal.last.link
    why = _WHY.get(last.statement.get("reason", ""), "")
    match proposal.status:
        case Status.RECEIVED:
            return "⏳ *Being read.*"
        case Status.PENDING | Status.REJECTED:
            return None
        case Status.APPROVED | Status.EXECUTING:
            return "⏳ *Running…*"
        case Status.SUCCEEDED:
            verb = "Created" if proposal.snapshot.action == "create_task" else "Updated"
            return f"🏁 *Done.* {verb} task #{proposal.task_id}."
        case Status.STALE:
            return f"⚠️ *Stale.* {why} Nothing was changed."
        case Status.EXPIRED:
            return f"⌛ *Expired* on {when(proposal.snapshot.expires_at)}. {why} Nothing was changed."
        case Status.WITHDRAWN:
            return f"↩️ *Withdrawn* by {who(last.actor)} on {when(last.at)}. Nothing was changed."
    return f"⚠️ *{proposal.status.replace('_', ' ').capitalize()}.* Nothing was changed."


def _vote(vote: Link) -> str:
    verdict = "✅ *Approved*" if vote.statement["decision"] == "approve" else "❌ *Rejected*"
    return f"{verdict} by {who(vote.actor)} on {when(vote.at)}"
