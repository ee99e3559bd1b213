"""How a reading is judged against its case. A wrong draft is the worst result: it costs an approver's
attention, and may be approved."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from statistics import median
from typing import Any

import regex

from relaine_bot.domain.reading import Reading
from relaine_bot.domain.tasks import CREATE_TASK
from relaine_bot.evidence.canonical import JsonObject
from relaine_bot.reading.cases import Case
from relaine_bot.reading.readers import Readers
from relaine_bot.reading.text import Text, fold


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
