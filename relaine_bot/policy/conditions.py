"""A rule's `when`, in CEL. The library takes most of a second to load, so only a rule that has one pays."""

import json
import re
from collections.abc import Callable
from functools import cache
from hashlib import sha256

from cachetools import LRUCache

from relaine_bot.errors import RelaineError
from relaine_bot.evidence import JsonObject

_VARIABLES = ("action", "params", "requester", "cost")
_TYPES = ("bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint")
_BOUND_BY_MACRO = re.compile(r"\.\s*(?:all|exists|exists_one|filter|map)\s*\(\s*(\w+)\s*,")
_ANSWERS: LRUCache[bytes, bool] = LRUCache(10_000)


class ConditionFailed(RelaineError):
    """The condition is neither true nor false of this call."""


def checked_condition(source: str) -> str:
    _compiled(source)
    return source


def holds(source: str, variables: JsonObject) -> bool:
    """Answers are remembered, so that a step under the write lock finds the one worked out just before it."""
    question = sha256(json.dumps([source, variables], sort_keys=True).encode()).digest()
    if (answer := _ANSWERS.get(question)) is None:
        answer = _ANSWERS[question] = _worked_out(source, variables)
    return answer


def _worked_out(source: str, variables: JsonObject) -> bool:
    try:
        answer = _compiled(source)(variables)
    except KeyError as error:
        raise ConditionFailed(f"there is no {error}") from error
    except Exception as error:
        first_sentence = re.split(r"\. |:?\n", str(error))[0].rstrip(".")
        raise ConditionFailed(first_sentence) from error
    if not isinstance(answer, bool):
        raise ConditionFailed("it gave neither true nor false")
    return answer


@cache
def _compiled(source: str) -> Callable[[JsonObject], object]:
    import cel

    try:
        program = cel.compile(source)
    except ValueError as error:
        cause = str(error).partition("<input>:")[2].split(" expecting")[0].splitlines()
        advice = (
            "Type straight quotes and ordinary spaces, in a plain-text editor"
            if set(source) & set("“”„‘’«»\u00a0\u202f")
            else "Write it as in params.amount > 100 && params.currency == 'EUR'"
        )
        raise ValueError(f"It is not valid CEL, at {''.join(cause[:1])}. {advice}") from error
    known = (*_VARIABLES, *_TYPES, *_BOUND_BY_MACRO.findall(source))
    if unknown := sorted(name for name in program.variables() if name not in known):
        raise ValueError(f"It uses {unknown[0]}; a condition knows only {', '.join(_VARIABLES)}")
    return program.execute
