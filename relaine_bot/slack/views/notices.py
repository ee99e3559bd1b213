"""Short private messages: what happened, and what to do about it."""

from relaine_bot.custody.faults import CustodyFault
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.refusals import Refusal, Refused
from relaine_bot.domain.states import Status
from relaine_bot.slack.views.blocks import (
    Block,
    Message,
    channel_link,
    code,
    context,
    header,
    paragraph,
    quote,
    rich_text,
    section,
    words,
)
from relaine_bot.slack.views.outcome import standing

_NOT_A_MEMBER = "Only full members of this workspace can do that, and {}."
_REFUSALS = {
    Refusal.UNREADABLE: "That button does not name a proposal.",
    Refusal.UNKNOWN_PROPOSAL: "There is no such proposal that you can see.",
    Refusal.WRONG_FINGERPRINT: "That button's fingerprint is not the stored proposal's.",
    Refusal.NOT_PENDING: "That proposal is no longer waiting for a decision.",
    Refusal.NOT_RENEWABLE: "Only a stale or expired proposal can be proposed again.",
    Refusal.GUEST: _NOT_A_MEMBER.format("you are a guest"),
    Refusal.BOT: _NOT_A_MEMBER.format("this account is a bot"),
    Refusal.OUTSIDER: _NOT_A_MEMBER.format("you belong to another organisation"),
    Refusal.DEACTIVATED: _NOT_A_MEMBER.format("your account is deactivated"),
    Refusal.ELIGIBILITY_UNKNOWN: "Slack did not confirm in time that you may do that. Please try again.",
}
_NO_PLACE = ("not_in_channel", "channel_not_found")


def notice(text: str) -> Message:
    """`text` is Relaine's own mrkdwn."""
    return Message(text, [section(text)])


def problem(text: str) -> Message:
    """`text` may quote a person."""
    return Message("Relaine could not do that.", [rich_text(paragraph(words(text, limit=2000)))])


def received(proposal: Proposal) -> Message:
    return notice(f"Reading your request ({code(proposal.id)}). Nothing happens until a person approves.")


def voted(proposal: Proposal) -> Message:
    verdict = "rejected" if proposal.status is Status.REJECTED else "approved"
    return notice(f"You {verdict} {code(proposal.id)}.")


def renewed(proposal: Proposal) -> Message:
    return notice(f"Proposed again as {code(proposal.id)}, in {channel_link(proposal.channel)}.")


def refusal(refused: Refused) -> Message:
    message = problem(f"{refused.detail or _REFUSALS[refused.reason]} Nothing was changed.")
    if refused.proposal:
        # Still pending means that its time ran out a moment ago, ahead of the timer.
        late = refused.proposal.status is Status.PENDING
        message.blocks.append(section("⌛ *Expired.*" if late else standing(refused.proposal)))
    return message


def database_failed(what: str) -> Message:
    return notice(f"⚠️ Relaine's database failed, so {what}")


def explanation(proposal: Proposal) -> Message:
    message = problem(proposal.explanation.message if proposal.explanation else "There is no proposal.")
    message.blocks.extend([*request_quote(proposal), context(code(proposal.id), "Nothing was proposed")])
    return message


def request_quote(proposal: Proposal) -> list[Block]:
    text = proposal.request.text
    return [rich_text(quote(words(text, limit=300)))] if text else []


def moved(proposal: Proposal) -> Message:
    return notice(
        f"Task #{proposal.task_id} is not public, so the card for {code(proposal.id)} goes to "
        f"{channel_link(proposal.channel)}, where the task was made."
    )


def undeliverable(proposal: Proposal) -> Message:
    cause = proposal.last.link.statement.get("reason", "")
    advice = (
        "Relaine cannot post in a direct message between people, or in a channel that it has not joined. "
        "Ask again in a channel, after `/invite @Relaine` if it is not there yet."
        if cause in _NO_PLACE
        else f"Slack refused the card ({code(cause)}). Ask again in a channel where Relaine may post."
    )
    message = notice(f"{advice}\n{code(proposal.id)} was withdrawn, and nothing was changed.")
    message.blocks.extend(request_quote(proposal))
    return message


def row_restored(proposal_id: str) -> Message:
    return notice(
        f"🛑 *Custody fault in {code(proposal_id)}.* Its stored state was edited after it had ended. "
        "Nothing ran, and the signed state was put back. Someone can write to Relaine's database."
    )


def halted(fault: CustodyFault | None) -> Message:
    cause = str(fault) if fault else "The audit log was found broken, and has since been put back."
    advice = "Nothing runs on a broken log. An operator should run `relaine verify` and restore the database."
    blocks = [header("🛑 Custody fault"), rich_text(paragraph(words(cause))), section(advice)]
    return Message("Relaine found its audit log broken.", blocks)
