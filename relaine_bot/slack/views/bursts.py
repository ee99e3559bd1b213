"""An agent's many cards: those that notify nobody, and their group on Home."""

import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from itertools import islice

from relaine_bot.domain import shorten
from relaine_bot.domain.limits import REASON_MAX_LENGTH
from relaine_bot.evidence import JsonObject
from relaine_bot.slack.views import blocks as ui
from relaine_bot.slack.views.blocks import Block, Button, Message, Modal, code
from relaine_bot.slack.views.card import REASON_FIELD, Card
from relaine_bot.wording import _, ngettext

# Their ids must fit in a view's state, and their votes in one short transaction.
REJECTED_AT_ONCE = 100

_MENTION = re.compile(r"<(?:@|!subteam\^)([A-Z0-9]+)>")
_NAME_LENGTH = 30
_GIST_LENGTH = 120
_GROUPS_SHOWN = 5


def mentioned(message: Message) -> set[str]:
    """The ids of the people and groups whom posting it would notify."""
    names = set(_MENTION.findall(message.text))
    for part in _parts(message.blocks):
        if part.get("type") == "mrkdwn":
            names.update(_MENTION.findall(part["text"]))
        elif part.get("type") == "user":
            names.add(part["user_id"])
    return names


def without_mentions(message: Message, names: Mapping[str, str]) -> Message:
    """`names` are by id. People's words are in neither kind of part that this rewrites."""

    def named(mention: re.Match[str]) -> str:
        return code(shorten(names[mention[1]], _NAME_LENGTH)) if mention[1] in names else mention[0]

    blocks = deepcopy(message.blocks)
    for part in _parts(blocks):
        if part.get("type") == "mrkdwn":
            part["text"] = _MENTION.sub(named, part["text"])
        elif part.get("type") == "user" and part["user_id"] in names:
            # It may be a parameter, and two people can have one name.
            user = part.pop("user_id")
            part |= ui.words(f"{names[user]} ({user})")
    return Message(_MENTION.sub(named, message.text), blocks)


def with_more_to_see(message: Message) -> Message:
    """At the foot, so that no button moves."""
    more = _("📚 *More from this agent came with this one.* Home and `/relaine pending` have all that waits.")
    return message._replace(blocks=[*message.blocks, ui.section(more)])


def as_the_last_outcome(message: Message) -> Message:
    rest = _("📚 Others of this burst that end the same way are not sent. `/relaine audit` has them all.")
    return message._replace(blocks=[*message.blocks, ui.section(rest)])


def on_home(groups: Mapping[str, int]) -> list[Block]:
    blocks = []
    for agent, count in islice(groups.items(), _GROUPS_SHOWN):
        text = ngettext(
            "📚 *{count} call* of the agent {agent} waits for you.",
            "📚 *{count} calls* of the agent {agent} wait for you.",
            count,
            agent=code(agent),
        )
        button = ui.button(_("Reject the rest"), Button.REJECT_THE_REST, agent, "danger")
        blocks.append(ui.section(text) | {"accessory": button})
    return blocks


def the_rest(agent: str, waiting: list[Card]) -> JsonObject:
    """Its state is the ids that it lists, so a call that comes later is not among them."""
    title, listed = _("Reject the rest"), waiting[:REJECTED_AT_ONCE]
    if not listed:
        return ui.modal(title, [ui.section(_("No call of {agent} waits for you.", agent=code(agent)))])
    count = len(listed)
    about = ngettext(
        "This rejects the call of {agent} that is listed below, and no other.",
        "This rejects the *{count} calls* of {agent} that are listed below, and no other.",
        count,
        agent=code(agent),
    )
    box = {"type": "plain_text_input", "max_length": REASON_MAX_LENGTH}
    lines = (
        ui.paragraph(ui.words(card.proposal.id, "code"), ui.words(f"  {card.gist}", limit=_GIST_LENGTH))
        for card in listed
    )
    blocks = [
        ui.section(about),
        ui.field(REASON_FIELD, _("Reason"), box, optional=True),
        ui.rich_text(*lines),
    ]
    if waiting[count:]:
        blocks.append(ui.context(_("More are waiting. Home offers those next.")))
    submit = ngettext("Reject {count} call", "Reject {count} calls", count)
    ids = " ".join(card.proposal.id for card in listed)
    return ui.dialog(title, blocks, submit, Modal.REJECT_THE_REST, ids)


def _parts(within: object) -> Iterator[JsonObject]:
    if isinstance(within, dict):
        yield within
        within = list(within.values())
    for item in within if isinstance(within, list) else ():
        yield from _parts(item)
