"""Holds parameters against an operator's schema, which the parameters can make as slow as they like.

A check begins in place, where nearly all of them end. One that does not is interrupted, and begun again in a
process of its own, which has a limit too. That process runs this file, so it imports nothing of Relaine's.
"""

import asyncio
import json
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

from jsonschema import Draft202012Validator, FormatChecker, ValidationError, validators
from referencing import Registry

Result = TypeVar("Result")
# The path to a value, the parameter that holds it, and what is wrong. Both are empty for the whole set.
Mistake = tuple[str, str, str]

# Both are of processor time, so that a busy machine refuses nothing that an idle one takes.
IN_PLACE_SECONDS = 0.02
LONGEST_SECONDS = 5.0

_KINDS = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
    "null": "null",
}
_DEMANDS = {
    "minimum": "be {} or more",
    "maximum": "be {} or less",
    "exclusiveMinimum": "be more than {}",
    "exclusiveMaximum": "be less than {}",
    "multipleOf": "be a multiple of {}",
    "minLength": "have {} or more characters",
    "maxLength": "have {} or fewer characters",
    "minItems": "have {} or more items",
    "maxItems": "have {} or fewer items",
    "minProperties": "have {} or more keys",
    "maxProperties": "have {} or fewer keys",
    "uniqueItems": "not hold the same item twice",
    "pattern": "fit the pattern {}",
    "format": "be a real {}",
    "const": "be {}",
    "enum": "be one of {}",
}
_CHOICES_LISTED = 12


class OutOfTime(Exception):
    pass


def within(seconds: float, work: Callable[[], Result]) -> Result:
    """For pure work, on the main thread. Only a signal stops a regular expression that backtracks."""

    def interrupt(*_: object) -> None:
        if is_working:
            raise OutOfTime

    is_working = True
    signal.signal(signal.SIGVTALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds, seconds)
        return work()
    finally:
        is_working = False
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def in_plain_words(error: ValidationError) -> str:
    """It never quotes the value, which the library's own message does, however long or secret."""
    keyword, limit = str(error.validator), error.validator_value
    wanted: list[Any] = limit if isinstance(limit, list) else [limit]
    if keyword in ("anyOf", "oneOf") and len(wanted) == 2 and {"type": "null"} in wanted and error.context:
        return in_plain_words(next(it for it in error.context if it.schema != {"type": "null"}))
    if keyword in ("required", "dependentRequired", "additionalProperties", "unevaluatedProperties"):
        # These quote only names.
        return error.message
    if keyword == "type":
        return f"it must be {' or '.join(_KINDS[kind] for kind in wanted)}"
    if keyword not in _DEMANDS:
        return "it does not have a form that the action takes"
    shown = [it if isinstance(it, str) else json.dumps(it, ensure_ascii=False) for it in wanted]
    listed = ", ".join([*shown[:_CHOICES_LISTED], *(["…"] if shown[_CHOICES_LISTED:] else [])])
    return f"it must {_DEMANDS[keyword].format(listed)}"


class Schema:
    def __init__(self, schema: dict[str, Any]) -> None:
        self._schema = schema
        # An empty registry, so that no `$ref` is ever fetched.
        self._validator = _Validator(schema, registry=Registry(), format_checker=FormatChecker(["date"]))
        # So a flood of slow calls takes one core, and delays only the slow calls of this action.
        self._one_process = asyncio.Lock()

    async def mistakes(self, params: dict[str, Any]) -> list[Mistake]:
        """The first in each parameter, bar its being absent."""
        with suppress(OutOfTime):
            return within(IN_PLACE_SECONDS, lambda: self._find(params))
        async with self._one_process:
            pipe = asyncio.subprocess.PIPE
            child = await asyncio.create_subprocess_exec(
                sys.executable, "-P", __file__, stdin=pipe, stdout=pipe
            )
            try:
                found, _ = await child.communicate(
                    json.dumps([self._schema, params, LONGEST_SECONDS]).encode()
                )
            finally:
                if child.returncode is None:
                    child.kill()
        mistakes: list[Mistake] = json.loads(found)
        return mistakes

    def _find(self, params: dict[str, Any]) -> list[Mistake]:
        found: dict[str, Mistake] = {}
        for error in self._validator.iter_errors(params):
            if error.path:
                name = str(error.path[0])
                found.setdefault(name, (error.json_path.removeprefix("$."), name, in_plain_words(error)))
            elif error.validator != "required":
                found.setdefault("", ("", "", in_plain_words(error)))
        return list(found.values())


def _unique_items(validator: object, is_asked: bool, items: Any, schema: object) -> Iterator[ValidationError]:
    """The library compares every pair of objects."""
    if is_asked and isinstance(items, list):
        alike = json.loads(json.dumps(items), parse_float=_whole_if_possible)
        if len({json.dumps(item, sort_keys=True) for item in alike}) < len(items):
            yield ValidationError(f"{items!r} has non-unique elements")


def _whole_if_possible(text: str) -> float:
    return int(number) if (number := float(text)).is_integer() else number


_Validator = validators.extend(Draft202012Validator, {"uniqueItems": _unique_items})  # type: ignore[no-untyped-call]


def _answer_parent() -> None:
    # Ctrl-C is the parent's to answer.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    schema, params, seconds = json.load(sys.stdin)
    try:
        found = within(seconds, lambda: Schema(schema)._find(params))
    except OutOfTime:
        found = [("", "", "they take too long to check against the action's schema. Send less at a time")]
    json.dump(found, sys.stdout)


if __name__ == "__main__":
    _answer_parent()
