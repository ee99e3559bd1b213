"""What an operator sees: readiness, metrics and the log."""

import asyncio
import json
import signal
import socket
from datetime import timedelta

import pytest

from relaine_bot.api.server import listen
from relaine_bot.workspace import ADA, APPROVALS, BEN, GUEST
from tests.support.agents import hang_up, staged
from tests.support.bot import id_of
from tests.support.operations import metrics, readiness


async def test_metrics_follow_decisions_waiting_and_the_model(bot, ws):
    approved, rejected = await bot.propose('add "First"'), await bot.propose('add "Second"')
    await bot.propose('add "Third"')
    await bot.restart()
    bot.ahead = timedelta(minutes=10)
    await bot.click(GUEST, approved, "Approve")
    await bot.approve(approved)
    await bot.click(BEN, rejected, "Reject")
    await ws.command(ADA, APPROVALS, "We need to order new laptops")
    await bot.settled()

    await asyncio.gather(metrics(bot), metrics(bot))
    seen = await metrics(bot)

    for decision in ("approved", "rejected"):
        assert seen[f"relaine_decision_seconds_count {decision}"] == 1
        assert seen[f"relaine_decision_seconds_sum {decision}"] == pytest.approx(630, abs=30)
    assert seen["relaine_pending_age_seconds"] == pytest.approx(630, abs=30)
    assert (seen["relaine_open_proposals pending"], seen["relaine_open_proposals in_doubt"]) == (1, 0)
    assert seen["relaine_model_seconds_count error"] == 1
    assert seen["relaine_refusals_total guest"] == 1
    assert seen["relaine_steps_total succeeded execute"] == 1
    assert (seen["relaine_outbox_depth"], seen["relaine_custody_faults_total"]) == (0, 0)


async def test_spend_is_shown_against_its_budget(idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch) as scene:
        for clip, script in (("a", []), ("b", []), ("c", [hang_up])):
            scene.provider.script = script
            await scene.approved(await scene.agent.propose("render_clip", {"clip": clip}))
        seen = await metrics(idle_bot)
        await idle_bot.stop()

    assert seen["relaine_spend render_* USD month spent"] == 1.8
    assert seen["relaine_spend render_* USD month reserved"] == 0.9
    assert (seen["relaine_budget_limit render_* USD month"], seen["relaine_open_proposals in_doubt"]) == (
        5,
        1,
    )


async def test_sigterm_ends_a_start_that_is_waiting_for_slack(idle_bot, ws):
    ws.faults.delay("apps.connections.open", 60)
    process = await idle_bot.spawn("serve")
    await ws.until(lambda: ws.calls, timeout=60)

    process.terminate()

    assert await process.wait() == 0 and not idle_bot.data.exists()


async def test_the_outbox_shows_what_slack_will_not_take(bot, ws):
    ws.faults.fail("chat.postMessage", times=None, status=500)
    await ws.command(ADA, APPROVALS, 'add "Renew"')
    await ws.until(lambda: bot.rows("SELECT 1 FROM outbox"))
    bot.ahead = timedelta(minutes=1)

    seen = await metrics(bot)

    assert seen["relaine_outbox_depth"] == 1 and seen["relaine_outbox_age_seconds"] >= 60


async def test_a_broken_log_is_not_ready_and_is_counted(bot):
    await bot.add_task()
    await bot.settled()
    await bot.tamper("DELETE FROM audit_events WHERE position = (SELECT MAX(position) FROM audit_events)")

    assert await readiness(bot) == {"log": "broken"}
    seen = await metrics(bot)
    assert (seen["relaine_log_broken"], seen["relaine_custody_faults_total"]) == (1, 1)


async def test_a_database_that_fails_is_not_ready_and_leaves_no_old_gauges(bot):
    assert (await metrics(bot))["relaine_database_up"] == 1
    await bot.tamper("ALTER TABLE audit_events RENAME TO away; ALTER TABLE outbox RENAME TO aside")

    assert await readiness(bot) == {"database": "unavailable"}
    seen = await metrics(bot)
    assert seen["relaine_database_up"] == 0 and "relaine_outbox_depth" not in seen

    await bot.tamper("ALTER TABLE away RENAME TO audit_events; ALTER TABLE aside RENAME TO outbox")
    assert await readiness(bot) == {}


async def test_the_log_is_json_that_follows_a_proposal_and_holds_no_words_or_credentials(idle_bot, ws):
    bot = idle_bot
    ws.faults.refuse_handshakes(1, spend_url=True)
    process = await bot.serve()
    ws.faults.fail("response_url", status=500)
    card = await bot.add_task("Zanzibar acquisition")
    response_url = ws.response_url(ADA, APPROVALS)
    # The listener cannot parse this one, and nothing listens for the next. Both make a library speak.
    garbled = {
        "command": "/relaine",
        "text": ["Zanzibar"],
        "team_id": ws.team_id,
        "response_url": response_url,
    }
    unknown = {"type": "shortcut", "callback_id": "Zanzibar", "response_url": response_url}
    unanswered = [
        asyncio.create_task(ws.send(*sent))
        for sent in (("slash_commands", garbled), ("interactive", unknown))
    ]
    await bot.ask("tasks")
    process.send_signal(signal.SIGTERM)
    out, err = await process.communicate()
    for task in unanswered:
        task.cancel()

    assert (process.returncode, out) == (0, b"")
    lines = [json.loads(line) for line in err.splitlines()]
    assert [(line["event"], line["status"]) for line in lines if line.get("proposal") == id_of(card)] == [
        ("request", "received"),
        ("propose", "pending"),
        ("review", "approved"),
        ("claim", "executing"),
        ("execute", "succeeded"),
    ]
    assert {"slack_disconnected", "not_acknowledged", "draining"} <= {line["event"] for line in lines}
    assert any("ValidationError" in line["exception"][0]["type"] for line in lines if "exception" in line)
    assert lines[-1]["event"] == "stopped"
    for private in ("Zanzibar", "ticket", "://", ws.bot_token, ws.app_token):
        assert private not in err.decode()


def test_an_answer_is_not_held_back_for_a_tcp_acknowledgement():
    with (
        listen("127.0.0.1", 0) as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as accepted,
    ):
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
