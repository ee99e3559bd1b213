"""A rule's `when`, in CEL. The library takes most of a second to load, so only a rule that has one pays."""

from collections.abc import Callable
from functools import cache

from relaine_bot.custody.canonical import JsonObject
from relaine_bot.errors import RelaineError

_VARIABLES = ("action", "params", "requester", "cost")
_TYPES = ("bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint")


class ConditionFailed(RelaineError):
    """The condition is neither true nor false of this call."""


def checked_condition(source: str) -> str:
    _compiled(source)
    return source


def holds(source: str, variables: JsonObject) -> bool:
    try:
        answer = _compiled(source)(variables)
    except KeyError as error:
        raise ConditionFailed(f"there is no {error}") from error
    except Exception as error:
        raise ConditionFailed(str(error).split(". ")[0]) from error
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
        raise ValueError(f"It is not valid CEL, at {''.join(cause[:1])}") from error
    # Macros such as `exists` bind names of their own, which stand before a comma.
    known = (*_VARIABLES, *_TYPES)
    if unknown := [name for name in program.variables() if name not in known and f"({name}," not in source]:
        raise ValueError(f"It uses {unknown[0]}; a condition knows only {', '.join(_VARIABLES)}")
    return program.execute
