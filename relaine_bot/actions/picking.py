"""Labelled values out of a reply: `Label = "JMESPath"`, in a preview's `show` and in `result`."""

from collections.abc import Mapping
from typing import Annotated

import jmespath
from jmespath.exceptions import JMESPathError
from pydantic import AfterValidator

from relaine_bot.evidence import JsonObject


def _expression(text: str) -> str:
    try:
        jmespath.compile(text)
    except JMESPathError:
        raise ValueError('It is not JMESPath. Write a path, such as "customer.name"') from None
    return text


Picks = dict[str, Annotated[str, AfterValidator(_expression)]]


def pick(picks: Mapping[str, str], reply: object) -> JsonObject:
    """In the order of `picks`. What the reply does not have is None."""
    return {label: _found(expression, reply) for label, expression in picks.items()}


def _found(expression: str, reply: object) -> object:
    try:
        return jmespath.search(expression, reply)
    except JMESPathError:  # A function was given another kind of value than it takes.
        return None
