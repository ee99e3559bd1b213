"""Turning what a person entered into `state.values`, with the checks Slack's client makes first."""

import re
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import Any

from .wire import Json, utf16_length
from .words import Words

# For each element: the field that holds its initial value, and the one that reports its state.
_FIELDS = {
    "plain_text_input": ("initial_value", "value"),
    "number_input": ("initial_value", "value"),
    "email_text_input": ("initial_value", "value"),
    "url_text_input": ("initial_value", "value"),
    "datetimepicker": ("initial_date_time", "selected_date_time"),
    "datepicker": ("initial_date", "selected_date"),
    "users_select": ("initial_user", "selected_user"),
    "static_select": ("initial_option", "selected_option"),
    "radio_buttons": ("initial_option", "selected_option"),
    "checkboxes": ("initial_options", "selected_options"),
    "multi_static_select": ("initial_options", "selected_options"),
}
_SEVERAL = ("checkboxes", "multi_static_select")


def fill(blocks: list[Json], entered: Mapping[str, object], _: Words) -> tuple[Json, dict[str, str]]:
    """The form's state, and the client's own complaints by `block_id`.

    Raises `ValueError` for an entry that no person could make, such as an option that is not offered.
    """
    inputs = {block["block_id"]: block for block in blocks if block["type"] == "input"}
    if unknown := set(entered) - set(inputs):
        raise ValueError(f"The form has no input {sorted(unknown)}; it has {list(inputs)}.")
    state, errors = {}, {}
    for block_id, block in inputs.items():
        element = block["element"]
        initial_field, state_field = _FIELDS[element["type"]]
        value = _chosen(element, entered[block_id]) if block_id in entered else element.get(initial_field)
        blank: Any = [] if element["type"] in _SEVERAL else None
        state[block_id] = {element["action_id"]: {"type": element["type"], state_field: value or blank}}
        if not value and not block.get("optional"):
            errors[block_id] = _("Please complete this required field.")
        elif value and (complaint := _complaint(element, value, _)):
            errors[block_id] = complaint
    return {"values": state}, errors


def _chosen(element: Json, entry: object) -> Any:
    if entry is None or entry == "":
        return None
    if element["type"] in _SEVERAL:
        ticked = entry if isinstance(entry, list | tuple | set) else [entry]
        return [_option(element, one) for one in ticked]
    if element["type"] == "datetimepicker" and str(entry).isdecimal():
        return int(str(entry))
    return _option(element, entry) if "options" in element else str(entry)


def _option(element: Json, entry: object) -> Json:
    options: list[Json] = element["options"]
    by_label_or_value = {o["text"]["text"]: o for o in options} | {o["value"]: o for o in options}
    if str(entry) not in by_label_or_value:
        raise ValueError(f"{entry!r} is not offered; choose from {[option['value'] for option in options]}.")
    return by_label_or_value[str(entry)]


def _complaint(element: Json, value: Any, _: Words) -> str | None:
    match element["type"]:
        case "plain_text_input":
            shortest, longest = element.get("min_length", 0), element.get("max_length", 3000)
            if utf16_length(value) > longest:
                return _("Enter at most {n} characters.", n=longest)
            if utf16_length(value) < shortest:
                return _("Enter at least {n} characters.", n=shortest)
        case "number_input":
            decimals = element["is_decimal_allowed"]
            if not re.fullmatch(r"-?[0-9]+(\.[0-9]+)?" if decimals else r"-?[0-9]+", value):
                return _("Enter a number.") if decimals else _("Enter a whole number.")
            if Decimal(value) < Decimal(element.get("min_value", value)):
                return _("Enter {n} or more.", n=element["min_value"])
            if Decimal(value) > Decimal(element.get("max_value", value)):
                return _("Enter {n} or less.", n=element["max_value"])
        case "email_text_input" if not re.fullmatch(r"[^\s@]+@[^\s@.]+(\.[^\s@.]+)+", value):
            return _("Enter a valid email address.")
        case "url_text_input" if not re.fullmatch(r"[A-Za-z][A-Za-z0-9+.-]*://\S+", value):
            return _("Enter a valid URL.")
        case "datetimepicker" if not isinstance(value, int):
            return _("Choose a valid date and time.")
        case "datepicker":
            try:
                date.fromisoformat(value)
            except ValueError:
                return _("Choose a valid date.")
    return None
