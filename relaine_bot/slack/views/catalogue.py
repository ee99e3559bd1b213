"""The declared actions that a person may ask for, each with its usage and a button for its form."""

from collections.abc import Sequence

from relaine_bot.domain import ActionSpec
from relaine_bot.slack.views import blocks as ui
from relaine_bot.slack.views.blocks import Block, Button, Message
from relaine_bot.slack.views.notices import destination
from relaine_bot.wording import N_, _

# As the value of an Ask button, for the form that offers every action.
ANY_ACTION = "*"
SHOWN_ON_HOME = 5
_HEADING = N_("What you can ask for")
# With room for the rest of the help. Slack takes 50 blocks, and about 11,000 characters.
_PAGE_MAX_ACTIONS = 12
_PAGE_MAX_LENGTH = 5000


def listed(specs: Sequence[ActionSpec], start: int = 0, most: int = _PAGE_MAX_ACTIONS) -> list[Block]:
    """As many as fit, from `start`. A button leads on from there."""
    blocks, length, end = [ui.header(_(_HEADING))], 0, start
    for spec in specs[start : start + most]:
        ways = [str(usage) for usage in spec.usages] or [f"/relaine {spec.name}"]
        typed = [ui.paragraph(ui.words(way, "code")) for way in ways]
        entry = ui.line(spec.description, ui.button(_("Ask"), Button.ASK, spec.name))
        length += len(entry["text"]["text"]) + ui.text_length(typed)
        if length > _PAGE_MAX_LENGTH and end > start:
            break
        blocks += [ui.divider()] * (end > start) + [entry, ui.rich_text(*typed)]
        end += 1
    if specs[end:]:
        blocks.append(
            ui.actions(ui.button(_("{count:,} more", count=len(specs) - end), Button.MORE_ACTIONS, end))
        )
    elif any(spec.usages for spec in specs[start:end]):
        blocks.append(
            ui.context(_("To give a reason, end with `because …`. Put a value with spaces in quotes."))
        )
    return blocks if end > start else []


def page(specs: Sequence[ActionSpec], start: int) -> Message:
    return Message(
        _(_HEADING), listed(specs, start) or [ui.section(_("There are no more that you may ask for."))]
    )


def asked_from_home(channel: str) -> str:
    return _("Unless its rule names a channel, the card goes {where}.", where=destination(channel))
