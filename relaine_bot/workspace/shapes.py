"""A small language for describing JSON, whose complaints read like Slack's.

A rule takes a value and its JSON pointer, and yields one message for each thing wrong.
"""

import re
from collections.abc import Callable, Iterator, Mapping

from .wire import utf16_length

Rule = Callable[[object, str], Iterator[str]]


def problem(text: str, pointer: str) -> str:
    return f"[ERROR] {text} [json-pointer:{pointer}]"


def parsed(message: str) -> dict[str, str]:
    """A `problem` as `blocks.validate` lists it."""
    text, _, pointer = message.removeprefix("[ERROR] ").removesuffix("]").partition(" [json-pointer:")
    return {"pointer": pointer, "code": "failed_constraint", "message": text}


def string(limit: int | None = None, *, empty: bool = False, pattern: str | None = None) -> Rule:
    def check(value: object, pointer: str) -> Iterator[str]:
        if not isinstance(value, str):
            yield problem("must provide a string", pointer)
        elif not value and not empty:
            yield problem("must be more than 0 characters", pointer)
        elif limit is not None and utf16_length(value) > limit:
            yield problem(f"must be less than {limit + 1} characters", pointer)
        elif pattern is not None and not re.fullmatch(pattern, value):
            yield problem(f"input must match regex pattern: {pattern}", pointer)

    return check


def boolean(value: object, pointer: str) -> Iterator[str]:
    if not isinstance(value, bool):
        yield problem("must provide a boolean", pointer)


def integer(low: int, high: int) -> Rule:
    def check(value: object, pointer: str) -> Iterator[str]:
        if type(value) is not int or not low <= value <= high:
            yield problem(f"must be a whole number from {low} to {high}", pointer)

    return check


def one_of(*allowed: str) -> Rule:
    def check(value: object, pointer: str) -> Iterator[str]:
        if value not in allowed:
            yield problem(f"must be one of: {', '.join(allowed)}", pointer)

    return check


def array(item: Rule, limit: int | None = None, *, empty: bool = False) -> Rule:
    def check(value: object, pointer: str) -> Iterator[str]:
        if not isinstance(value, list):
            yield problem("must provide an array", pointer)
        elif not value and not empty:
            yield problem("must provide at least 1 items", pointer)
        elif limit is not None and len(value) > limit:
            yield problem(f"no more than {limit} items allowed", pointer)
        else:
            for index, child in enumerate(value):
                yield from item(child, f"{pointer}/{index}")

    return check


def record(required: Mapping[str, Rule], **optional: Rule) -> Rule:
    """An object with these fields and no others."""
    fields = {**required, **optional}

    def check(value: object, pointer: str) -> Iterator[str]:
        if not isinstance(value, dict):
            yield problem("must provide an object", pointer)
            return
        for name in required:
            if name not in value:
                yield problem(f"missing required field: {name}", pointer)
        for name, child in value.items():
            if name in fields:
                yield from fields[name](child, f"{pointer}/{name}")
            else:
                yield problem(f"invalid additional property: {name}", pointer)

    return check


def by_type(**variants: Rule) -> Rule:
    """An object whose `type` picks the rule for its other fields."""

    def check(value: object, pointer: str) -> Iterator[str]:
        if not isinstance(value, dict):
            yield problem("must provide an object", pointer)
        elif str(value.get("type")) not in variants:
            yield problem(f"unsupported type: {value.get('type')}", f"{pointer}/type")
        else:
            rest = {name: child for name, child in value.items() if name != "type"}
            yield from variants[value["type"]](rest, pointer)

    return check
