"""The private messages that carry a link to the passkey page. No notification holds the link."""

from collections.abc import Mapping

from relaine_bot.evidence import JsonObject
from relaine_bot.slack.views import blocks as ui
from relaine_bot.slack.views.blocks import Block, Button, Message, code
from relaine_bot.slack.views.notices import notice
from relaine_bot.wording import _, ngettext


def link_to_approve(url: str, first: str, more: int, minutes: int) -> Message:
    text = _("{id} needs your passkey. You have not approved it yet.", id=code(first))
    onward = ngettext(
        "So does {count} more call of this batch. Afterwards, press Approve again for its link.",
        "So do {count} more calls of this batch. Afterwards, press Approve again for the next link.",
        more,
    )
    button = _link(_("Continue with my passkey"), url) | {"style": "primary"}
    said = ui.sections([f"🔑 {text}", *([onward] if more else [])])
    return Message(text, [*said, ui.actions(button), _terms(minutes)])


def listed(removals: Mapping[str, str], elsewhere: list[str], enrolment: str | None, minutes: int) -> Message:
    """`removals` has the link that removes each key, by its code. `elsewhere` are of another address."""
    heading = _("Your passkeys") if removals or elsewhere else _("You have no passkey.")
    blocks = [ui.section(f"🔑 *{heading}*")]
    blocks += [
        ui.section(code(key)) | {"accessory": _link(_("Remove this passkey"), url)}
        for key, url in removals.items()
    ]
    blocks += [ui.section(_("{key} was made for another address.", key=code(key))) for key in elsewhere]
    if removals or elsewhere:
        lost = _("To remove one takes a passkey of yours. If you have lost them all, ask an operator.")
        blocks.append(ui.context(lost))
    if enrolment:
        blocks.append(ui.actions(_link(_("Enrol a passkey"), enrolment) | {"style": "primary"}))
    else:
        blocks.append(ui.section(_("The rules do not let you enrol one.")))
    return Message(heading, blocks + ([_terms(minutes)] if removals or enrolment else []))


def not_set_up() -> Message:
    return notice(_("Passkeys are not set up here. An operator must set `RELAINE_PUBLIC_URL`."))


def _link(text: str, url: str) -> JsonObject:
    return ui.button(text, Button.PASSKEY, "link") | {"url": url}


def _terms(minutes: int) -> Block:
    return ui.context(_("A link is for you alone. It works once, within {minutes} minutes.", minutes=minutes))
