"""The card, and the view behind it. Approve appears only where every parameter is shown in full."""

from dataclasses import dataclass

from relaine_bot.custody.canonical import JsonObject
from relaine_bot.custody.faults import BrokenLink
from relaine_bot.domain.params import ActionSpec
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.states import RENEWABLE, Status
from relaine_bot.slack.views.blocks import (
    Block,
    Button,
    Message,
    actions,
    button,
    code,
    context,
    header,
    modal,
    paragraph,
    plain,
    rich_text,
    section,
    when,
    words,
)
from relaine_bot.slack.views.facts import Facts
from relaine_bot.slack.views.outcome import standing, who

APPROVE_VIEW = "approve_view"


@dataclass(frozen=True)
class Card:
    proposal: Proposal
    spec: ActionSpec | None
    renewed_as: str | None = None

    @property
    def facts(self) -> Facts:
        return Facts(self.proposal.snapshot, self.spec)

    @property
    def is_pending(self) -> bool:
        return self.proposal.status is Status.PENDING

    def message(self) -> Message:
        facts = self.facts
        return self._message(facts.for_card(), is_whole=facts.fit_on_card)

    def without_content(self) -> Message:
        """For when Slack refuses the card itself. It still leads to the full text."""
        return self._message([rich_text(paragraph(words("Slack could not show this here.")))], is_whole=False)

    def summary(self) -> list[Block]:
        """For a private lookup, which is never updated and so offers no decision of its own."""
        facts = self.facts
        offer = [actions(self.open_button())] if self.is_pending or not facts.fit_on_card else []
        return [header(facts.heading), *facts.for_card(), *self._standing(), *offer, self._small_print()]

    def view(self) -> JsonObject:
        blocks = [header(self.facts.heading), *self.facts.in_full(), *self._standing(), self._small_print()]
        if not self.is_pending:
            return modal(self.proposal.id, blocks)
        return modal(
            f"Review {self.proposal.id}",
            blocks,
            submit=plain("Approve"),
            callback_id=APPROVE_VIEW,
            private_metadata=str(self.proposal.reference),
        )

    def open_button(self) -> JsonObject:
        if self.is_pending:
            return button("Review in full", Button.OPEN, self.proposal.reference, "primary")
        return button("Show in full", Button.OPEN, self.proposal.reference)

    def _message(self, content: list[Block], *, is_whole: bool) -> Message:
        proposal, reference = self.proposal, self.proposal.reference
        buttons = [] if is_whole else [self.open_button()]
        if self.is_pending:
            buttons = buttons or [button("Approve", Button.APPROVE, reference, "primary")]
            buttons.append(button("Reject", Button.REJECT, reference, "danger"))
        elif proposal.status in RENEWABLE and not self.renewed_as:
            buttons.append(button("Propose again", Button.AGAIN, reference))
        blocks = [
            header(self.facts.heading),
            *content,
            *([] if is_whole else [context("Shortened here. The button opens the full text.")]),
            *self._standing(),
            *([actions(*buttons)] if buttons else []),
            self._small_print(),
        ]
        state = "needs a decision" if self.is_pending else f"is {proposal.status.replace('_', ' ')}"
        return Message(f"Proposal {proposal.id} {state}.", blocks)

    def _standing(self) -> list[Block]:
        text = standing(self.proposal)
        if self.renewed_as:
            text += f"\n🔁 Proposed again as {code(self.renewed_as)}."
        return [section(text)] if text else []

    def _small_print(self) -> Block:
        proposal = self.proposal
        return context(
            f"Asked by {who(proposal.requester)}",
            code(proposal.id),
            f"Fingerprint {code(proposal.reference.fingerprint[:12])}",
            *([f"Expires {when(proposal.snapshot.expires_at)}"] if self.is_pending else []),
        )


def fault_card(fault: BrokenLink) -> Message:
    """Shows nothing of the proposal, since what is stored can no longer be believed."""
    blocks = [
        header("🛑 Custody fault"),
        rich_text(paragraph(words(str(fault)))),
        section("Relaine's record of this proposal was altered, so it will run nothing from it."),
        context(code(fault.proposal_id), f"`/relaine show {fault.proposal_id}` shows what still verifies"),
    ]
    return Message(f"Proposal {fault.proposal_id} has a custody fault.", blocks)
