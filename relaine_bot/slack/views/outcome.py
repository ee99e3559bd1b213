"""Where a proposal stands, in a line or two of mrkdwn."""

import re
from collections.abc import Iterable

from relaine_bot.domain import Proposal, Status, sentence, why
from relaine_bot.domain.ids import is_grant_id
from relaine_bot.domain.passkeys import PASSKEY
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
from relaine_bot.wording import N_, _
from relaine_bot.wording.formats import money
from relaine_bot.wording.retelling import retold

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
_WORDS = {
    Status.RECEIVED: N_("received"),
    Status.PENDING: N_("waiting"),
    Status.APPROVED: N_("approved"),
    Status.EXECUTING: N_("running"),
    Status.IN_DOUBT: N_("in doubt"),
    Status.SUCCEEDED: N_("done"),
    Status.FAILED: N_("failed"),
    Status.REJECTED: N_("rejected"),
    Status.DENIED: N_("denied"),
    Status.EXPIRED: N_("expired"),
    Status.STALE: N_("stale"),
    Status.WITHDRAWN: N_("withdrawn"),
    Status.SUPERSEDED: N_("superseded"),
    Status.NEEDS_INPUT: N_("needs input"),
    Status.UNSUPPORTED: N_("unsupported"),
    Status.QUARANTINED: N_("quarantined"),
}
_MARKS_OF_A_QUESTION = _MARKS | {Status.SUCCEEDED: "💬", Status.REJECTED: "🤐"}
_WORDS_OF_A_QUESTION = _WORDS | {Status.SUCCEEDED: N_("answered"), Status.REJECTED: N_("declined")}


def mark(proposal: Proposal) -> str:
    return (_MARKS_OF_A_QUESTION if proposal.is_question else _MARKS).get(proposal.status, "⚠️")


def word(proposal: Proposal) -> str:
    if proposal.status is Status.SUCCEEDED and not is_outcome_known(proposal):
        return _("finished, outcome unknown")
    known = _WORDS_OF_A_QUESTION if proposal.is_question else _WORDS
    return _(known[proposal.status])


def who(actor: Actor) -> str:
    match actor.kind:
        case "person":
            return mention(actor.id)
        case "model":
            return _("the model {name}", name=code(actor.id))
        case "agent":
            return _("the agent {name}", name=code(actor.id))
        case "rule" if is_grant_id(actor.id):
            return _("the grant {name}", name=code(actor.id))
        case "rule":
            return _("the rule {name}", name=code(actor.id))
        case "quick":
            return _("the quick syntax")
        case "form":
            return _("a form")
    return "Relaine"


def asked_by(proposal: Proposal, others: str = "") -> str:
    names = {"who": who(proposal.requester), "person": mention(proposal.on_behalf_of or ""), "others": others}
    if proposal.on_behalf_of and others:
        return _("Asked by {who} for {person}, says the agent, with {others}", **names)
    if proposal.on_behalf_of:
        return _("Asked by {who} for {person}, says the agent", **names)
    return _("Asked by {who} with {others}", **names) if others else _("Asked by {who}", **names)


def standing(proposal: Proposal, instead_of_result: str | None = None) -> str:
    votes = at_most(
        _VOTES_SHOWN, decision_lines(proposal), _("`/relaine audit {id}` lists them.", id=proposal.id)
    )
    return "\n".join([*votes, *filter(None, [instead_of_result or result(proposal)])])


def rejection_reason(proposal: Proposal) -> list[Block]:
    if proposal.status is not Status.REJECTED or not proposal.remarks:
        return []
    reason = words(proposal.remarks[-1].text, limit=2000, keep_lines=True)
    return [rich_text(quote(words(_("Reason: "), "italic"), reason))]


def reasons(members: Iterable[Proposal]) -> list[str]:
    """For the calls of a batch, each line once."""
    lines = (
        contradicted(member) or f"{mark(member)} {retold(sentence(member.reason))}"
        for member in members
        if member.contradiction or (sentence(member.reason) and member.status is not Status.SUCCEEDED)
    )
    return list(dict.fromkeys(lines))


def contradicted(proposal: Proposal) -> str:
    """Empty unless a late result says the opposite of what a person recorded."""
    if not (late := proposal.contradiction):
        return ""
    source = who(late.actor) if late.actor.kind == "agent" else _("the provider")
    by = {"who": source, "when": when(late.at)}
    if proposal.status is Status.FAILED:
        said = _("⚠️ *Contradicted* on {when}, when {who} reported that it did happen.", **by)
    else:
        said = _("⚠️ *Contradicted* on {when}, when {who} reported that it failed.", **by)
    cost = proposal.snapshot.cost
    return f"{said} " + _("Its {cost} counts as spent.", cost=money(cost)) if cost else said


# French needs its no-break spaces, which `str.split` would take too.
_BREAKING_SPACE = re.compile(r"[^\S\u00a0\u202f]+")


def result(proposal: Proposal) -> str | None:
    """None where the votes say it all."""
    move = proposal.latest_move
    if move.step is Step.ANSWER:
        by = {"who": who(move.actor), "when": when(move.at)}
        if proposal.status is Status.SUCCEEDED:
            return _("💬 *Answered* by {who} on {when}.", **by)
        return _("🤐 *Declined* by {who} on {when}.", **by)
    reason = (proposal.is_question and why(proposal)) or sentence(proposal.reason)
    told = _result(proposal, move, retold(reason))
    return told and _BREAKING_SPACE.sub(" ", f"{mark(proposal)} {told}").strip()


def _result(proposal: Proposal, move: Link, why: str) -> str | None:
    by = {"who": who(move.actor), "when": when(move.at)}
    unchanged = f"{why} " + _("Nothing was changed.")
    match proposal.status:
        case Status.RECEIVED:
            return _("*Being read.*")
        case Status.PENDING | Status.REJECTED:
            return None
        case Status.APPROVED if proposal.snapshot.runner == "agent":
            return _("*Waiting for the agent to run it.*")
        case Status.APPROVED if move.step is Step.EXECUTE:
            until = when(proposal.snapshot.expires_at)
            return _("*Trying again* under the same approval, until {when}.", when=until) + f" {why}"
        case Status.APPROVED | Status.EXECUTING:
            return _("*Running…*")
        case Status.SUCCEEDED if move.step is Step.RESOLVE:
            return _("*It happened,* as recorded by {who} on {when}.", **by) + f" {contradicted(proposal)}"
        case Status.FAILED if move.step is Step.RESOLVE:
            found = _("*It did not happen,* as recorded by {who} on {when}.", **by)
            return f"{found} {contradicted(proposal)}"
        case Status.SUCCEEDED:
            return f"{_headline(proposal)} {effect(proposal)}"
        case Status.IN_DOUBT:
            advice = _("It may or may not have happened: find out, then record it.")
            return f"{_headline(proposal)} {why} {advice}"
        case Status.FAILED if move.step is Step.EXECUTE:
            return f"{_headline(proposal)} {why}"
        case Status.EXPIRED if move.step is Step.RESTORE:
            return f"{_headline(proposal)} {why}"
        case Status.EXPIRED:
            ended = when(min(proposal.snapshot.expires_at, move.at))
            return _("*Expired* on {when}.", when=ended) + f" {unchanged}"
        case Status.WITHDRAWN:
            return _("*Withdrawn* by {who} on {when}.", **by) + f" {unchanged}"
        case Status.SUPERSEDED:
            new = code(proposal.superseded_by or "")
            return _("*Edited* by {who} on {when}, and replaced by {id}. Its votes are void.", id=new, **by)
    return f"{_headline(proposal)} {unchanged}"


def _headline(proposal: Proposal) -> str:
    return f"*{word(proposal).capitalize()}.*"


def decision_lines(proposal: Proposal) -> list[str]:
    lines = list(map(vote_line, proposal.votes))
    if use := proposal.grant_use:
        names = {"grant": code(use.actor.id), "who": mention(use.statement["giver"])}
        lines.append(_("✅ *Approved* by the grant {grant}, which {who} gave", **names))
    return lines


def vote_line(vote: Link) -> str:
    by = {"who": who(vote.actor), "when": when(vote.at)}
    if "grant" in vote.statement:
        return _("✅ *Approved,* with similar calls, by {who} on {when}", **by)
    if PASSKEY in vote.statement:
        return _("✅ *Approved* with a passkey by {who} on {when}", **by)
    if vote.statement["decision"] == "approve":
        return _("✅ *Approved* by {who} on {when}", **by)
    return _("❌ *Rejected* by {who} on {when}", **by)
