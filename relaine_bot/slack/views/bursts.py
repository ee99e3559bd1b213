"""An agent's many cards: those that notify nobody, and their group on Home."""

import re
from collections.abc import Iterator, Mapping
from copy import deepcopy

from relaine_bot.domain import shorten
from relaine_bot.evidence import JsonObject
from relaine_bot.slack.views import blocks as ui
from relaine_bot.slack.views.blocks import Message, code
from relaine_bot.wording import _

_MENTION = re.compile(r"<(?:@|!subteam\^)([A-Z0-9]+)>")
_NAME_LENGTH = 30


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


def _parts(within: object) -> Iterator[JsonObject]:
    if isinstance(within, dict):
        yield within
        within = list(within.values())
    for item in within if isinstance(within, list) else ():
        yield from _parts(item)
