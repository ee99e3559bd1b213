"""Case files, and how a reading is judged against one."""

from collections import Counter

import pytest

from relaine_bot.domain.params import parse_params
from relaine_bot.domain.reading import Reader, Reading
from relaine_bot.errors import InvalidInput
from relaine_bot.tasks.grammar.cases import PACKAGED_CASES, Case, Result, load_cases
from relaine_bot.tasks.types import CreateTask, UpdateTask

LINE = '{"text": "prépare\u2028", "outcome": "unsupported"}'


def verdict(case, outcome="draft", action="create_task", **params):
    reading = Reading(outcome=outcome, read_by=Reader(kind="model"), action=action, params=params)
    return Result(Case(text="Words", **case), reading, 0).verdict


@pytest.mark.parametrize(
    ("wanted", "given", "expected"),
    [
        ({"title": "Écrire à l'équipe"}, {"title": "ecrire a l’equipe."}, "right"),
        ({"title": "Plan"}, {"title": "Plan", "description": "More", "priority": "normal"}, "right"),
        ({"title": {"one_of": ["Plan", "Make a plan"]}}, {"title": "make a plan"}, "right"),
        ({"title": {"contains": ["alert", "backup"]}}, {"title": "Backup alerts"}, "right"),
        ({"title": {"contains": ["alert", "backup"]}}, {"title": "Backups"}, "wrong_draft"),
        ({"title": "Plan"}, {"title": "Plan", "due": "2026-03-13"}, "wrong_draft"),
        ({"title": "Plan", "priority": "high"}, {"title": "Plan"}, "wrong_draft"),
        ({"title": "Plan", "description": "At 3"}, {"title": "Plan", "description": "At 4"}, "wrong_draft"),
    ],
)
def test_a_draft_needs_every_parameter_and_no_other(wanted, given, expected):
    assert verdict({"action": "create_task", "params": wanted}, **given) == expected


def test_true_is_not_one():
    assert verdict({"action": "order", "params": {"count": 1}}, action="order", count=True) == "wrong_draft"


def test_each_kind_of_miss_is_told_apart():
    draft, no_draft = {"action": "update_task"}, {"outcome": ["needs_input", "unsupported"]}
    outcomes = ("draft", "needs_input", "unsupported", "error")
    assert [verdict(draft, one) for one in outcomes] == ["wrong_draft", "question", "declined", "error"]
    assert [verdict(no_draft, one) for one in outcomes] == ["wrong_draft", "right", "right", "error"]


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    file = tmp_path / "cases.jsonl"
    file.write_bytes(f"{LINE}\r\n\r\n{LINE}".encode("utf-8-sig"))
    assert [case.text for case in load_cases(file)] == ["prépare\u2028"] * 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\n", "holds no cases"),
        (LINE.encode("utf-16"), "not UTF-8"),
        (f"{LINE}\n{{\n".encode(), "line 2, column 2"),
        (b'{"text": "a", "outcome": "fine"}', "line 1: outcome"),
        (b'{"text": "a", "outcome": "unsupported", "acton": "b"}', "line 1: acton"),
        (b'{"text": "a", "action": "create_task", "params": {"due": "31/01/2027"}}', "due .* YYYY-MM-DD"),
        (b'{"text": "a", "action": "update_task", "params": {"task_id": "12"}}', 'task_id "12"'),
        (b'{"text": "a"}', "give the action"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, content, cause):
    (file := tmp_path / "cases.jsonl").write_bytes(content)
    with pytest.raises(InvalidInput, match=cause):
        load_cases(file)


def test_packaged_cases_are_distinct_and_ask_for_valid_drafts():
    cases = load_cases(PACKAGED_CASES)
    assert Counter(case.text for case in cases).most_common(1)[0][1] == 1
    for case in cases:
        if case.action:
            params = {
                name: "Words" if isinstance(value, dict) else value for name, value in case.params.items()
            }
            parse_params(CreateTask if case.action == "create_task" else UpdateTask, params)
