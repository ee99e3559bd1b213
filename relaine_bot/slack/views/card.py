"""The card, and the view behind it. Approve appears only where every parameter is shown in full."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from relaine_bot.actions.protocol import Action
from relaine_bot.domain import Proposal, Reference, Snapshot, Status
from relaine_bot.domain.limits import REASON_MAX_LENGTH
from relaine_bot.domain.proposal import UNSENT
from relaine_bot.evidence import BrokenLink, JsonObject
from relaine_bot.gate.lookups.spending import Background
from relaine_bot.slack.views import blocks as ui
from relaine_bot.slack.views.blocks import Block, Button, Message, Modal, code
from relaine_bot.slack.views.facts import Facts
from relaine_bot.slack.views.moved import Moved, consequence, moves, preview_moves
from relaine_bot.slack.views.outcome import asked_by, rejection_reason, standing, who, word
from relaine_bot.slack.views.results import came_back
from relaine_bot.slack.views.terms import hidden_values, terms

REASON_FIELD = "reason"
SHORTENED = "Shortened here. The button opens the full text."
NOT_SHOWN = "Slack could not show this here."
PREVIEW_WITHHELD = "Its preview is only for those who may decide, and for the card's channel."

_SUBMIT_MAX_LENGTH = 24
TOO_LATE_FOR_THE_AGENT = "The agent has had its answer, and sees the reason only if it looks again."
_WHERE_A_REASON_GOES = "It goes to the requester, and is shown on the card."


@dataclass(frozen=True)
class Card:
    proposal: Proposal
    action: Action
    # While it waits: who may decide it, and what they should know. In mrkdwn.
    advice: Sequence[str] = ()
    background: Background | None = None
    renewed_as: str | None = None
    # What this is an edit of, and so on back, as far as the reader may see.
    replaced: Sequence[Snapshot] = ()
    moved: Moved = field(default_factory=dict)
    # Its preview is withheld. It then has no Approve, since its reader could be made an approver later.
    lacks_preview: bool = False

    @cached_property
    def facts(self) -> Facts:
        return Facts(self.proposal.snapshot, self.action.spec)

    @property
    def gist(self) -> str:
        return self.action.gist(self.proposal.snapshot)

    @property
    def is_pending(self) -> bool:
        return self.proposal.status is Status.PENDING

    def message(self) -> Message:
        content = [*self.facts.for_card(), *self._terms(in_full=False)]
        return self._message(content, is_whole=self.facts.fit_on_card)

    def without_content(self) -> Message:
        """For when Slack refuses the card itself. It still leads to the full text."""
        return self._message([ui.prose(NOT_SHOWN)], is_whole=False)

    def summary(self) -> list[Block]:
        """For a private lookup, which is never updated and so offers no decision of its own."""
        facts, is_waiting = self.facts, self.proposal.waits_for_a_person
        offer = [ui.actions(self.open_button())] if is_waiting or not facts.fit_on_card else []
        content = [*facts.for_card(), *self._terms(in_full=False)]
        return [ui.header(facts.heading), *content, *self._standing(), *offer, self._small_print()]

    def view(self) -> JsonObject:
        proposal, buttons = self.proposal, self._other_buttons()
        content = [*self.facts.in_full(), *self._terms(in_full=True)]
        offer = [ui.actions(*buttons)] if buttons else []
        blocks = [ui.header(self.facts.heading), *content, *self._standing(), *offer, self._small_print()]
        if not self.is_pending or self.lacks_preview:
            return ui.modal(proposal.id, blocks)
        submit = self._approval
        if len(submit) > _SUBMIT_MAX_LENGTH:
            submit = f"Pay {proposal.snapshot.cost}"
        return ui.dialog(f"Review {proposal.id}", blocks, submit, Modal.APPROVE, proposal.reference)

    def reason_view(self) -> JsonObject:
        is_too_late = self.proposal.requester.kind == "agent" and not self.is_pending
        hint = TOO_LATE_FOR_THE_AGENT if is_too_late else _WHERE_A_REASON_GOES
        return reason_view(self.proposal.reference, self.gist, rejects=self.is_pending, hint=hint)

    def preview_moves(self) -> list[Block]:
        moved = preview_moves(self.proposal)
        return [self.facts.changed(moved, whole_in="the card that Propose again makes")] if moved else []

    def open_button(self) -> JsonObject:
        if self.is_pending:
            return ui.button("Review in full", Button.OPEN, self.proposal.reference, "primary")
        return ui.button("Show in full", Button.OPEN, self.proposal.reference)

    @property
    def _approval(self) -> str:
        snapshot = self.proposal.snapshot
        return f"Buy one retry ({snapshot.cost})" if snapshot.repeat_of else "Approve"

    def _message(self, content: list[Block], *, is_whole: bool) -> Message:
        proposal = self.proposal
        is_decidable = is_whole and not (self.lacks_preview and self.is_pending)
        buttons = [] if is_decidable else [self.open_button()]
        if is_decidable and self.is_pending:
            buttons.append(ui.button(self._approval, Button.APPROVE, proposal.reference, "primary"))
        buttons += self._other_buttons()
        blocks = [
            ui.header(self.facts.heading),
            *content,
            *([] if is_whole else [ui.context(SHORTENED)]),
            *self._standing(),
            *([ui.actions(*buttons)] if buttons else []),
            self._small_print(),
        ]
        state = "needs a decision" if self.is_pending else f"is {word(proposal)}"
        return Message(f"Proposal {proposal.id} for {code(proposal.snapshot.action)} {state}.", blocks)

    def _other_buttons(self) -> list[JsonObject]:
        """All that can be pressed without having seen every parameter."""
        proposal, reference = self.proposal, self.proposal.reference
        is_unclaimed = proposal.status is Status.APPROVED and (
            proposal.snapshot.runner == "agent" or proposal.reason in UNSENT
        )
        is_in_doubt = proposal.status is Status.IN_DOUBT
        is_agents = proposal.requester.kind == "agent"
        is_someones = proposal.requesting_people or proposal.on_behalf_of
        offers = [
            # An agent acts on a rejection at once, so a reason added later would come too late for it.
            ("Reject with a reason", Button.REJECT_WITH_REASON, self.is_pending and is_agents),
            ("Edit", Button.EDIT, self.is_pending and not proposal.snapshot.has_stated_price),
            ("Withdraw", Button.WITHDRAW, (self.is_pending or is_unclaimed) and is_someones),
            ("It happened", Button.HAPPENED, is_in_doubt),
            ("It did not happen", Button.DID_NOT_HAPPEN, is_in_doubt),
            ("Propose again", Button.AGAIN, proposal.can_be_renewed and not self.renewed_as),
        ]
        reject = [ui.button("Reject", Button.REJECT, reference, "danger")] if self.is_pending else []
        others = [ui.button(text, action, reference) for text, action, is_offered in offers if is_offered]
        return reject + others

    def _terms(self, *, in_full: bool) -> list[Block]:
        edits = self.facts.changes_from(self.replaced, in_full=in_full) if self.replaced else []
        hidden = hidden_values(self.proposal, self.replaced)
        is_whole = in_full or self.facts.fit_on_card
        said = terms(self.proposal.snapshot, self.background, in_full=in_full, is_whole=is_whole)
        return edits + said + hidden + ([ui.context(PREVIEW_WITHHELD)] if self.lacks_preview else [])

    def _standing(self) -> list[Block]:
        lines = [standing(self.proposal), *self.advice]
        if self.renewed_as:
            lines.append(f"🔁 Proposed again as {code(self.renewed_as)}.")
        return [
            *ui.sections(filter(None, lines)),
            *self._what_moved(),
            *rejection_reason(self.proposal),
            *came_back(self.proposal),
        ]

    def _what_moved(self) -> list[Block]:
        was = self.proposal.snapshot.before
        values = {
            name: {"before": was[name], "after": mover.snapshot.params[name]}
            for name, mover in self.moved.items()
            if mover
        }
        quoted = [self.facts.changed(values, whole_in="/relaine show with that id")] if values else []
        # The other proposal's values must not stand next to Approve, as if they were this one's.
        return [
            *ui.sections(moves(self.proposal, self.moved)),
            *quoted,
            *self.preview_moves(),
            *ui.sections(consequence(self.proposal, self.moved)),
        ]

    def _small_print(self) -> Block:
        proposal, snapshot = self.proposal, self.proposal.snapshot
        credited = (proposal.requester.id, proposal.first.actor.id, proposal.on_behalf_of)
        owners = [ui.mention(name) for name in proposal.requesting_people if name not in credited]
        owners = ui.at_most(10, owners, f"`/relaine audit {proposal.id}` names them.")
        return ui.context(
            asked_by(proposal, ", ".join(owners)),
            *([f"Edited by {who(proposal.first.actor)}"] if snapshot.supersedes else []),
            *([f"Proposed again by {who(proposal.first.actor)}"] if snapshot.renews else []),
            code(proposal.id),
            *([f"Replaces {code(snapshot.supersedes)}"] if snapshot.supersedes else []),
            *([f"Follows {code(snapshot.renews)}"] if snapshot.renews else []),
            f"Fingerprint {code(proposal.reference.fingerprint[:12])}",
            *([f"Expires {ui.when(snapshot.expires_at)}"] if self.is_pending else []),
        )


def reason_view(
    reference: Reference, about: str, *, rejects: bool, hint: str = _WHERE_A_REASON_GOES
) -> JsonObject:
    box = {"type": "plain_text_input", "multiline": True, "max_length": REASON_MAX_LENGTH}
    blocks = [ui.prose(about, limit=300), ui.field(REASON_FIELD, "Reason", box, optional=False, hint=hint)]
    submit, callback = ("Reject", Modal.REJECT) if rejects else ("Send", Modal.REASON)
    return ui.dialog(f"Reject {reference.id}", blocks, submit, callback, reference)


def withheld_card(card_id: str) -> Message:
    """Takes the place of a copy whose reader may no longer see what becomes of it."""
    text = f"{code(card_id)} is no longer yours to decide: the rules, or your groups, have changed."
    return Message(text, [ui.section(text)])


def fault_card(fault: BrokenLink) -> Message:
    """Shows nothing of the proposal, since what is stored can no longer be believed."""
    blocks = [
        ui.header("🛑 Custody fault"),
        ui.prose(str(fault)),
        ui.section("Relaine's record of this proposal was altered, so it will run nothing from it."),
        ui.context(code(fault.proposal_id), f"`/relaine show {fault.proposal_id}` shows what still verifies"),
    ]
    return Message(f"Proposal {fault.proposal_id} has a custody fault.", blocks)
