"""A rule's `when`, in CEL. The library takes most of a second to load, so only a rule that has one pays.

Only a loop can cost more than reading the parameters does, so each turn of one looks at the clock.
"""

import asyncio
import json
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from difflib import get_close_matches
from functools import cache
from hashlib import sha256

from cachetools import LRUCache

from relaine_bot.actions.validation import IN_PLACE_SECONDS
from relaine_bot.errors import RelaineError
from relaine_bot.evidence import JsonObject
from relaine_bot.policy.shell import runs_only

# Of processor time. Worked out again, as after a restart, a condition gets twice that, so that it gives
# the claim the answer that it gave the request.
LONGEST_SECONDS = 2.0
# The library recurses on each that takes another's result, and about twice as many overflow the stack.
_LONGEST_CHAIN = 5000
_TOO_SLOW = "it takes too long on parameters this large"

_VARIABLES = ("action", "params", "requester", "cost")
_TYPES = ("bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint")
_FUNCTIONS = (
    *("size", "contains", "startsWith", "endsWith", "matches", "runs_only"),
    *("bytes", "double", "duration", "dyn", "int", "string", "timestamp", "type", "uint"),
    *("getFullYear", "getMonth", "getDate", "getDayOfMonth", "getDayOfWeek", "getDayOfYear"),
    *("getHours", "getMinutes", "getSeconds", "getMilliseconds"),
)
_LOOPS = ("all", "exists", "exists_one", "filter", "map")
_LOOP = re.compile(rf"\.\s*(?:{'|'.join(_LOOPS)}|existsOne)\s*\(\s*(\w+)\s*,")
_TEXT_OR_COMMENT = re.compile(
    r"""(?s)[rR]('{3}|"{3}|'|").*?\1|('{3}|"{3}|'|")(?:\\.|[^\\])*?\2|//[^\n]*""",
)
_OPERATOR = re.compile(r"&&|\|\||[<>=!]=|[-+*/%<>!?.,()[\]{}]|\bin\b")
_MATCHES = re.compile(r"\.\s*matches\s*\(([^)]*)\)")
# Where nothing but text and lists follows the first argument.
_RUNS_ONLY = re.compile(r"(?<![\w.])runs_only\s*\([\w.\s]*((?:,[][,\s]*)?)\)")

# True, false, or why it is neither.
_ANSWERS: LRUCache[bytes, bool | str] = LRUCache(10_000)
_ASIDE = ThreadPoolExecutor(1, "conditions")


class ConditionFailed(RelaineError):
    """The condition is neither true nor false of this call."""


def checked_condition(source: str) -> str:
    """Raises `ValueError` for whatever can be known to be wrong without a call."""
    code = _code_of(source)
    if _longest_chain(code) > _LONGEST_CHAIN:
        raise ValueError(f"It chains more than {_LONGEST_CHAIN:,} operators. Split it with && or ||")
    _check_names(source, code)
    for call in _MATCHES.finditer(code):
        pattern = source[call.start(1) : call.end(1)]
        if not call[1].strip() and _worked_out(f"''.matches({pattern})", {}, 0) not in (True, False):
            raise ValueError(f"{pattern} is not a pattern. Write it in RE2's syntax, with no look-around")
    for call in _RUNS_ONLY.finditer(code):
        if _worked_out(f"runs_only(''{source[call.start(1) : call.end(1)]})", {}, 0) is not False:
            raise ValueError("Write it as in runs_only(params.command, ['ls', 'git status'])")
    return source


def params_named(source: str) -> list[str]:
    return re.findall(r"(?<![\w.])params\.(\w+)\b(?!\s*\()", _code_of(source))


def takes_a_pattern_from_params(source: str) -> bool:
    return any(re.search(r"\bparams\b", pattern) for pattern in _MATCHES.findall(_code_of(source)))


def holds(source: str, variables: JsonObject) -> bool:
    """Answers are remembered, so that a step under the write lock finds the one worked out just before it."""
    if (answer := _ANSWERS.get(question := _question(source, variables))) is None:
        answer = _ANSWERS[question] = _worked_out(source, variables, 2 * LONGEST_SECONDS)
    if isinstance(answer, str):
        raise ConditionFailed(answer)
    return answer


async def prepare(source: str, variables: JsonObject) -> None:
    """Work a slow answer out on a thread, for `holds` to find."""
    if _LOOP.search(source) and (question := _question(source, variables)) not in _ANSWERS:
        if (answer := _worked_out(source, variables, IN_PLACE_SECONDS)) == _TOO_SLOW:
            answer = await asyncio.wrap_future(_ASIDE.submit(_worked_out, source, variables, LONGEST_SECONDS))
        _ANSWERS[question] = answer


def _question(source: str, variables: JsonObject) -> bytes:
    return sha256(json.dumps([source, variables], sort_keys=True).encode()).digest()


def _worked_out(source: str, variables: JsonObject, seconds: float) -> bool | str:
    program, deadline, was_cut_short = _compiled(source), time.thread_time() + seconds, False

    def is_late() -> bool:
        nonlocal was_cut_short
        was_cut_short = time.thread_time() > deadline
        return was_cut_short

    try:
        answer = program(variables | {"is_late": is_late, "runs_only": runs_only})
        answer = answer if isinstance(answer, bool) else "it gave neither true nor false"
    except KeyError as error:
        answer = f"there is no {error}"
    except Exception as error:
        answer = re.split(r"\. |:?\n", str(error))[0].rstrip(".")
    return _TOO_SLOW if was_cut_short else answer


@cache
def _compiled(source: str) -> Callable[[JsonObject], object]:
    import cel

    for loop in reversed(list(_LOOP.finditer(_code_of(source)))):
        # Nothing binds more loosely than ?:, so this needs no bracket at the far end.
        source = f"{source[: loop.end()]} is_late() ? false : {source[loop.end() :]}"
    return cel.compile(source).execute


def _check_names(source: str, code: str) -> None:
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
    # The other names are those of operators, such as _+_ and @in.
    for name in filter(str.isidentifier, program.functions()):
        if name not in _FUNCTIONS:
            close = get_close_matches(name, {*_FUNCTIONS, *_LOOPS, "has"} - {name}, n=1, cutoff=0.7)
            advice = (
                f"Write {close[0]}" if close else f"Use one of {', '.join(_FUNCTIONS[:6])}, or a conversion"
            )
            raise ValueError(f"It calls {name}, and there is no such function. {advice}")
    known = (*_VARIABLES, *_TYPES, *_LOOP.findall(code))
    if unknown := [name for name in program.variables() if name not in known]:
        raise ValueError(f"It uses {unknown[0]}; a condition knows only {', '.join(_VARIABLES)}")


def _longest_chain(code: str) -> int:
    """At most. The parts that a comma, && or || separates stand side by side."""
    # For each open bracket, the length of each part so far.
    levels = [[0]]
    for operator in _OPERATOR.findall(code):
        if operator in ("&&", "||", ","):
            levels[-1].append(0)
        elif operator in "([{":
            levels.append([0])
        else:
            inner = max(levels.pop()) if operator in ")]}" and len(levels) > 1 else 0
            levels[-1][-1] += inner + 1
    return sum(map(max, levels))


def _code_of(source: str) -> str:
    """With spaces in place of whatever is in quotes, so that the rest keeps its position."""
    return _TEXT_OR_COMMENT.sub(lambda found: " " * len(found[0]), source)
