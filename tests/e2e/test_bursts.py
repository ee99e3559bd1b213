"""Cards of one agent that come close together notify each person once, and can be rejected together."""

import asyncio
import json
import re
import time
from datetime import timedelta

import pytest

from relaine_bot.workspace import ADA, APPROVALS, BEN, CHLOE, GENERAL
from tests.support.agents import Agent, staged
from tests.support.bot import labels
from tests.support.forms import opened
from tests.support.validators import check_view

CONFIG = f"""
[workspace]
approvals_channel = "#approvals"

[[rules]]
action = "deploy"
approvers = ["@finance", "{ADA}"]

[[rules]]
action = "publish"
approvers = ["@finance"]
channel = "#general"

[[rules]]
action = "*"
approvers = ["@finance"]
"""
BY_DIRECT_MESSAGE = f"""
[[rules]]
action = "*"
approvers = ["{BEN}"]
remind_after = "20m"
escalate_after = "40m"
escalate_to = ["{CHLOE}"]
"""


def mentions(content):
    """Groups read as S."""
    found = re.findall(r'(?:<@|<!subteam\^|"user_id": ")(S|\w+)', json.dumps(content))
    return sorted(set(found))


def pings(ws, channel=APPROVALS):
    posts = (call for call in ws.calls if call.method == "chat.postMessage" and not call.error)
    return [named for call in posts if call.args["channel"] == channel and (named := mentions(call.args))]


async def writes(scene, count, action="write_file", agent=None):
    calls = (
        (agent or scene.agent).propose(action, {"path": f"{next(scene.numbers)}.txt"}) for _ in range(count)
    )
    made = await asyncio.gather(*calls)
    await scene.bot.settled()
    return made


@pytest.fixture
async def scene(idle_bot, monkeypatch, request):
    # Or a busy machine would pass for a slow Slack, and cards would show ids for names.
    monkeypatch.setattr("relaine_bot.slack.delivery.bursts._NAMING_SECONDS", 10)
    async with staged(idle_bot, monkeypatch, getattr(request, "param", CONFIG)) as scene:
        scene.numbers = iter(range(1000))
        yield scene


async def test_a_burst_mentions_each_person_once_across_a_restart_and_a_redraw(scene):
    bot, ws = scene.bot, scene.ws
    scene.agent = await scene.add_agent("coder", owner=CHLOE)
    await writes(scene, 5)
    await scene.restart()
    await writes(scene, 1)
    assert pings(ws) == [["S", CHLOE]] and len(ws.messages(APPROVALS)) == 6

    bot.config.write_text(CONFIG + "quorum = 2\n")
    await bot.reload()
    await ws.until(lambda: all("0 of 2" in card.text for card in ws.messages(APPROVALS)))
    first, *others = ws.messages(APPROVALS)
    assert mentions(first.blocks) and not mentions([card.blocks for card in others])
    assert [card.text for card in others if "Who may decide: `@finance`" not in card.text] == []

    await writes(scene, 2, "deploy")
    await writes(scene, 2, "publish")
    await writes(scene, 2, agent=await scene.add_agent("other"))
    assert pings(ws)[1:] == [[ADA], ["S"]] and pings(ws, GENERAL) == [["S", CHLOE]]


@pytest.mark.sqlite
async def test_a_card_after_a_decided_burst_a_lull_or_a_long_trickle_pings_again(scene):
    for proposal in await writes(scene, 2):
        await scene.click(proposal, "Reject")
    await writes(scene, 1)
    assert len(pings(scene.ws)) == 2

    scene.bot.ahead += timedelta(minutes=3)
    await writes(scene, 1)
    for _ in range(6):
        assert len(pings(scene.ws)) == 3
        scene.bot.ahead += timedelta(seconds=110)
        await writes(scene, 1)
    assert len(pings(scene.ws)) == 4


@pytest.mark.sqlite
async def test_a_first_card_that_slack_never_took_silences_nobody(scene):
    scene.ws.faults.fail("chat.postMessage", retry_after=600)
    first = await scene.agent.propose("write_file", {"path": "first"})
    await scene.ws.until(lambda: any(call.error for call in scene.ws.calls))
    for path in ("second", "third"):
        await scene.agent.propose("write_file", {"path": path})
    await scene.agent.withdraw(first)
    await scene.restart()
    await scene.bot.settled()
    assert pings(scene.ws) == [["S"]] and len(scene.ws.messages(APPROVALS)) == 2


@pytest.mark.parametrize("scene", [BY_DIRECT_MESSAGE], indirect=True, ids=["direct"])
async def test_copies_reminders_and_escalations_come_once_and_say_that_there_are_more(scene):
    bot, ws = scene.bot, scene.ws
    await writes(scene, 4)
    [copy] = ws.messages(ws.dm(BEN))
    assert "More from this agent" in copy.text

    for kind in ("reminder", "escalation"):
        bot.ahead += timedelta(minutes=21)
        await ws.until(lambda kind=kind: len(bot.events(kind)) == 4)
        await bot.settled()
    assert len(ws.messages(ws.dm(BEN))) == 2
    [escalated] = ws.messages(ws.dm(CHLOE))
    assert "More from this agent" in escalated.text


@pytest.mark.sqlite
@pytest.mark.parametrize("scene", [BY_DIRECT_MESSAGE], indirect=True, ids=["direct"])
async def test_an_escalation_is_sent_once_the_one_before_it_has_been_dealt_with(scene):
    bot, ws = scene.bot, scene.ws
    await writes(scene, 1)
    bot.ahead += timedelta(seconds=100)
    [second] = await writes(scene, 1)
    bot.ahead += timedelta(minutes=21)
    await ws.until(lambda: len(bot.events("reminder")) == 2)
    await bot.settled()
    bot.ahead += timedelta(minutes=18)
    [first] = await ws.until(lambda: ws.messages(ws.dm(CHLOE)))
    await bot.click(CHLOE, first, "Reject")
    bot.ahead += timedelta(minutes=1)
    await ws.until(lambda: len(bot.events("escalation")) == 2)
    await bot.settled()
    assert second.id in ws.messages(ws.dm(CHLOE))[-1].text


async def test_an_owner_hears_twice_of_calls_that_end_alike_and_of_every_failure(scene):
    bot, ws = scene.bot, scene.ws
    scene.agent = await scene.add_agent("coder", owner=CHLOE)
    for call, ok in zip(await writes(scene, 7), [True] * 4 + [False] * 3, strict=True):
        await scene.agent.report(await scene.agent.claim(await scene.approved(call)), ok=ok)
    await bot.settled()
    told = [it for it in ws.messages(ws.dm(CHLOE)) if "Your request" in it.fallback]
    assert len(told) == 5 and sum("failed" in it.fallback for it in told) == 3
    assert sum("are not sent" in it.text for it in told) == 1


async def home_of(scene, user):
    await scene.ws.open_home(user)
    return await scene.ws.until(lambda: scene.ws.home(user))


async def test_home_groups_a_burst_and_rejects_exactly_what_it_listed(scene):
    bot, ws = scene.bot, scene.ws
    decided, *rest = await writes(scene, 7)
    rest += await scene.agent.propose_batch("Two", [{"action": "move", "params": {"n": n}} for n in (1, 2)])
    bens_own = await scene.agent.propose("write_file", {"path": "own"}, on_behalf_of=BEN)
    [anothers] = await writes(scene, 1, agent=await scene.add_agent("other"))
    home = await home_of(scene, BEN)
    assert "*9 calls* of the agent `video`" in home.text and anothers.id in home.text
    assert labels(home).count("Reject the rest") == 1

    form = await opened(bot, BEN, home, "Reject the rest")
    check_view(form.content)
    assert set(re.findall(r"P-\w{8}", form.text)) == {it.id for it in (decided, *rest)}
    [later] = await writes(scene, 1)
    assert "not among those" in (await ws.submit(ADA, form, {})).text
    await scene.approved(decided)
    answers = await asyncio.gather(*(ws.submit(BEN, form, {"reason": "Wrong folder"}) for _ in range(2)))

    assert sorted("You rejected 8 calls" in answer.text for answer in answers) == [False, True]
    votes = [event for event in bot.events("review") if event["reason"] == "reject"]
    assert sorted(vote["proposal_id"] for vote in votes) == sorted(it.id for it in rest)
    assert len(bot.events("explain")) == 8 and await bot.faults() == []
    assert {bot.status(it.id) for it in (later, bens_own, anothers)} == {"pending"}


@pytest.mark.sqlite
async def test_a_double_click_on_reject_the_rest_rejects_nothing(scene):
    bot, ws = scene.bot, scene.ws
    await writes(scene, 2)
    await ws.click(BEN, await home_of(scene, BEN), "Reject the rest", at=(at := time.time()))
    form = await ws.until(lambda: bot.rows("SELECT * FROM presses") and ws.modal(BEN))
    # However slow this machine is, the submission comes at once.
    bot.ahead = timedelta(seconds=at - time.time())
    assert "not counted" in (await ws.submit(BEN, form, {})).text and not bot.events("review")


async def test_two_replicas_that_post_at_once_ping_once(scene, unused_tcp_port):
    bot, ws = scene.bot, scene.ws
    bot.settings["port"] = unused_tcp_port
    await bot.serve_forked()
    await ws.until(lambda: ws.connections == 2, timeout=60)
    ws.faults.delay("chat.postMessage", 1, times=1)
    async with Agent(f"http://127.0.0.1:{unused_tcp_port}", scene.agent.token) as at_the_other:
        await asyncio.gather(writes(scene, 1, agent=at_the_other), writes(scene, 1))
    await bot.settled()
    assert pings(ws) == [["S"]] and len(ws.messages(APPROVALS)) == 2
