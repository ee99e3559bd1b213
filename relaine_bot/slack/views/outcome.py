"""Where a proposal stands, in a line or two of mrkdwn."""

from collections.abc import Iterable

from relaine_bot.domain import Proposal, Status, sentence, why
from relaine_bot.evidence import Actor, Link, Step
from relaine_bot.slack.views.blocks import (
    Block,
    at_most,
    code,
    mention,
    quote,
    rich_text,
    when,
    words,
)
from relaine_bot.slack.views.results import effect, is_outcome_known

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
_MARKS_OF_A_QUESTION = _MARKS | {Status.SUCCEEDED: "💬", Status.REJECTED: "🤐"}
_WORDS_OF_A_QUESTION = _WORDS | {Status.SUCCEEDED: "answered", Status.REJECTED: "declined"}


def mark(proposal: Proposal) -> str:
    return (_MARKS_OF_A_QUESTION if proposal.is_question else _MARKS).get(proposal.status, "⚠️")


def word(proposal: Proposal) -> str:
    if proposal.status is Status.SUCCEEDED and not is_outcome_known(proposal):
        return "finished, outcome unknown"
    known = _WORDS_OF_A_QUESTION if proposal.is_question else _WORDS
    return known.get(proposal.status, proposal.status.replace("_", " "))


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


def asked_by(proposal: Proposal, others: str = "") -> str:
    named = f" for {mention(proposal.on_behalf_of)}, says the agent" if proposal.on_behalf_of else ""
    along = f"{',' if named else ''} with {others}" if others else ""
    return f"Asked by {who(proposal.requester)}{named}{along}"


def standing(proposal: Proposal) -> str:
    votes = at_most(
        _VOTES_SHOWN, map(vote_line, proposal.votes), f"`/relaine audit {proposal.id}` lists them."
    )
    return "\n".join([*votes, *filter(None, [result(proposal)])])


def rejection_reason(proposal: Proposal) -> list[Block]:
    if proposal.status is not Status.REJECTED or not proposal.remarks:
        return []
    reason = words(proposal.remarks[-1].text, limit=2000, keep_lines=True)
    return [rich_text(quote(words("Reason: ", "italic"), reason))]


def reasons(members: Iterable[Proposal]) -> list[str]:
    """For the calls of a batch, each line once."""
    lines = (
        contradicted(member) or f"{mark(member)} {sentence(member.reason)}"
        for member in members
        if member.contradiction or (sentence(member.reason) and member.status is not Status.SUCCEEDED)
    )
    return list(dict.fromkeys(lines))


def contradicted(proposal: Proposal) -> str:
    """Empty unless a late result says the opposite of what a person recorded."""
    if not (late := proposal.contradiction):
        return ""
    source = who(late.actor) if late.actor.kind == "agent" else "the provider"
    said = "it did happen" if proposal.status is Status.FAILED else "it failed"
    counts = f" Its {proposal.snapshot.cost} counts as spent." if proposal.snapshot.cost else ""
    return f"⚠️ *Contradicted* on {when(late.at)}, when {source} reported that {said}.{counts}"


def result(proposal: Proposal) -> str | None:
    """None where the votes say it all."""
    move = proposal.latest_move
    if move.step is Step.ANSWER:
        return f"{mark(proposal)} *{word(proposal).capitalize()}* by {who(move.actor)} on {when(move.at)}."
    told = _result(proposal, move, (proposal.is_question and why(proposal)) or sentence(proposal.reason))
    return told and " ".join(f"{mark(proposal)} {told}".split())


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
            return (
                f"*Trying again* under the same approval, until {when(proposal.snapshot.expires_at)}. {why}"
            )
        case Status.APPROVED | Status.EXECUTING:
            return "*Running…*"
        case Status.SUCCEEDED | Status.FAILED if move.step is Step.RESOLVE:
            found = "It happened" if proposal.status is Status.SUCCEEDED else "It did not happen"
            return f"*{found},* as recorded {by}. {contradicted(proposal)}"
        case Status.SUCCEEDED:
            return f"*{word(proposal).capitalize()}.* {effect(proposal)}"
        case Status.IN_DOUBT:
            return f"*In doubt.* {why} It may or may not have happened: find out, then record it."
        case Status.FAILED if move.step is Step.EXECUTE:
            return f"*Failed.* {why}"
        case Status.EXPIRED if move.step is Step.RESTORE:
            return f"*Expired.* {why}"
        case Status.EXPIRED:
            return (
                f"*Expired* on {when(min(proposal.snapshot.expires_at, move.at))}. {why} Nothing was changed."
            )
        case Status.WITHDRAWN:
            return f"*Withdrawn* {by}. {why} Nothing was changed."
        case Status.SUPERSEDED:
            return f"*Edited* {by}, and replaced by {code(proposal.superseded_by or '')}. Its votes are void."
    return f"*{word(proposal).capitalize()}.* {why} Nothing was changed."


def vote_line(vote: Link) -> str:
    verdict = "✅ *Approved*" if vote.statement["decision"] == "approve" else "❌ *Rejected*"
    return f"{verdict} by {who(vote.actor)} on {when(vote.at)}"
