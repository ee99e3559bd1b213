"""Labelled values out of a reply: `Label = "JMESPath"`, in a preview's `show` and in `result`."""

import json
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions
from pydantic import AfterValidator

from relaine_bot.domain import shorten
from relaine_bot.evidence import JsonObject, Unrepresentable
from relaine_bot.evidence.canonical import canonical

_RESULT_MAX_LENGTH = 2000
_DEEPEST = 16
_SIGNATURES = {name: it["signature"] for name, it in Functions.FUNCTION_TABLE.items()}


def _expression(text: str) -> str:
    try:
        tree = jmespath.compile(text).parsed
    except JMESPathError:
        raise ValueError('It is not JMESPath. Write a path, such as "customer.name"') from None
    _check_calls(tree)
    return text


def _check_calls(node: Mapping[str, Any]) -> None:
    """JMESPath looks a function up only as it calls it, where a mistake would pass for a missing value."""
    if node["type"] == "function_expression":
        name, given = node["value"], len(node["children"])
        if name not in _SIGNATURES:
            advice = "".join(f". Write {close}" for close in get_close_matches(name, _SIGNATURES, n=1))
            raise ValueError(f"JMESPath has no function {name}(){advice}")
        wanted, takes_more = len(_SIGNATURES[name]), any(it.get("variadic") for it in _SIGNATURES[name])
        if given < wanted or (given > wanted and not takes_more):
            raise ValueError(f"{name}() takes {wanted} argument{'s' * (wanted > 1)}, and has {given}")
    for child in node["children"]:
        if isinstance(child, dict):  # A slice has numbers there.
            _check_calls(child)


Picks = dict[str, Annotated[str, AfterValidator(_expression)]]


def pick(picks: Mapping[str, str], reply: object) -> JsonObject:
    """In the order of `picks`. What the reply does not have is None."""
    return {label: _found(expression, reply) for label, expression in picks.items()}


def pick_result(picks: Mapping[str, str], reply: object) -> JsonObject:
    """The call has been made, so a value that is too long is cut rather than refused."""
    texts = {label: (value, as_text(value)) for label, value in pick(picks, reply).items()}
    return {
        label: value if len(text) <= _RESULT_MAX_LENGTH else shorten(text, _RESULT_MAX_LENGTH)
        for label, (value, text) in texts.items()
    }


def storable(value: object) -> object:
    """What signed JSON cannot hold exactly, such as a 64-bit id, becomes its text."""
    try:
        canonical({"": value}, deepest=_DEEPEST)
    except (Unrepresentable, ValueError):
        return as_text(value).encode(errors="replace").decode()
    return value


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _found(expression: str, reply: object) -> object:
    try:
        return storable(jmespath.search(expression, reply))
    # The reply has another kind of value than a function or a comparison takes.
    except (JMESPathError, TypeError, ValueError, OverflowError, RecursionError):
        return None
