"""A question's card. Whatever its agent wrote, it has no coloured button, and none that is just a choice."""

from relaine_bot.domain import Proposal, shorten, visible
from relaine_bot.domain.limits import ANSWER_MAX_LENGTH
from relaine_bot.evidence import JsonObject
from relaine_bot.slack.views import blocks as ui
from relaine_bot.slack.views.blocks import Block, Button, Message, Modal, words
from relaine_bot.slack.views.card import SHORTENED, Card
from relaine_bot.slack.views.facts import CARD_MAX_LENGTH, CARD_MAX_LINES
from relaine_bot.slack.views.outcome import who, word
from relaine_bot.wording import _

ANSWER_FIELD = "answer"

_BRIEF_LENGTH = 300
# Slack cuts a button's label short at about thirty characters.
_CHOICE_ON_A_BUTTON = 20


class QuestionCard(Card):
    def message(self) -> Message:
        return self._message(self._content(), is_whole=self._fits)

    def summary(self) -> list[Block]:
        offer = [ui.actions(self.open_button())] if self.is_pending or not self._fits else []
        return self._framed(self._content(), offer)

    def view(self) -> JsonObject:
        return ui.modal(self.proposal.id, self._framed(_asked(self.proposal), self._offers(is_whole=True)))

    def open_button(self) -> JsonObject:
        label = _("Read and answer") if self.is_pending else _("Show in full")
        return ui.button(label, Button.OPEN, self.proposal.reference)

    @property
    def _fits(self) -> bool:
        said = _asked(self.proposal)[-1]
        text = "\n".join("".join(run["text"] for run in part["elements"]) for part in said["elements"])
        return len(text) <= CARD_MAX_LENGTH and text.count("\n") < CARD_MAX_LINES

    def _content(self) -> list[Block]:
        if self._fits:
            return _asked(self.proposal)
        brief = shorten(" ".join(self.proposal.snapshot.params["question"].split()), _BRIEF_LENGTH)
        return [_preface(self.proposal), ui.rich_text(ui.quote(words(brief))), ui.context(_(SHORTENED))]

    def _message(self, content: list[Block], *, is_whole: bool) -> Message:
        blocks = self._framed(content, self._offers(is_whole=is_whole))
        if self.is_pending:
            return Message(_("Question {id} needs an answer.", id=self.proposal.id), blocks)
        return Message(_("Question {id} is {state}.", id=self.proposal.id, state=word(self.proposal)), blocks)

    def _framed(self, content: list[Block], offers: list[Block]) -> list[Block]:
        return [ui.header(_("💬 A question")), *content, *self._standing(), *offers, self._small_print()]

    def _offers(self, *, is_whole: bool) -> list[Block]:
        """Only someone who has all of it before them can answer."""
        reference, choices = self.proposal.reference, self.proposal.snapshot.params["choices"]
        chosen, others = [], [] if is_whole else [self.open_button()]
        if self.is_pending and is_whole:
            for place, choice in enumerate(choices):
                if _are_listed(choices):
                    label = _("Answer {number}", number=place + 1)
                else:
                    label = _("Answer: “{choice}”", choice=visible(choice))
                chosen.append(ui.button(label, f"{Button.CHOOSE}:{place}", reference))
            others += [] if choices else [ui.button(_("Answer"), Button.ANSWER, reference)]
        if self.is_pending:
            others.append(ui.button(_("Decline to answer"), Button.DECLINE, reference))
        if self.is_pending and (self.proposal.requesting_people or self.proposal.on_behalf_of):
            others.append(ui.button(_("Withdraw"), Button.WITHDRAW, reference))
        return [ui.actions(*row) for row in (chosen, others) if row]


def answer_form(question: Proposal) -> JsonObject:
    box = {"type": "plain_text_input", "multiline": True, "max_length": ANSWER_MAX_LENGTH}
    hint = _("It goes to the agent, is shown on the card and is recorded, so write no secret here.")
    blocks = [*_asked(question), ui.field(ANSWER_FIELD, _("Your answer"), box, optional=False, hint=hint)]
    return ui.dialog(_("Answer {id}", id=question.id), blocks, _("Send"), Modal.ANSWER, question.reference)


def _asked(question: Proposal) -> list[Block]:
    params = question.snapshot.params
    listed = params["choices"] if _are_listed(params["choices"]) else ()
    lines = (
        ui.paragraph(words(_("Answer {number}: ", number=n), "bold"), words(it))
        for n, it in enumerate(listed, 1)
    )
    return [_preface(question), ui.rich_text(ui.quote(words(params["question"], keep_lines=True)), *lines)]


def _preface(question: Proposal) -> Block:
    return ui.section(
        _("From {who}. *This is not an approval:* an answer authorises nothing.", who=who(question.requester))
    )


def _are_listed(choices: list[str]) -> bool:
    return any(len(visible(choice)) > _CHOICE_ON_A_BUTTON for choice in choices)
