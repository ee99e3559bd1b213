"""What came of a call, as a card, a notice, a lookup, the API and an export give it."""

import sqlite3
from contextlib import closing

import pytest
from aiohttp import web

from relaine_bot.client import Refused
from relaine_bot.workspace import ADA, AUDIT, BEN, CHLOE
from tests.support.agents import staged
from tests.support.deciding import fill_in

pytestmark = pytest.mark.sqlite

CONFIG = """
[workspace]
approvals_channel = "#approvals"
audit_channel = "#relaine-audit"

[[rules]]
action = "*"
approvers = ["@finance"]

[actions.refund]
usage = "refund {order}"
params = { required = ["order"], properties = { order = { type = "string" } } }
method = "PUT"
url = "PROVIDER/orders/{order}/refunds"
result = { Refund = "id", Receipt = "receipt" }

[actions.set_plan]
database = "sqlite:///shop.db"
sql = "update customers set plan = :plan"
params = { required = ["plan"] }

[actions.restart]
command = ["sh", "-c", 'echo stopping; echo "<!channel> *up*"; exit "$0"', "{status}"]
params = { required = ["status"] }

[actions.close]
python = "closing:Close"
result = { Closed = "account" }
"""
CLOSING = """
from relaine_bot.actions import PythonAction

class Close(PythonAction):
    def send(self, params):
        return {"account": "A-7"}
"""


def refunding(refund):
    async def answer(request):
        return web.json_response({"id": refund})

    return answer


@pytest.fixture
async def scene(idle_bot, monkeypatch, tmp_path):
    (tmp_path / "closing.py").write_text(CLOSING)
    with closing(sqlite3.connect(tmp_path / "shop.db")) as shop:
        shop.execute("create table customers (plan check (plan <> 'gold'))")
        shop.executescript("insert into customers values ('free')")
    async with staged(idle_bot, monkeypatch, CONFIG) as scene:
        yield scene


async def test_a_person_sees_the_very_request_and_hears_what_result_picks(scene):
    bot, scene.provider.script = scene.bot, [refunding("<!channel> R-1")]
    card = await bot.propose("refund A/1")
    assert f"PUT {scene.provider.url}/orders/A%2F1/refunds" in card.text

    card, told = await bot.approve(card), await bot.hears(ADA, "Done")

    [done] = bot.rows("SELECT id FROM proposals")
    for surface in (card, told, await bot.ask(f"show {done['id']}")):
        assert "Refund: <!channel> R-1" in surface.text and "Receipt: not in the reply" in surface.text
        assert not any("<!channel>" in str(it) for it in surface.blocks if it["type"] != "rich_text")


async def test_an_edit_moves_the_url_and_a_mistaken_reload_does_not(scene):
    bot, asked = scene.bot, await scene.agent.propose("refund", {"order": "A"})
    await fill_in(scene, asked, "Edit", {"order": ".."})
    assert "goes into a URL" in scene.ws.modal(BEN).errors["order"]
    await scene.ws.submit(BEN, scene.ws.modal(BEN), {"order": "B"})
    edited = await scene.agent.wait(asked.id, timeout=0)
    card = await scene.card(edited)

    bot.config.write_text(bot.config.read_text().replace("{order}/refunds", "{ordre}/refunds"))
    await bot.reload()
    await scene.click(edited, user=CHLOE)

    assert "/orders/B/refunds" in (await bot.shows(card, "Done")).text
    assert [path for path, _, _ in scene.provider.bills] == ["/orders/B/refunds"]
    await scene.ws.until(lambda: any("line 14: actions.refund" in it.text for it in scene.ws.messages(AUDIT)))


async def test_a_batch_shows_each_calls_own_url_and_result(scene):
    with pytest.raises(Refused, match="The order goes into a URL"):
        await scene.agent.propose("refund", {"order": ".."})
    scene.provider.script = [refunding("R-1"), refunding("R-1")]
    calls = [{"action": "refund", "params": {"order": order}} for order in "AB"]
    first, _ = await scene.agent.propose_batch("Refunds", calls)
    card = await scene.card(first)
    assert "/orders/A/refunds" in card.text and "/orders/B/refunds" in card.text

    assert (await scene.approved(first)).result["result"] == {"Refund": "R-1", "Receipt": None}
    await scene.bot.shows(card, "1. Refund: R-1")
    assert "1. Refund: R-1" in (await scene.bot.shows(card, "2. Refund: R-1")).text


async def test_each_runner_tells_its_result_or_failure_and_is_named_to_those_who_can_read_it(scene):
    agent, lines = scene.agent, "stopping\n<!channel> *up*"
    cases = [
        ("set_plan", {"plan": "pro"}, "sql", ["Done", "1 row changed."]),
        ("set_plan", {"plan": "gold"}, "sql", ["Failed", "The database said: CHECK constraint failed"]),
        ("restart", {"status": 0}, "command", ["Done", "exited with status 0", lines]),
        ("restart", {"status": 3}, "command", ["Failed", "exited with status 3", lines]),
        ("close", {}, "python", ["Done", "Closed: A-7"]),
    ]
    for action, params, runner, (ending, *told) in cases:
        asked = await agent.propose(action, params)
        card, ended = await scene.card(asked), await scene.approved(asked)
        for surface in (await scene.bot.shows(card, ending), await scene.bot.ask(f"show {asked.id}", BEN)):
            assert all(words in surface.text for words in told), surface.text
        unasked = (await agent.http.get(f"/v1/proposals/{asked.id}")).json()
        assert (asked.runner, ended.runner, unasked["runner"]) == (runner, runner, "http")

    refused = await scene.bot.cli("export", asked.id, "--format", "v1", "--output", "old.jsonl")
    assert refused.code == 2 and f"cannot hold {asked.id}, which is a call of close by" in refused.err
    assert not (scene.bot.config.parent / "old.jsonl").exists()
