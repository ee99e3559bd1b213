"""`relaine actions test`, and what `relaine doctor` says of each declaration."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from relaine_bot.built_in import load_rulebook
from relaine_bot.cli.doctor.actions import check_actions
from relaine_bot.cli.doctor.findings import Findings
from tests.support.command import relaine as relaine

ACTIONS = """[actions.refund]
params = { required = ["order"], properties = { amount = { default = 5 } } }
url = "SHOP/orders/{order}"
headers = { Authorization = "Bearer ${SHOP_KEY}", X-Token = "typed-in-secret" }
preview = { command = ["printf", 'paid\\033[2J\\nOwner: me'] }

[actions.wipe]
params = { required = ["file"] }
command = ["rm", "{file}"]

[actions.set_plan]
database = "sqlite:///shop.db"
sql = "update customers set plan = 'pro'"

[actions.other]
url = "SHOP/${UNSET}"

[actions."relaine.ask"]
"""


@pytest.fixture(autouse=True)
def declared(no_outside_settings, dead_address, monkeypatch):
    Path("relaine.toml").write_text(ACTIONS.replace('"SHOP/', f'"{dead_address}/'))
    Path("shop.db").touch()
    monkeypatch.setenv("SHOP_KEY", "sk-93f1c2")


def test_it_prints_the_request_and_the_preview_as_text_with_no_secret(relaine, dead_address):
    done = relaine("actions", "test", "Refund", '{"order": "A/1"}')

    assert done.code == 0 and f"POST {dead_address}/orders/A%2F1\n" in done.out
    assert "Bearer ${SHOP_KEY}" in done.out and '{"amount":5}' in done.out
    assert "paid\\u{001B}[2J" in done.out and "\x1b" not in done.out
    assert "sk-93f1c2" not in done.out and "typed-in-secret" not in done.out


def test_it_runs_nothing_and_stores_nothing(relaine):
    wipe = json.loads(relaine("actions", "test", "wipe", '{"file": "shop.db"}', "--json").out)

    assert (wipe["runner"], wipe["outgoing"], wipe["preview"]) == ("command", "rm shop.db", {})
    with closing(sqlite3.connect("shop.db")) as shop:
        shop.executescript("create table customers (plan); insert into customers values ('free')")
        done = relaine("actions", "test", "set_plan")
        assert done.code == 0 and "update customers set plan" in done.out
        assert shop.execute("select plan from customers").fetchall() == [("free",)]
    assert sorted(path.name for path in Path().iterdir()) == ["relaine.toml", "shop.db"]


@pytest.mark.parametrize(
    ("typed", "code", "told"),
    [
        (["wipe", "{“file”:", "“a”}"], 0, "had curly quotes"),
        (["wipe", "{‘file’: ‘a’}"], 2, "it has curly quotes"),
        (["wipe", "{file: a}"], 2, "the shell may have removed its quotes"),
        (["refund", '{"order": ".."}'], 2, "The order goes into a URL"),
        (["refnud"], 2, "declares no action refnud. Try refund."),
        (["set_plan"], 2, "no such table: customers"),
        (["other"], 2, "uses ${UNSET}, which is not set"),
    ],
)
def test_what_is_wrong_with_a_call_is_named(relaine, typed, code, told):
    done = relaine("actions", "test", *typed)
    assert done.code == code and told in done.err


@pytest.mark.parametrize("slip", ["writeonly", "write_only"])
def test_a_slip_that_would_leave_a_secret_in_the_open_is_a_mistake(relaine, slip):
    Path("relaine.toml").write_text(f"[actions.log_in]\nparams.properties.pin = {{ {slip} = true }}")
    done = relaine("actions", "test", "log_in")
    assert done.code == 2 and "line 2" in done.err and f'"{slip}" hides nothing' in done.err

    Path("relaine.toml").write_text(f"[actions.log_in]\nparams.properties.{slip} = {{}}")
    assert relaine("actions", "test", "log_in").code == 0


async def test_doctor_tries_each_declaration_and_names_the_line_of_a_fault():
    await check_actions(load_rulebook(None).config, Path("relaine.toml"), findings := Findings())

    expected = [
        ("ok", "actions.refund has SHOP_KEY."),
        ("ok", "actions.refund (http) is sound."),
        ("ok", "actions.wipe (command) is sound."),
        ("failed", "relaine.toml, line 12: actions.set_plan.database: no such table: customers"),
        ("failed", "relaine.toml, line 16: actions.other uses ${UNSET}"),
        ("warning", "actions.relaine.ask: Names that begin with relaine. are kept"),
    ]
    assert [
        (it.status, it.message[: len(start)]) for it, (_, start) in zip(findings, expected, strict=True)
    ] == expected
