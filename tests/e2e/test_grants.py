"""Approve similar covers like calls for a time and a count, and nothing else."""

import asyncio
import json
import re
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import timedelta
from io import BytesIO
from pathlib import Path
from unittest.mock import AsyncMock

import pytest

from relaine_bot.app import running
from relaine_bot.built_in import parse_rulebook
from relaine_bot.cli.backups import back_up, restore
from relaine_bot.client import Refused
from relaine_bot.domain.grants import Grant
from relaine_bot.domain.pauses import Pause
from relaine_bot.domain.people import DirectoryUnavailable
from relaine_bot.errors import InvalidInput, SettingsError
from relaine_bot.evidence import OPERATOR
from relaine_bot.evidence.export_format import Scope
from relaine_bot.evidence.keyring import Keyring
from relaine_bot.gate import pausing
from relaine_bot.gate.asking import freezing
from relaine_bot.gate.running import steps
from relaine_bot.ledger.grants import Standing
from relaine_bot.operations.export_check import check_export
from relaine_bot.settings import Settings
from relaine_bot.workspace import ADA, APPROVALS, BEN, CHLOE, FINANCE_PRIVATE
from tests.doors.test_hooks import before, hook, pending
from tests.e2e.test_bursts import pings
from tests.evidence.test_format import read
from tests.support.agents import Agent, staged
from tests.support.bot import labels
from tests.support.history import exported

EXAMPLE = Path(__file__).parents[2] / "examples" / "forty-writes"
CONFIG = """
[workspace]
approvals_channel = "#approvals"

[privacy]
hide = ["password"]

[[rules]]
action = "write"
when = "has(params.force)"
approvers = ["@finance"]

[[rules]]
action = "*"
approvers = ["@finance"]
grant = { max = "1h", calls = 5, same = ["path"] }

[actions.send]
url = "PROVIDER/send"
"""


@pytest.fixture
async def scene(idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch, CONFIG) as scene:
        yield scene


async def write(scene, line, action="write", agent=None, **options):
    return await (agent or scene.agent).propose(action, {"path": 1, "line": line}, **options)


async def form_of(scene, proposal, user=BEN):
    earlier = scene.ws.modal(user)
    await scene.click(proposal, "Approve similar", user)
    return await scene.ws.until(lambda: (form := scene.ws.modal(user)) != earlier and form)


async def give(scene, proposal=None, user=BEN, **bounds):
    """Returns the tally."""
    proposal = proposal or await write(scene, "first")
    answer = await scene.ws.submit(user, await form_of(scene, proposal, user), bounds)
    assert "gave the grant" in answer.text
    return await scene.ws.until(lambda: scene.bot.card(f"G{proposal.id[1:]}"))


async def is_stopped(scene, proposal):
    with pytest.raises(Refused):
        await scene.agent.claim(proposal)
    return (await scene.agent.get(proposal)).reason_code


async def export_of(bot, scope=None, form="jsonl"):
    return await exported(Settings(**bot.settings), scope or Scope(), form)


def marked(propose):
    def step(*arguments):
        for move in propose(*arguments):
            yield replace(move, statement=move.statement | {"own_vote": True})

    return step


def faults_in(export, bot):
    return [str(fault) for fault in check_export(BytesIO(export), Keyring(bot.data / "keys").trust).faults]


@pytest.mark.sqlite
async def test_forty_writes_take_one_ping_and_one_decision(idle_bot, monkeypatch, tmp_path):
    bot, ws, files = idle_bot, idle_bot.ws, tmp_path / "files"
    async with staged(bot, monkeypatch, (EXAMPLE / "relaine.toml").read_text()) as scene:
        agent = await bot.spawn(str(files), program=("-u", str(EXAMPLE / "agent.py")))
        await agent.stdout.readline()
        first, *others = await scene.waiting(5)
        await scene.card(others[-1])
        assert "also approves 4 cards" in (await form_of(scene, first)).text.replace("*", "")
        pinged = len(pings(ws))
        tally = await give(scene, first)
        await agent.stdout.readuntil(b"so it asks.")
        await bot.shows(tally, "39 of 50")
        [outside] = await scene.waiting()
        await scene.card(outside)
        assert len(ws.messages(APPROVALS)) == 5 + 1 + 1
        assert pinged == 1
        await scene.click(outside, "Reject")
        assert (await agent.communicate()) == (b"\nsettings/site.txt was not written: it is rejected.\n", b"")
        assert len(list(files.glob("*/*"))) == 40
        await bot.cli("report", "-o", report := tmp_path / "report.csv")
        assert "use 39 of a grant that Ben Sample gave" in report.read_text("utf-8")

        whole, trust = await export_of(bot), Keyring(bot.data / "keys").trust
        links = [entry["link"] for entry in map(json.loads, whole.splitlines()) if "link" in entry]
        [given, *uses] = [link["statement"] for link in links if "grant" in link["statement"]]
        assert given["grant"]["calls"] == 50 and [use["use"] for use in uses] == list(range(1, 40))
        assert "pages" not in json.dumps(links)
        last = bot.events("rule")[-1]
        one, period = Scope(proposal_id=last["proposal_id"]), Scope(since=last["at"])
        for export in (whole, await export_of(bot, one), await export_of(bot, period)):
            assert faults_in(export, bot) == [] and {first.id, one.proposal_id} <= set(read(export, trust))
        with pytest.raises(InvalidInput, match="which a grant approved"):
            await export_of(bot, one, "v1")
        assert await bot.faults() == []


@pytest.mark.sqlite
async def test_only_like_calls_are_covered(scene):
    agent, bot = scene.agent, scene.bot
    first = await write(scene, "first")
    await give(scene, first)
    at_once = {"note": "", "timeout_seconds": 60, "ask_nobody": True}
    covered, _ = await agent.propose_and_claim("write", {"path": 1, "password": "hunter22"}, **at_once)
    assert (covered.status, covered.approved_by) == ("executing", [BEN])
    with pytest.raises(Refused, match="ask_nobody"):
        await agent.propose_and_claim("write", {"path": 2}, **at_once)
    await agent.report(covered, ok=True)

    unlike = [{"path": 1.0}, {"path": True}, {"path": "1"}, {"path": None}, {"path": 1, "force": True}]
    asked = [await agent.propose("write", params) for params in unlike]
    asked += [await write(scene, 1, "erase"), await write(scene, 2, agent=await scene.add_agent("other"))]
    asked += [await write(scene, 3, on_behalf_of=BEN)]
    asked += [await agent.report_findings(covered, "Wrong", retry={"path": 1, "line": "again"})]
    never = [await agent.propose("write", params) for params in ({}, {"path": {"password": "hunter22"}})]
    never += [await write(scene, 4, cost="1 USD", subject="a page")]
    assert {proposal.status for proposal in asked + never} == {"pending"}
    for proposal in never:
        assert "Approve similar" not in labels(await scene.card(proposal))

    await scene.fill_in(asked[0], "Edit", {"form:why": "Better.", "path": "1"}, CHLOE)
    edit = await agent.get((await agent.get(asked[0])).superseded_by)
    assert (edit.status, edit.params) == ("pending", {"path": 1})
    assert "Approve similar" not in labels(await scene.card(edit))

    calls = [{"action": "write", "params": {"path": path, "line": "both"}} for path in (1, 2)]
    assert [it.status for it in await agent.propose_batch("Two", calls)] == ["approved", "pending"]
    assert (await write(scene, 5, on_behalf_of=ADA)).status == "approved"
    told = (await bot.ask(f"show {covered.id}", ADA)).text
    assert f"the grant `G{first.id[1:]}`" in told
    assert f"use 1 of a grant that <@{BEN}> gave" in told
    assert await bot.faults() == []


@pytest.mark.sqlite
async def test_waiting_cards_are_approved_oldest_first_and_counted(scene):
    agent, bot, ws = scene.agent, scene.bot, scene.ws
    first = await write(scene, "first")
    # The released client could not read the chain of a card that a grant approved.
    released = (await agent.post("proposals", {"action": "write", "params": {"path": 1}})).json()
    calls = [{"action": "write", "params": {"path": 1, "line": line}} for line in "ab"]
    waiting = [*await agent.propose_batch("Two", calls), await write(scene, "c")]

    form = await form_of(scene, first)
    assert "also approves 3 cards" in form.text.replace("*", "")
    await scene.click(first, "Approve similar", ADA)
    await bot.hears(ADA, "not among those who may decide")
    with pytest.MonkeyPatch.context() as patch:
        # Slack's client holds the bounds too, and Relaine must not rely on it.
        patch.setattr("relaine_bot.workspace.forms._complaint", lambda *_: None)
        for wrong in ({"calls": "6"}, {"minutes": "61"}, {"calls": "0"}, {"calls": "1.5"}):
            await ws.submit(BEN, ws.modal(BEN), wrong)
            [(field, problem)] = ws.modal(BEN).errors.items()
            assert field in wrong and "whole number from 1 to" in problem
    assert bot.events("review") == []

    tally = await give(scene, first, calls="2")
    await bot.shows(tally, "Used up")
    statuses = [bot.status(name) for name in (*(it.id for it in waiting), released["id"])]
    assert statuses == ["approved", "approved", "pending", "pending"]
    await bot.shows(await scene.card(waiting[2]), "Approve")
    body = {"fingerprint": waiting[0].fingerprint}
    assert "needs v2" in (await agent.post(f"proposals/{waiting[0].id}/claim", body)).text
    assert (await agent.claim(waiting[0])).approved_by == [BEN]
    await ws.until(
        lambda: any(waiting[0].batch in m.text and "the grant" in m.text for m in ws.messages(APPROVALS))
    )


@asynccontextmanager
async def replica(scene):
    async with (
        running(Settings(**scene.bot.settings | {"port": 0}), clock=scene.bot.now) as second,
        Agent(f"http://127.0.0.1:{second.port}", scene.agent.token) as agent,
    ):
        yield agent


async def test_the_count_holds_across_a_restart_replicas_and_edited_rows(scene):
    bot = scene.bot
    tally = await give(scene, await write(scene, "first", "send"))
    assert (await scene.agent.wait(await write(scene, "second", "send"))).status == "succeeded"
    await bot.settled()
    await scene.restart()
    async with replica(scene) as other:
        made = await asyncio.gather(*(write(scene, n, "send", (other, scene.agent)[n % 2]) for n in range(8)))
        assert sum(it.status == "pending" for it in made) == 4
        await bot.shows(tally, "5 of 5")
        await bot.settled()
    assert len(scene.provider.bills) == 1 + 5 and await bot.faults() == []

    last = bot.events("rule")[-1]
    for scope in (Scope(proposal_id=last["proposal_id"]), Scope(since=last["at"])):
        assert faults_in(await export_of(bot, scope), bot) == []
    assert (await bot.running.verification.verify(None, last["proposal_id"])).faults == []

    await bot.tamper("UPDATE audit_events SET actor = 'rule:1' WHERE kind = 'rule'")
    assert (await write(scene, "last", "send")).status == "pending"


@pytest.mark.sqlite
async def test_each_ending_stops_new_calls_and_unclaimed_ones(scene):
    bot, ws = scene.bot, scene.ws
    rules, [finance] = bot.config.read_text(), (it for it in ws.groups.values() if it.handle == "finance")

    async def revoke():
        assert "not among those" in (await bot.click(ADA, tally, "Revoke")).text
        await bot.click(CHLOE, tally, "Revoke")

    async def change_the_rule_and_back():
        for text in (rules.replace("calls = 5", "calls = 6"), rules):
            bot.config.write_text(text)
            await bot.reload()

    async def let_time_pass():
        bot.ahead += timedelta(minutes=11)

    async def leave_the_group():
        finance.members.remove(BEN)

    for end, said in (
        (revoke, f"by <@{CHLOE}>"),
        (change_the_rule_and_back, "its rule"),
        (let_time_pass, "time is up"),
        (leave_the_group, "may no longer decide"),
    ):
        action = end.__name__
        tally = await give(scene, await write(scene, "first", action), minutes="10")
        covered = await write(scene, "covered", action)
        assert covered.status == "approved"
        await end()
        assert await is_stopped(scene, covered) == "grant_ended"
        assert (await write(scene, "later", action)).status == "pending"
        assert labels(await bot.shows(tally, said)) == []
    assert "No grant" in (await bot.ask("grants", BEN)).text and await bot.faults() == []


@pytest.mark.sqlite
async def test_a_grant_is_not_used_on_a_giver_whom_slack_cannot_vouch_for(scene):
    await give(scene)
    covered = await write(scene, "covered")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scene.bot.running.gate.access, "is_member", AsyncMock(side_effect=DirectoryUnavailable))
        assert (await write(scene, "meanwhile")).status == "pending"
        refused = await scene.agent.post(
            f"proposals/{covered.id}/claim", {"fingerprint": covered.fingerprint}
        )
        assert refused.status_code == 503
    assert (await scene.agent.claim(covered)).status == "executing"


@pytest.mark.sqlite
async def test_covered_tasks_are_written_at_once(idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch, CONFIG.replace(', same = ["path"]', "")) as scene:
        first, _ = [await scene.agent.propose("create_task", {"title": title}) for title in ("One", "Two")]
        assert "whatever their values" in (await give(scene, first)).text
        assert (await scene.agent.propose("create_task", {"title": "Three"})).status == "succeeded"
        assert len(idle_bot.tasks()) == 3 and await idle_bot.faults() == []


@pytest.mark.sqlite
async def test_the_hook_lets_through_what_a_grant_covers(idle_bot, monkeypatch, tmp_path):
    config = CONFIG.replace('calls = 5, same = ["path"]', "calls = 2")
    async with staged(idle_bot, monkeypatch, config) as scene:
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
        monkeypatch.setenv("RELAINE_TRUST", str(idle_bot.data / "keys" / "trusted.json"))
        first, waited, later, beyond = (before(command=f"touch {name}") for name in "abcd")
        asked, _ = [await pending(scene, event) for event in (first, waited)]
        await give(scene, asked)
        for event in (first, waited, later):
            told = await hook(scene, event)
            assert (told.code, told.out, told.err) == (0, "", "")
        await pending(scene, beyond)


@pytest.mark.sqlite
async def test_a_restore_ends_every_grant(scene, monkeypatch):
    bot = scene.bot
    for name, value in bot.environment().items():
        monkeypatch.setenv(name, value)
    await give(scene)
    assert (await write(scene, "covered")).status == "approved"
    await back_up(Path("backup.db"), demo=False)
    bot.settings["port"] = bot.running.port
    await bot.stop()
    await restore(Path("backup.db"), demo=False)
    await bot.restart()
    assert (await write(scene, "later")).status == "pending" and await bot.faults() == []


@pytest.mark.sqlite
async def test_a_grant_is_seen_by_those_who_see_its_call(idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch, CONFIG.replace("#approvals", "#finance-private")) as scene:
        tally = await give(scene)
        assert tally.channel == FINANCE_PRIVATE
        assert "No grant" in (await idle_bot.ask("grants", ADA)).text
        listed = await idle_bot.ask("autorisations", CHLOE)
        assert re.search(r"path\W+1", listed.text)
        assert "You revoked" in (await idle_bot.click(CHLOE, listed, "Revoke")).text
        assert not (await idle_bot.shows(listed, "No grant")).buttons


@pytest.mark.sqlite
async def test_a_grant_ends_when_its_giver_leaves_the_channel_that_let_them_decide(idle_bot, monkeypatch):
    config = CONFIG.replace("#approvals", "#finance-private").replace('"@finance"', '"*"')
    async with staged(idle_bot, monkeypatch, config) as scene:
        tally = await give(scene)
        covered = await write(scene, "covered")
        assert covered.status == "approved"
        scene.ws.channels[FINANCE_PRIVATE].members.remove(BEN)
        idle_bot.ahead += timedelta(minutes=5)
        assert (await write(scene, "later")).status == "pending"
        assert await is_stopped(scene, covered) == "grant_ended"
        await idle_bot.shows(tally, "may no longer decide")


@pytest.mark.sqlite
async def test_waiting_cards_are_approved_by_the_grant_whose_form_counted_them(scene):
    await give(scene)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scene.bot.running.gate.access, "is_member", AsyncMock(side_effect=DirectoryUnavailable))
        first, waiting = [await write(scene, line) for line in "ab"]
    await give(scene, first, CHLOE)
    assert (await scene.agent.get(waiting)).approved_by == [CHLOE]


@pytest.mark.sqlite
async def test_a_covered_call_is_not_sent_once_its_preview_has_moved(idle_bot, monkeypatch, tmp_path):
    (state := tmp_path / "state").write_text("as it was")
    config = CONFIG + f'preview = {{ command = ["cat", "{state}"] }}\n'
    async with staged(idle_bot, monkeypatch, config) as scene:
        await give(scene, first := await write(scene, "first", "send"))
        for call in (first, await write(scene, "second", "send")):
            assert (await scene.agent.wait(call)).status == "succeeded"
        await pausing.pause(writer := idle_bot.running.gate.ledger.writer, Pause("send"), OPERATOR)
        held = await write(scene, "third", "send")
        assert (held.status, held.reason_code) == ("approved", "paused")
        state.write_text("moved")
        await pausing.resume(writer, None, OPERATOR)
        assert (await scene.agent.wait(held)).status == "stale"
        assert len(scene.provider.bills) == 2 and await idle_bot.faults() == []


@pytest.mark.sqlite
@pytest.mark.parametrize("bound", ["count", "values", "revocation", "retry"])
async def test_every_verifier_finds_a_use_beyond_its_grant(scene, monkeypatch, bound):
    """The gate is made to sign what it should not."""
    bot, path = scene.bot, 2 if bound == "values" else 1
    tally = await give(scene, calls="1")
    with monkeypatch.context() as patch:
        if bound == "values":
            patch.setattr(Grant, "covers", lambda *_: True)
        elif bound == "count":
            await write(scene, "covered")
            patch.setattr(Standing, "left", 1)
        elif bound == "retry":
            # The mark of a retry after findings, which only a vote may approve.
            patch.setattr(freezing, "_propose", marked(freezing._propose))
        beyond = await scene.agent.propose("write", {"path": path})
        if bound == "revocation":
            await bot.click(BEN, tally, "Revoke")
            patch.setattr(steps, "has_lost_its_grant", lambda *_: False)
            await scene.agent.claim(beyond)
    for export in (await export_of(bot), await export_of(bot, Scope(proposal_id=beyond.id))):
        [fault] = faults_in(export, bot)
        assert beyond.id in fault and "beyond what its grant" in fault
        with pytest.raises(AssertionError):
            read(export, Keyring(bot.data / "keys").trust)
    assert "beyond what its grant" in (await bot.ask(f"verify {beyond.id}", ADA)).text


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("grant =", "quorum = 2\ngrant =", "needs quorum = 1"),
        ('approvers = ["@finance"]\ngrant', 'effect = "allow"\ngrant', "remove grant"),
        ('["path"]', '["password"]', "which is hidden"),
        ('"1h"', '"10s"', 'at least "1m"'),
        ("calls = 5", "calls = 0", "calls"),
    ],
)
def test_a_grant_that_could_not_work_is_refused_in_the_file(old, new, problem):
    with pytest.raises(SettingsError, match=problem):
        parse_rulebook(CONFIG.replace(old, new).replace("PROVIDER", "http://127.0.0.1"), None, {})
