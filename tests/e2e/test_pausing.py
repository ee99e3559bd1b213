"""An operator pauses and resumes, from the terminal and from Slack."""

import asyncio
import json
from datetime import timedelta

import pytest

from relaine_bot.client import Refused, StillWaiting
from relaine_bot.domain.pauses import Pause
from relaine_bot.evidence import OPERATOR
from relaine_bot.gate import pausing
from relaine_bot.gate.running.executor import Executor
from relaine_bot.store.proposals import Errand
from relaine_bot.workspace import ADA, APPROVALS, BEN, CHLOE
from tests.support.agents import CONFIG, Agent, hang_up, staged

OPERATED = CONFIG.replace("[workspace]", f'[workspace]\noperators = ["{CHLOE}"]')
RELEASED_USAGE = """
[actions.hold_campaign]
usage = "pause {campaign}"
url = "PROVIDER/hold"
params = { type = "object", properties = { campaign = { type = "string" } } }
"""


@pytest.fixture
async def scene(idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch, OPERATED) as scene:
        yield scene


async def pause(scene, *arguments):
    return await pausing.pause(scene.bot.running.gate.ledger.writer, Pause(*arguments), OPERATOR)


async def resume(scene):
    return await pausing.resume(scene.bot.running.gate.ledger.writer, None, OPERATOR)


async def test_nothing_is_claimed_through_a_restart_and_all_of_it_runs_on_resume(scene):
    bot, agent = scene.bot, scene.agent
    running, _ = await agent.propose_and_claim("read_file", {"n": 1}, note="", timeout_seconds=60)
    clip, task = await agent.propose("render_clip", {"clip": "a"}), await bot.propose()
    await scene.card(clip)

    said = await bot.cli("pause")
    assert "Paused all calls." in said.out and "does not stop: 1." in said.out
    await bot.shows(task, "Paused by an operator")
    await scene.click(clip)
    await bot.click(BEN, scene.ws.current(task), "Approve")
    assert "Running" not in (await bot.shows(task, "*Approved* by")).text
    read, is_claimed = await agent.propose_and_claim("read_file", {"n": 2}, note="", timeout_seconds=60)
    assert (is_claimed, read.status, read.reason_code) == (False, "approved", "paused")
    assert (await agent.report(running, ok=True)).status == "succeeded"

    await scene.restart()
    with pytest.raises(Refused, match="An operator has paused all calls") as refused:
        await agent.claim(read)
    assert refused.value.code == "paused"
    with pytest.raises(StillWaiting, match="An operator has paused"):
        await agent.run(read, lambda _: pytest.fail("It ran."), timeout=0)
    gate = bot.running.gate
    assert await Executor(gate.ledger, gate.access).waiting(10) == []
    metrics = (await agent.http.get("/metrics")).text
    assert "relaine_pauses 1.0" in metrics and "relaine_paused_calls 3.0" in metrics
    assert (scene.provider.bills, bot.tasks()) == ([], [])

    waiting = asyncio.create_task(agent.run(read, lambda params: params["n"]))
    assert "may now run: 3." in (await bot.cli("resume")).out
    assert await asyncio.wait_for(waiting, 8) == 2
    assert "Paused" not in (await bot.shows(task, "Done")).text
    await bot.settled()
    assert len(scene.provider.bills) == 1 and await bot.faults() == []
    told = [message.text for channel in scene.ws.channels for message in scene.ws.messages(channel)]
    assert any("paused all calls" in text and "1 call was already under way" in text for text in told)
    assert any("resumed all calls" in text for text in told)


async def test_a_resend_waits_and_other_actions_go_on_and_what_waits_can_expire(scene):
    async def pause_and_hang_up(request):
        assert (await pause(scene, "*_hd")).under_way == 1
        return await hang_up(request)

    scene.provider.script = [pause_and_hang_up]
    doubted = await scene.agent.propose("render_clip_hd", {"clip": "a"})
    assert (await scene.approved(doubted)).status == "in_doubt"
    scene.bot.ahead += timedelta(minutes=1)
    gate = scene.bot.running.gate
    # As a replica would that has yet to hear of the pause.
    await Executor(gate.ledger, gate.access).run(Errand(doubted.id, doubted.action))
    other = await scene.agent.propose("render_clip", {"clip": "b"})
    assert (await scene.approved(other)).status == "succeeded" and len(scene.provider.bills) == 2
    await resume(scene)
    await scene.ws.until(lambda: scene.bot.status(doubted.id) == "succeeded")

    await pause(scene)
    read = await scene.agent.propose("read_file")
    scene.bot.ahead += timedelta(days=2)
    assert (await scene.agent.wait(read, timeout=10)).status == "expired"


@pytest.mark.sqlite
async def test_an_agents_name_in_place_of_an_action_pauses_nothing_and_says_what_to_type(scene):
    bot = scene.bot
    assert "/relaine pause --agent video" in (await bot.ask("pause video", CHLOE)).text
    said = await bot.cli("pause", "video")
    assert said.code and "nothing was paused" in said.err and "--agent video" in said.err
    assert "Nothing is paused" in (await bot.cli("resume")).out


@pytest.mark.sqlite
async def test_in_slack_operators_pause_and_each_pause_is_lifted_by_itself(scene):
    bot, agent = scene.bot, scene.agent
    other, earlier = await scene.add_agent("other"), await agent.propose("send_mail", key="one")
    assert "Only the" in (await bot.ask("pause", ADA)).text and bot.refusals() == ["not_an_operator"]
    assert "no agent named" in (await bot.ask("pause --agent vidoe", CHLOE)).text
    assert "No known action matches" in (await bot.ask("pause *rendr*", CHLOE)).text
    assert "No known" not in (await bot.ask("pause create_task", CHLOE)).text
    assert "No call was under way" in (await bot.ask("Suspendre —agent video", CHLOE)).text
    assert "Already paused" in (await bot.ask("pause * --agent video", CHLOE)).text

    for call in (agent.propose("send_mail", {"n": 1}), agent.propose_text("add a task"), agent.ask("Why?")):
        with pytest.raises(Refused, match="paused all calls by the agent video"):
            await call
    assert (await agent.propose("send_mail", key="one")).id == earlier.id
    assert (await other.propose_and_claim("read_file", {}, note="", timeout_seconds=60))[1]
    await scene.ws.open_home(ADA)
    await scene.ws.until(lambda: (home := scene.ws.home(ADA)) and "by the agent" in home.text)

    assert "none was lifted" in (await bot.ask("resume send_mail", CHLOE)).text
    answer = (await bot.ask("reprendre create_task", CHLOE)).text
    assert answer.count("Resumed") == 1 and answer.count("Still paused") == 2
    assert (await bot.ask("resume", CHLOE)).text.count("Resumed") == 2
    assert {event["actor"] for event in bot.events("pause")} == {f"person:{CHLOE}"}

    assert "/relaine resume" in (await bot.ask("help", CHLOE)).text
    assert "calls of create_task" in (await bot.cli("audit")).out
    await bot.cli("export", "-o", file := bot.data.parent / "all.html")
    for shown in (file.read_text(), (await bot.ask("audit", CHLOE)).text):
        assert "all calls by the agent" in shown and "pause:" not in shown
    for request in ("pause the newsletter", "pause create_tsak", "resume 12", "resume #12"):
        await bot.ask(request, CHLOE)
        await bot.settled()
    assert sum(event["actor"] == f"person:{CHLOE}" for event in bot.events("request")) == 4
    assert sum("Nothing was paused" in told.text for told in scene.ws.private(CHLOE)) == 2
    bot.config.write_text(bot.config.read_text() + RELEASED_USAGE.replace("PROVIDER", scene.provider.url))
    await bot.reload()
    await bot.ask("pause refund", CHLOE)
    await scene.ws.until(lambda: any("hold_campaign" in it.fallback for it in scene.ws.messages(APPROVALS)))
    assert "Paused" in (await bot.ask("pause *", CHLOE)).text


@pytest.mark.sqlite
@pytest.mark.parametrize("lost", ["relaine.db", "keys/summary"])
async def test_a_pause_made_with_the_server_down_outlasts_the_restore_of_an_older_backup(bot, tmp_path, lost):
    await bot.stop()
    await bot.cli("backup", "--output", tmp_path / "backup")
    assert "matches rendr_*" in (await bot.cli("pause", "rendr_*")).err
    [file] = bot.data.glob(f"{lost}*")
    file.unlink()
    restored = await bot.cli("restore", tmp_path / "backup")
    assert "Still paused: calls of rendr_*" in restored.out, restored.err
    assert len(bot.events("pause")) == 1


@pytest.mark.sqlite
async def test_mistakes_change_nothing_and_a_deleted_row_lifts_nothing(scene):
    bot = scene.bot
    await pause(scene, "read_*")
    for mistake in (["pause", "--agent", "vidoe"], ["resume", ""], ["resume", "read_file"]):
        assert (await bot.cli(*mistake)).code == 2
    checks = json.loads((await bot.cli("doctor", "--json")).out)["checks"]
    assert [check["status"] for check in checks if check["check"] == "pause"] == ["warning"]
    read = await scene.agent.propose("read_file")
    await bot.tamper("DELETE FROM audit_events WHERE kind = 'pause'")
    with pytest.raises(Refused, match="paused"):
        await scene.agent.claim(read)


async def test_a_pause_holds_at_once_on_another_replica_and_a_resume_wakes_it(scene, unused_tcp_port):
    scene.bot.settings["port"] = unused_tcp_port
    await scene.bot.serve_forked()
    await scene.ws.until(lambda: scene.ws.connections == 2, timeout=60)
    async with Agent(f"http://127.0.0.1:{unused_tcp_port}", scene.agent.token) as at_the_other:
        read = await at_the_other.propose("read_file", {"n": 1})
        await pause(scene, "read_*")
        with pytest.raises(Refused, match="paused calls of read_"):
            await at_the_other.claim(read)
        waiting = asyncio.create_task(at_the_other.run(read.id, lambda params: params["n"]))
        await resume(scene)
        assert await asyncio.wait_for(waiting, 8) == 1
