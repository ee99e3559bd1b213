"""The rules in force decide what may still run and who may settle it, and the log keeps what they were."""

import asyncio
import json
import re
from contextlib import suppress
from pathlib import Path

import pytest

from relaine_bot.client import NoResult
from relaine_bot.workspace import ADA, BEN, CHLOE, DEV
from tests.support.agents import staged
from tests.support.seeing import among, home_of, offered

WORKSPACE = """
[workspace]
approvals_channel = "#approvals"
audit_channel = "#relaine-audit"
auditors = ["@compliance"]
"""
ALLOW, DENY = 'effect = "allow"', 'effect = "deny"'
FINANCE, LEADS = 'approvers = ["@finance"]', 'approvers = ["@finance-leads"]'


def rulebook(**rules):
    """One rule for each action that is not given None."""
    return WORKSPACE + "".join(
        f'[[rules]]\naction = "{name}"\n{rule}\n' for name, rule in rules.items() if rule
    )


# An action's rule when it is approved, its rule when it is claimed, and whether it then runs.
CHANGES = {
    "allowed_then_denied": (ALLOW, DENY, False),
    "allowed_then_reviewed": (ALLOW, FINANCE, False),
    "allowed_then_out_of_bounds": (ALLOW, f'{ALLOW}\nwhen = "params.amount < 10"', False),
    "allowed_and_still_in_bounds": (ALLOW, f'{ALLOW}\nwhen = "params.amount < 100"', True),
    "approved_then_denied": (FINANCE, DENY, False),
    "approved_then_without_a_rule": (FINANCE, None, False),
    "approved_then_allowed": (FINANCE, ALLOW, True),
    "approved_then_for_others": (FINANCE, LEADS, True),
}


@pytest.mark.parametrize("taken_up", ["while running", "at a restart"])
async def test_the_claim_asks_the_rules_again(idle_bot, monkeypatch, taken_up):
    then, now, runs = ({name: row[column] for name, row in CHANGES.items()} for column in range(3))
    async with staged(idle_bot, monkeypatch, rulebook(**then)) as scene:
        agent, ran = scene.agent, []
        calls = await agent.propose_batch(
            "All", [{"action": name, "params": {"amount": 50}} for name in then]
        )
        await scene.approved(calls[-1])
        assert {(await agent.get(call)).status for call in calls} == {"approved"}

        idle_bot.config.write_text(rulebook(**now))
        await (idle_bot.reload() if taken_up == "while running" else scene.restart())
        for call in calls:
            with suppress(NoResult):
                await agent.run(call, lambda params, call=call: ran.append(call.action), timeout=10)

        assert ran == [name for name in runs if runs[name]]
        stopped = [await agent.get(call) for call in calls if not runs[call.action]]
        assert {(call.status, call.reason_code) for call in stopped} == {("stale", "rules_changed")}


async def test_only_an_auditor_settles_a_doubt_that_the_rules_now_deny(idle_bot, monkeypatch):
    bot = idle_bot
    async with staged(bot, monkeypatch, rulebook(export=ALLOW, pay=FINANCE, read=ALLOW)) as scene:
        agent, cards = scene.agent, {}
        export, pay, read = [await agent.propose(name) for name in ("export", "pay", "read")]
        await scene.approved(pay)
        for call in (export, pay, read):
            await agent.report(await agent.claim(call), ok=None)
            cards[call.id] = await bot.shows(await scene.card(call), "In doubt")

        bot.config.write_text(rulebook(export=DENY, pay=DENY, read=ALLOW))
        await bot.reload()

        for call in (export, pay):
            for member in (ADA, BEN):
                await bot.ws.click(member, cards[call.id], "It happened")
            assert (await agent.get(call)).status == "in_doubt"
            assert "It happened" not in offered(await home_of(bot, CHLOE), call.id)
            assert "It happened" in offered(await home_of(bot, DEV), call.id)
            await bot.ws.click(DEV, cards[call.id], "It did not happen")
            assert (await agent.get(call)).reason_code == "did_not_happen"
        await bot.ws.click(ADA, cards[read.id], "It happened")
        assert (await agent.get(read)).status == "succeeded"


async def written(bot, *commands):
    """What each command writes to its last argument."""
    for finished in await asyncio.gather(
        *(bot.cli(*words[:-1], "--output", words[-1]) for words in commands)
    ):
        assert finished.code == 0, finished
    return [Path(words[-1]).read_bytes().decode(errors="replace") for words in commands]


def lines_of(export):
    return [json.loads(line) for line in export.splitlines()]


async def test_an_auditor_can_read_the_rule_of_a_decision_after_the_rules_have_changed(idle_bot, monkeypatch):
    def edition(number):
        return rulebook(
            pay=f'{FINANCE}\nwhen = "params.amount != 710{number}"',
            read=f'{ALLOW}\nwhen = "params.amount != 720{number}"',
        )

    bot = idle_bot
    async with staged(bot, monkeypatch, edition(1)) as scene:
        paid = await scene.approved(await scene.agent.propose("pay", {"amount": 5}))
        read = await scene.agent.propose("read", {"amount": 5})
        for number in (2, 3):
            bot.config.write_text(edition(number))
            await bot.reload()
        later = await scene.agent.propose("read", {"amount": 6})

        conditions = ["params.amount != 7101", "params.amount != 7201"]
        whole, page, one = await written(
            bot, ["export", "all.jsonl"], ["export", "all.html"], ["export", paid.id, "one.jsonl"]
        )
        assert among(conditions, whole) == among(conditions, page) == conditions
        assert conditions[0] in one
        for call, condition in zip((paid, read), conditions, strict=True):
            assert condition in (await bot.ask(f"show {call.id}", DEV)).text

    links = [line["link"] for line in lines_of(whole) if "link" in line]
    under = {
        link["proposal_id"]: link["statement"].get("rulebook")
        for link in links
        if link["step"] in ("review", "rule")
    }
    assert under[paid.id] == under[read.id] != under[later.id]
    assert all(re.fullmatch("[0-9a-f]{64}", value) for value in under.values())


async def test_a_secret_written_in_the_file_is_not_kept_or_told_with_the_rules(idle_bot, monkeypatch):
    def with_token(token, url):
        action = f'[actions.notify]\nurl = "{url}/notify"\nheaders = {{ Authorization = "Bearer {token}" }}\n'
        return rulebook(notify=f'{ALLOW}\nwhen = "size(params) != 7301"') + action

    bot, tokens = idle_bot, ["sk-first-Zq7x", "sk-second-Wm4y"]
    async with staged(bot, monkeypatch, with_token(tokens[0], "PROVIDER")) as scene:
        first = await scene.agent.wait(await scene.agent.propose("notify", {"n": 1}))
        bot.config.write_text(with_token(tokens[1], scene.provider.url))
        await bot.reload()
        await scene.agent.wait(await scene.agent.propose("notify", {"n": 2}))
        assert among(tokens, str([headers for _, headers, _ in scene.provider.bills])) == tokens
        await bot.ask(f"show {first.id}", DEV)
        await bot.ask(f"export {first.id}", DEV)
        await bot.hears(DEV, "is in your messages")
        await bot.settled()

        # A backup is every row of the database, on either engine.
        whole, backup = await written(bot, ["export", "all.jsonl"], ["backup", "backup.db"])

    stored = [path.read_bytes() for path in bot.data.rglob("*") if path.is_file()]
    in_slack = [[call.args for call in bot.ws.calls], [file.content for file in bot.ws.files.values()]]
    assert [among(tokens, str(place)) for place in (whole, backup, stored, in_slack)] == [[]] * 4
    assert "size(params) != 7301" in whole


async def test_an_export_can_still_be_written_in_the_released_format(idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch, rulebook(pay=FINANCE)) as scene:
        # An agent that names no format gets calls in the first, which have no salt.
        asked = await scene.agent.post("proposals", {"action": "pay"})
        await scene.approved(await scene.agent.get(asked.json()["id"]))
        [export] = await written(idle_bot, ["export", "--format", "v1", "old.jsonl"])

    header, *entries, ending = lines_of(export)
    assert header["format"] == "relaine/evidence/v1"
    assert (set(header), set(ending)) == ({"format", "scope", "trust"}, {"checkpoint"})
    assert set().union(*entries) <= {"event", "hash", "more", "link", "payload", "signature"}
    assert len(entries) == scene.count("audit_events")
    assert (await idle_bot.cli("verify", "old.jsonl")).code == 0
