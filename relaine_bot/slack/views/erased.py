"""What takes the place of a card, or of a notice, once its words have been erased."""

from relaine_bot.evidence import JsonObject
from relaine_bot.slack.views import blocks as ui
from relaine_bot.slack.views.blocks import Block, Message, code
from relaine_bot.slack.views.card import Card
from relaine_bot.slack.views.outcome import standing, word
from relaine_bot.wording import _


class ErasedCard(Card):
    """Who asked, who decided and how it ended. There is nothing left to press."""

    @property
    def gist(self) -> str:
        return _("{action} (erased)", action=self.proposal.snapshot.action)

    def message(self) -> Message:
        names = {"id": self.proposal.id, "action": code(self.proposal.snapshot.action)}
        text = _("Proposal {id} for {action} is {state}.", state=word(self.proposal), **names)
        return Message(text, self.summary())

    def without_content(self) -> Message:
        return self.message()

    def summary(self) -> list[Block]:
        proposal = self.proposal
        names = {
            "action": code(proposal.snapshot.action),
            "when": ui.when((proposal.erasure or proposal.first).at),
        }
        gone = _("🗑️ *Erased* on {when}. What was asked of {action}, and what came back, is gone.", **names)
        return [*ui.sections([gone, standing(proposal)]), self._small_print()]

    def view(self) -> JsonObject:
        return ui.modal(self.proposal.id, self.summary())


def erased_notice(about: str) -> Message:
    """`about` is a proposal, a batch or the number of a task."""
    text = _(
        "🗑️ This message about {id} has been erased.", id=code(f"#{about}" if about.isdecimal() else about)
    )
    return Message(text, [ui.section(text)])
