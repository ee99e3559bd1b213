"""Block Kit's pieces.

People's words go only into `words`, a rich-text element that Slack never parses. mrkdwn has no escape
for its own markup, so it carries only Relaine's wording, ids and mentions.
"""

import re
from collections.abc import Iterable
from datetime import date, datetime
from enum import StrEnum
from typing import Literal, NamedTuple

from relaine_bot.domain import shorten, visible
from relaine_bot.evidence import JsonObject
from relaine_bot.wording import _, ngettext
from relaine_bot.wording.formats import full_date

Block = JsonObject
Style = Literal["bold", "italic", "strike", "code"]

_SECTION_MAX_LENGTH = 2900
_RUN_MAX_LENGTH = 3000
# Slack allows 75, and may count an emoji as two.
_LABEL_MAX_LENGTH = 37
_SLACK_ID = re.compile(r"[A-Z][A-Z0-9]+")


class Button(StrEnum):
    """The `action_id` of each button, before any `:` that tells several of a kind apart."""

    APPROVE = "approve"
    APPROVE_SIMILAR = "approve_similar"
    REVOKE = "revoke"
    REJECT = "reject"
    REJECT_WITH_REASON = "reject_with_reason"
    REJECT_THE_REST = "reject_the_rest"
    ADD_REASON = "add_reason"
    CHOOSE = "choose_answer"
    ANSWER = "answer"
    DECLINE = "decline"
    EDIT = "edit"
    WITHDRAW = "withdraw"
    OPEN = "open"
    AGAIN = "again"
    AGAIN_ANYWAY = "again_anyway"
    HAPPENED = "happened"
    DID_NOT_HAPPEN = "did_not_happen"
    FILL_IN = "fill_in"
    SWITCH_FORM = "switch_form"
    CHOOSE_TARGET = "choose_task"
    OLDER = "older"
    EVIDENCE = "evidence"
    REFRESH = "refresh"
    PASSKEY = "passkey"
    ASK = "ask"
    MORE_ACTIONS = "more_actions"


class Modal(StrEnum):
    """The `callback_id` of each view that can be submitted."""

    APPROVE = "approve_view"
    GRANT = "grant_view"
    REJECT = "reject_view"
    REJECT_THE_REST = "reject_the_rest_view"
    REASON = "reason_view"
    FORM = "form_view"
    ANSWER = "answer_view"


class Message(NamedTuple):
    # What notifications and screen readers use. It holds names and ids, and nobody's words.
    text: str
    blocks: list[Block]


def plain(text: str) -> JsonObject:
    return {"type": "plain_text", "text": text, "emoji": False}


def label(text: str) -> str:
    """Somebody's words, cut to fit a button or an option."""
    shown = visible(text)
    return shorten(shown, 2 * _LABEL_MAX_LENGTH if max(shown, default="") <= "\uffff" else _LABEL_MAX_LENGTH)


def mrkdwn(text: str) -> JsonObject:
    return {"type": "mrkdwn", "text": text, "verbatim": True}


def header(text: str) -> Block:
    return {"type": "header", "text": plain(shorten(visible(text), 75))}


def section(text: str | JsonObject) -> Block:
    """A string is mrkdwn. Without `expand`, Slack folds a tall section behind "see more"."""
    return {"type": "section", "text": mrkdwn(text) if isinstance(text, str) else text, "expand": True}


def line(text: str, accessory: JsonObject) -> Block:
    """Somebody's words with a button beside them. Plain text has no markup."""
    return section(plain(shorten(visible(text), 300))) | {"accessory": accessory}


def sections(lines: Iterable[str]) -> list[Block]:
    return [section(text) for text in packed(lines, _SECTION_MAX_LENGTH)]


def packed(lines: Iterable[str], length: int) -> list[str]:
    """As few texts as will hold the lines."""
    texts: list[str] = []
    for line in lines:
        if texts and len(texts[-1]) + len(line) < length:
            texts[-1] += f"\n{line}"
        else:
            texts.append(line)
    return texts


def context(*texts: str) -> Block:
    return {"type": "context", "elements": [mrkdwn("  ·  ".join(texts))]}


def divider() -> Block:
    return {"type": "divider"}


def actions(*buttons: JsonObject) -> Block:
    elements = [
        item | {"action_id": f"{item['action_id']}:{place}"} if _has_twin(item, buttons) else item
        for place, item in enumerate(buttons)
    ]
    return {"type": "actions", "elements": elements}


def _has_twin(item: JsonObject, buttons: Iterable[JsonObject]) -> bool:
    return sum(other["action_id"] == item["action_id"] for other in buttons) > 1


def button(
    text: str, action: str, value: object, style: Literal["primary", "danger"] | None = None
) -> JsonObject:
    element = {"type": "button", "text": plain(text), "action_id": action, "value": str(value)}
    return element | ({"style": style} if style else {})


def rich_text(*parts: JsonObject) -> Block:
    return {"type": "rich_text", "elements": list(parts)}


def prose(text: str, *styles: Style, limit: int | None = None) -> Block:
    """Somebody's words, as a block of their own."""
    return rich_text(paragraph(words(text, *styles, limit=limit)))


def paragraph(*elements: JsonObject) -> JsonObject:
    return {"type": "rich_text_section", "elements": _in_pieces(elements)}


def quote(*elements: JsonObject) -> JsonObject:
    return {"type": "rich_text_quote", "elements": _in_pieces(elements)}


def preformatted(*elements: JsonObject) -> JsonObject:
    return {"type": "rich_text_preformatted", "elements": _in_pieces(elements)}


def _in_pieces(elements: Iterable[JsonObject]) -> list[JsonObject]:
    """Slack documents no limit for one run of rich text, so none is longer than a section may be."""
    pieces = []
    for element in elements:
        if element["type"] == "text":
            starts = range(0, len(text := element["text"]), _RUN_MAX_LENGTH)
            pieces += [element | {"text": text[at : at + _RUN_MAX_LENGTH]} for at in starts]
        else:
            pieces.append(element)
    return pieces


def words(text: str, *styles: Style, keep_lines: bool = False, limit: int | None = None) -> JsonObject:
    shown = visible(text, keep_lines=keep_lines)
    return styled(shorten(shown, limit) if limit else shown, *styles)


def styled(shown: str, *styles: Style) -> JsonObject:
    """For text that has been made visible already."""
    element: JsonObject = {"type": "text", "text": shown}
    return element | ({"style": dict.fromkeys(styles, True)} if styles else {})


def user(user_id: str) -> JsonObject:
    return {"type": "user", "user_id": user_id} if _SLACK_ID.fullmatch(user_id) else words(user_id)


def link(url: str, text: str) -> JsonObject:
    return {"type": "link", "url": url, "text": text}


def field(block_id: str, caption: str, element: JsonObject, *, optional: bool, hint: str = "") -> Block:
    block = {"type": "input", "block_id": block_id, "label": plain(shorten(visible(caption), 150))}
    block |= {"hint": plain(shorten(visible(hint), 150))} if hint.strip() else {}
    return block | {"optional": optional, "element": {"action_id": "value"} | element}


def option(text: str, value: object) -> JsonObject:
    return {"text": plain(label(text)), "value": str(value)}


def modal(title: str, blocks: list[Block], **fields: object) -> JsonObject:
    return {"type": "modal", "title": plain(title), "close": plain(_("Close")), "blocks": blocks, **fields}


def dialog(title: str, blocks: list[Block], submit: str, callback: Modal, state: object) -> JsonObject:
    """A modal that can be submitted. `state` comes back with the submission."""
    return modal(title, blocks, submit=plain(submit), callback_id=callback, private_metadata=str(state))


def code(text: str) -> str:
    """For names and ids in mrkdwn."""
    shown = shorten(visible(text), 100).replace("`", "\\u{0060}")
    return f"`{shown.replace('&', '&amp;').replace('<', '&lt;').replace('>', '&gt;')}`"


def mention(user_id: str) -> str:
    return f"<@{user_id}>" if _SLACK_ID.fullmatch(user_id) else code(user_id)


def channel_link(channel_id: str) -> str:
    if channel_id.startswith("D"):
        return _("a direct message")
    return f"<#{channel_id}>" if _SLACK_ID.fullmatch(channel_id) else code(channel_id)


def when(moment: str) -> str:
    """Slack shows this in each reader's own time zone."""
    return "<!date^{timestamp}^{format}|{fallback}>".format_map(_date(moment))


def timed(moment: str) -> JsonObject:
    """The same in rich text. A signer may give any year, and one that Slack could refuse stays in UTC."""
    element = _date(moment)
    return element if 0 <= element["timestamp"] < 2**32 else words(element["fallback"])


def _date(moment: str) -> JsonObject:
    parsed = datetime.fromisoformat(moment)
    tokens = _("{date} at {time}", date="{date_short}", time="{time}")
    in_utc = f"{parsed:%Y-%m-%d %H:%M} UTC"
    return {"type": "date", "timestamp": int(parsed.timestamp()), "format": tokens, "fallback": in_utc}


def day(iso_date: str) -> str:
    try:
        parsed = date.fromisoformat(iso_date)
    except ValueError:
        return iso_date
    return full_date(parsed)


def at_most(most: int, items: Iterable[str], rest: str) -> list[str]:
    """The first few, and then how many more there are. `rest` says how to get those."""
    listed = list(items)
    if (count := len(listed) - most) <= 0:
        return listed
    more = ngettext("_… and {count:,} more._", "_… and {count:,} more._", count)
    return [*listed[:most], f"{more} {rest}"]


def text_length(parts: Iterable[JsonObject]) -> int:
    return sum(len(text_of(element)) for part in parts for element in part["elements"])


def text_of(element: JsonObject) -> str:
    """Of rich text. A time is in UTC, and a person has none."""
    return str(element.get("text") or element.get("fallback", ""))
