"""A rule can be for some requesters only, and can say where its cards go."""

import pytest

from relaine_bot.workspace import ADA, APPROVALS, BEN, CHLOE, DEV, FINANCE_PRIVATE, GENERAL, RANDOM
from tests.support.agents import staged
from tests.support.bot import id_of
from tests.support.forms import next_view, opened, submitted
from tests.support.operations import readiness, until_troubles

CONFIG = """
[actions.deploy]
usage = "deploy {site}"
agent = "video"
params = { required = ["site"], properties = { site = { type = "string" } } }

[[rules]]
action = "deploy"
requesters = ["@finance"]
approvers = ["@compliance"]

[[rules]]
action = "deploy"
requesters = ["U0ADA0001", "video"]
approvers = ["@compliance", "@finance"]
channel = "#random"

[[rules]]
action = "*_task"
approvers = ["@finance"]
channel = "#approvals"
"""


@pytest.fixture
async def scene(idle_bot, ws, monkeypatch):
    ws.channels[RANDOM].members.add(ws.bot_user_id)
    async with staged(idle_bot, monkeypatch, CONFIG) as scene:
        yield scene


async def test_each_requester_comes_under_their_own_rule_and_channel(scene, ws):
    bot = scene.bot

    assert (await bot.propose("deploy a", BEN)).channel == APPROVALS
    assert (await bot.propose("deploy b", ADA)).channel == RANDOM
    await bot.hears(ADA, "goes to")
    assert (await scene.card(await scene.agent.propose("deploy", {"site": "c"}))).channel == RANDOM

    await ws.command(DEV, APPROVALS, "deploy d")
    await bot.hears(DEV, "No rule lets anyone approve")
    owned = await scene.add_agent("bens", owner=BEN)
    assert (await owned.propose("deploy", {"site": "e"})).status == "denied"


async def test_an_edit_neither_borrows_a_standing_nor_escapes_a_stricter_rule(scene, ws):
    bot = scene.bot
    adas, bens = await bot.propose("deploy a", ADA), await bot.propose("deploy b", BEN)

    for editor in (DEV, CHLOE):
        ack = await ws.submit(editor, await opened(bot, editor, adas, "Edit"), {"site": "z"})
        assert "on the same terms" in str(ack)
    assert bot.status(id_of(adas)) == "pending"

    await submitted(bot, BEN, await opened(bot, BEN, bens, "Edit"), {"site": "z"})


async def test_the_vote_and_the_claim_ask_again_who_is_in_the_group(scene, ws):
    bot = scene.bot
    voted, waiting = await bot.propose("deploy a", BEN), await bot.propose("deploy b", BEN)
    await bot.click(DEV, voted, "Approve")
    ws.groups["finance"].members.remove(BEN)

    claim = {"fingerprint": (await scene.agent.get(id_of(voted))).fingerprint}
    await scene.agent.post(f"proposals/{id_of(voted)}/claim", claim)
    await bot.click(DEV, waiting, "Approve")

    assert (await scene.agent.get(id_of(voted))).reason_code == "rules_changed"
    assert (bot.refusals()[-1], bot.status(id_of(waiting))) == ("no_rule", "pending")


async def test_nothing_is_decided_or_lost_while_slack_cannot_list_the_groups(scene, ws):
    bot = scene.bot
    voted, waiting = await bot.propose("deploy a", BEN), await bot.propose("deploy b", BEN)
    await bot.click(DEV, voted, "Approve")
    ws.faults.fail("usergroups.list", error="fatal_error", times=None)
    await scene.restart()

    approved = await scene.agent.get(id_of(voted))
    refused = await scene.agent.post(f"proposals/{approved.id}/claim", {"fingerprint": approved.fingerprint})
    await bot.click(DEV, waiting, "Approve")
    assert (refused.status_code, bot.refusals()[-1]) == (503, "eligibility_unknown")

    ws.faults.clear()
    await bot.click(DEV, waiting, "Approve")
    assert (await scene.agent.claim(approved)).status == "executing"
    assert bot.status(id_of(waiting)) == "approved"


async def test_private_words_and_private_tasks_do_not_follow_a_rule_into_its_channel(scene, ws):
    bot = scene.bot
    made = await bot.propose('add "Dismiss Bob"', BEN, FINANCE_PRIVATE)
    await bot.approve(made, CHLOE)
    change = await bot.propose('rename #1 to "Keep Bob"', BEN, GENERAL)
    form = await next_view(bot, BEN, ws.command(BEN, ws.dm(BEN), ""))
    await bot.settled()

    assert (made.channel, change.channel) == (FINANCE_PRIVATE, FINANCE_PRIVATE) and not ws.messages(APPROVALS)
    assert "can send this card to" in form.text


async def test_cards_are_held_for_a_rules_channel_that_is_out_of_reach(scene, ws):
    bot = scene.bot
    ws.channels[RANDOM].members.remove(ws.bot_user_id)

    asked = id_of(await ws.command(ADA, APPROVALS, "deploy a"))
    await bot.hears(BEN, asked)
    assert bot.status(asked) == "pending" and await readiness(bot) == {"approvals_channel": "out_of_reach"}
    findings = " ".join((await bot.cli("doctor")).out.split())
    assert "not in #random, the channel of rule 2" in findings and "never decides" not in findings

    ws.channels[RANDOM].members.add(ws.bot_user_id)
    await until_troubles(bot, {})
    await ws.until(lambda: ws.messages(RANDOM))


@pytest.mark.sqlite
async def test_the_terminal_tries_the_rules_for_a_requester_or_a_group(idle_bot):
    idle_bot.config.write_text(CONFIG)

    async def tried(*who):
        return (await idle_bot.cli("rules", "test", "deploy", '{"site": "a"}', *who)).out

    assert "Rule 1 (action = deploy, for @finance)" in await tried("--group", "finance")
    assert "Its card goes to #random." in await tried("--requester", ADA)


async def test_a_card_follows_its_requester_into_another_group(scene, ws):
    card = await scene.bot.propose("deploy a", ADA)
    await scene.bot.shows(card, "S0FINANCE")
    ws.groups["finance"].members.add(ADA)

    await ws.until(lambda: "S0FINANCE" not in ws.current(card).text)
