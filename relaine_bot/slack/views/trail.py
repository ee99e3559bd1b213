"""A proposal's chain of custody, told so that anyone can follow it."""

from collections.abc import Sequence
from itertools import groupby, pairwise

from relaine_bot.domain import Proposal, Status, sentence
from relaine_bot.evidence import BrokenLink, Link, Step
from relaine_bot.gate.lookups.deeds import Deed
from relaine_bot.slack.views import blocks as ui
from relaine_bot.slack.views import deeds
from relaine_bot.slack.views.blocks import Block, Button, Message, code
from relaine_bot.slack.views.card import Card, fault_card
from relaine_bot.slack.views.notices import explanation, request_quote
from relaine_bot.slack.views.outcome import standing, who
from relaine_bot.wording.retelling import retold

_LINKS_SHOWN = 20
_WHY_UNSENT = {
    "not_sent": "The provider could not be reached",
    "preview_failed": "Its preview could not be read",
    "target_in_doubt": "Another call with its target was in doubt",
}


def shown(
    proposal: Proposal, card: Card | None, story: Sequence[Deed], card_of: deeds.CardOf, *, is_auditor: bool
) -> Message:
    """`card` is None where the request never became a snapshot. `story` has its edits and renewals too."""
    if card:
        top = card.summary()
    elif proposal.explanation:
        top = [ui.header("A request with no card"), *explanation(proposal).blocks]
    else:
        top = [ui.header("A request"), *request_quote(proposal), ui.section(standing(proposal))]
    own = [deed for deed in story if deed.proposal.id == proposal.id]
    blocks = [*top, *_trail(own)]
    if len(own) < len(story):
        heading = ui.section("*With its edits and renewals*")
        blocks += [ui.divider(), heading, *deeds.who_did_what(story, card_of)]
    else:
        blocks += deeds.rules_of(own)
    blocks.append(ui.context("🔒 Checked just now: every step is signed and unaltered."))
    if is_auditor:
        blocks.append(ui.actions(ui.button("Send me the evidence", Button.EVIDENCE, proposal.id)))
    return Message(f"Proposal {proposal.id}", blocks)


def shown_broken(fault: BrokenLink) -> Message:
    card = fault_card(fault)
    broken = f"🛑 *{fault.position}. The chain breaks here.* Nothing from this point on is believed."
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
    runs = [list(run) for _, run in grouped]
    lines = list(map(_line, runs))
    if len(lines) > _LINKS_SHOWN:
        half = _LINKS_SHOWN // 2
        lookup = f"`/relaine audit {steps[0].proposal.id}`"
        lines[half:-half] = [f"_… {sum(map(len, runs[half:-half]))} more steps, which {lookup} lists …_"]
    return [ui.divider(), *ui.sections(["*Chain of custody*", *lines])]


def _line(run: Sequence[Deed]) -> str:
    deed, first, last = run[0], run[0].link, run[-1].link
    place, at = str(first.position), ui.when(first.at)
    if len(run) == 1:
        story = f"{_story(deed)} {''.join(deed.detail(code, ui.mention))}".rstrip()
    else:
        place, tries = f"{place}–{last.position}", len(run) // 2
        story = f"*Not sent,* in {tries} tries. {_still_approved(last)}" if tries > 1 else _story(run[-1])
        at += f" to {ui.when(last.at)}" if tries > 1 else ""
    return f"*{place}.* {story}\n        _{at}, signed with the {last.step.role} key_"


def _story(deed: Deed) -> str:
    link, request = deed.link, deed.proposal.request
    actor, status = who(link.actor), Status(link.status)
    match link.step:
        case Step.REQUEST if request.supersedes or request.renews:
            return f"*{'Submitted as an edit' if request.supersedes else 'Proposed again'}* by {actor}."
        case Step.REQUEST:
            return f"*Asked* by {actor}. The request was stored as it came."
        case Step.PROPOSE:
            return f"*Drafted* by {actor} and frozen under the fingerprint {code(link.output_hash[:12])}."
        case Step.DECLINE:
            return f"*No proposal was made:* {code(link.statement['reason'])}."
        case Step.REVIEW:
            verdict = "Approved" if link.statement["decision"] == "approve" else "Rejected"
            seen = code(link.statement["fingerprint"][:12])
            return f"*{verdict}* by {actor}, who saw the fingerprint {seen}."
        case Step.ANSWER:
            verdict = "Answered" if status is Status.SUCCEEDED else "Declined"
            seen = code(link.statement["fingerprint"][:12])
            return f"*{verdict}* by {actor}, who saw the fingerprint {seen}. It authorises nothing."
        case Step.RULE if status is Status.APPROVED:
            return f"*Allowed* by {actor}, with no person asked."
        case Step.BATCH:
            return f"*Put on one card* with others, as {code(link.statement['batch'])}."
        case Step.EXPLAIN:
            return f"*A reason was given* by {actor}."
        case Step.INSPECT if link == deed.proposal.contradiction:
            return f"*Contradicted,* as recorded by {actor}. {retold(sentence(link.statement['reason']))}"
        case Step.INSPECT:
            return f"*Findings recorded* by {actor}. They authorise nothing."
        case Step.SUPERSEDE:
            return f"*Edited* by {actor}."
        case Step.RESOLVE:
            found = "happened" if status is Status.SUCCEEDED else "did not happen"
            return f"*Recorded* by {actor}: it {found}."
        case Step.CLAIM if status is Status.EXECUTING:
            return f"*Approval checked and used up* by {actor}, so that it cannot be used again."
        case Step.EXECUTE if status is Status.SUCCEEDED and link.actor.kind == "agent":
            return f"*Reported done* by {actor}. A receipt was stored."
        case Step.EXECUTE if status is Status.SUCCEEDED:
            return "*Done,* exactly as approved. A receipt was stored."
        case Step.EXECUTE if status is Status.APPROVED:
            return f"*Not sent.* {_still_approved(link)}"
    why = retold(sentence(link.statement.get("reason")))
    return f"*Marked {status.replace('_', ' ')}* by {actor}. {why}".rstrip()


def _still_approved(link: Link) -> str:
    why = _WHY_UNSENT.get(link.statement.get("reason", ""), "Nothing had been done")
    return f"{why}, so the approval still stood."
