"""Each change reaches each endpoint that wants it, signed, and no endpoint's trouble is anyone else's."""

import asyncio
import json
import re
import threading
from base64 import b64encode
from datetime import timedelta
from http.server import HTTPServer
from pathlib import Path

import pytest
from aiohttp import web
from structlog.testing import capture_logs

from relaine_bot.app import running
from relaine_bot.built_in import parse_rulebook
from relaine_bot.cli.doctor import examine
from relaine_bot.errors import SettingsError
from relaine_bot.settings import Settings
from relaine_bot.workspace import AUDIT, BEN
from tests.support.agents import hang_up, staged
from tests.support.bot import CONFIG, id_of
from tests.support.kills import at_commit, killed
from tests.support.leaks import CORE, holds, sent_to_slack, stored
from tests.support.operations import metrics
from tests.support.webhooks import SECRET, Receiver, declared

pytestmark = pytest.mark.usefixtures("quick_polls", "quick_retries")

PAGE = (Path(__file__).parents[2] / "docs/operators/webhooks.md").read_text()
NEW_SECRET = f"whsec_{b64encode(b'another secret, just as long as it').decode()}"
WHOLE_LIFE = ["received", "pending", "approved", "executing", "succeeded"]
RULES = """
[workspace]
approvals_channel = "#approvals"

[[rules]]
action = "*"
approvers = ["*"]
"""


@pytest.fixture(autouse=True)
def short_head_start(monkeypatch):
    monkeypatch.setattr("relaine_bot.worker._HEAD_START_SECONDS", 0.1)


@pytest.fixture
async def receiver():
    async with Receiver().listening() as receiver:
        yield receiver


@pytest.fixture
async def other():
    async with Receiver().listening() as receiver:
        yield receiver


async def start(bot, config):
    bot.config.write_text(config)
    await bot.start()


async def change(bot, config):
    bot.config.write_text(config)
    await bot.reload()


async def refuse(request, event):
    return web.Response(status=503, text=f"No such place as {request.url}")


def failed(bot):
    return bot.rows("SELECT 1 FROM outbox WHERE lane >= '5'")


async def doctors(bot):
    return [found for found in await examine(Settings(**bot.settings)) if found.check == "webhooks"]


async def test_each_status_is_told_in_order_with_no_words_and_only_to_those_who_want_it(
    idle_bot, receiver, other, monkeypatch
):
    bot = idle_bot
    monkeypatch.setenv("HOOK", other.url)
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    await start(bot, declared(receiver.url) + declared("${HOOK}/x", "${HOOK_SECRET}", ["Proposal.suc*"]))

    name = id_of(await bot.add_task(CORE))
    await bot.settled()

    fingerprint = (await bot.running.gate.ledger.get(name)).fingerprint
    frozen = {"id": name, "action": "create_task", "fingerprint": fingerprint}
    data = [frozen | {"status": status} for status in WHOLE_LIFE]
    data[0] |= {"action": None, "fingerprint": None}
    times = [row["at"] for row in bot.rows("SELECT at FROM audit_events WHERE status > '' ORDER BY position")]
    assert list(receiver.taken.values()) == [
        {"type": f"proposal.{it['status']}", "timestamp": at, "data": it}
        for it, at in zip(data, times, strict=True)
    ]
    assert [event["data"] for event in other.taken.values()] == data[-1:] and len(receiver.tried) == 5


async def test_what_fails_comes_again_under_its_id_and_holds_up_no_later_event(idle_bot, receiver, other):
    async def fault(request, event):
        if event["type"] == "proposal.received":
            return web.Response(status=307, headers={"Location": other.url})
        return await hang_up(request) if len(receiver.tried) == 2 else None

    bot, receiver.fault = idle_bot, fault
    await start(bot, declared(receiver.url))

    name = id_of(await bot.add_task())
    await bot.ws.until(lambda: sorted(receiver.statuses(name)) == sorted(WHOLE_LIFE[1:]))
    receiver.fault = None
    await bot.settled()

    assert receiver.statuses(name)[-1] == "received" and not other.tried
    assert len({request.headers["webhook-id"] for request in receiver.tried}) == 5 < len(receiver.tried)


@pytest.mark.sqlite
async def test_an_endpoint_that_asks_for_a_wait_is_left_alone(idle_bot, receiver):
    async def busy(request, event):
        return web.Response(status=429, headers={"Retry-After": "600"})

    bot, receiver.fault = idle_bot, busy
    await start(bot, declared(receiver.url, events=["proposal.*"]))
    with capture_logs() as logs:
        await bot.propose('add "Wait"')
        await bot.ws.until(
            lambda: len({it["job"] for it in logs if "Retry-After" in it.get("cause", "")}) == 2
        )
    assert len(receiver.tried) == 1


@pytest.mark.sqlite
async def test_events_that_are_always_refused_cost_another_no_wait(idle_bot, receiver, monkeypatch):
    async def fault(request, event):
        return None if event["type"] == "proposal.succeeded" else web.Response(status=400)

    bot, receiver.fault = idle_bot, refuse
    monkeypatch.setattr("relaine_bot.worker._FIRST_RETRY_SECONDS", 60)
    await start(bot, declared(receiver.url))
    name = id_of(await bot.add_task())
    await bot.stop()
    await bot.tamper("UPDATE outbox SET lane = '5' || recipient, queued_at = '' WHERE lane >= '4'")

    receiver.fault = fault
    await bot.restart()

    await bot.ws.until(lambda: receiver.statuses(name) == ["succeeded"])


async def test_a_dead_and_a_hung_endpoint_delay_nothing_show_up_and_give_away_no_secret(
    idle_bot, receiver, other, monkeypatch
):
    monkeypatch.setattr("relaine_bot.worker._FIRST_RETRY_SECONDS", 60)
    bot, released = idle_bot, asyncio.Event()
    async with Receiver().listening() as dead:
        dead.fault, other.fault = refuse, lambda *_: asyncio.wait_for(released.wait(), None)
        url = dead.url.replace("//", f"//me:{CORE}@") + f"/{CORE}?key={CORE}"
        with capture_logs() as logged:
            await start(bot, CONFIG)
            await change(bot, CONFIG + declared(url) + declared(other.url) + declared(receiver.url))
            for _ in range(3):
                await bot.add_task()
            slacks = "SELECT 1 FROM outbox WHERE lane < '4'"
            await bot.ws.until(lambda: len(receiver.taken) == 15 and len(dead.tried) > 1)
            await bot.ws.until(lambda: not bot.rows(slacks))

        # One try for each of its two lanes, however much waits.
        assert (len(dead.tried), len(other.tried)) == (2, 1)
    assert dead.tried[0].headers["Authorization"] == f"Basic {b64encode(f'me:{CORE}'.encode()).decode()}"
    findings, numbers = await doctors(bot), await metrics(bot)
    assert [found.status for found in findings] == ["warning", "ok", "ok"]
    name = re.search(r"\((\w+)\) is behind \(events waiting: 15, failed: 1,", findings[0].message)[1]
    assert numbers[f"relaine_webhook_depth {name}"] == 15
    assert numbers[f"relaine_webhook_failed {name}"] == 1
    assert numbers[f"relaine_webhook_age_seconds {name}"] > 0 == numbers["relaine_outbox_depth"]
    assert any(f"Webhook added: {name}" in message.text for message in bot.ws.messages(AUDIT))
    assert any(entry.get("cause") == "It answered 503." for entry in logged)
    assert (await bot.cli("export", "--output", bot.data / "all.jsonl")).code == 0
    everything = stored(bot) | sent_to_slack(bot.ws) | {"told": (logged, findings, numbers)}
    assert [where for where, content in everything.items() if holds(content, CORE, SECRET[6:])] == []


async def test_a_reload_re_keys_removes_and_adds_an_endpoint(idle_bot, receiver, other, dead_address):
    bot, receiver.secret = idle_bot, NEW_SECRET
    await start(bot, declared(receiver.url) + declared(dead_address))
    card = await bot.propose()
    await bot.ws.until(lambda: receiver.tried and failed(bot))
    assert not receiver.taken

    await change(bot, declared(receiver.url, NEW_SECRET) + declared(other.url))
    await bot.approve(card)
    await bot.settled()

    assert sorted(receiver.statuses(id_of(card))) == sorted(WHOLE_LIFE)
    assert other.statuses(id_of(card)) == WHOLE_LIFE[2:]


async def test_a_replica_with_an_older_file_queues_and_keeps_what_another_sends(idle_bot, receiver, tmp_path):
    bot = idle_bot
    (newer := tmp_path / "newer.toml").write_text(CONFIG + declared(receiver.url))
    await bot.start()
    replica = Settings(**bot.settings | {"config": newer})
    async with running(replica):
        pass

    name = id_of(await bot.add_task())
    async with running(replica):
        await bot.settled()

    assert receiver.statuses(name) == WHOLE_LIFE


@pytest.mark.sqlite
async def test_a_kill_just_after_the_commit_loses_no_event(idle_bot, receiver, monkeypatch):
    async with staged(idle_bot, monkeypatch, RULES + declared(receiver.url)) as scene:
        proposal = await scene.agent.propose("deploy", {})

        assert await killed(scene, proposal, trap=at_commit(proposal, "after", "approved")) == "approved"

        await scene.ws.until(lambda: receiver.statuses(proposal.id) == WHOLE_LIFE[:3])


@pytest.mark.sqlite
async def test_what_a_restore_stops_is_told_after_the_next_start(idle_bot, receiver, tmp_path):
    bot = idle_bot
    await start(bot, declared(receiver.url))
    card = await bot.propose()
    await bot.stop()
    for command in (["backup", "--output", tmp_path / "copy"], ["restore", tmp_path / "copy"]):
        finished = await bot.cli(*command)
        assert finished.code == 0, finished.err

    await bot.restart()
    await bot.settled()

    assert receiver.statuses(id_of(card)) == ["received", "pending", "expired"]


async def test_checkpoints_and_faults_need_no_audit_channel_and_a_forged_row_is_not_signed(
    idle_bot, receiver
):
    bot = idle_bot
    await start(bot, declared(receiver.url))
    name = id_of(card := await bot.propose())
    bot.ahead += timedelta(minutes=61)
    [told] = await bot.ws.until(lambda: receiver.of("checkpoint"))
    assert (await bot.cli("verify", "--checkpoint", told["checkpoint"])).code == 0

    [endpoint], [proposed] = bot.running.gate.ledger.rulebook.webhooks, bot.events("propose")
    about = f"{proposed['at']} {proposed['position']:015} {name}"
    await bot.tamper(
        f"""INSERT INTO outbox VALUES ('{about}', 'proposal.approved', '{endpoint}', 1, '', '4{endpoint}');
            UPDATE proposals SET channel = 'C0ELSEWHERE'"""
    )
    await bot.click(BEN, card, "Approve")
    await bot.settled()

    assert receiver.statuses(name) == ["received", "pending", "quarantined"]
    assert not receiver.of("proposal.approved")
    [quarantined] = receiver.of("proposal.quarantined")
    assert receiver.of("custody.fault") == [quarantined | {"reason": "row_changed", "task_id": None}]

    await bot.stop()
    await bot.tamper("DELETE FROM audit_events WHERE position > 1")
    await bot.restart()
    await bot.ws.until(lambda: receiver.of("custody.fault")[-1]["reason"] == "log_broken")


@pytest.mark.sqlite
async def test_the_pages_receiver_takes_what_the_pages_file_asks_for(idle_bot, monkeypatch, capsys):
    config, program = (re.search(f"```{kind}\n(.*?)```", PAGE, re.DOTALL)[1] for kind in ("toml", "python"))
    monkeypatch.setenv("WEBHOOK_SECRET", SECRET)
    exec(program, names := {"__name__": "receiver"})
    with HTTPServer(("127.0.0.1", 0), names["Receiver"]) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            await start(idle_bot, config.replace("8480", str(server.server_port)))
            card = await idle_bot.add_task()
            await idle_bot.settled()
        finally:
            server.shutdown()

    assert capsys.readouterr().out == f"proposal.succeeded {id_of(card)}\n"


URL = f"https://me:{CORE}@example.test/{CORE}"


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (
            declared(URL) + 'events = [\n"checkpoint",\n"approved"]',
            r"line 7: .*no type.*Try proposal.approved",
        ),
        (declared(URL) + "events = []", "line 5: .*Name a type"),
        (declared(URL, CORE), r"line 4: webhooks\[1\].secret: A secret is whsec_"),
        (declared(URL, "${PLANTED}"), r"line 4: webhooks\[1\].secret: A secret is whsec_"),
        (declared(URL, "${UNSET}"), r"line 4: .*\$\{UNSET\} is not set"),
        (declared(f"example.test/{CORE}"), "line 3: .*Write a whole URL"),
        (declared(f"http://example.test:{CORE}"), "line 3: .*Write a whole URL"),
        (declared("${PLANTED}"), "line 3: .*Write a whole URL"),
        (declared(URL + "/{id}"), "line 3: .*brace"),
        (declared(URL) * 2, r"line 7: webhooks\[2\] has the url of webhooks\[1\]"),
        (declared(URL).replace("secret", "secert"), "line 4: .*Write secret"),
        (declared(URL).replace("[[webhooks]]", "[webhooks]"), "line 2: .*double brackets"),
        (f"webhooks = {json.dumps([URL])}", "line 1: .*table"),
        (declared(f"https://a.test/{CORE}").replace("webhooks", "rules"), r"line 4: rules\[1\].secret: "),
    ],
)
def test_a_mistake_is_named_by_its_line_and_repeats_no_secret(text, told):
    with pytest.raises(SettingsError, match=told) as mistake:
        parse_rulebook(text, None, {"PLANTED": CORE})

    assert not holds(mistake.value, CORE, SECRET[6:])
