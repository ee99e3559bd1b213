"""`relaine rules test`, and through it how the rules decide."""

import io
import json
import re
import shlex
from pathlib import Path

import pytest

from tests.support.command import relaine  # noqa: F401

RULES = """
[[rules]]
action = "refund"
when = "requester == 'U0BEN0002'"
effect = "deny"

[[rules]]
action = "refund"
when = "double(params.amount) <= 100.0"
effect = "allow"

[[rules]]
action = "refund"
approvers = ["@finance"]
quorum = 2
expires_after = "4h"
remind_after = "30m"
escalate_after = "2h"
escalate_to = ["@finance-leads"]

[[rules]]
action = "render_*"
effect = "allow"

[[rules]]
action = "render_*"
when = "cost < 1.0 && params.size == 'small'"
approvers = ["*"]

[actions.render_clip]
params = { properties = { clip = { type = "string" }, size = { default = "small" } } }
cost = "0.90 USD"
subject = ["clip"]
"""


@pytest.fixture
def ask(relaine):  # noqa: F811
    Path("relaine.toml").write_text(RULES)
    return lambda *arguments: relaine("rules", "test", *arguments)


def ruling(finished):
    assert finished.code == 0, finished.err
    told = json.loads(finished.out)
    return told["effect"], told["rule"], told["reason"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["refund", '{"amount": 100}'], ("allow", 2, "rule")),
        (["REFUND", '{"amount": "100.01"}'], ("review", 3, "rule")),
        (["refund", '{"amount": 1}', "--requester", "<@u0ben0002>"], ("deny", 1, "rule")),
        (["refund", '{"amount": 1}', "--model-draft"], ("review", 3, "rule")),
        (["refund", '{"amount": 1}', "--edit"], ("review", 3, "rule")),
        (["refund", '{"amount": 1}', "--cost", "1 usd"], ("review", 3, "rule")),
        (["render_text"], ("allow", 4, "rule")),
        (["render_clip", '{"clip": "a"}'], ("review", 5, "rule")),
        (["render_clip", '{"clip": "a", "size": "large"}'], ("deny", None, "no_rule")),
        (["create_task", '{"title": "Renew"}'], ("review", None, "default")),
        (["drop_table", "{}"], ("deny", None, "no_rule")),
    ],
)
def test_the_first_rule_that_may_cover_a_call_decides(ask, arguments, expected):
    """Promise 1: `allow` never covers a purchase, a model's draft or an edit."""
    assert ruling(ask(*arguments, "--json")) == expected
    assert not Path("data").exists()


@pytest.mark.parametrize("amount", ['"NaN"', '"ten"', '""', "true", "null", "[1]", '{"a": 1}', None])
def test_a_condition_that_cannot_be_worked_out_denies(ask, amount):
    """It neither matches the rule that allows nor falls through to the next."""
    params = f'{{"amount": {amount}}}' if amount else "{}"
    assert ruling(ask("refund", params, "--json")) == ("deny", 2, "condition_failed")


@pytest.mark.parametrize(
    ("condition", "effect"),
    [
        ("params.flag <= 100", "deny"),
        ("params.count", "deny"),
        ("1 / (params.count - 3) > 0", "deny"),
        ("params.text[1] == 'a'", "deny"),
        ("-(-9223372036854775807 - params.count + 2) > 0", "deny"),
        ("timestamp('9999-12-31T00:00:00Z') + duration('2000000h') * 99 > timestamp('2020-01-01')", "deny"),
        ("params.count > 2.5 && params.text.startsWith('é')", "allow"),
        ("!has(params.absent) && params.list.exists( item , item > 1)", "allow"),
    ],
)
def test_conditions_fail_closed(ask, condition, effect):
    Path("relaine.toml").write_text(
        f'[[rules]]\naction = "*"\nwhen = "{condition}"\neffect = "allow"', "utf-8"
    )
    params = '{"flag": true, "count": 3, "text": "été", "list": [1, 2]}'
    assert ruling(ask("call", params, "--json"))[:2] == (effect, 1)


@pytest.mark.parametrize(
    "typed",
    [
        ["{“amount”: 5, “note”: “l’été dernier”}"],
        ["‘{“amount”:", "5,", "“note”:", "“l’été", "dernier”}’"],
        ["""'{"amount": 5, "note": "l’été dernier"}'"""],
        ['{"amount":\u00a05.0, "note": "l’été dernier"}'],
        ["-"],
    ],
)
def test_json_is_read_as_people_type_it(ask, typed, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO('\ufeff{"amount": 5,\r\n"note": "l’été dernier"}\r\n'))
    assert json.loads(ask("refund", *typed, "--json").out)["params"] == {"amount": 5, "note": "l’été dernier"}


def test_curly_quotes_inside_valid_json_are_kept(ask):
    assert json.loads(ask("call", '{"note": "“so”"}', "--json").out)["params"] == {"note": "“so”"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["refund", "{amount:", "5}"], "the shell may have removed its quotes"),
        (["refund", "{'amount': 5}"], "with double quotes inside"),
        (["refund", '{"amount": 5,}'], "not JSON"),
        (["refund", "[" * 100_000], "not JSON"),
        (["refund", "[5]"], "one JSON object"),
        (["refund", '{"amount": NaN}'], "amount is nan"),
        (["refund", "{}", "--cost", "$1"], "--cost: Write an amount"),
        (["render_clip", "{}"], "clip is missing"),
        (['{"amount": 5}'], "name of an action"),
    ],
)
def test_a_call_that_would_never_reach_the_rules_is_bad_usage(ask, arguments, cause):
    finished = ask(*arguments)
    assert (finished.code, finished.out) == (2, "") and cause in finished.err


def test_the_demo_has_its_own_rules(ask):
    Path("data/demo").mkdir(parents=True)
    Path("data/demo/relaine.toml").write_text('[[rules]]\naction = "*"\neffect = "allow"')
    assert ruling(ask("drop_table", "--demo", "--json")) == ("allow", 1, "rule")


def test_the_manual_shows_what_the_command_prints(ask):
    page = (Path(__file__).parents[2] / "docs/operators/rules.md").read_text("utf-8")
    Path("relaine.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.S)[1], "utf-8")
    examples = re.findall(r"^\$ relaine rules test (.*)\n((?:[^$`].*\n)+)", page, re.M)
    assert len(examples) > 1
    for command, shown in examples:
        assert ask(*shlex.split(command)).out == shown


def test_it_needs_neither_the_database_of_an_action_nor_its_secret(ask):
    declared = '[actions.refund]\ndatabase = "${UNSET}"\nsql = "delete from orders"\n'
    Path("relaine.toml").write_text(RULES + declared)

    assert ruling(ask("refund", '{"amount": 40}', "--json")) == ("allow", 2, "rule")


def test_a_rules_grant_is_told_with_whether_this_call_could_have_one(ask):
    grant = 'grant = { max = "90m", calls = 5, same = ["path"] }'
    Path("relaine.toml").write_text(f'[[rules]]\naction = "write"\napprovers = ["*"]\n{grant}\n')
    call, never = ("write", '{"path": "a"}'), "No grant can cover this call"

    told = ask(*call).out
    assert "up to 5 more of an agent's calls with the same path, for up to 90m." in told and never not in told
    assert json.loads(ask(*call, "--json").out)["grant"] == {"max": "90m", "calls": 5, "same": ["path"]}
    for flags in (["--edit"], ["--cost", "1 USD"], ["--requester", "U0BEN0002"]):
        assert never in ask(*call, *flags).out
    assert never in ask("write", "{}").out
