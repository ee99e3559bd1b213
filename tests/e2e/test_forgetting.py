"""Erased words are gone from every byte and every message, by hand or by `keep_payloads`."""

import asyncio
import sqlite3
import subprocess
from contextlib import closing
from datetime import timedelta

import httpx
import pytest
from aiohttp import web

from relaine_bot.app import running
from relaine_bot.settings import Settings
from relaine_bot.slack.manifest import manifest
from relaine_bot.slack.messenger import Messenger
from relaine_bot.workspace import ADA, APPROVALS, BEN, CHLOE, DEV, GENERAL, Workspace
from tests.support.agents import CONFIG, Provider, staged
from tests.support.bot import id_of
from tests.support.leaks import holds, stored

MARK = "quetzal7x9"
MORE = """
[[rules]]
action = "*_task"
approvers = ["*"]
self_approval = true

[[rules]]
action = "write"
approvers = ["@finance"]
grant = { max = "1h", calls = 2, same = ["path"] }

[[rules]]
action = "ship"
approvers = ["U0DEV0004"]
self_approval = true
channel = "#finance-private"

[actions.ship]
url = "PROVIDER/ship"
params = { type = "object", properties = { order = { type = "string" } } }
preview = { url = "PROVIDER/orders", show = { Customer = "name" } }
result = { Label = "name" }
"""
DAY = timedelta(days=1)


@pytest.fixture
async def scene(idle_bot, monkeypatch):
    async def named(provider, request):
        return web.json_response({"name": MARK})

    monkeypatch.setattr(Provider, "answer", named)
    async with staged(idle_bot, monkeypatch, CONFIG.replace("[[rules]]", MORE + "[[rules]]", 1)) as scene:
        yield scene


def in_files(bot):
    if bot.database.url:
        return [name for name, content in stored(bot).items() if holds(content, MARK)]
    # To close the database's file in this process would give up the bot's locks on it.
    return subprocess.run(["grep", "-rlai", MARK, bot.data], capture_output=True, text=True).stdout.split()


def of_relaine(ws):
    """All but what only one person sees, which Slack neither keeps nor lets an app change."""
    shared = [it for channel in list(ws.channels) for it in ws.messages(channel)]
    every = {it.ts: it for it in (*shared, *(it for user in ws.users for it in ws.private(user)))}
    return [it for it in every.values() if it.user == ws.bot_user_id and not it.only_for]


def in_slack(ws):
    return [it.text for it in of_relaine(ws) if MARK in it.fallback + it.blocks_json]


async def erase(bot, *arguments, code=0):
    done = await bot.cli("erase", *(arguments or ("--matching", MARK)), "--yes")
    assert done.code == code, done
    return done.out


async def ran(scene, params):
    call = await scene.agent.propose("read_file", params)
    await scene.agent.run(call, lambda _: None)
    return call.id


async def fill_in(scene, user, opening, values):
    await opening
    answer = await scene.ws.submit(user, form := await scene.ws.until(lambda: scene.ws.modal(user)), values)
    assert not form.errors and not (answer.payload or {}).get("errors")
    if left := scene.ws.modal(user):
        await scene.ws.close(user, left)
    return answer


async def test_a_text_from_any_door_is_left_in_no_byte_and_no_message(scene):
    bot, ws = scene.bot, scene.ws
    ws.users[DEV].locale = "fr-FR"
    scene.agent = agent = await scene.add_agent("owned", owner=ADA)

    # Typed, given to someone, and changed. Another request is not understood, in a direct message.
    await bot.add_task(f"Call {MARK}")
    await bot.approve(await bot.propose(f"assign #1 to <@{CHLOE}>"))
    await bot.hears(CHLOE, MARK)
    await ws.tell(ADA, ws.dm(ADA), f"done #99 {MARK}")
    await bot.hears(ADA, "Nothing was proposed")
    await ws.tell(BEN, ws.dm(BEN), "tasks")
    await bot.hears(BEN, MARK)
    # A form, and a call whose edit leaves it out and goes on waiting.
    await fill_in(scene, ADA, ws.command(ADA, APPROVALS, ""), {"title": MARK})
    await bot.settled()
    await bot.click(
        BEN, bot.card(bot.rows("SELECT id FROM proposals WHERE status = 'pending'")[0]["id"]), "Reject"
    )
    first = await agent.propose("pay", {"to": MARK})
    await fill_in(scene, BEN, scene.click(first, "Edit"), {"to": "someone else"})
    edit = await scene.card(await agent.wait(first.id, timeout=0))
    # Brought in by an edit, and by a reason.
    second = await agent.propose("pay", {"to": "nobody"})
    await fill_in(scene, BEN, scene.click(second, "Edit"), {"to": MARK})
    await scene.click(await agent.wait(second.id, timeout=0), "Reject", CHLOE)
    await fill_in(scene, BEN, scene.click(await agent.propose("pay"), "Reject with"), {"reason": MARK})
    # A rationale, a subject, a key and a result. The next purchase lists that subject.
    paid = await agent.propose("buy", rationale=MARK, cost="1 USD", subject=MARK, key=MARK)
    await agent.run(await scene.approved(paid), lambda _: MARK)
    await bot.shows(await scene.card(await agent.propose("buy", cost="1 USD", subject="other")), MARK)
    # A preview and a result, on a card and on its copy.
    shipped = await agent.propose("ship", {"order": "1"})
    await ws.click(DEV, copy := await bot.hears(DEV, MARK), "Approuver")
    await agent.wait(shipped)
    # A batch's title, a question, an answer, and what a grant covers.
    members = await agent.propose_batch(MARK, [{"action": "pay", "params": {"n": n}} for n in (1, 2)])
    await scene.click(members[0], "Reject")
    for question, answer in ((MARK, "Yes"), ("Who?", MARK)):
        asked = await agent.get((await agent.post("questions", {"question": question})).json()["id"])
        await fill_in(scene, BEN, scene.click(asked, "Answer"), {"answer": answer})
    granted = await agent.propose("write", {"path": MARK})
    await fill_in(scene, BEN, scene.click(granted, "Approve similar"), {})
    await agent.run(await agent.wait(granted), lambda _: None)
    await bot.settled()
    await ws.open_home(ADA)
    await ws.until(lambda: ws.home(ADA) and MARK in ws.home(ADA).text)
    assert MARK in ws.current(edit).text and len(in_slack(ws)) > 15 and in_files(bot)
    posted = len(of_relaine(ws))

    await erase(bot)
    assert in_files(bot) == []
    await bot.settled()

    assert in_slack(ws) == [] and len(of_relaine(ws)) == posted
    assert "Contenu effacé" in ws.current(copy).text and "someone else" in ws.current(edit).text
    assert "has been erased" in ws.private(CHLOE)[0].text
    await ws.until(lambda: MARK not in ws.home(ADA).content_json)
    await bot.restart()
    assert in_files(bot) == [] and await bot.faults() == []


async def test_a_task_loses_its_words_and_can_still_be_changed(bot):
    made = await bot.add_task(f"Call {MARK}")
    moved = await bot.approve(await bot.propose("move #1 to 2099-01-02"))
    assert id_of(moved) in (await erase(bot, id_of(made))).partition("same words")[2]
    assert MARK in bot.tasks()[0]["title"] and await bot.faults() == []

    await erase(bot, id_of(moved))
    assert [(it["title"], it["due"]) for it in bot.tasks()] == [("[erased]", "2099-01-02")]
    await bot.tamper("UPDATE tasks SET due = NULL")
    history = (await bot.ask("show #1")).text
    assert "[erased]" in history and "Created" in history and "Changed" in history
    assert bot.tasks()[0]["due"] == "2099-01-02"
    assert "Updated task #1" in (await bot.shows(moved, "Erased")).text
    await bot.approve(await bot.propose("done #1"))
    assert bot.tasks()[0]["status"] == "done" and await bot.faults() == []


@pytest.mark.sqlite
async def test_a_lookup_that_ends_up_in_a_direct_message_is_erased_too(bot, monkeypatch):
    monkeypatch.setattr("relaine_bot.slack.handlers.lookups.PAGE_SIZE", 1)
    marked = await bot.propose(f'add "{MARK}"')
    await bot.propose('add "Newer"')
    await bot.ws.tell(CHLOE, bot.ws.dm(CHLOE), "pending")
    page = await bot.hears(CHLOE, "Newer")
    await bot.ws.click(CHLOE, page, "Older")
    await bot.shows(page, MARK)
    bot.ws.faults.fail("response_url", status=500)
    astray = await bot.ask(f"show {id_of(marked)}", DEV)
    assert astray.channel == bot.ws.dm(DEV) and MARK in astray.text
    await bot.click(BEN, marked, "Reject")
    await erase(bot)
    for message in (page, astray):
        await bot.shows(message, "has been erased")


@pytest.mark.sqlite
async def test_a_notice_that_is_on_its_way_is_erased_too(bot, monkeypatch):
    post, is_drawn, may_go = Messenger.post, asyncio.Event(), asyncio.Event()

    async def slowly(self, channel, *versions, **options):
        if channel == ADA:
            is_drawn.set()
            await may_go.wait()
        return await post(self, channel, *versions, **options)

    monkeypatch.setattr(Messenger, "post", slowly)
    await bot.approve(await bot.propose(f'add "{MARK}"'))
    await is_drawn.wait()
    await erase(bot)
    may_go.set()
    await bot.hears(ADA, "has been erased")
    await bot.settled()
    assert in_slack(bot.ws) == []


@pytest.mark.sqlite
async def test_a_reader_puts_the_wipe_off_and_the_bot_finishes_it(scene, quick_polls, monkeypatch):
    bot = scene.bot
    await ran(scene, {"to": MARK})
    with closing(sqlite3.connect(bot.data / "relaine.db", isolation_level=None)) as other:
        # As a build without secure_delete leaves free pages.
        other.executescript(f"""PRAGMA secure_delete = OFF; CREATE TABLE old (words);
            INSERT INTO old VALUES ('{MARK * 50_000}'); DROP TABLE old; BEGIN""")
        other.execute("SELECT * FROM payloads").fetchall()
        assert "still in the database's files" in await erase(bot, code=1)
    await bot.stop()
    assert len(bot.events("erase")) == 1 and in_files(bot)

    bot.ahead = timedelta(minutes=2)
    await bot.start()
    await scene.ws.until(lambda: not bot.rows("SELECT 1 FROM timers WHERE kind = 'wipe'"))
    assert in_files(bot) == []


@pytest.mark.sqlite
async def test_a_copy_that_a_restore_set_aside_is_named_until_it_is_deleted(bot, tmp_path):
    await bot.add_task(MARK)
    await bot.settled()
    await bot.stop()
    await bot.cli("backup", "--output", tmp_path / "backup")
    await bot.cli("restore", tmp_path / "backup")
    [copy] = bot.data.glob("replaced-*/relaine.db")

    assert "has yet to redraw: 1" in (told := await erase(bot, code=1)) and str(copy) in told
    assert in_files(bot) == [str(copy)] and str(copy) in await erase(bot, code=1)
    copy.unlink()
    await erase(bot)


async def test_the_demo_does_not_save_what_no_app_could_erase(tmp_path):
    async with Workspace(manifest(), state_path=tmp_path / "state") as ws:
        async with httpx.AsyncClient() as http:
            await http.post(ws.response_url(ADA, GENERAL), json={"text": MARK})
        assert ws.private(ADA)
    assert MARK not in (tmp_path / "state").read_text()


async def keep(bot, period):
    text = bot.config.read_text().partition("[privacy]")[0]
    bot.config.write_text(f'{text}[privacy]\nkeep_payloads = "{period}"\n')
    await bot.reload()


async def passes(bot, days, *, running=None):
    """The clock moves on, and the bot has run for all of that time or for some."""
    bot.ahead += days * DAY
    await bot.running.retention.tick((days if running is None else running) * DAY)
    return {event["proposal_id"] for event in bot.events("erase")}


async def test_what_ended_long_ago_is_erased_and_a_task_only_once_it_is_finished(scene, quick_polls):
    bot = scene.bot
    await keep(bot, "90d")
    old, made = await ran(scene, {"to": MARK}), id_of(await bot.add_task(MARK))
    assert await passes(bot, 0) == await passes(bot, 89) == set()
    newer = await ran(scene, {"to": "newer"})

    assert await passes(bot, 2) == {old}
    done = id_of(await bot.approve(await bot.propose("done #1")))
    assert await passes(bot, 89) == {old, newer}
    assert await passes(bot, 2) == {old, newer, made, done}
    assert {(it["actor"], it["reason"]) for it in bot.events("erase")} == {("system:relaine", "retention")}

    await passes(bot, 1.1)
    await scene.ws.until(lambda: not bot.rows("SELECT 1 FROM timers WHERE kind = 'wipe'"))
    await bot.settled()
    assert in_files(bot) == in_slack(scene.ws) == await bot.faults() == []


@pytest.mark.sqlite
async def test_neither_a_typo_nor_a_jump_of_the_clock_erases_anything(scene):
    bot, minute = scene.bot, 1 / 1440
    await keep(bot, "90d")
    call = await ran(scene, {"to": MARK})
    assert await passes(bot, 0) == await passes(bot, 30) == set()

    await keep(bot, "90m")
    await scene.ws.until(lambda: any('"m" is a minute' in it.text for it in of_relaine(scene.ws)))
    await keep(bot, "9d")
    await scene.ws.until(lambda: any('keep_payloads is now "9d"' in it.text for it in of_relaine(scene.ws)))
    assert await passes(bot, minute) == await passes(bot, 0.9) == set()
    # A second replica has run through the same hours.
    assert await passes(bot, 0, running=0.9) == set()
    await keep(bot, "90d")

    assert await passes(bot, 3650, running=minute) == await passes(bot, 2) == set()
    stamped_ahead = await ran(scene, {"n": 1})
    assert await passes(bot, -3650, running=minute) == set()
    later = await ran(scene, {"n": 2})
    assert await passes(bot, 0) == set() and await passes(bot, 60) == {call}
    assert await passes(bot, 31) == {call, stamped_ahead, later}


KILLED_AFTER_ONE_COMMIT = """
import contextlib, os, runpy
from relaine_bot.cli import erasing
erasing._PER_COMMIT = 1
bars = iter([lambda *_: None, lambda *_: os._exit(9)])
erasing.progress_bar = lambda _: contextlib.nullcontext(next(bars))
runpy.run_module("relaine_bot", run_name="__main__")
"""


async def test_an_erasure_that_is_killed_half_way_is_finished_while_two_replicas_run(scene):
    bot, names = scene.bot, [await ran(scene, {"for": MARK, "n": n}) for n in range(2)]
    async with running(Settings(**bot.settings)) as second:
        ledgers = bot.running.gate.ledger, second.gate.ledger

        async def erased():
            return [[(await ledger.get(name)).is_erased for name in names] for ledger in ledgers]

        assert await erased() == [[False, False]] * 2
        killed = await bot.spawn(
            "erase", "--matching", MARK, "--yes", program=["-c", KILLED_AFTER_ONE_COMMIT]
        )
        assert await killed.wait() == 9
        assert list(map(sum, await erased())) == [1, 1] and await bot.faults() == []

        assert "Erased 1" in await erase(bot)
        assert await erased() == [[True, True]] * 2 and in_files(bot) == []
        await ran(scene, {"n": 3})
    assert await bot.faults() == [] and not bot.events("quarantine")
