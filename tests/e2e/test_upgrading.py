"""An installation that the released version made and served, upgraded by the documented steps."""

import json
import socket
from collections import Counter
from pathlib import Path

import pytest

from relaine_bot.evidence.log import Head, checkpoint_text
from relaine_bot.workspace import ADA, BEN, CHLOE, Workspace
from tests.support.agents import CONFIG, SECRET, Agent, Provider
from tests.support.bot import id_of
from tests.support.released import released as released
from tests.support.released import released_cli, released_manifest, spawn_released

TASK_RULES = """
[[rules]]
action = "create_task"
when = "params.priority == 'urgent'"
approvers = ["*"]
quorum = 2
"""

pytestmark = [pytest.mark.install, pytest.mark.timeout(600)]


@pytest.fixture
async def ws():
    """The app is as it was first installed: nobody has given it the new scopes."""
    async with Workspace(released_manifest()) as workspace:
        yield workspace


@pytest.fixture
async def provider(idle_bot, monkeypatch):
    async with Provider().listening() as provider:
        monkeypatch.setenv("RENDER_TOKEN", SECRET)
        idle_bot.config.write_text(TASK_RULES + CONFIG.replace("PROVIDER", provider.url))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            idle_bot.settings |= {"port": probe.getsockname()[1], "public_url": None}
        yield provider


async def test_cards_that_were_waiting_are_decided_after_the_upgrade(idle_bot, provider, released):
    bot, ws = idle_bot, idle_bot.ws

    async def card_of(call):
        return await ws.until(lambda: bot.card(call.id), timeout=30)

    old = await spawn_released(bot, released, "serve")
    await ws.until(lambda: ws.connections, timeout=120)
    token = (await released_cli(bot, released, "agent", "add", "video")).out.strip()
    async with Agent(f"http://127.0.0.1:{bot.settings['port']}", token) as agent:
        await bot.approve(await bot.propose('add "Done before"'))
        waiting, unwanted = await bot.propose('add "Waiting"'), await bot.propose('add "Unwanted"')
        half_way = await bot.propose('add "Half way" urgent')
        await bot.click(BEN, half_way, "Approve")
        posted = [
            await agent.post("proposals", {"action": action, "params": params})
            for action, params in (("render_clip", {"clip": "a"}), ("refund", {"order": "A", "amount": 5}))
        ]
        clip, refund = [await agent.get(answer.json()["id"]) for answer in posted]
        clip_card = await card_of(clip)
        await bot.click(BEN, await card_of(refund), "Approve")
        assert (await released_cli(bot, released, "export", "--output", "before.jsonl")).code == 0
        assert len(bot.rows("SELECT * FROM migrations")) == 1

        for step in (["doctor"], ["verify"], ["backup", "--output", "before-upgrade"]):
            done = await bot.cli(*step)
            assert done.code == 0, done
        too_early = await bot.cli("serve", port=0)
        assert too_early.code and "Stop every `relaine serve` first" in too_early.err
        assert len(bot.rows("SELECT * FROM migrations")) == 1

        old.terminate()
        await old.communicate()
        await ws.until(lambda: not ws.connections)
        await bot.start()

        await bot.approve(waiting)
        await bot.click(BEN, half_way, "Approve")
        assert bot.status(id_of(half_way)) == "pending"
        await bot.approve(half_way, CHLOE)
        await bot.click(ADA, unwanted, "Withdraw")
        await bot.approve(clip_card)
        assert await agent.run(await agent.get(refund), lambda params: params["amount"]) == 5
        await bot.approve(await bot.propose('add "Asked since"'))
        await bot.settled()

    assert [task["title"] for task in bot.tasks()] == ["Done before", "Waiting", "Half way", "Asked since"]
    assert len(provider.bills) == 1
    statuses = Counter(row["status"] for row in bot.rows("SELECT status FROM proposals"))
    assert statuses == {"succeeded": 6, "withdrawn": 1}

    old_head = json.loads(Path("before.jsonl").read_bytes().splitlines()[-1])["checkpoint"]
    assert (await bot.cli("export", "--output", "after.jsonl")).code == 0
    for source, proposals in (([], 7), (["after.jsonl"], 7), (["before.jsonl"], 6)):
        verified = await bot.cli(
            "verify", *source, "--json", "--checkpoint", checkpoint_text(Head(**old_head))
        )
        assert (verified.code, json.loads(verified.out)["proposals"]) == (0, proposals), verified
    await bot.stop()
    refused = await released_cli(bot, released, "serve")
    assert refused.code and "Upgrade Relaine" in refused.err
