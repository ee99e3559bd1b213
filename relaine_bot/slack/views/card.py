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
from relaine_bot.slack.views import pauses
from relaine_bot.slack.views.blocks import Block, Button, Message, Modal, code
from relaine_bot.slack.views.facts import Facts
from relaine_bot.slack.views.moved import Moved, consequence, moves, preview_moves
from relaine_bot.slack.views.outcome import asked_by, rejection_reason, standing, who, word
from relaine_bot.slack.views.results import came_back
from relaine_bot.slack.views.terms import hidden_values, terms
from relaine_bot.wording import N_, _
from relaine_bot.wording.formats import money
from relaine_bot.wording.retelling import retold

REASON_FIELD = "reason"
SHORTENED = N_("Shortened here. The button opens the full text.")
NOT_SHOWN = N_("Slack could not show this here.")
PREVIEW_WITHHELD = N_("Its preview is only for those who may decide, and for the card's channel.")

_SUBMIT_MAX_LENGTH = 24
TOO_LATE_FOR_THE_AGENT = N_("The agent has had its answer, and sees the reason only if it looks again.")
_WHERE_A_REASON_GOES = N_("It goes to the requester, and is shown on the card.")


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
    offers_grant: bool = False
    is_paused: bool = False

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
        return self._message([ui.prose(_(NOT_SHOWN))], is_whole=False)

    def summary(self) -> list[Block]:
        """For a private lookup, which is never updated and so offers no decision of its own."""
        facts, is_waiting = self.facts, self.proposal.waits_for_a_person
        offer = [ui.actions(self.open_button())] if is_waiting or not facts.fit_on_card else []
        content = [*facts.for_card(), *self._terms(in_full=False)]
        return [ui.header(facts.heading), *content, *self._standing(), *offer, self._small_print()]

    def view(self) -> JsonObject:
        proposal, buttons = self.proposal, self._grant_button() + self._other_buttons()
        content = [*self.facts.in_full(), *self._terms(in_full=True)]
        offer = [ui.actions(*buttons)] if buttons else []
        blocks = [ui.header(self.facts.heading), *content, *self._standing(), *offer, self._small_print()]
        if not self.is_pending or self.lacks_preview:
            return ui.modal(proposal.id, blocks)
        cost = money(proposal.snapshot.cost or "")
        labels = (self._approval, _("Pay {cost}", cost=cost), cost)
        submit = next(label for label in labels if len(label) <= _SUBMIT_MAX_LENGTH)
        return ui.dialog(_("Review {id}", id=proposal.id), blocks, submit, Modal.APPROVE, proposal.reference)

    def reason_view(self) -> JsonObject:
        is_too_late = self.proposal.requester.kind == "agent" and not self.is_pending
        hint = TOO_LATE_FOR_THE_AGENT if is_too_late else _WHERE_A_REASON_GOES
        return reason_view(self.proposal.reference, self.gist, rejects=self.is_pending, hint=hint)

    def preview_moves(self) -> list[Block]:
        moved = preview_moves(self.proposal)
        whole_in = _("the card that Propose again makes")
        return [self.facts.changed(moved, whole_in=whole_in)] if moved else []

    def open_button(self) -> JsonObject:
        if self.is_pending:
            return ui.button(_("Review in full"), Button.OPEN, self.proposal.reference, "primary")
        return ui.button(_("Show in full"), Button.OPEN, self.proposal.reference)

    @property
    def _approval(self) -> str:
        snapshot = self.proposal.snapshot
        return _("Buy one retry ({cost})", cost=money(snapshot.cost)) if snapshot.repeat_of else _("Approve")

    def _message(self, content: list[Block], *, is_whole: bool) -> Message:
        proposal = self.proposal
        is_decidable = is_whole and not (self.lacks_preview and self.is_pending)
        buttons = [] if is_decidable else [self.open_button()]
        if is_decidable and self.is_pending:
            buttons.append(ui.button(self._approval, Button.APPROVE, proposal.reference, "primary"))
            buttons += self._grant_button()
        buttons += self._other_buttons()
        blocks = [
            ui.header(self.facts.heading),
            *content,
            *([] if is_whole else [ui.context(_(SHORTENED))]),
            *self._standing(),
            *([ui.actions(*buttons)] if buttons else []),
            self._small_print(),
        ]
        names = {"id": proposal.id, "action": code(proposal.snapshot.action)}
        if self.is_pending:
            return Message(_("Proposal {id} for {action} needs a decision.", **names), blocks)
        return Message(_("Proposal {id} for {action} is {state}.", state=word(proposal), **names), blocks)

    def _grant_button(self) -> list[JsonObject]:
        """It approves this call too, so it stands only beside Approve."""
        button = ui.button(_("Approve similar"), Button.APPROVE_SIMILAR, self.proposal.reference)
        return [button] if self.offers_grant and not self.lacks_preview else []

    def _other_buttons(self) -> list[JsonObject]:
        """All that can be pressed without having seen every parameter."""
        proposal, reference = self.proposal, self.proposal.reference
        is_unclaimed = proposal.status is Status.APPROVED and (
            proposal.snapshot.runner == "agent" or proposal.reason in UNSENT or self.is_paused
        )
        is_in_doubt = proposal.status is Status.IN_DOUBT
        is_agents = proposal.requester.kind == "agent"
        is_someones = proposal.requesting_people or proposal.on_behalf_of
        is_fixed = proposal.snapshot.has_stated_price or proposal.snapshot.is_enrolment
        offers = [
            # An agent acts on a rejection at once, so a reason added later would come too late for it.
            (_("Reject with a reason"), Button.REJECT_WITH_REASON, self.is_pending and is_agents),
            (_("Edit"), Button.EDIT, self.is_pending and not is_fixed),
            (_("Withdraw"), Button.WITHDRAW, (self.is_pending or is_unclaimed) and is_someones),
            (_("It happened"), Button.HAPPENED, is_in_doubt),
            (_("It did not happen"), Button.DID_NOT_HAPPEN, is_in_doubt),
            (_("Propose again"), Button.AGAIN, proposal.can_be_renewed and not self.renewed_as),
        ]
        reject = [ui.button(_("Reject"), Button.REJECT, reference, "danger")] if self.is_pending else []
        others = [ui.button(text, action, reference) for text, action, is_offered in offers if is_offered]
        return reject + others

    def _terms(self, *, in_full: bool) -> list[Block]:
        edits = self.facts.changes_from(self.replaced, in_full=in_full) if self.replaced else []
        hidden = hidden_values(self.proposal, self.replaced)
        is_whole = in_full or self.facts.fit_on_card
        said = terms(self.proposal.snapshot, self.background, in_full=in_full, is_whole=is_whole)
        return edits + said + hidden + ([ui.context(_(PREVIEW_WITHHELD))] if self.lacks_preview else [])

    def _standing(self) -> list[Block]:
        lines = [standing(self.proposal, pauses.on_card() if self.is_paused else None), *self.advice]
        if self.renewed_as:
            lines.append(_("🔁 Proposed again as {id}.", id=code(self.renewed_as)))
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
        whole_in = _("/relaine show with that id")
        quoted = [self.facts.changed(values, whole_in=whole_in)] if values else []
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
        owners = ui.at_most(10, owners, _("`/relaine audit {id}` names them.", id=proposal.id))
        return ui.context(
            asked_by(proposal, ", ".join(owners)),
            *([_("Edited by {who}", who=who(proposal.first.actor))] if snapshot.supersedes else []),
            *([_("Proposed again by {who}", who=who(proposal.first.actor))] if snapshot.renews else []),
            code(proposal.id),
            *([_("Replaces {id}", id=code(snapshot.supersedes))] if snapshot.supersedes else []),
            *([_("Follows {id}", id=code(snapshot.renews))] if snapshot.renews else []),
            _("Fingerprint {fingerprint}", fingerprint=code(proposal.reference.fingerprint[:12])),
            *([_("Expires {when}", when=ui.when(snapshot.expires_at))] if self.is_pending else []),
        )


def reason_view(
    reference: Reference, about: str, *, rejects: bool, hint: str = _WHERE_A_REASON_GOES
) -> JsonObject:
    box = {"type": "plain_text_input", "multiline": True, "max_length": REASON_MAX_LENGTH}
    blocks = [
        ui.prose(about, limit=300),
        ui.field(REASON_FIELD, _("Reason"), box, optional=False, hint=_(hint)),
    ]
    submit, callback = (_("Reject"), Modal.REJECT) if rejects else (_("Send"), Modal.REASON)
    return ui.dialog(_("Reject {id}", id=reference.id), blocks, submit, callback, reference)


def withheld_card(card_id: str) -> Message:
    """Takes the place of a copy whose reader may no longer see what becomes of it."""
    text = _("{id} is no longer yours to decide: the rules, or your groups, have changed.", id=code(card_id))
    return Message(text, [ui.section(text)])


def fault_card(fault: BrokenLink) -> Message:
    """Shows nothing of the proposal, since what is stored can no longer be believed."""
    blocks = [
        ui.header(_("🛑 Custody fault")),
        ui.prose(retold(str(fault))),
        ui.section(_("Relaine's record of this proposal was altered, so it will run nothing from it.")),
        ui.context(
            code(fault.proposal_id), _("`/relaine show {id}` shows what still verifies", id=fault.proposal_id)
        ),
    ]
    return Message(_("Proposal {id} has a custody fault.", id=fault.proposal_id), blocks)
