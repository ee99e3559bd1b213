"""Several `relaine serve` processes on one database. Slack spreads its payloads over them."""

import asyncio
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest
from aiohttp import web

from relaine_bot.app import running
from relaine_bot.gate.lookups import waiting
from relaine_bot.ledger import writer
from relaine_bot.settings import Settings
from relaine_bot.workspace import ADA, APPROVALS, BEN, CHLOE
from tests.support.agents import staged
from tests.support.bot import Bot, id_of
from tests.support.model import faulty_ollama as faulty_ollama

FREEZING_BOT = str(Path(__file__).parents[1] / "support" / "freezing_bot.py")


async def add_replica(bot, name, *arguments, **options):
    """On PostgreSQL it has a data folder of its own, as it would on another machine."""
    folder, connections = bot.data, bot.ws.connections
    if bot.database.url and (bot.data / "keys").exists():
        folder = bot.data.with_name(name)
        shutil.copytree(bot.data / "keys", folder / "keys")
    process = await bot.spawn(*(arguments or ["serve"]), data_dir=folder, **options)
    process.folder, process.log = folder, asyncio.create_task(process.stderr.read())
    await bot.ws.until(lambda: bot.ws.connections > connections, timeout=60)
    return process


def cards(ws):
    return [message for message in ws.messages(APPROVALS) if "P-" in message.text]


async def test_two_processes_read_post_and_run_each_request_once(idle_bot, faulty_ollama):
    """Promise 3. Slack is slow enough here for each process to see the other's work waiting."""
    bot, ws = idle_bot, idle_bot.ws
    await bot.start(ollama_host=faulty_ollama.host, model=faulty_ollama.name)
    await add_replica(bot, "second")
    ws.faults.delay("chat.postMessage", 2)
    faulty_ollama.fault, asked_before = "slow", len(faulty_ollama.chats)

    for text in ('add "One"', 'add "Two"', "The printer keeps jamming", "The scanner keeps jamming"):
        await ws.command(ADA, APPROVALS, text)
    await ws.until(lambda: len(cards(ws)) >= 2)
    faulty_ollama.released.set()
    await bot.settled()
    for card in cards(ws):
        await asyncio.gather(*(ws.click(user, card, "Approve") for user in (BEN, CHLOE)))
        await bot.shows(card, "Done")

    assert len(cards(ws)) == len(bot.tasks()) == len(bot.events("review")) == 2
    assert sum("keeps jamming" in str(chat) for chat in faulty_ollama.chats[asked_before:]) == 2
    # Each refusal came from the process that had the request's response URL.
    declined = [event["proposal_id"] for event in bot.events("decline")]
    assert len(declined) == 2 and not any(name in str(ws.messages(ws.dm(ADA))) for name in declined)
    assert await bot.faults() == []


async def test_a_process_that_starts_leaves_anothers_call_alone(idle_bot, monkeypatch):
    """Promise 3. The call is neither sent again nor put in doubt while its time lasts."""
    may_answer = asyncio.Event()

    async def slowly(request):
        await may_answer.wait()
        return web.json_response({})

    async with staged(idle_bot, monkeypatch) as scene:
        scene.provider.script = [slowly]
        proposal = await scene.agent.propose("render_clip", {"clip": "intro"})
        await scene.click(proposal)
        await scene.ws.until(lambda: scene.provider.bills)
        async with running(Settings(**idle_bot.settings)):
            await asyncio.sleep(1.2)
            may_answer.set()
            await scene.agent.wait(proposal)
        assert [event["status"] for event in idle_bot.events("execute")] == ["succeeded"]
        assert len(scene.provider.bills) == 1


async def test_a_waiter_on_one_replica_is_woken_by_a_step_on_another(postgres, idle_bot, monkeypatch):
    monkeypatch.setattr(waiting, "_POLL_SECONDS", 3600)
    monkeypatch.setattr(writer, "_FOLLOW_SECONDS", 3600)
    async with staged(idle_bot, monkeypatch) as scene, running(Settings(**idle_bot.settings)) as other:
        proposal = await scene.agent.propose("refund", {"order": "7", "amount": 5})
        waiter = asyncio.create_task(other.gate.waiting.wait(proposal.id, 3600))
        await asyncio.sleep(0.3)
        await scene.agent.withdraw(proposal)
        assert (await asyncio.wait_for(waiter, 10)).status == "withdrawn"


@pytest.mark.parametrize("moment", ["holding the write lock", "drawing a card"])
async def test_a_frozen_replicas_work_passes_on_and_its_thaw_harms_nothing(postgres, idle_bot, moment):
    """Promises 3 and 7."""
    bot, ws = idle_bot, idle_bot.ws
    frozen = await add_replica(bot, "first", moment, program=[FREEZING_BOT])
    shutil.copytree(bot.data / "keys", bot.data.with_name("second") / "keys")
    await ws.command(ADA, APPROVALS, 'add "Handed over"')
    await frozen.stdout.readline()
    ws.go_silent()

    async with asyncio.timeout(20):
        await bot.start(data_dir=bot.data.with_name("second"))
        [card] = await ws.until(lambda: cards(ws), timeout=20)
    await bot.approve(card)
    await bot.settled()

    frozen.send_signal(signal.SIGCONT)
    if moment == "drawing a card":
        await ws.until(lambda: len(cards(ws)) == 2)
    await ws.until(lambda: all("Done" in card.text for card in cards(ws)))
    frozen.terminate()
    assert await frozen.wait() == 0 and b"Traceback" not in await frozen.log
    assert len(bot.tasks()) == 1 and await bot.faults() == []


@pytest.mark.timeout(600)
async def test_three_replicas_take_500_proposals_through_a_kill_a_freeze_and_a_restart(postgres, idle_bot):
    """Promises 3, 5 and 7. Each click goes to two replicas, since the workspace takes its sockets in turn."""
    bot, ws, total = idle_bot, idle_bot.ws, 500
    bot.settings["requests_per_minute"] = 10_000
    survivor, killed, frozen = [await add_replica(bot, name) for name in ("a", "b", "c")]
    to_do, finished, clicks = iter(range(total)), [], Counter()

    def card_of(title):
        return next((card for card in reversed(ws.messages(APPROVALS)) if title in card.blocks_json), None)

    async def person():
        for number in to_do:
            title = f"Job {number:03} of the run"
            # As people do, ask or click again when Slack says that it did not work.
            while "P-" not in str((await ws.command(ADA, APPROVALS, f'add "{title}"')).payload):
                await asyncio.sleep(0.5)
            card = await ws.until(lambda title=title: card_of(title), timeout=60)
            while "Done" not in ws.current(card).text:
                acks = await asyncio.gather(*(ws.click(BEN, card, "Approve") for _ in range(2)))
                clicks[sum(ack.acknowledged for ack in acks)] += 1
                for _ in range(40):
                    if "Done" in ws.current(card).text:
                        break
                    await asyncio.sleep(0.1)
            finished.append(id_of(card))

    async def progress(count):
        await ws.until(lambda: len(finished) >= count, timeout=240)

    async def trouble():
        await progress(100)
        frozen.send_signal(signal.SIGSTOP)
        before = len(finished)
        await asyncio.sleep(15)
        assert len(finished) > before
        frozen.send_signal(signal.SIGCONT)
        await progress(250)
        await asyncio.to_thread(postgres.stop, "immediate")
        await asyncio.to_thread(postgres.start)
        await progress(375)
        killed.kill()

    async with asyncio.TaskGroup() as group:
        for work in (trouble, *[person] * 12):
            group.create_task(work())
    await bot.settled()

    assert len(set(finished)) == total and clicks[2] > total / 2
    assert sorted(task["proposal_id"] for task in bot.tasks()) == sorted(finished)
    for kind in ("review", "claim", "execute"):
        assert sorted(event["proposal_id"] for event in bot.events(kind)) == sorted(finished)
    assert all(("Done" in card.text) == (id_of(card) in finished) for card in cards(ws))
    assert bot.events("custody_fault") == []
    for replica in (survivor, frozen):
        replica.terminate()
        assert await replica.wait() == 0
    for replica in (survivor, killed, frozen):
        assert postgres.password.encode() not in (log := await replica.log) and b"Traceback" not in log
        assert (await bot.cli("verify", data_dir=replica.folder)).code == 0


async def test_an_installation_moves_to_postgres_and_its_old_file_is_never_served(
    postgres, ws, tmp_path, dead_address
):
    bot = Bot(ws, tmp_path, ollama_host=dead_address)
    with postgres.new_database() as target:
        try:
            await bot.start()
            await bot.add_task()
            waiting = await bot.propose('add "Approved after the move"')
            await bot.settled()
            history = bot.rows("SELECT * FROM audit_events ORDER BY position")
            assert "Stop every" in (await bot.cli("database", "move", database_url=target.url)).err
            await bot.stop()
            assert "relaine database move" in (await bot.cli("serve", database_url=target.url)).err

            moved = await bot.cli("database", "move", database_url=target.url)

            assert moved.code == 0 and "Everything verifies" in moved.out
            assert target.rows("SELECT * FROM audit_events ORDER BY position") == history
            assert "set RELAINE_DATABASE_URL" in (await bot.cli("serve")).err
            assert "an earlier move" in (await bot.cli("database", "move", database_url=target.url)).err
            bot.database = target
            await bot.start(database_url=target.url)
            await bot.approve(waiting)
            assert len(bot.tasks()) == 2 and await bot.faults() == []
        finally:
            await bot.stop()
    with postgres.new_database() as another:
        again = await bot.cli("database", "move", database_url=another.url)
        assert again.code == 2 and "older copy" in again.err
