"""Answers that only a message needs. No form can open from one, so each offers a button."""

from relaine_bot.slack.views import blocks as ui
from relaine_bot.slack.views.blocks import Button, Message, code
from relaine_bot.slack.views.catalogue import ANY_ACTION
from relaine_bot.slack.views.notices import notice
from relaine_bot.wording import _


def greeting() -> Message:
    return _with_form(
        _("Tell Relaine what you need, or fill in a form. `help` lists what it can do."), ANY_ACTION
    )


def form_offered(action: str) -> Message:
    return _with_form(_("To ask for {action}, fill in its form.", action=code(action)), action)


def secret_in_message(action: str) -> Message:
    text = _(
        "⚠️ {action} takes a hidden value, so Relaine did not store these words or send them to the model. "
        "*Your message is still in Slack.* If it holds that value, delete it, treat the value as exposed, "
        "and give a new one in the form.",
        action=code(action),
    )
    return _with_form(text, action)


def nothing_decided() -> Message:
    return notice(_("Nothing was decided: only a card's buttons do that."))


def remark_unread() -> Message:
    return notice(
        _(
            "A reply under a card or a notice is not read. To decide or change a card, "
            "use its buttons. To ask for something here, mention Relaine."
        )
    )


def held_up() -> Message:
    return notice(
        _(
            "⚠️ Relaine's database failed, so your message is held up. "
            "If it has no answer in ten minutes, send it again."
        )
    )


def _with_form(text: str, action: str) -> Message:
    button = ui.button(_("Fill in a form"), Button.ASK, action, "primary")
    return Message(text, [ui.section(text), ui.actions(button)])
