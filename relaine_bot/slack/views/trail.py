"""A proposal's chain of custody, told so that anyone can follow it."""

from collections.abc import Sequence

from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.reasons import sentence
from relaine_bot.domain.states import Status
from relaine_bot.evidence.faults import BrokenLink
from relaine_bot.evidence.links import Envelope, Link, Step
from relaine_bot.slack.views.blocks import (
    Block,
    Button,
    Message,
    actions,
    button,
    code,
    context,
    divider,
    header,
    paragraph,
    rich_text,
    section,
    sections,
    when,
    words,
)
from relaine_bot.slack.views.card import Card, fault_card
from relaine_bot.slack.views.notices import explanation, request_quote
from relaine_bot.slack.views.outcome import standing, who

_LINKS_SHOWN = 20


def shown(proposal: Proposal, card: Card | None, rules: Sequence[str] | None) -> Message:
    """`card` is None where the request never became a snapshot. Only auditors get the `rules`."""
    if card:
        top = card.summary()
    elif proposal.explanation:
        top = [header("A request with no card"), *explanation(proposal).blocks]
    else:
        top = [header("A request"), *request_quote(proposal), section(standing(proposal))]
    under = (
        [
            rich_text(
                *(paragraph(words("Decided under: ", "bold"), words(rule, limit=1000)) for rule in rules[-3:])
            )
        ]
        if rules
        else []
    )
    verified = context("🔒 Checked just now: every step is signed and unaltered.")
    offer = (
        [actions(button("Send me the evidence", Button.EVIDENCE, proposal.id))] if rules is not None else []
    )
    return Message(f"Proposal {proposal.id}", [*top, *_trail(proposal.envelope), *under, verified, *offer])


def shown_broken(fault: BrokenLink) -> Message:
    card = fault_card(fault)
    broken = section(f"🛑 *{fault.position}. The chain breaks here.* Nothing from this point on is believed.")
    return Message(card.text, [*card.blocks[:-1], *_trail(fault.verified), broken])


def _trail(envelope: Envelope) -> list[Block]:
    lines = [
        f"*{link.position}.* {_story(link)}\n        _{when(link.at)}, signed with the {link.step.role} key_"
        for link in (hand_off.link for hand_off in envelope.hand_offs)
    ]
    if len(lines) > _LINKS_SHOWN:
        half = _LINKS_SHOWN // 2
        lines[half:-half] = [f"_… {len(lines) - _LINKS_SHOWN} more steps, which `/relaine audit` lists …_"]
    return [divider(), *sections(["*Chain of custody*", *lines])]


def _story(link: Link) -> str:
    actor, status = who(link.actor), Status(link.status)
    match link.step:
        case Step.REQUEST:
            return f"*Asked* by {actor}. The request was stored as it came."
        case Step.PROPOSE:
            return f"*Drafted* by {actor} and frozen under the fingerprint {code(link.output_hash[:12])}."
        case Step.DECLINE:
            return f"*No proposal was made:* {code(link.statement['reason'])}."
        case Step.REVIEW:
            verdict = "Approved" if link.statement["decision"] == "approve" else "Rejected"
            return (
                f"*{verdict}* by {actor}, who saw the fingerprint {code(link.statement['fingerprint'][:12])}."
            )
        case Step.RULE if status is Status.APPROVED:
            return f"*Allowed* by {actor}, with no person asked."
        case Step.BATCH:
            return f"*Put on one card* with others, as {code(link.statement['batch'])}."
        case Step.EXPLAIN:
            return f"*A reason was given* by {actor}."
        case Step.INSPECT:
            return f"*Findings recorded* by {actor}. They authorise nothing."
        case Step.SUPERSEDE:
            return f"*Edited* by {actor}, and replaced by {code(link.statement['by'])}."
        case Step.RESOLVE:
            return (
                f"*Recorded* by {actor}: it {'happened' if status is Status.SUCCEEDED else 'did not happen'}."
            )
        case Step.CLAIM if status is Status.EXECUTING:
            return f"*Approval checked and used up* by {actor}, so that it cannot be used again."
        case Step.EXECUTE if status is Status.SUCCEEDED and link.actor.kind == "agent":
            return f"*Reported done* by {actor}. A receipt was stored."
        case Step.EXECUTE if status is Status.SUCCEEDED:
            return "*Done,* exactly as approved. A receipt was stored."
        case Step.EXECUTE if status is Status.APPROVED:
            return "*Not sent.* The provider could not be reached, so the approval still stood."
    return (
        f"*Marked {status.replace('_', ' ')}* by {actor}. {sentence(link.statement.get('reason'))}".rstrip()
    )
