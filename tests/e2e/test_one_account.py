"""Every surface agrees on who asked, who edited which values, who voted how, and under which rule."""

import csv
import json
import re
from datetime import timedelta
from html import unescape
from io import BytesIO, StringIO
from pathlib import Path

from relaine_bot.operations.export_check import check_export
from relaine_bot.workspace import BEN, CHLOE, DEV
from tests.support.agents import staged
from tests.support.bot import CONFIG, id_of
from tests.support.forms import opened, submitted

RULES = f"""{CONFIG}approvals_channel = "#approvals"
[[rules]]
action = "create_task"
approvers = ["@finance", "@finance-leads"]
quorum = 2
self_approval = true
[[rules]]
action = "update_task"
approvers = ["@finance"]
quorum = 2
"""
MAKING = (
    'Rule 1: action = "create_task", approvers = ["@finance", "@finance-leads"], quorum = 2, '
    "self_approval = true"
)
CHANGING = 'Rule 2: action = "update_task", approvers = ["@finance"], quorum = 2'
VERBS = {"asked": "Asked", "edited it": "Edited", "proposed it again": "Proposed again"}
VERBS |= {"approved": "Approved", "rejected": "Rejected"}
RELEASED_COLUMNS = """position at kind proposal_id action status reason actor actor_name task_id cost
fingerprint payload fault hash"""


async def lived_through(scene):
    """Returns the account, oldest first: a proposal, who, what, a remark, and a rule or values."""
    bot = scene.bot
    first = await scene.card(await scene.agent.propose("create_task", {"title": "Pay 100"}))
    await bot.click(BEN, first, "Approve")
    edit = await submitted(bot, CHLOE, await opened(bot, CHLOE, first, "Edit"), {"title": "Pay 90"})
    bot.ahead = timedelta(hours=25)
    await scene.restart()
    c = id_of(await bot.click(DEV, await bot.shows(edit, "Propose again"), "Propose again"))
    renewal = await bot.ws.until(lambda: bot.card(c))
    await bot.click(DEV, renewal, "Approve")
    await bot.approve(renewal, CHLOE)
    change = await scene.card(await scene.agent.propose("update_task", {"task_id": 1, "status": "done"}))
    await bot.click(BEN, change, "Approve")
    await bot.click(CHLOE, change, "Reject")
    await bot.settled()
    a, b, d = map(id_of, (first, edit, change))
    return [
        (a, "video", "asked", "", ""),
        (a, BEN, "approved", "Approval 1 of 2, under rule 1.", MAKING),
        (a, CHLOE, "edited it", f"Replaced by {b}, which starts with no votes.", "title: Pay 100 → Pay 90"),
        (c, DEV, "proposed it again", f"It follows {b}.", ""),
        (c, DEV, "approved", "Approval 1 of 2, on their own renewal, under rule 1.", MAKING),
        (c, CHLOE, "approved", "Approval 2 of 2, as one of its requesters, under rule 1.", MAKING),
        (d, "video", "asked", "", ""),
        (d, BEN, "approved", "Approval 1 of 2, under rule 2.", CHANGING),
        (d, CHLOE, "rejected", "Under rule 2.", CHANGING),
    ]


def in_rows(rows):
    def values(changes):
        changes = json.loads(changes) if isinstance(changes, str) else changes
        return "".join(f"{name}: {it['before']} → {it['after']}" for name, it in changes.items())

    return [
        (
            row["proposal_id"],
            row["actor"].partition(":")[2],
            row["deed"],
            row["detail"] or "",
            row["rule"] or values(row["changes"] or {}),
        )
        for row in sorted(rows, key=lambda row: int(row["position"]))
        if row["deed"] in VERBS
    ]


def in_slack(text):
    line = r"(P-\w{8})  (?:#1  )?(?:<@|The agent )(\w+)>? (" + "|".join(VERBS) + r")\.? ?(.*?)$(?:\n(\w.*))?"
    found, rules = [], {}
    for name, who, verb, remark, under in re.findall(line, re.sub(r"[`*]", "", text), re.MULTILINE):
        if rule := re.search(r"rule \d", remark):
            # A rule is written out the first time that a page names it.
            under = rules.setdefault(rule[0], under)
        elif verb == "edited it":
            under = under.replace("Title", "title").replace("  ", " ")
        else:
            under = ""
        found.append((name, who, verb, remark, under))
    return found


def in_page(html):
    def text(pattern, markup):
        found = re.search(pattern, markup, re.DOTALL)
        return unescape(re.sub(r"<.*?>", "", found[1].replace("</dt>", ": "))) if found else ""

    verbs, found = {f"{shown} by": verb for verb, shown in VERBS.items()}, {}
    for name, article in re.findall(r'<article id="(P-\w{8})">(.*?)</article>', html, re.DOTALL):
        for step in re.findall(r"<li .*?</li>", article, re.DOTALL):
            if verb := verbs.get(text(r"<b>(.*?)</b>", step)):
                under = text(r'<p class="rule">(.*?)</p>', step) or text(r"<dl>(.*?)</dl>", step)
                line = name, text(r"<code>(.*?)</code>", step), verb, text(r"<p>(.*?)</p>", step), under
                found[int(text(r"Event (\d+)", step))] = line
    return [found[position] for position in sorted(found)]


def signed_in(export):
    """From the signed links alone, which hold no sentences."""
    lines = [json.loads(line) for line in export.splitlines()]
    for link, payload in ((line["link"], line["payload"]) for line in lines if "link" in line):
        verb = {
            "request": "proposed it again"
            if "renews" in payload
            else "supersedes" not in payload and "asked",
            "supersede": "edited it",
            "review": "approved" if payload.get("decision") == "approve" else "rejected",
        }.get(link["step"])
        if verb:
            yield link["proposal_id"], link["actor"]["id"], verb


async def test_slack_the_terminal_the_api_and_every_export_agree(idle_bot, monkeypatch):
    bot = idle_bot
    async with staged(bot, monkeypatch, RULES) as scene:
        account = await lived_through(scene)
        making, ids = account[:6], list(dict.fromkeys(line[0] for line in account))

        async def told(lookup):
            return in_slack((await bot.ask(lookup, DEV)).text)

        assert await told("audit task 1") == account[::-1]
        assert await told("show task 1") == making
        for name in ids[:2]:
            assert await told(f"show {name}") == (await told(f"audit {name}"))[::-1] == making
        assert in_rows(json.loads((await bot.cli("audit", "task", "1", "--json")).out)) == account

        # Only an auditor is given a rule's text.
        named = [(*line[:4], line[4].partition(": action")[0]) for line in account]
        for query, expected in (({}, named), ({"proposal_id": ids[1]}, named[:6])):
            assert (
                in_rows((await scene.agent.http.get("/v1/audit", params=query)).json()["events"]) == expected
            )

        await bot.ask("export #1", DEV)
        await bot.hears(DEV, "is in your messages")
        lines, page = bot.ws.files.values()
        assert in_page(page.content.decode()) == account
        assert (lines.name, list(signed_in(lines.content))) == ("task-1.jsonl", [it[:3] for it in account])
        trust = bot.running.gate.ledger.writer.verified.trust
        assert check_export(BytesIO(lines.content), trust).faults == []
        assert "no task #2" in (await bot.ask("export #2", DEV)).text

        assert (await bot.cli("export", ids[1], "-o", "line.csv")).code == 0
        table = csv.DictReader(StringIO(Path("line.csv").read_text("utf-8-sig")))
        assert in_rows(table) == making and table.fieldnames[:15] == RELEASED_COLUMNS.split()
