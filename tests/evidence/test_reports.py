"""`relaine report`, as an operator makes one and a finance lead reads it."""

import asyncio
import csv
import json
import re
import shutil
from datetime import UTC, datetime, timedelta
from html import unescape
from pathlib import Path

import pytest

from relaine_bot.actions.undeclared import Stated
from relaine_bot.domain import Money
from relaine_bot.gate.asking.agents import Call
from relaine_bot.gate.deciding.votes import Votes
from relaine_bot.settings import Settings
from relaine_bot.workspace import ADA, APPROVALS, BEN, CHLOE, DEV, FINANCE_PRIVATE
from tests.support.bot import id_of
from tests.support.databases import SqliteDatabase
from tests.support.gate import started
from tests.support.history import click

AUDITOR = ("--for", "auditor")
HOSTILE = '=1+1 <script>alert(1)</script></svg> "x"'


def words(name):
    text = re.sub(r"<(style|svg).*?</\1>", "", Path(name).read_text(), flags=re.S)
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", text)).split())


def rows(name):
    return {row["id"]: row for row in json.loads(Path(name).read_text())["proposals"]}


def test_each_proposal_has_one_row_that_says_who_asked_and_who_decided(settings, history, relaine):
    for name in ("r.json", "r.csv"):
        assert relaine("report", *AUDITOR, "-o", name).code == 0
    found = rows("r.json")

    def said(name, *columns):
        return [found[history.ids[name]][column] for column in columns]

    assert len(found) == json.loads(relaine("verify", "--json").out)["proposals"]
    assert said("bought", "asked_by", "decided_by", "outcome", "spent", "currency", "rule") == [
        *("agent:studio", f"person:{BEN} person:{CHLOE}", "succeeded", "0.90", "USD", "Rule 1")
    ]
    assert said("open", "decision", "outcome", "cost", "spent") == [None, "pending", "0.90", None]
    assert said("rejected", "decision", "remark") == ["rejected", "Not before Monday."]
    assert said("edited", "decision", "decided_by") == ["edited", f"person:{BEN}"]
    assert said("edit", "replaces") == [history.ids["edited"]]
    assert said("denied", "decision", "seconds_to_decide") == ["denied", None]
    assert ADA in [row["on_behalf_of"] for row in found.values()]
    with Path("r.csv").open(encoding="utf-8-sig", newline="") as file:
        as_text = [{key: "" if it is None else str(it) for key, it in row.items()} for row in found.values()]
        assert list(csv.DictReader(file)) == as_text


def test_a_grants_uses_are_its_givers_and_are_not_counted_as_clicks(settings, relaine):
    relaine("report", *AUDITOR, "-o", "r.json")
    given, *uses = (row for row in rows("r.json").values() if row["grant"])

    assert given["decision"] == "approved" and {row["grant"] for row in uses} == {given["grant"]}
    assert [(row["decision"], row["decided_by"], row["seconds_to_decide"]) for row in uses] == [
        ("granted", f"person:{BEN}", None)
    ] * 2
    # Even where the period begins after it was given.
    assert relaine("report", *AUDITOR, "--since", uses[1]["asked_at"], "-o", "r.html").code == 0
    assert f"write_log used 1 time, of 2 allowed Given by {BEN} to studio, then revoked." in words("r.html")


def test_a_damaged_proposal_is_marked_and_counts_for_nothing(settings, history, relaine):
    bought, database = history.ids["bought"], SqliteDatabase(settings.database_path)
    database.tamper(
        f"UPDATE payloads SET body = replace(body, '0.90', '9.90') WHERE proposal_id = '{bought}'"
    )

    assert [relaine("report", *AUDITOR, "-o", name).code for name in ("r.json", "r.html")] == [1, 1]

    assert {key for key, value in rows("r.json")[bought].items() if value} == {"id", "outcome", "fault"}
    assert "The record of 1 proposal is damaged" in words("r.html") and "0.90 USD spent" in words("r.html")
    assert "9.90" not in words("r.html") and "1.80" not in words("r.html")
    # Nothing that verifies says that it was public.
    assert "Damaged proposals: 1" in relaine("report", "--for", APPROVALS, "-o", "r.json").err
    assert bought not in rows("r.json")

    database.tamper("DELETE FROM audit_events WHERE kind = 'reminder'")
    assert [relaine("report", *AUDITOR, "-o", name).code for name in ("r.csv", "r.html")] == [1, 1]
    assert "Do not rely on these figures" in words("r.html")
    assert "audit log" in Path("r.csv").read_text().splitlines()[-1]


def test_a_mistake_writes_nothing_and_an_empty_period_says_so(settings, relaine):
    mistakes = {
        ("-o", "r.xlsx"): "End it in .html, .csv or .json",
        ("-o", "r.html"): "Set SLACK_BOT_TOKEN",
        ("-o", "r.html", "--for", "boss"): "names no reader",
        ("-o", "r.html", "--since", "31/03"): "not a real date",
    }
    for arguments, said in mistakes.items():
        refused = relaine("report", *arguments)
        assert refused.code == 2 and said in refused.err and not list(Path().glob("r.*"))
    for period in (("--since", "9000-01-01"), ("--since", "0001-01-01", "--until", "2001-01-01")):
        assert [relaine("report", *AUDITOR, *period, "-o", it).code for it in ("r.html", "r.json")] == [0, 0]
        assert "Nothing was asked for" in words("r.html") and rows("r.json") == {}


async def test_a_private_proposal_is_only_in_the_report_of_a_reader_who_may_see_it(bot, ws):
    bot.config.write_text(
        f'[workspace]\nauditors = ["@compliance"]\n[[rules]]\naction = "*"\napprovers = ["{BEN}"]'
    )
    await bot.reload()
    public = id_of(await bot.propose())
    private = id_of(await bot.propose('add "Plan the layoffs"', CHLOE, FINANCE_PRIVATE))
    sent_to_ben = id_of(await bot.propose('add "A raise"', ADA, ws.dm(ADA)))
    readers = {
        (): [public],
        ("--for", ADA): [public, sent_to_ben],
        ("--for", BEN): [public, private, sent_to_ben],
        ("--for", DEV): [public, private, sent_to_ben],
        ("--for", "#finance-private"): [private],
    }
    for reader, seen in readers.items():
        made = await bot.cli("report", *reader, "-o", Path("r.json").resolve())
        assert list(rows("r.json")) == seen and f"left out as private: {3 - len(seen)}" in made.out

    await bot.cli("report", "-o", Path("r.csv").resolve())
    *_, last = csv.DictReader(Path("r.csv").read_text("utf-8-sig").splitlines())
    assert (last["id"], last["outcome"]) == ("", "left_out") and "2 proposals" in last["detail"]

    ws.users[ADA].real_name = HOSTILE
    await bot.cli("report", "-o", Path("r.html").resolve())
    assert "any full member of the workspace. Left out of every figure: 2 proposals" in words("r.html")
    assert HOSTILE in words("r.html") and "Chloé" not in words("r.html") and private not in words("r.html")


MONTH = f"""
[workspace]
approvals_channel = "#approvals"

[[budgets]]
action = "render"
limit = "10 USD"
per = "month"

[[rules]]
action = "restart"
approvers = ["{BEN}"]

[[rules]]
action = "deploy"
approvers = ["{BEN}"]

[[rules]]
action = "mail"
approvers = ["{BEN}"]

[[rules]]
action = "*"
approvers = ["{BEN}"]
"""


@pytest.fixture
def month(tmp_path):
    now = datetime(2026, 3, 2, tzinfo=UTC)

    async def decide(desk, call, seconds, choice="approve"):
        nonlocal now
        [proposal] = await desk.gate.agent_requests.propose(desk.agent, [call], None)
        now += timedelta(seconds=seconds)
        votes = Votes(desk.ledger, desk.gate.access, desk.gate.clicks)
        await votes.vote(click(BEN, proposal.reference), choice, reason=HOSTILE)
        if call.stated.cost and choice == "approve":
            await desk.claim(proposal)
            await desk.gate.agent_runs.report(desk.agent, proposal.id, ok=True, output=None)

    def purchase(action, cost):
        return Call(action, {}, stated=Stated(Money.parse(cost), cost))

    async def live():
        nonlocal now
        async with started(Settings(data_dir=tmp_path / "data"), MONTH, lambda: now) as desk:
            await decide(desk, purchase("render", "4 USD"), 60)
            now += timedelta(days=14)
            await decide(desk, purchase("render", "2.50 USD"), 60)
            await decide(desk, purchase("translate", "1200 EUR"), 60)
            await decide(desk, purchase("translate", "77 EUR"), 60, "reject")
            for number in range(10):
                await decide(desk, Call("restart", {"n": number}), 3)
                await decide(desk, Call("deploy", {"n": number}), 3 if number > 1 else 120)
                await decide(desk, Call("mail", {"n": number}), 3, "approve" if number else "reject")
            now += timedelta(days=20)
            await decide(desk, purchase("render", "9 USD"), 60)

    asyncio.run(live())


def test_the_summary_keeps_currencies_apart_and_points_out_a_rule_that_nobody_reads(month, relaine):
    for name in ("r.html", "r.csv"):
        relaine("report", *AUDITOR, "--since", "2026-03-15", "--until", "2026-03-31", "-o", name)
    page, markup = words("r.html"), Path("r.html").read_text()

    assert "Approvals, 15 Mar 2026 to 31 Mar 2026" in page and "33 asked for" in page
    assert "1,200.00 EUR 2.50 USD spent" in page
    # A budget counts its whole month.
    assert "Used: 6.50 USD (65%), in March 2026." in page
    assert re.findall(r"Rule \d \( \w+ \): all \d+ cards", page) == ["Rule 1 ( restart ): all 10 cards"]
    assert "3 s median time to decide 9 in 10 within 1 min" in page and "Under 15 s 28 (85%)" in page
    assert f"{BEN} 31 yes, 2 no" in page and "mail 1 of 10 (10%) translate 1 of 2 (50%)" in page

    assert HOSTILE in page and not re.search(r"<script|<link|<img|src=|href=|url\((?!#)", markup)
    assert "\"'=1+1 <script>" in Path("r.csv").read_text()


def test_the_demos_report_asks_the_demos_own_workspace(history, relaine):
    shutil.copytree(history.folder / "data", Settings.load(demo=True).data_dir)

    assert relaine("report", "--demo", "-o", "r.html").code == 0
    assert "Approved by Ben Sample, Chloé Exemple" in words("r.html")
