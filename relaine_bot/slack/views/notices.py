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
from relaine_bot.wording import N_, _, ngettext
from relaine_bot.wording.formats import one_of
from relaine_bot.wording.retelling import retold
from relaine_bot.wording.typed import in_english

_REFUSALS = {
    Refusal.UNREADABLE: N_("That button does not name a proposal."),
    Refusal.UNKNOWN_PROPOSAL: N_("There is no such proposal that you can see."),
    Refusal.WRONG_FINGERPRINT: N_("That button's fingerprint is not the stored proposal's."),
    Refusal.NOT_PENDING: N_("That proposal is no longer waiting for a decision."),
    Refusal.NOT_RENEWABLE: N_("Only what ended untried, through nobody's decision, can be proposed again."),
    Refusal.NOT_AN_APPROVER: N_("You are not among those who may decide this."),
    Refusal.OWN_REQUEST: N_("You count as a requester of this, so someone else must decide it."),
    Refusal.ALREADY_VOTED: N_("You have already approved this, and one person counts once."),
    Refusal.NEEDS_PASSKEY: N_(
        "This is approved only with a passkey, from a card of its own. `/relaine show ID` leads to one."
    ),
    Refusal.NO_PASSKEY: N_(
        "This is approved only with a passkey, and you have none. Run `/relaine passkey`."
    ),
    Refusal.BAD_PASSKEY: N_("That passkey was not accepted. It must be yours, and must ask who you are."),
    Refusal.NO_RULE: N_("Today's rules let nobody decide this."),
    Refusal.NOT_THE_REQUESTER: N_("Only a requester can withdraw a proposal."),
    Refusal.NOT_THE_REJECTER: N_("Only the person who rejected this can give the reason."),
    Refusal.ERASED: N_("That proposal has been erased."),
    Refusal.NOT_IN_DOUBT: N_("That proposal is not in doubt."),
    Refusal.NOT_AN_OPERATOR: N_("Only the operators named in relaine.toml can pause or resume."),
    Refusal.NOT_AN_AUDITOR: N_("Only the auditors named in relaine.toml can have evidence as a file."),
    Refusal.GUEST: N_("Only full members of this workspace can do that, and you are a guest."),
    Refusal.BOT: N_("Only full members of this workspace can do that, and this account is a bot."),
    Refusal.OUTSIDER: N_(
        "Only full members of this workspace can do that, and you belong to another organisation."
    ),
    Refusal.DEACTIVATED: N_(
        "Only full members of this workspace can do that, and your account is deactivated."
    ),
    Refusal.ELIGIBILITY_UNKNOWN: N_("Slack did not confirm in time that you may do that. Please try again."),
}
_LOOKUP_WORDS = ("audit", "show", "list", "tasks", "pending", "verify", "spend", "export", "help")
_CHANGES_SHOWN = 15
# An answer cannot be updated, so it says nothing that would soon be untrue.
_WHAT_FOLLOWS = N_("The card will show the outcome, and you will be told of anything that does not work.")
_NO_PLACE = ("not_in_channel", "channel_not_found")


def notice(text: str) -> Message:
    """`text` is Relaine's own mrkdwn."""
    return Message(text, [ui.section(text)])


def problem(text: str) -> Message:
    """`text` may quote a person."""
    return Message(_("Relaine could not do that."), [ui.prose(text, limit=2000)])


def received(proposal: Proposal) -> Message:
    return notice(_("Request {id} is stored. Its card, or an answer, follows.", id=code(proposal.id)))


def proposed(proposal: Proposal) -> Message:
    if proposal.status is not Status.PENDING:
        return notice(_("A rule decided {id}.\n{result}", id=code(proposal.id), result=result(proposal)))
    channel = proposal.channel
    where = _("in {channel}", channel=ui.channel_link(channel)) if channel else destination(channel)
    if proposal.snapshot.renews:
        return notice(
            _(
                "Proposed again as {id}, {where}. Nothing happens until it is approved.",
                id=code(proposal.id),
                where=where,
            )
        )
    return notice(
        _(
            "Proposed as {id}, {where}. Nothing happens until it is approved.",
            id=code(proposal.id),
            where=where,
        )
    )


def destination(channel: str) -> str:
    """Where a card goes."""
    return (
        _("to {channel}", channel=ui.channel_link(channel))
        if channel
        else _("by direct message to whoever decides")
    )


def no_card_here(channel: str) -> str:
    where = _("this conversation") if channel.startswith("D") else ui.channel_link(channel)
    return _(
        "📬 Relaine cannot put this card in {where}, so it goes by direct message to whoever "
        "decides. To have it in a channel, ask there, after `/invite @Relaine` if need be.",
        where=where,
    )


def too_few_approvers(warning: TooFewApprovers) -> str:
    old, cause = warning.old, warning.is_the_cause
    askers = [ui.mention(person) for person in old.requesting_people if person != warning.reviser]
    ways = {
        _("Ask {who} to do this instead.", who=one_of(askers[:3])): askers and warning.is_the_cause,
        _("Reject it with a reason, so that it is asked for afresh."): old.status is Status.PENDING and cause,
        _("Have an operator name more approvers in relaine.toml."): True,
        _("Go on anyway. It then waits until there are enough approvers, or expires."): True,
    }
    needs = ngettext(
        "The new proposal would need {count:,} approval",
        "The new proposal would need {count:,} approvals",
        warning.quorum,
    )
    able = ngettext("only {count} could approve", "only {count} could approve", warning.able)
    able = able if warning.able else _("nobody could approve")
    if cause:
        heading = _(
            "⚠️ *{needs}, and {able}*, since you would count as a requester. Nothing has been changed yet.",
            needs=needs,
            able=able,
        )
    else:
        heading = _("⚠️ *{needs}, and {able}*. Nothing has been changed yet.", needs=needs, able=able)
    offered = (f"• {way}" for way, is_open in ways.items() if is_open)
    return "\n".join([heading, *offered])


def batch_proposed(renewals: Sequence[Proposal]) -> Message:
    cards = ", ".join(map(code, dict.fromkeys(renewal.card_id for renewal in renewals)))
    calls = _calls(len(renewals))
    return notice(
        _("Proposed {calls} again, as {ids}. Nothing happens without a new approval.", calls=calls, ids=cards)
    )


def _calls(count: int) -> str:
    return ngettext("{count:,} call", "{count:,} calls", count)


def renewal_in_question(warning: TooFewApprovers, card: Reference | None) -> Message:
    message = notice(too_few_approvers(warning))
    anyway = ui.button(_("Propose again anyway"), Button.AGAIN_ANYWAY, card)
    message.blocks.append(ui.actions(anyway))
    return message


def voted(proposal: Proposal) -> Message:
    if proposal.status is Status.REJECTED:
        message = notice(_("You rejected {what}.", what=code(proposal.id)))
        if not proposal.remarks:
            offer = ui.button(_("Add a reason"), Button.ADD_REASON, proposal.reference)
            message.blocks.append(ui.actions(offer))
        return message
    vote = proposal.votes[-1].statement
    next_step = result(proposal) or _(
        "That makes {votes} of {quorum}.", votes=len(vote["voters"]), quorum=vote["quorum"]
    )
    if proposal.status is Status.APPROVED:
        next_step = _(_WHAT_FOLLOWS)
    return notice(_("You approved {id}. {next}", id=code(proposal.id), next=next_step))


def tallied(tally: Tally) -> Message:
    rejected = sum(member.status is Status.REJECTED for member in tally.voted)
    if not (approved := len(tally.voted) - rejected):
        said = _("You rejected {what}.", what=_calls(rejected))
    elif rejected:
        said = _(
            "You approved {approved} and rejected {rejected}.",
            approved=_calls(approved),
            rejected=_calls(rejected),
        )
    else:
        said = _("You approved {what}.", what=_calls(approved))
    refusals = Counter(map(why_refused, tally.refused.values()))
    uncounted = (_("Not counted for {calls}: {why}", calls=_calls(n), why=why) for why, n in refusals.items())
    follows = [_(_WHAT_FOLLOWS)] if any(member.status is Status.APPROVED for member in tally.voted) else []
    return notice("\n".join([said, *uncounted, *follows]))


def recorded(proposal: Proposal) -> Message:
    """The answer to a withdrawal, a reply to a question or the settling of a doubt."""
    return notice(_("{name}: {value}", name=code(proposal.id), value=result(proposal)))


def explained(proposal: Proposal) -> Message:
    fate = _(TOO_LATE_FOR_THE_AGENT) if proposal.requester.kind == "agent" else _("It has been passed on.")
    return notice(
        _("You rejected {id}, and your reason is on its card. {fate}", id=code(proposal.id), fate=fate)
    )


def outcome(gist: str, proposal: Proposal, reader: str) -> Message:
    if reader == proposal.on_behalf_of:
        by, text = (
            asked_by(proposal),
            _("The request in your name {id} is {status}.", id=proposal.id, status=word(proposal)),
        )
    elif reader in proposal.requesting_people:
        by, text = (
            _("Your request"),
            _("Your request {id} is {status}.", id=proposal.id, status=word(proposal)),
        )
    else:
        by, text = (
            _("The call you approved"),
            _("The call you approved {id} is {status}.", id=proposal.id, status=word(proposal)),
        )
    blocks = [ui.prose(gist, "bold", limit=300), ui.section(standing(proposal)), *rejection_reason(proposal)]
    where = [ui.channel_link(proposal.channel)] if proposal.channel and proposal.has_own_card else []
    return Message(text, [*blocks, *came_back(proposal), ui.context(by, code(proposal.id), *where)])


def unseen_outcome(card_id: str, calls: Sequence[Proposal]) -> Message:
    """For someone whom an agent named, and who may not see what it asked. It holds nobody's words."""
    withheld = _("What was asked cannot be shown to you here. The agent can tell you.")
    ended = _counted(calls) if calls[1:] else f"{mark(calls[0])} {word(calls[0])}"
    blocks = [
        ui.section(_("*The request in your name:* {status}\n{withheld}", status=ended, withheld=withheld))
    ]
    return Message(
        _("The request in your name {id} has ended.", id=card_id),
        [*blocks, ui.context(asked_by(calls[0]), code(card_id))],
    )


def contradiction(proposal: Proposal, *, may_see: bool) -> Message:
    text = _("A late result contradicts what was recorded of {id}.", id=proposal.id)
    way_on = _("`/relaine show {id}` has the whole story", id=proposal.id)
    told = _("{name}: {value}", name=code(proposal.id), value=result(proposal)) if may_see else f"⚠️ {text}"
    return Message(text, [ui.section(told), ui.context(way_on)])


def _counted(calls: Sequence[Proposal]) -> str:
    counts = Counter((mark(call), word(call)) for call in calls)
    return "   ".join(f"{sign} {count} {state}" for (sign, state), count in counts.items())


def batch_outcome(bundle: Bundle) -> Message:
    blocks = [
        ui.prose(bundle.title or _("A batch"), "bold", limit=300),
        *ui.sections([_counted(bundle.members), *reasons(bundle.members)]),
    ]
    blocks += came_back_to_all(bundle.members)
    batch_id = bundle.reference.id
    by = [asked_by(member) for member in bundle.members[:1] if member.on_behalf_of]
    return Message(_("Batch {id} has ended.", id=batch_id), [*blocks, ui.context(*by, code(batch_id))])


def refusal(refused: Refused) -> Message:
    message = problem(_("{why} Nothing was changed.", why=why_refused(refused)))
    if refused.proposal and refused.proposal.frozen:
        # Still pending means that its time ran out a moment ago, ahead of the timer.
        late = refused.proposal.status is Status.PENDING
        message.blocks.append(ui.section(_("⌛ *Expired.*") if late else standing(refused.proposal)))
    return message


def why_refused(refused: Refused) -> str:
    return retold(refused.detail) or (
        _(_REFUSALS[refused.reason]) if refused.reason in _REFUSALS else str(refused)
    )


def database_failed(what: str) -> Message:
    return notice(_("⚠️ Relaine's database failed, so {effect}", effect=what))


def explanation(proposal: Proposal) -> Message:
    why = retold(proposal.explanation.message) if proposal.explanation else _("There is no proposal.")
    message = problem(why.replace("\n", " "))
    message.blocks.extend(
        [*request_quote(proposal), ui.context(code(proposal.id), _("Nothing was proposed"))]
    )
    return message


def question(proposal: Proposal, choices: Mapping[int, str]) -> Message:
    """An explanation with a way on: the things that it might mean, and a form."""
    message = explanation(proposal)
    buttons = [
        ui.button(ui.label(f"#{number} {name}"), Button.CHOOSE_TARGET, f"{proposal.id} {number}")
        for number, name in choices.items()
    ]
    if proposal.requester.kind == "person" and proposal.reason != Setback.NOT_ELIGIBLE:
        fill_in = ui.button(_("Fill in a form"), Button.FILL_IN, proposal.id, None if choices else "primary")
        message.blocks.insert(-1, ui.actions(*buttons, fill_in))
    typed = (proposal.request.text or "").lower().split()[:4]
    if (in_english(typed, "commands")[0] or typed)[:1] in ([word] for word in _LOOKUP_WORDS):
        message.blocks.insert(
            -1, ui.section(_("If you meant to look something up, `/relaine help` shows how."))
        )
    return message


def request_quote(proposal: Proposal) -> list[Block]:
    # Words and user ids take turns.
    pieces = MENTION.split(shorten(proposal.request.text or "", 300))
    said = [ui.user(piece) if place % 2 else words(piece) for place, piece in enumerate(pieces) if piece]
    return [ui.rich_text(ui.quote(*said))] if said else []


def moved(proposal: Proposal) -> Message:
    task, card = proposal.task_id, code(proposal.id)
    if not proposal.channel:
        return notice(
            _("Task #{number} is not public, so the card for {id} is sent privately.", number=task, id=card)
        )
    where = ui.channel_link(proposal.channel)
    return notice(
        _(
            "Task #{number} is not public, so the card for {id} goes to {channel}, where the task was made.",
            number=task,
            id=card,
            channel=where,
        )
    )


def routed(proposal: Proposal) -> Message:
    where = destination(proposal.channel)
    return notice(_("The card for {id} goes {where}.", id=code(proposal.id), where=where))


def card_may_go_to(channels: list[str]) -> str:
    named = one_of(code(it) if it.startswith("#") else ui.channel_link(it) for it in dict.fromkeys(channels))
    return _(
        "📬 The rules can send this card to {channels}. Those who read it there will see what you write.",
        channels=named,
    )


def undeliverable(proposal: Proposal) -> Message:
    cause = proposal.reason or ""
    advice = (
        _(
            "Relaine cannot post in a direct message between people, or in a channel that it has "
            "not joined. Ask again in a channel, after `/invite @Relaine` if it is not there yet."
        )
        if cause in _NO_PLACE
        else _(
            "Slack refused the card ({cause}). Ask again in a channel where Relaine may post.",
            cause=code(cause),
        )
    )
    if proposal.requester.kind == "agent":
        advice = retold(sentence(cause)) or _("Slack refused an agent's card ({cause}).", cause=code(cause))
    message = notice(
        _("{advice}\n{id} was withdrawn, and nothing was changed.", advice=advice, id=code(proposal.id))
    )
    kept = ui.context(_("`/relaine show {id}` has what was asked.", id=proposal.id))
    message.blocks.extend(request_quote(proposal) or [kept])
    return message


def row_restored(proposal_id: str) -> Message:
    return notice(
        _(
            "🛑 *Custody fault in {id}.* Its stored state was edited after it had ended. Nothing "
            "ran, and the signed state was put back. Someone can write to Relaine's database.",
            id=code(proposal_id),
        )
    )


def halted(fault: CustodyFault | None) -> Message:
    cause = retold(str(fault)) if fault else _("The audit log was found broken, and has since been put back.")
    advice = _(
        "Nothing runs on a broken log. An operator should run `relaine verify` and restore the database."
    )
    blocks = [ui.header(_("🛑 Custody fault")), ui.prose(cause), ui.section(advice)]
    return Message(_("Relaine found its audit log broken."), blocks)


def rules_changed(changes: Sequence[str]) -> Message:
    text = _("📖 The rules have changed, and are in force.")
    lines = [ui.paragraph(words(f"• {retold(change)}", limit=400)) for change in changes[:_CHANGES_SHOWN]]
    rest = len(changes) - _CHANGES_SHOWN
    more = ngettext(
        "And {count:,} more change. `relaine export` holds both rulebooks whole.",
        "And {count:,} more changes. `relaine export` holds both rulebooks whole.",
        rest,
    )
    return Message(text, [ui.section(text), ui.rich_text(*lines), *([ui.context(more)] if rest > 0 else [])])


def rules_mended() -> Message:
    return notice(_("📖 The rules' file is sound again, and says what is in force."))


def rules_refused(cause: str) -> Message:
    text = _("⚠️ A change of the rules was not taken up. The old ones stay in force.")
    cause = "\n".join(map(retold, cause.split("\n")))
    return Message(text, [ui.section(text), ui.rich_text(ui.quote(words(cause, keep_lines=True)))])


def checkpoint(head: Head) -> Message:
    text = _("🔏 Checkpoint: the audit log has reached event {position:,}.", position=head.position)
    advice = _("`relaine verify --checkpoint`, with this line, proves that the log still holds all of that.")
    return Message(text, [ui.section(f"{text}\n```{checkpoint_text(head)}```"), ui.context(advice)])
