"""Several calls on one card. As on any card, Approve appears only where every parameter is shown in full."""

import json
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from relaine_bot.domain import Proposal, total
from relaine_bot.evidence import JsonObject
from relaine_bot.gate.lookups.spending import Background
from relaine_bot.ledger import Bundle
from relaine_bot.slack.views import blocks as ui
from relaine_bot.slack.views import pauses
from relaine_bot.slack.views.blocks import Block, Button, Message, Modal, code, words
from relaine_bot.slack.views.card import NOT_SHOWN, SHORTENED, Card, reason_view
from relaine_bot.slack.views.moved import moved_lines
from relaine_bot.slack.views.outcome import (
    asked_by,
    decision_lines,
    mark,
    reasons,
    rejection_reason,
    word,
)
from relaine_bot.slack.views.results import came_back_to_all
from relaine_bot.slack.views.terms import STATED, lately, runner
from relaine_bot.wording import _, ngettext
from relaine_bot.wording.formats import all_of, money

# More than one call's card may hold, or few batches could be approved in one click.
_CARD_MAX_LENGTH = 3000
_CARD_MAX_CALLS = 20
# So that several fit in App Home.
_CARD_MAX_BYTES = 30_000
# What the layouts of all its calls may take. A call that needs more than its share is shown as JSON.
_LAYOUT_MAX_BYTES = 60_000
_PREVIEW_LENGTH = 40
_ACTIONS_NAMED = 3
# Few enough that each call's box is in sight of it, and enough that the largest batch fits in a view.
_CALLS_PER_FIELD = 3
_STALE_SHOWN = 3
_LINES_SHOWN = 10


@dataclass(frozen=True)
class BatchCard:
    bundle: Bundle
    cards: list[Card]
    background: Background | None = None

    @property
    def members(self) -> list[Proposal]:
        return self.bundle.members

    @property
    def is_pending(self) -> bool:
        return bool(self.bundle.pending)

    def message(self) -> Message:
        is_whole = len(self.cards) <= _CARD_MAX_CALLS and (
            ui.text_length(self._in_full) <= _CARD_MAX_LENGTH
            and len(json.dumps(self._in_full)) <= _CARD_MAX_BYTES
        )
        rows = self._in_full if is_whole else self._gists() + self._lately()
        return self._message([ui.rich_text(*rows)], is_whole=is_whole)

    def without_content(self) -> Message:
        return self._message([ui.prose(_(NOT_SHOWN))], is_whole=False)

    def view(self) -> JsonObject:
        reference = self.bundle.reference
        if all(card.lacks_preview for card in self.cards if card.is_pending):
            blocks = [*self._top(), ui.rich_text(*self._in_full), *self._standing(), self._small_print()]
            return ui.modal(reference.id, blocks)
        hint = ui.context(_("Tick a call's box, below it, to reject it. The rest is approved."))
        blocks = [*self._top(), *self._standing(), hint]
        for start in range(0, len(self.cards), _CALLS_PER_FIELD):
            rows = chain(*self._rows[start : start + _CALLS_PER_FIELD])
            blocks += [ui.rich_text(*rows), *self._boxes(start)]
        blocks += [*([ui.rich_text(*self._terms)] if self._terms else []), self._small_print()]
        return ui.dialog(_("Review {id}", id=reference.id), blocks, _("Approve"), Modal.APPROVE, reference)

    def reason_view(self) -> JsonObject:
        about = ngettext(
            "Rejects {count:,} call: {title}",
            "Rejects {count:,} calls: {title}",
            len(self.bundle.pending),
            title=self.bundle.title,
        )
        return reason_view(self.bundle.reference, about, rejects=True)

    def _boxes(self, start: int) -> list[Block]:
        cards = enumerate(self.cards[start : start + _CALLS_PER_FIELD], start + 1)
        boxes = [ui.option(f"{n}. {card.gist}", card.proposal.id) for n, card in cards if card.is_pending]
        element = {"type": "checkboxes", "options": boxes}
        return [ui.field(f"leave_out:{start}", _("Leave out"), element, optional=True)] if boxes else []

    def _message(self, content: list[Block], *, is_whole: bool) -> Message:
        reference = self.bundle.reference
        buttons = [] if is_whole else [ui.button(_("Show in full"), Button.OPEN, reference)]
        if self.is_pending:
            buttons = [ui.button(_("Review in full"), Button.OPEN, reference, "primary")]
            if is_whole and not any(card.lacks_preview for card in self.cards):
                buttons = [
                    ui.button(_("Approve"), Button.APPROVE, reference, "primary"),
                    ui.button(_("Leave some out"), Button.OPEN, reference),
                ]
            buttons.append(ui.button(_("Reject"), Button.REJECT, reference, "danger"))
            buttons.append(ui.button(_("Reject with a reason"), Button.REJECT_WITH_REASON, reference))
        if any(card.proposal.can_be_renewed and not card.renewed_as for card in self.cards):
            buttons.append(ui.button(_("Propose again"), Button.AGAIN, reference))
        cut = [] if is_whole else [ui.context(_(SHORTENED))]
        actions = [ui.actions(*buttons)] if buttons else []
        blocks = [*self._top(), *content, *cut, *self._standing(), *actions, self._small_print()]
        names = {"id": reference.id, "actions": self._actions()}
        if self.is_pending:
            return Message(_("Batch {id} for {actions} needs a decision.", **names), blocks)
        return Message(_("Batch {id} for {actions} is decided.", **names), blocks)

    def _actions(self) -> str:
        names = list(dict.fromkeys(code(member.snapshot.action) for member in self.members))
        if (others := len(names) - _ACTIONS_NAMED) > 0:
            names[_ACTIONS_NAMED:] = [ngettext("{count:,} other", "{count:,} others", others)]
        return all_of(names)

    def _top(self) -> list[Block]:
        summary = ngettext("*{count:,} call*", "*{count:,} calls*", len(self.members))
        if cost := _cost(self.members):
            summary += ", " + _("*{cost}* in total", cost=cost)
            summary += f" ({_(STATED)})" if any(member.snapshot.undeclared for member in self.members) else ""
        if 0 < len(waiting := self.bundle.pending) < len(self.members):
            if cost := _cost(waiting):
                summary += ". " + _("Still waiting: {count}, for {cost}", count=len(waiting), cost=cost)
            else:
                summary += ". " + _("Still waiting: {count}", count=len(waiting))
        return [ui.header(self.bundle.title.strip() or _("A batch")), *ui.sections([summary])]

    @cached_property
    def _in_full(self) -> list[JsonObject]:
        return [*chain(*self._rows), *self._terms]

    @cached_property
    def _terms(self) -> list[JsonObject]:
        calls = {(it.snapshot.action, it.snapshot.destination): it.snapshot for it in self.members}
        runners = [runner(call) for call in calls.values() if not call.is_built_in]
        return runners + self._lately()

    @cached_property
    def _rows(self) -> list[list[JsonObject]]:
        share = _LAYOUT_MAX_BYTES // len(self.cards)
        return [_row(number, card, share) for number, card in enumerate(self.cards, 1)]

    def _gists(self) -> list[JsonObject]:
        return [
            ui.paragraph(words(f"{n}. ", "bold"), words(card.gist, limit=_PREVIEW_LENGTH), *_state(card))
            for n, card in enumerate(self.cards, 1)
        ]

    def _lately(self) -> list[JsonObject]:
        return [lately(self.members[0].snapshot, self.background)] if self.background else []

    def _standing(self) -> list[Block]:
        # One click votes on every member, so most of these lines are the same.
        votes = dict.fromkeys(line for member in self.members for line in decision_lines(member))
        waiting = [card for card in self.cards if card.is_pending]
        rules = dict.fromkeys(line for card in waiting for line in card.advice[:1])
        warnings = dict.fromkeys(line for card in waiting for line in card.advice[1:])
        moved = dict.fromkeys(line for card in waiting for line in moved_lines(card.proposal, card.moved))
        rest = _("`/relaine show`, with a call's id, has its own.")
        lines = [*ui.at_most(_LINES_SHOWN, votes, rest), *ui.at_most(3, rules, rest)]
        lines += [*warnings, *ui.at_most(_LINES_SHOWN, moved, rest), *reasons(self.members)]
        if paused := sum(card.is_paused for card in self.cards):
            lines.append(pauses.on_batch(paused))
        if renewed := sum(bool(card.renewed_as) for card in self.cards):
            lines.append(
                ngettext("🔁 Proposed again: {count:,} call.", "🔁 Proposed again: {count:,} calls.", renewed)
            )
        if broken := ", ".join(map(code, self.bundle.quarantined)):
            lines.append(_("🛑 Custody fault, so not shown and never run: {ids}", ids=broken))
        reason: list[Block] = next(filter(None, map(rejection_reason, self.members)), [])
        return [*ui.sections(lines), *self._preview_moves(), *reason, *came_back_to_all(self.members)]

    def _preview_moves(self) -> list[Block]:
        stale = [
            (n, card) for n, card in enumerate(self.cards, 1) if card.proposal.previewed_again is not None
        ]
        blocks: list[Block] = []
        for number, card in stale[:_STALE_SHOWN]:
            blocks += [ui.context(_("What moved under call {number}:", number=number)), *card.preview_moves()]
        if others := ", ".join(code(card.proposal.id) for _number, card in stale[_STALE_SHOWN:]):
            blocks.append(ui.context(_("`/relaine show` says what moved under {ids}.", ids=others)))
        return blocks

    def _small_print(self) -> Block:
        reference, waiting = self.bundle.reference, self.bundle.pending
        expiry = min((member.snapshot.expires_at for member in waiting), default=None)
        return ui.context(
            asked_by(self.members[0]),
            code(reference.id),
            _("Fingerprint {fingerprint}", fingerprint=code(reference.fingerprint[:12])),
            *([_("Expires {when}", when=ui.when(expiry))] if expiry else []),
        )


def _state(card: Card) -> list[JsonObject]:
    return [] if card.is_pending else [words(f"  {mark(card.proposal)} {word(card.proposal)}", "bold")]


def _row(number: int, card: Card, max_bytes: int) -> list[JsonObject]:
    proposal, snapshot = card.proposal, card.proposal.snapshot
    cost = [words(f"  {money(snapshot.cost)}", "bold")] if snapshot.cost else []
    if snapshot.undeclared and snapshot.subject and not proposal.is_erased:
        cost.append(words(_(" for {subject}", subject=snapshot.subject)))
    name, own_id = words(f"{number}. {snapshot.action}", "bold"), words(f"  {proposal.id}", "italic")
    line, below = (
        ([words(_("[erased]"), "italic")], []) if proposal.is_erased else card.facts.for_row(max_bytes)
    )
    new_line = [words("\n  ", keep_lines=True)] if line else []
    return [ui.paragraph(name, *cost, own_id, *_state(card), *new_line, *line), *below]


def _cost(members: list[Proposal]) -> str:
    return money(total([member.snapshot.cost for member in members if member.snapshot.cost]))
