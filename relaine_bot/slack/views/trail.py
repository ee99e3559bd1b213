"""A proposal's chain of custody, told so that anyone can follow it."""

from collections.abc import Sequence
from itertools import groupby, pairwise

from relaine_bot.domain import Proposal, Status, sentence
from relaine_bot.evidence import BrokenLink, Link, Step
from relaine_bot.evidence.keys import Role
from relaine_bot.gate.lookups.deeds import Deed
from relaine_bot.slack.views import blocks as ui
from relaine_bot.slack.views import deeds
from relaine_bot.slack.views.blocks import Block, Button, Message, code
from relaine_bot.slack.views.card import Card, fault_card
from relaine_bot.slack.views.notices import explanation, request_quote
from relaine_bot.slack.views.outcome import standing, who
from relaine_bot.wording import N_, _
from relaine_bot.wording.retelling import retold

_LINKS_SHOWN = 20
_SIGNED = {
    Role.INTAKE: N_("signed with the intake key"),
    Role.REVIEW: N_("signed with the review key"),
    Role.POLICY: N_("signed with the policy key"),
    Role.EXECUTION: N_("signed with the execution key"),
    Role.AUDIT: N_("signed with the audit key"),
}
_WHY_UNSENT = {
    "not_sent": N_("The provider could not be reached"),
    "preview_failed": N_("Its preview could not be read"),
    "target_in_doubt": N_("Another call with its target was in doubt"),
}


def shown(
    proposal: Proposal, card: Card | None, story: Sequence[Deed], card_of: deeds.CardOf, *, is_auditor: bool
) -> Message:
    """`card` is None where the request never became a snapshot. `story` has its edits and renewals too."""
    if card:
        top = card.summary()
    elif proposal.is_erased:
        top = [ui.header(_("A request")), ui.section(_("Its words have been erased."))]
    elif proposal.explanation:
        top = [ui.header(_("A request with no card")), *explanation(proposal).blocks]
    else:
        top = [ui.header(_("A request")), *request_quote(proposal), ui.section(standing(proposal))]
    own = [deed for deed in story if deed.proposal.id == proposal.id]
    blocks = [*top, *_trail(own)]
    if len(own) < len(story):
        heading = ui.section(_("*With its edits and renewals*"))
        blocks += [ui.divider(), heading, *deeds.who_did_what(story, card_of)]
    else:
        blocks += deeds.rules_of(own)
    blocks.append(ui.context(_("🔒 Checked just now: every step is signed and unaltered.")))
    if is_auditor:
        blocks.append(ui.actions(ui.button(_("Send me the evidence"), Button.EVIDENCE, proposal.id)))
    return Message(_("Proposal {id}", id=proposal.id), blocks)


def shown_broken(fault: BrokenLink) -> Message:
    card = fault_card(fault)
    broken = _(
        "🛑 *{position}. The chain breaks here.* Nothing from this point on is believed.",
        position=fault.position,
    )
    believed = [Proposal.replay(fault.verified)] if fault.verified.hand_offs else []
    steps = [Deed(proposal, link) for proposal in believed for link in proposal.links]
    return Message(card.text, [*card.blocks[:-1], *_trail(steps), ui.section(broken)])


def _trail(steps: Sequence[Deed]) -> list[Block]:
    # Each try that sent nothing is a claim and its return. A run of them is told once.
    unsent = {
        link.position
        for claim, outcome in pairwise(deed.link for deed in steps)
        if (claim.step, outcome.step, outcome.status) == (Step.CLAIM, Step.EXECUTE, Status.APPROVED)
        for link in (claim, outcome)
    }
    grouped = groupby(steps, lambda deed: deed.link.position in unsent or deed.link)
    runs = [list(run) for _key, run in grouped]
    lines = list(map(_line, runs))
    if len(lines) > _LINKS_SHOWN:
        half = _LINKS_SHOWN // 2
        lines[half:-half] = [deeds.left_out(sum(map(len, runs[half:-half])), steps[0].proposal.id)]
    return [ui.divider(), *ui.sections([_("*Chain of custody*"), *lines])]


def _line(run: Sequence[Deed]) -> str:
    deed, first, last = run[0], run[0].link, run[-1].link
    place, at = str(first.position), ui.when(first.at)
    if len(run) == 1:
        story = f"{_story(deed)} {''.join(deed.detail(code, ui.mention))}".rstrip()
    else:
        place, tries = f"{place}–{last.position}", len(run) // 2
        story = (
            _("*Not sent,* in {tries} tries. {why}", tries=tries, why=_still_approved(last))
            if tries > 1
            else _story(run[-1])
        )
        at = _("{first} to {last}", first=at, last=ui.when(last.at)) if tries > 1 else at
    return f"*{place}.* {story}\n        _{at}, {_(_SIGNED[last.step.role])}_"


def _story(deed: Deed) -> str:
    link, request = deed.link, deed.proposal.request
    actor, status = who(link.actor), Status(link.status)
    match link.step:
        case Step.REQUEST if request.supersedes:
            return _("*Submitted as an edit* by {who}.", who=actor)
        case Step.REQUEST if request.renews:
            return _("*Proposed again* by {who}.", who=actor)
        case Step.REQUEST:
            return _("*Asked* by {who}. The request was stored as it came.", who=actor)
        case Step.PROPOSE:
            return _(
                "*Drafted* by {who} and frozen under the fingerprint {fingerprint}.",
                who=actor,
                fingerprint=code(link.output_hash[:12]),
            )
        case Step.DECLINE:
            return _("*No proposal was made:* {reason}.", reason=code(link.statement["reason"]))
        case Step.REVIEW:
            seen = code(link.statement["fingerprint"][:12])
            if link.statement["decision"] == "approve":
                return _(
                    "*Approved* by {who}, who saw the fingerprint {fingerprint}.", who=actor, fingerprint=seen
                )
            return _(
                "*Rejected* by {who}, who saw the fingerprint {fingerprint}.", who=actor, fingerprint=seen
            )
        case Step.ANSWER:
            seen = code(link.statement["fingerprint"][:12])
            if status is Status.SUCCEEDED:
                return _(
                    "*Answered* by {who}, who saw the fingerprint {fingerprint}. It authorises nothing.",
                    who=actor,
                    fingerprint=seen,
                )
            return _(
                "*Declined* by {who}, who saw the fingerprint {fingerprint}. It authorises nothing.",
                who=actor,
                fingerprint=seen,
            )
        case Step.RULE if "grant" in link.statement:
            return _("*Allowed* by {who}, with no vote on this call.", who=actor)
        case Step.RULE if status is Status.APPROVED:
            return _("*Allowed* by {who}, with no person asked.", who=actor)
        case Step.BATCH:
            return _("*Put on one card* with others, as {id}.", id=code(link.statement["batch"]))
        case Step.EXPLAIN:
            return _("*A reason was given* by {who}.", who=actor)
        case Step.INSPECT if link == deed.proposal.contradiction:
            return _(
                "*Contradicted,* as recorded by {who}. {why}",
                who=actor,
                why=retold(sentence(link.statement["reason"])),
            )
        case Step.INSPECT:
            return _("*Findings recorded* by {who}. They authorise nothing.", who=actor)
        case Step.ERASE:
            return _("*Erased* by {who}. Its words are gone, and these steps remain.", who=actor)
        case Step.SUPERSEDE:
            return _("*Edited* by {who}.", who=actor)
        case Step.RESOLVE if status is Status.SUCCEEDED:
            return _("*Recorded* by {who}: it happened.", who=actor)
        case Step.RESOLVE:
            return _("*Recorded* by {who}: it did not happen.", who=actor)
        case Step.CLAIM if status is Status.EXECUTING:
            return _("*Approval checked and used up* by {who}, so that it cannot be used again.", who=actor)
        case Step.EXECUTE if status is Status.SUCCEEDED and link.actor.kind == "agent":
            return _("*Reported done* by {who}. A receipt was stored.", who=actor)
        case Step.EXECUTE if status is Status.SUCCEEDED:
            return _("*Done,* exactly as approved. A receipt was stored.")
        case Step.EXECUTE if status is Status.APPROVED:
            return _("*Not sent.* {why}", why=_still_approved(link))
    why = retold(sentence(link.statement.get("reason")))
    return _(
        "*Marked {status}* by {who}. {why}", status=_(status.replace("_", " ")), who=actor, why=why
    ).rstrip()


def _still_approved(link: Link) -> str:
    why = _(_WHY_UNSENT.get(link.statement.get("reason", ""), N_("Nothing had been done")))
    return _("{why}, so the approval still stood.", why=why)
