"""Block Kit's pieces.

People's words go only into `words`, a rich-text element that Slack never parses. mrkdwn has no escape
for its own markup, so it carries only Relaine's wording, ids and mentions.
"""

import re
from collections.abc import Iterable
from datetime import date, datetime
from enum import StrEnum
from typing import Literal, NamedTuple

from relaine_bot.custody.canonical import JsonObject
from relaine_bot.domain.text import shorten, visible

Block = JsonObject

_SECTION_MAX_LENGTH = 2900
_SLACK_ID = re.compile(r"[A-Z][A-Z0-9]+")


class Button(StrEnum):
    """The `action_id` of each button."""

    APPROVE = "approve"
    REJECT = "reject"
    OPEN = "open"
    AGAIN = "again"
    OLDER = "older"


class Message(NamedTuple):
    # What notifications and screen readers use. It holds nobody's words.
    text: str
    blocks: list[Block]


def plain(text: str) -> JsonObject:
    return {"type": "plain_text", "text": text, "emoji": False}


def mrkdwn(text: str) -> JsonObject:
    return {"type": "mrkdwn", "text": text, "verbatim": True}


def header(text: str) -> Block:
    return {"type": "header", "text": plain(shorten(visible(text), 75))}


def section(text: str) -> Block:
    return {"type": "section", "text": mrkdwn(text)}


def sections(lines: Iterable[str]) -> list[Block]:
    """As few sections as will hold the lines."""
    texts: list[str] = []
    for line in lines:
        if texts and len(texts[-1]) + len(line) < _SECTION_MAX_LENGTH:
            texts[-1] += f"\n{line}"
        else:
            texts.append(line)
    return [section(text) for text in texts]


def context(*texts: str) -> Block:
    return {"type": "context", "elements": [mrkdwn("  ·  ".join(texts))]}


def divider() -> Block:
    return {"type": "divider"}


def actions(*buttons: JsonObject) -> Block:
    return {"type": "actions", "elements": list(buttons)}


def button(
    label: str, action: Button, value: object, style: Literal["primary", "danger"] | None = None
) -> JsonObject:
    element = {"type": "button", "text": plain(label), "action_id": action, "value": str(value)}
    return element | ({"style": style} if style else {})


def rich_text(*parts: JsonObject) -> Block:
    return {"type": "rich_text", "elements": list(parts)}


def paragraph(*elements: JsonObject) -> JsonObject:
    return {"type": "rich_text_section", "elements": list(elements)}


def quote(*elements: JsonObject) -> JsonObject:
    return {"type": "rich_text_quote", "elements": list(elements)}


def words(
    text: str,
    *styles: Literal["bold", "italic", "strike"],
    keep_lines: bool = False,
    limit: int | None = None,
) -> JsonObject:
    shown = visible(text, keep_lines=keep_lines)
    element: JsonObject = {"type": "text", "text": shorten(shown, limit) if limit else shown}
    return element | ({"style": dict.fromkeys(styles, True)} if styles else {})


def user(user_id: str) -> JsonObject:
    return {"type": "user", "user_id": user_id} if _SLACK_ID.fullmatch(user_id) else words(user_id)


def modal(title: str, blocks: list[Block], **fields: object) -> JsonObject:
    return {"type": "modal", "title": plain(title), "close": plain("Close"), "blocks": blocks, **fields}


def code(text: str) -> str:
    """For names and ids in mrkdwn."""
    shown = shorten(visible(text), 100).replace("`", "\\u{0060}")
    return f"`{shown.replace('&', '&amp;').replace('<', '&lt;').replace('>', '&gt;')}`"


def mention(user_id: str) -> str:
    return f"<@{user_id}>" if _SLACK_ID.fullmatch(user_id) else code(user_id)


def channel_link(channel_id: str) -> str:
    return f"<#{channel_id}>" if _SLACK_ID.fullmatch(channel_id) else code(channel_id)


def when(moment: str) -> str:
    """Slack shows this in each reader's own time zone."""
    parsed = datetime.fromisoformat(moment)
    return f"<!date^{int(parsed.timestamp())}^{{date_short}} at {{time}}|{parsed:%Y-%m-%d %H:%M} UTC>"


def day(iso_date: str) -> str:
    parsed = date.fromisoformat(iso_date)
    return f"{parsed:%A} {parsed.day} {parsed:%B %Y}"
