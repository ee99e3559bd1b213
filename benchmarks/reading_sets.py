"""The sets that the readers are measured on, each as trials that say how to judge a reading.

Public sets have a development part, which may be looked at, and a reported part, which may not.
"""

import json
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from relaine_bot.domain.params import ActionSpec
from relaine_bot.domain.reading import Context, Reading
from relaine_bot.tasks.grammar.cases import PACKAGED_CASES, REQUESTER, Case, Result, Verdict, load_cases

Row = dict[str, Any]
Marks = dict[str, bool]

CONTEXT = Context(datetime.fromisoformat("2026-03-11T10:00+00:00"), REQUESTER)
_DETERMINERS = {"a", "an", "the", "my"}
_JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array"}
_WEEKDAY = re.compile(
    r"((next|this|(the )?(up)?coming|ce|cette) )?((mon|tues?|wed|wednes|thu|thurs?|fri|sat|satur|sun)(day)?"
    r"|lundi|mardi|mercredi|jeudi|vendredi|samedi|dimanche)( prochain)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Trial:
    text: str
    judge: Callable[[Reading], Marks]
    context: Context = CONTEXT
    # Declared beside the task actions.
    action: ActionSpec | None = None


def own_cases(*, reported: bool) -> Iterator[Trial]:
    def judge(case: Case, reading: Reading) -> Marks:
        verdict = Result(case, reading, 0).verdict
        return {"right": verdict is Verdict.RIGHT, "wrong draft": verdict is Verdict.WRONG_DRAFT}

    for case in load_cases(PACKAGED_CASES):
        if (case.group == "blind") == reported:
            yield Trial(case.text, partial(judge, case), case.context)


def reminders(*, reported: bool) -> Iterator[Trial]:
    """A title counts in a draft, or in a question about something else, such as which day 8/1 is."""

    def judge(todos: list[str], reading: Reading) -> Marks:
        title = _words(reading.params.get("title", "")) if reading.action == "create_task" else []
        is_same = any(title == _words(todo) for todo in todos)
        return {
            "action and title": is_same,
            "and drafted": is_same and reading.outcome == "draft",
            "action and close title": any(_overlap(title, _words(todo)) >= 0.8 for todo in todos),
        }

    for row in _split("topv2_reminder", reported):
        todos = [slot["text"] for slot in row["slots"] if slot["type"] == "TODO"]
        recurs = any("RECURRING" in slot["type"] for slot in row["slots"])
        if row["intent"] == "CREATE_REMINDER" and todos and not recurs:
            yield Trial(row["text"], partial(judge, todos))


def out_of_scope(*, reported: bool) -> Iterator[Trial]:
    def judge(reading: Reading) -> Marks:
        is_draft = reading.outcome == "draft"
        return {
            "drafted": is_draft,
            "by quick syntax": is_draft and reading.read_by.kind == "quick",
            "asked": reading.outcome == "needs_input",
        }

    return (Trial(row["text"], judge) for row in _split("clinc150", reported) if row["group"] == "oos")


def dates(*, reported: bool) -> Iterator[Trial]:
    """Odd lines are reported. Each phrase is given as the day of a new task."""

    def judge(row: Row, reading: Reading) -> Marks:
        due = reading.params.get("due") if reading.outcome == "draft" else None
        is_other = due not in (None, row["expected"])
        is_ours = is_other and _follows_our_convention(row, due)
        return {
            "read": due == row["expected"],
            "our convention": is_ours,
            "silently wrong": is_other and not is_ours,
            "silently lost": reading.outcome == "draft" and not due and not _shows(reading, row["phrase"]),
        }

    for row in _rows("dates")[not reported :: 2]:
        command = {"en": 'add "Plan"', "fr": "ajoute « Plan »"}[row["lang"]]
        context = Context(datetime.fromisoformat(row["reference"]), REQUESTER)
        yield Trial(f"{command} {row['phrase']}", partial(judge, row), context)


def tool_calls(name: str, *, reported: bool) -> Iterator[Trial]:
    """Even lines are reported. Each row's tool is declared as an action."""

    def judge(row: Row, reading: Reading) -> Marks:
        is_draft = reading.outcome == "draft"
        if not row["answers"]:
            return {"drafted": is_draft, "asked": reading.outcome == "needs_input"}
        [(action, accepted)] = row["answers"][0].items()
        is_right = is_draft and reading.action == action and _accepts(accepted, reading.params)
        return {
            "action": reading.action == action,
            "right": is_right,
            "wrong draft": is_draft and not is_right,
        }

    for row in _rows(name)[reported::2]:
        [tool] = row["tools"]
        action = ActionSpec(tool["name"], tool["description"], _json_schema(tool["parameters"]))
        yield Trial(row["messages"][-1]["content"], partial(judge, row), action=action)


def _rows(name: str) -> list[Row]:
    file = Path(os.environ["RELAINE_PUBLIC_DATA"]) / f"{name}.jsonl"
    return [json.loads(line) for line in file.read_text("utf-8").splitlines()]


def _split(name: str, reported: bool) -> list[Row]:
    return [row for row in _rows(name) if (row["split"] != "train") == reported]


def _words(text: str) -> list[str]:
    return [word for word in re.findall(r"\w+", text.lower()) if word not in _DETERMINERS]


def _overlap(one: list[str], other: list[str]) -> float:
    """The F1 score of their words."""
    return 2 * len(set(one) & set(other)) / (len(set(one)) + len(set(other)) or 1)


def _follows_our_convention(row: Row, due: str) -> bool:
    """A weekday is the first such day after today."""
    if not _WEEKDAY.fullmatch(row["phrase"]):
        return False
    today, theirs = date.fromisoformat(row["reference"][:10]), date.fromisoformat(row["expected"])
    return due == (today + timedelta((theirs - today).days % 7 or 7)).isoformat()


def _shows(reading: Reading, phrase: str) -> bool:
    return phrase in " ".join([reading.message, *map(str, reading.params.values())])


def _json_schema(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    schema = {key: _json_schema(value) for key, value in node.items()}
    if isinstance(kind := schema.get("type"), str):
        schema["type"] = _JSON_TYPES.get(kind, kind)
    return {key: value for key, value in schema.items() if (key, value) != ("type", "any")}


def _accepts(accepted: Any, given: Any) -> bool:
    """A mapping lists each key's accepted values, among which "" lets it be left out."""
    if isinstance(accepted, dict):
        return (
            isinstance(given, dict)
            and given.keys() <= accepted.keys()
            and all(any(_accepts(one, given.get(key, "")) for one in ones) for key, ones in accepted.items())
        )
    if isinstance(accepted, list):
        return isinstance(given, list) and len(given) == len(accepted) and all(map(_accepts, accepted, given))
    if isinstance(accepted, str) and isinstance(given, str):
        return re.findall(r"\w", accepted.lower()) == re.findall(r"\w", given.lower()) and bool(
            accepted
        ) == bool(given)
    return bool(accepted == given)
