"""Passes blocks through two checkers that are not ours: `blockkit` and the Slack SDK's models."""

import inspect
import json
from functools import cache

import blockkit
from slack_sdk.models.blocks import Block
from slack_sdk.models.views import View

_CLASSES = {
    "plain_text": blockkit.Text,
    "mrkdwn": blockkit.Text,
    "text": blockkit.RichTextEl,
    "user": blockkit.RichUserEl,
    "date": blockkit.RichDateEl,
    "link": blockkit.RichLinkEl,
    "datepicker": blockkit.DatePicker,
    "datetimepicker": blockkit.DatetimePicker,
    "email_text_input": blockkit.EmailInput,
    "url_text_input": blockkit.UrlInput,
}
_UNTYPED = {
    "style": blockkit.RichStyle,
    "options": blockkit.Option,
    "initial_option": blockkit.Option,
    "initial_options": blockkit.Option,
    "confirm": blockkit.Confirm,
}


@cache
def _takes_type(known):
    return "type" in inspect.signature(known).parameters


def _rebuild(value, field=None):
    if isinstance(value, list):
        return [_rebuild(item, field) for item in value]
    if not isinstance(value, dict):
        return value
    kind = value.get("type")
    if kind == "number_input":
        # Slack takes these as text, which blockkit writes from a number.
        value = value | {name: json.loads(text) for name, text in value.items() if name.endswith("_value")}
    known = (
        _CLASSES.get(kind) or getattr(blockkit, kind.title().replace("_", "")) if kind else _UNTYPED[field]
    )
    takes_type = _takes_type(known)
    return known(
        **{name: _rebuild(item, name) for name, item in value.items() if takes_type or name != "type"}
    )


def check_message(text, blocks):
    blockkit.Message(text=text, blocks=_rebuild(blocks)).build()
    parsed = Block.parse_all(blocks)
    assert None not in parsed
    for block in parsed:
        block.to_dict()


def check_view(view):
    _rebuild(view).build()
    View(**view).to_dict()
