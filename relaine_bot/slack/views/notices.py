"""Short private messages: what happened, and what to do about it."""

from collections import Counter
from collections.abc import Mapping, Sequence

from relaine_bot.domain import Proposal, Reference, Refusal, Refused, Setback, Status, sentence, shorten
from relaine_bot.domain.people import MENTION
from relaine_bot.evidence import CustodyFault, Head
from relaine_bot.evidence.log import checkpoint_text
from relaine_bot.gate.asking.revising import TooFewApprovers
from relaine_bot.gate.deciding.votes import Tally
from relaine_bot.ledger import Bundle
from relaine_bot.slack.views import blocks as ui
from relaine_bot.slack.views.blocks import Block, Button, Message, code, words
from relaine_bot.slack.views.card import TOO_LATE_FOR_THE_AGENT
from relaine_bot.slack.views.outcome import (
    asked_by,
    mark,
    reasons,
    rejection_reason,
    result,
    standing,
    word,
)
from relaine_bot.slack.views.results import came_back, came_back_to_all

_NOT_A_MEMBER = "Only full members of this workspace can do that, and {}."
_IN_YOUR_NAME = "The request in your name"
_REFUSALS = {
    Refusal.UNREADABLE: "That button does not name a proposal.",
    Refusal.UNKNOWN_PROPOSAL: "There is no such proposal that you can see.",
    Refusal.WRONG_FINGERPRINT: "That button's fingerprint is not the stored proposal's.",
    Refusal.NOT_PENDING: "That proposal is no longer waiting for a decision.",
    Refusal.NOT_RENEWABLE: "Only what ended untried, through nobody's decision, can be proposed again.",
    Refusal.NOT_AN_APPROVER: "You are not among those who may decide this.",
    Refusal.OWN_REQUEST: "You count as a requester of this, so someone else must decide it.",
    Refusal.ALREADY_VOTED: "You have already approved this, and one person counts once.",
    Refusal.NO_RULE: "Today's rules let nobody decide this.",
    Refusal.NOT_THE_REQUESTER: "Only a requester can withdraw a proposal.",
    Refusal.NOT_THE_REJECTER: "Only the person who rejected this can give the reason.",
    Refusal.NOT_IN_DOUBT: "That proposal is not in doubt.",
    Refusal.NOT_AN_AUDITOR: "Only the auditors named in relaine.toml can have evidence as a file.",
    Refusal.GUEST: _NOT_A_MEMBER.format("you are a guest"),
    Refusal.BOT: _NOT_A_MEMBER.format("this account is a bot"),
    Refusal.OUTSIDER: _NOT_A_MEMBER.format("you belong to another organisation"),
    Refusal.DEACTIVATED: _NOT_A_MEMBER.format("your account is deactivated"),
    Refusal.ELIGIBILITY_UNKNOWN: "Slack did not confirm in time that you may do that. Please try again.",
}
_LOOKUP_WORDS = ("audit", "show", "list", "tasks", "pending", "verify", "spend", "export", "help")
_CHANGES_SHOWN = 15
_BY_DIRECT_MESSAGE = "by direct message to whoever decides"
# An answer cannot be updated, so it says nothing that would soon be untrue.
_WHAT_FOLLOWS = "The card will show the outcome, and you will be told of anything that does not work."
_NO_PLACE = ("not_in_channel", "channel_not_found")


def notice(text: str) -> Message:
    """`text` is Relaine's own mrkdwn."""
    return Message(text, [ui.section(text)])


def problem(text: str) -> Message:
    """`text` may quote a person."""
    return Message("Relaine could not do that.", [ui.prose(text, limit=2000)])


def received(proposal: Proposal) -> Message:
    return notice(f"Request {code(proposal.id)} is stored. Its card, or an answer, follows.")


def proposed(proposal: Proposal) -> Message:
    if proposal.status is not Status.PENDING:
        return notice(f"A rule decided {code(proposal.id)}.\n{result(proposal)}")
    again = " again" if proposal.snapshot.renews else ""
    where = f"in {ui.channel_link(proposal.channel)}" if proposal.channel else _BY_DIRECT_MESSAGE
    return notice(f"Proposed{again} as {code(proposal.id)}, {where}. Nothing happens until it is approved.")


def no_card_here(channel: str) -> str:
    where = "this conversation" if channel.startswith("D") else ui.channel_link(channel)
    return (
        f"📬 Relaine cannot put this card in {where}, so it goes {_BY_DIRECT_MESSAGE}. "
        "To have it in a channel, ask there, after `/invite @Relaine` if need be."
    )


def too_few_approvers(warning: TooFewApprovers) -> str:
    old, able = warning.old, f"only {warning.able}" if warning.able else "nobody"
    cause = ", since you would count as a requester" if warning.is_the_cause else ""
    askers = [ui.mention(person) for person in old.requesting_people if person != warning.reviser]
    ways = {
        f"Ask {' or '.join(askers[:3])} to do this instead.": askers and warning.is_the_cause,
        "Reject it with a reason, so that it is asked for afresh.": old.status is Status.PENDING and cause,
        "Have an operator name more approvers in relaine.toml.": True,
        "Go on anyway. It then waits until there are enough approvers, or expires.": True,
    }
    needs = f"The new proposal would need {ui.counted(warning.quorum, 'approval')}, and {able} could approve"
    offered = (f"• {way}" for way, is_open in ways.items() if is_open)
    return "\n".join([f"⚠️ *{needs}*{cause}. Nothing has been changed yet.", *offered])


def batch_proposed(renewals: Sequence[Proposal]) -> Message:
    cards = ", ".join(map(code, dict.fromkeys(renewal.card_id for renewal in renewals)))
    calls = ui.counted(len(renewals), "call")
    return notice(f"Proposed {calls} again, as {cards}. Nothing happens without a new approval.")


def renewal_in_question(warning: TooFewApprovers, card: Reference | None) -> Message:
    message = notice(too_few_approvers(warning))
    anyway = ui.button("Propose again anyway", Button.AGAIN_ANYWAY, card)
    message.blocks.append(ui.actions(anyway))
    return message


def voted(proposal: Proposal) -> Message:
    if proposal.status is Status.REJECTED:
        message = notice(f"You rejected {code(proposal.id)}.")
        if not proposal.remarks:
            offer = ui.button("Add a reason", Button.ADD_REASON, proposal.reference)
            message.blocks.append(ui.actions(offer))
        return message
    vote = proposal.votes[-1].statement
    next_step = result(proposal) or f"That makes {len(vote['voters'])} of {vote['quorum']}."
    if proposal.status is Status.APPROVED:
        next_step = _WHAT_FOLLOWS
    return notice(f"You approved {code(proposal.id)}. {next_step}")


def tallied(tally: Tally) -> Message:
    rejected = sum(member.status is Status.REJECTED for member in tally.voted)
    done = {"approved": len(tally.voted) - rejected, "rejected": rejected}
    said = " and ".join(f"{verb} {ui.counted(count, 'call')}" for verb, count in done.items() if count)
    refusals = Counter(map(why_refused, tally.refused.values()))
    uncounted = (f"Not counted for {ui.counted(n, 'call')}: {why}" for why, n in refusals.items())
    follows = [_WHAT_FOLLOWS] if any(member.status is Status.APPROVED for member in tally.voted) else []
    return notice("\n".join([f"You {said}.", *uncounted, *follows]))


def recorded(proposal: Proposal) -> Message:
    """The answer to a withdrawal, a reply to a question or the settling of a doubt."""
    return notice(f"{code(proposal.id)}: {result(proposal)}")


def explained(proposal: Proposal) -> Message:
    fate = TOO_LATE_FOR_THE_AGENT if proposal.requester.kind == "agent" else "It has been passed on."
    return notice(f"You rejected {code(proposal.id)}, and your reason is on its card. {fate}")


def outcome(gist: str, proposal: Proposal, reader: str) -> Message:
    whose = "Your request" if reader in proposal.requesting_people else "The call you approved"
    if reader == proposal.on_behalf_of:
        whose = _IN_YOUR_NAME
    text = f"{whose} {proposal.id} is {word(proposal)}."
    blocks = [ui.prose(gist, "bold", limit=300), ui.section(standing(proposal)), *rejection_reason(proposal)]
    by = asked_by(proposal) if reader == proposal.on_behalf_of else whose
    where = [ui.channel_link(proposal.channel)] if proposal.channel and proposal.has_own_card else []
    return Message(text, [*blocks, *came_back(proposal), ui.context(by, code(proposal.id), *where)])


def unseen_outcome(card_id: str, calls: Sequence[Proposal]) -> Message:
    """For someone whom an agent named, and who may not see what it asked. It holds nobody's words."""
    withheld = "What was asked cannot be shown to you here. The agent can tell you."
    ended = _counted(calls) if calls[1:] else f"{mark(calls[0])} {word(calls[0])}"
    blocks = [ui.section(f"*{_IN_YOUR_NAME}:* {ended}\n{withheld}")]
    return Message(
        f"{_IN_YOUR_NAME} {card_id} has ended.", [*blocks, ui.context(asked_by(calls[0]), code(card_id))]
    )


def contradiction(proposal: Proposal, *, may_see: bool) -> Message:
    text = f"A late result contradicts what was recorded of {proposal.id}."
    way_on = f"`/relaine show {proposal.id}` has the whole story"
    told = f"{code(proposal.id)}: {result(proposal)}" if may_see else f"⚠️ {text}"
    return Message(text, [ui.section(told), ui.context(way_on)])


def _counted(calls: Sequence[Proposal]) -> str:
    counts = Counter((mark(call), word(call)) for call in calls)
    return "   ".join(f"{sign} {count} {state}" for (sign, state), count in counts.items())


def batch_outcome(bundle: Bundle) -> Message:
    blocks = [
        ui.prose(bundle.title or "A batch", "bold", limit=300),
        *ui.sections([_counted(bundle.members), *reasons(bundle.members)]),
    ]
    blocks += came_back_to_all(bundle.members)
    batch_id = bundle.reference.id
    by = [asked_by(member) for member in bundle.members[:1] if member.on_behalf_of]
    return Message(f"Batch {batch_id} has ended.", [*blocks, ui.context(*by, code(batch_id))])


def refusal(refused: Refused) -> Message:
    message = problem(f"{why_refused(refused)} Nothing was changed.")
    if refused.proposal and refused.proposal.frozen:
        # Still pending means that its time ran out a moment ago, ahead of the timer.
        late = refused.proposal.status is Status.PENDING
        message.blocks.append(ui.section("⌛ *Expired.*" if late else standing(refused.proposal)))
    return message


def why_refused(refused: Refused) -> str:
    return refused.detail or _REFUSALS.get(refused.reason) or str(refused)


def database_failed(what: str) -> Message:
    return notice(f"⚠️ Relaine's database failed, so {what}")


def explanation(proposal: Proposal) -> Message:
    why = proposal.explanation.message if proposal.explanation else "There is no proposal."
    message = problem(why.replace("\n", " "))
    message.blocks.extend([*request_quote(proposal), ui.context(code(proposal.id), "Nothing was proposed")])
    return message


def question(proposal: Proposal, choices: Mapping[int, str]) -> Message:
    """An explanation with a way on: the things that it might mean, and a form."""
    message = explanation(proposal)
    buttons = [
        ui.button(ui.label(f"#{number} {name}"), Button.CHOOSE_TARGET, f"{proposal.id} {number}")
        for number, name in choices.items()
    ]
    if proposal.requester.kind == "person" and proposal.reason != Setback.NOT_ELIGIBLE:
        fill_in = ui.button("Fill in a form", Button.FILL_IN, proposal.id, None if choices else "primary")
        message.blocks.insert(-1, ui.actions(*buttons, fill_in))
    if (proposal.request.text or "").lower().split()[:1] in ([word] for word in _LOOKUP_WORDS):
        message.blocks.insert(-1, ui.section("If you meant to look something up, `/relaine help` shows how."))
    return message


def request_quote(proposal: Proposal) -> list[Block]:
    # Words and user ids take turns.
    pieces = MENTION.split(shorten(proposal.request.text or "", 300))
    said = [ui.user(piece) if place % 2 else words(piece) for place, piece in enumerate(pieces) if piece]
    return [ui.rich_text(ui.quote(*said))] if said else []


def moved(proposal: Proposal) -> Message:
    kind = proposal.snapshot.runner
    where = f"goes to {ui.channel_link(proposal.channel)}, where the {kind} was made"
    return notice(
        f"{kind.capitalize()} #{proposal.task_id} is not public, so the card for {code(proposal.id)} "
        f"{where if proposal.channel else 'is sent privately'}."
    )


def routed(proposal: Proposal) -> Message:
    where = f"to {ui.channel_link(proposal.channel)}" if proposal.channel else _BY_DIRECT_MESSAGE
    return notice(f"The card for {code(proposal.id)} goes {where}.")


def card_may_go_to(channels: list[str]) -> str:
    named = " or ".join(
        code(it) if it.startswith("#") else ui.channel_link(it) for it in dict.fromkeys(channels)
    )
    return f"📬 The rules can send this card to {named}. Those who read it there will see what you write."


def undeliverable(proposal: Proposal) -> Message:
    cause = proposal.reason or ""
    advice = (
        "Relaine cannot post in a direct message between people, or in a channel that it has not joined. "
        "Ask again in a channel, after `/invite @Relaine` if it is not there yet."
        if cause in _NO_PLACE
        else f"Slack refused the card ({code(cause)}). Ask again in a channel where Relaine may post."
    )
    if proposal.requester.kind == "agent":
        advice = sentence(cause) or f"Slack refused an agent's card ({code(cause)})."
    message = notice(f"{advice}\n{code(proposal.id)} was withdrawn, and nothing was changed.")
    kept = ui.context(f"`/relaine show {proposal.id}` has what was asked.")
    message.blocks.extend(request_quote(proposal) or [kept])
    return message


def row_restored(proposal_id: str) -> Message:
    return notice(
        f"🛑 *Custody fault in {code(proposal_id)}.* Its stored state was edited after it had ended. "
        "Nothing ran, and the signed state was put back. Someone can write to Relaine's database."
    )


def halted(fault: CustodyFault | None) -> Message:
    cause = str(fault) if fault else "The audit log was found broken, and has since been put back."
    advice = "Nothing runs on a broken log. An operator should run `relaine verify` and restore the database."
    blocks = [ui.header("🛑 Custody fault"), ui.prose(cause), ui.section(advice)]
    return Message("Relaine found its audit log broken.", blocks)


def rules_changed(changes: Sequence[str]) -> Message:
    text = "📖 The rules have changed, and are in force."
    lines = [ui.paragraph(words(f"• {change}", limit=400)) for change in changes[:_CHANGES_SHOWN]]
    rest = len(changes) - _CHANGES_SHOWN
    more = f"And {ui.counted(rest, 'more change')}. `relaine export` holds both rulebooks whole."
    return Message(text, [ui.section(text), ui.rich_text(*lines), *([ui.context(more)] if rest > 0 else [])])


def rules_mended() -> Message:
    text = "📖 The rules' file is sound again, and says what is in force."
    return Message(text, [ui.section(text)])


def rules_refused(cause: str) -> Message:
    text = "⚠️ A change of the rules was not taken up. The old ones stay in force."
    return Message(text, [ui.section(text), ui.rich_text(ui.quote(words(cause, keep_lines=True)))])


def checkpoint(head: Head) -> Message:
    text = f"🔏 Checkpoint: the audit log has reached event {head.position:,}."
    advice = "`relaine verify --checkpoint`, with this line, proves that the log still holds all of that."
    return Message(text, [ui.section(f"{text}\n```{checkpoint_text(head)}```"), ui.context(advice)])
