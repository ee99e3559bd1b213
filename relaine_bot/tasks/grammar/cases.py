"""A case file holds requests with the readings that they deserve, one JSON object a line. A wrong draft is
the worst result: it costs an approver's attention, and may be approved."""

import json
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from importlib.resources import files
from importlib.resources.abc import Traversable
from statistics import median
from typing import Annotated, Any, Literal, Self

import regex
from jsonschema import Draft202012Validator
from pydantic import BeforeValidator, Field, ValidationError, model_validator

from relaine_bot.domain import Context, Reading
from relaine_bot.domain.limits import REQUEST_MAX_LENGTH
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import JsonObject, Record
from relaine_bot.reading.readers import Readers
from relaine_bot.reading.text import Text, fold
from relaine_bot.tasks.types import CREATE_TASK, UPDATE_TASK

PACKAGED_CASES = files(__package__) / "cases.jsonl"
# Stands for "me" where no Slack user is speaking.
REQUESTER = "UME"

Outcomes = Annotated[
    tuple[Literal["draft", "needs_input", "unsupported"], ...],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
    Field(min_length=1),
]


class Case(Record):
    text: str = Field(min_length=1, max_length=REQUEST_MAX_LENGTH)
    # Any of these is right.
    outcome: Outcomes = ("draft",)
    action: str | None = None
    params: JsonObject = {}  # noqa: RUF012 - pydantic copies defaults
    language: str | None = None
    group: str | None = None
    # A Wednesday.
    now: datetime = datetime.fromisoformat("2026-03-11T10:00+00:00")
    tasks: dict[int, str] = {}  # noqa: RUF012

    @model_validator(mode="after")
    def _says_which_draft(self) -> Self:
        if "draft" in self.outcome and not self.action:
            raise ValueError("give the action of the draft, or another outcome")
        return self

    @model_validator(mode="after")
    def _could_be_met(self) -> Self:
        """A day written 31/01/2027 would otherwise count against the model."""
        for action in (CREATE_TASK, UPDATE_TASK):
            for name, value in self.params.items() if self.action == action.name else ():
                schema = action.schema["properties"].get(name, False)
                validator = Draft202012Validator(schema, format_checker=Draft202012Validator.FORMAT_CHECKER)
                if not isinstance(value, dict) and not validator.is_valid(value):
                    raise ValueError(
                        f"no draft of {action.name} has the {name} {json.dumps(value)}. "
                        "Write params as relaine read prints them, with days as YYYY-MM-DD"
                    )
        return self

    @property
    def context(self) -> Context:
        return Context(self.now, REQUESTER, self.tasks)


def load_cases(file: Traversable = PACKAGED_CASES) -> list[Case]:
    """Raises `InvalidInput`, naming the first line at fault."""
    try:
        # Not `splitlines`, which also breaks at characters that a JSON string may hold.
        lines = file.read_text("utf-8-sig").split("\n")
    except OSError as error:
        raise InvalidInput(f"{file} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InvalidInput(f"{file} is not UTF-8 text. Save it again as UTF-8.") from error
    cases = [_case(line, f"{file}, line {n}") for n, line in enumerate(lines, start=1) if line.strip()]
    if not cases:
        raise InvalidInput(f"{file} holds no cases.")
    return cases


def _case(line: str, place: str) -> Case:
    try:
        return Case.model_validate(json.loads(line))
    except json.JSONDecodeError as error:
        advice = "Write each case as one JSON object on one line."
        raise InvalidInput(f"{place}, column {error.colno}: {error.msg}. {advice}") from error
    except ValidationError as error:
        problem = error.errors()[0]
        field = "".join(f"{step}: " for step in problem["loc"][:1])
        raise InvalidInput(f"{place}: {field}{problem['msg'].removeprefix('Value error, ')}.") from error


class Verdict(StrEnum):
    RIGHT = "right"
    WRONG_DRAFT = "wrong_draft"
    # These two only where the case wanted something else.
    QUESTION = "question"
    DECLINED = "declined"
    ERROR = "error"


_MISSES = {
    "draft": Verdict.WRONG_DRAFT,
    "needs_input": Verdict.QUESTION,
    "unsupported": Verdict.DECLINED,
    "error": Verdict.ERROR,
}


@dataclass(frozen=True)
class Result:
    case: Case
    reading: Reading
    seconds: float

    @property
    def verdict(self) -> Verdict:
        case, reading = self.case, self.reading
        is_right = reading.outcome in case.outcome and (
            reading.outcome != "draft" or (reading.action == case.action and _has_params(reading, case))
        )
        return Verdict.RIGHT if is_right else _MISSES[reading.outcome]


async def try_case(readers: Readers, case: Case) -> Result:
    started = time.perf_counter()
    reading = await readers.read(case.text, case.context)
    return Result(case, reading, time.perf_counter() - started)


def summarise(results: Sequence[Result]) -> JsonObject:
    return {
        "all": tally(results),
        "by_group": _tallies(results, lambda result: result.case.group),
        "by_language": _tallies(results, lambda result: result.case.language),
        "by_reader": _tallies(results, lambda result: result.reading.read_by.kind),
    }


def tally(results: Sequence[Result]) -> JsonObject:
    counts = Counter(result.verdict for result in results)
    return {
        "cases": len(results),
        **{verdict.value: counts[verdict] for verdict in Verdict},
        "median_ms": round(1000 * median(result.seconds for result in results), 1),
    }


def _tallies(results: Sequence[Result], key: Callable[[Result], str | None]) -> JsonObject:
    parts = defaultdict(list)
    for result in results:
        if name := key(result):
            parts[name].append(result)
    return {name: tally(parts[name]) for name in sorted(parts)}


def _has_params(reading: Reading, case: Case) -> bool:
    given, wanted = dict(reading.params), dict(case.params)
    if reading.action == CREATE_TASK.name:
        # A new task's description is free prose, and its priority is normal unless stated.
        given, wanted = {"priority": "normal"} | given, {"priority": "normal"} | wanted
        if "description" not in wanted:
            given.pop("description", None)
    return given.keys() == wanted.keys() and all(_fits(given[name], wanted[name]) for name in wanted)


def _fits(given: Any, wanted: Any) -> bool:
    match wanted:
        case {"one_of": [*choices]}:
            return any(_fits(given, choice) for choice in choices)
        case {"contains": [*parts]}:
            return isinstance(given, str) and all(_loosely(str(part)) in _loosely(given) for part in parts)
        case str():
            return isinstance(given, str) and _loosely(given) == _loosely(wanted)
    return bool(given == wanted) and isinstance(given, bool) == isinstance(wanted, bool)


def _loosely(text: str) -> str:
    return regex.sub(r"[ .!]+$", "", fold(Text(text).plain))
