"""Block Kit's shapes and limits, for the blocks that the page can draw.

Where Slack's documentation is silent the stricter reading wins: text may not be empty,
lengths count UTF-16 units, and unknown fields are refused.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from .blocks import controls, readable, with_ids
from .shapes import Rule, array, boolean, by_type, integer, one_of, problem, record, string
from .wire import Json, Refusal, utf16_length

MAX_VIEW_BYTES = 250_000
# Undocumented. The smallest message reported to have been refused held 11,341 characters of text.
MAX_MESSAGE_TEXT = 11_000


def _plain(limit: int) -> Rule:
    return by_type(plain_text=record({"text": string(limit)}, emoji=boolean))


def _text(limit: int) -> Rule:
    return by_type(
        plain_text=record({"text": string(limit)}, emoji=boolean),
        mrkdwn=record({"text": string(limit)}, verbatim=boolean),
    )


_ID = string(255)
_USER_ID = string(pattern=r"[UW][A-Z0-9]{2,}")
_EPOCH = integer(0, 2**40)
_NUMBER = string(pattern=r"-?\d+(\.\d+)?")
_BUTTON_STYLE = one_of("primary", "danger")
_CONFIRM = record(
    {"title": _plain(100), "text": _text(300), "confirm": _plain(30), "deny": _plain(30)}, style=_BUTTON_STYLE
)
_BUTTON = by_type(
    button=record(
        {"text": _plain(75)},
        action_id=_ID,
        value=string(2000),
        url=string(3000),
        style=_BUTTON_STYLE,
        confirm=_CONFIRM,
        accessibility_label=string(75),
    )
)

_MENU_OPTION = record({"text": _plain(75), "value": string(150)}, description=_plain(75))
_CHOICE = record({"text": _text(75), "value": string(150)}, description=_text(75))
_CONTROL: dict[str, Rule] = {"action_id": _ID, "focus_on_load": boolean}
_FIELD: dict[str, Rule] = {**_CONTROL, "placeholder": _plain(150)}
_INPUT_ELEMENT = by_type(
    plain_text_input=record(
        {},
        initial_value=string(3000, empty=True),
        multiline=boolean,
        min_length=integer(0, 3000),
        max_length=integer(1, 3000),
        **_FIELD,
    ),
    number_input=record(
        {"is_decimal_allowed": boolean}, initial_value=_NUMBER, min_value=_NUMBER, max_value=_NUMBER, **_FIELD
    ),
    datepicker=record({}, initial_date=string(pattern=r"\d{4}-\d{2}-\d{2}"), **_FIELD),
    static_select=record({"options": array(_MENU_OPTION, 100)}, initial_option=_MENU_OPTION, **_FIELD),
    multi_static_select=record(
        {"options": array(_MENU_OPTION, 100)}, initial_options=array(_MENU_OPTION, 100), **_FIELD
    ),
    datetimepicker=record({}, initial_date_time=integer(10**9, 10**10 - 1), **_CONTROL),
    email_text_input=record({}, initial_value=string(3000), **_FIELD),
    url_text_input=record({}, initial_value=string(3000), **_FIELD),
    users_select=record({}, initial_user=_USER_ID, **_FIELD),
    checkboxes=record({"options": array(_CHOICE, 10)}, initial_options=array(_CHOICE, 10), **_CONTROL),
    radio_buttons=record({"options": array(_CHOICE, 10)}, initial_option=_CHOICE, **_CONTROL),
)

_STYLE = record({}, bold=boolean, italic=boolean, strike=boolean, code=boolean)
_INLINE = array(
    by_type(
        text=record({"text": string()}, style=_STYLE),
        link=record({"url": string(3000)}, text=string(), unsafe=boolean, style=_STYLE),
        user=record({"user_id": _USER_ID}, style=_STYLE),
        usergroup=record({"usergroup_id": string()}, style=_STYLE),
        channel=record({"channel_id": string()}, style=_STYLE),
        broadcast=record({"range": one_of("here", "channel", "everyone")}),
        emoji=record({"name": string()}, unicode=string(pattern=r"[0-9a-f]{2,5}(-[0-9a-f]{2,5})*")),
        date=record({"timestamp": _EPOCH, "format": string()}, fallback=string(), url=string(), style=_STYLE),
    )
)
_RICH_SECTION = record({"elements": _INLINE})
_RICH_BOX = record({"elements": _INLINE}, border=integer(0, 1))
_RICH_PART = by_type(
    rich_text_section=_RICH_SECTION,
    rich_text_preformatted=_RICH_BOX,
    rich_text_quote=_RICH_BOX,
    rich_text_list=record(
        {"style": one_of("bullet", "ordered"), "elements": array(by_type(rich_text_section=_RICH_SECTION))},
        indent=integer(0, 8),
        offset=integer(0, 2**31),
        border=integer(0, 1),
    ),
)

_BLOCK = by_type(
    header=record({"text": _plain(150)}, block_id=_ID),
    section=record(
        {}, text=_text(3000), fields=array(_text(2000), 10), accessory=_BUTTON, expand=boolean, block_id=_ID
    ),
    context=record({"elements": array(_text(3000), 10)}, block_id=_ID),
    divider=record({}, block_id=_ID),
    actions=record({"elements": array(_BUTTON, 25)}, block_id=_ID),
    rich_text=record({"elements": array(_RICH_PART)}, block_id=_ID),
    input=record(
        {"label": _plain(2000), "element": _INPUT_ELEMENT}, hint=_plain(2000), optional=boolean, block_id=_ID
    ),
)
_MESSAGE_BLOCKS = array(_BLOCK, 50, empty=True)
_VIEW_BLOCKS = array(_BLOCK, 100, empty=True)
_VIEW_DATA: dict[str, Rule] = {
    "private_metadata": string(3000, empty=True),
    "callback_id": string(255, empty=True),
    "external_id": string(255, empty=True),
}
_VIEWS = {
    "home": record({"blocks": _VIEW_BLOCKS}, **_VIEW_DATA),
    "modal": record(
        {"title": _plain(24), "blocks": _VIEW_BLOCKS},
        submit=_plain(24),
        close=_plain(24),
        clear_on_close=boolean,
        notify_on_close=boolean,
        **_VIEW_DATA,
    ),
}


def checked_blocks(blocks: Any) -> list[Json]:
    """A message's blocks as Slack would store them. Raises `Refusal`."""
    if not isinstance(blocks, list):
        raise Refusal("invalid_blocks_format")
    _refuse("invalid_blocks", _MESSAGE_BLOCKS(blocks, "/blocks"))
    _refuse("invalid_blocks", _conflicts(blocks, "/blocks"))
    if utf16_length(readable(blocks)) > MAX_MESSAGE_TEXT:
        raise Refusal("msg_blocks_too_long")
    return with_ids(blocks)


def checked_view(view: Any, kind: str) -> Json:
    """A `modal` or `home` view as Slack would store it. Raises `Refusal`."""
    _refuse("invalid_arguments", by_type(**{kind: _VIEWS[kind]})(view, "/view"))
    _refuse("invalid_arguments", _conflicts(view["blocks"], "/view/blocks"))
    if kind == "modal" and "submit" not in view and any(b["type"] == "input" for b in view["blocks"]):
        _refuse("invalid_arguments", [problem("must define `submit` to use an input block", "/view")])
    if len(json.dumps(view, ensure_ascii=False).encode("utf-8", "surrogatepass")) > MAX_VIEW_BYTES:
        raise Refusal("view_too_large")
    return {**view, "blocks": with_ids(view["blocks"])}


def _conflicts(blocks: list[Json], pointer: str) -> Iterator[str]:
    """The rules that span more than one field."""
    yield from _repeats("block_id", blocks, pointer)
    for index, block in enumerate(blocks):
        here = f"{pointer}/{index}"
        yield from _repeats("action_id", controls(block), here)
        if block["type"] == "section" and "text" not in block and "fields" not in block:
            yield problem("must define either `text` or `fields`", here)
        element = block.get("element", {})
        for option in element.get("initial_options") or [element.get("initial_option")]:
            if option is not None and option not in element["options"]:
                yield problem("an initial option must be one of the options", f"{here}/element")


def _repeats(key: str, items: list[Json], pointer: str) -> Iterator[str]:
    for value, count in Counter(item[key] for item in items if key in item).items():
        if count > 1:
            yield problem(f'`{key}` "{value}" already exists', pointer)


def _refuse(code: str, problems: Iterable[str]) -> None:
    if messages := list(problems):
        raise Refusal(code, response_metadata={"messages": messages})
