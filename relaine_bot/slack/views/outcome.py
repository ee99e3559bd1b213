"""Where a proposal stands, in a line or two of mrkdwn."""

from relaine_bot.domain import Proposal, Status, sentence
from relaine_bot.evidence import Actor, Link, Step
from relaine_bot.slack.views.blocks import Block, code, counted, mention, quote, rich_text, when, words

_MARKS = {
    Status.RECEIVED: "⏳",
    Status.PENDING: "🟡",
    Status.APPROVED: "⏳",
    Status.EXECUTING: "⏳",
    Status.SUCCEEDED: "🏁",
    Status.REJECTED: "❌",
    Status.DENIED: "⛔",
    Status.EXPIRED: "⌛",
    Status.WITHDRAWN: "↩️",
    Status.SUPERSEDED: "✏️",
    Status.IN_DOUBT: "❓",
}
_VOTES_SHOWN = 20
_WORDS = {Status.SUCCEEDED: "done", Status.PENDING: "waiting", Status.EXECUTING: "running"}


def mark(status: Status) -> str:
    return _MARKS.get(status, "⚠️")


def word(status: Status) -> str:
    return _WORDS.get(status, status.replace("_", " "))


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
    lines = list(map(vote_line, proposal.votes[-_VOTES_SHOWN:]))
    if rest := len(proposal.votes) - len(lines):
        lines.insert(0, f"_{counted(rest, 'earlier vote')}: `/relaine audit {proposal.id}` lists them all._")
    return "\n".join([*lines, *filter(None, [result(proposal)])])


def rejection_reason(proposal: Proposal) -> list[Block]:
    if proposal.status is not Status.REJECTED or not proposal.remarks:
        return []
    reason = words(proposal.remarks[-1].text, limit=2000, keep_lines=True)
    return [rich_text(quote(words("Reason: ", "italic"), reason))]


def result(proposal: Proposal) -> str | None:
    """None where the votes say it all."""
    told = _result(proposal, proposal.latest_move, sentence(proposal.reason))
    return told and " ".join(f"{mark(proposal.status)} {told}".split())


def _result(proposal: Proposal, move: Link, why: str) -> str | None:
    by = f"by {who(move.actor)} on {when(move.at)}"
    match proposal.status:
        case Status.RECEIVED:
            return "*Being read.*"
        case Status.PENDING | Status.REJECTED:
            return None
        case Status.APPROVED if proposal.snapshot.runner == "agent":
            return "*Waiting for the agent to run it.*"
        case Status.APPROVED if move.step is Step.EXECUTE:
            return f"*Trying again* under the same approval. {why}"
        case Status.APPROVED | Status.EXECUTING:
            return "*Running…*"
        case Status.SUCCEEDED | Status.FAILED if move.step is Step.RESOLVE:
            found = "It happened" if proposal.status is Status.SUCCEEDED else "It did not happen"
            return f"*{found},* as recorded {by}."
        case Status.SUCCEEDED:
            return f"*Done.* {_effect(proposal)}"
        case Status.IN_DOUBT:
            return f"*In doubt.* {why} It may or may not have happened: find out, then record it."
        case Status.FAILED if move.step is Step.EXECUTE:
            return f"*Failed.* {why} {_provider_status(proposal)}"
        case Status.EXPIRED if move.step is Step.RESTORE:
            return f"*Expired.* {why}"
        case Status.EXPIRED:
            return f"*Expired* on {when(proposal.snapshot.expires_at)}. {why} Nothing was changed."
        case Status.WITHDRAWN:
            return f"*Withdrawn* {by}. {why} Nothing was changed."
        case Status.SUPERSEDED:
            return f"*Edited* {by}, and replaced by {code(proposal.superseded_by or '')}. Its votes are void."
    return f"*{word(proposal.status).capitalize()}.* {why} Nothing was changed."


def _effect(proposal: Proposal) -> str:
    snapshot = proposal.snapshot
    if snapshot.is_built_in:
        return f"{'Updated' if snapshot.target else 'Created'} {snapshot.runner} #{proposal.task_id}."
    return _provider_status(proposal) or "The agent reported that it ran."


def _provider_status(proposal: Proposal) -> str:
    output = proposal.result.output if proposal.result and proposal.snapshot.runner == "http" else None
    return f"The provider answered {int(output['status'])}." if output else ""


def vote_line(vote: Link) -> str:
    verdict = "✅ *Approved*" if vote.statement["decision"] == "approve" else "❌ *Rejected*"
    return f"{verdict} by {who(vote.actor)} on {when(vote.at)}"
