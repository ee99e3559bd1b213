"""Delivery at Slack's rates. A long `Retry-After` builds a backlog, and a fast clock drains it."""

import asyncio
from datetime import timedelta

import pytest

from relaine_bot.store.outbox import Urgency
from relaine_bot.workspace import ADA, APPROVALS, BEN, GENERAL, User
from tests.support.bot import CONFIG, labels

pytestmark = pytest.mark.sqlite

NAMED = """
[[rules]]
action = "*_task"
when = "params.priority == 'urgent'"
approvers = ["@finance"]

[[rules]]
action = "*_task"
approvers = ["*"]
"""


def calls(ws, method, channel=None):
    return [call for call in ws.calls if call.method == method and channel in (None, call.args["channel"])]


async def refused_for_long(ws, method, act):
    before = len(ws.calls)
    ws.faults.fail(method, retry_after=600)
    await act
    await ws.until(lambda: any(call.method == method for call in ws.calls[before:]))


async def test_a_backlog_wastes_few_calls_and_holds_up_no_other_channel_and_no_update(idle_bot, ws):
    bot, ws.rate_limits.are_on = idle_bot, True
    await bot.start(cache_seconds=30)
    first, second = await bot.propose(), await bot.propose()
    await refused_for_long(ws, "chat.postMessage", ws.command(ADA, APPROVALS, 'add "Refused"'))
    await asyncio.gather(*(ws.command(ADA, APPROVALS, f'add "Job {number}"') for number in range(197)))
    await ws.until(lambda: bot.rows("SELECT COUNT(*) AS n FROM outbox")[0]["n"] == 198, timeout=60)

    await bot.propose('add "Elsewhere"', channel=GENERAL)
    await bot.approve(first, ADA)
    assert len(calls(ws, "chat.postMessage", APPROVALS)) == 3

    await refused_for_long(ws, "chat.postMessage", ws.command(ADA, GENERAL, 'add "Elsewhere again"'))
    await refused_for_long(ws, "chat.update", ws.click(ADA, second, "Reject"))
    await bot.stop()
    before, ws.rate_limits.speed = len(ws.calls), 50
    await bot.start(cache_seconds=30)
    await ws.until(lambda: len(ws.messages(APPROVALS)) == 200, timeout=60)

    earliest = [(call.method, call.args["channel"]) for call in ws.calls[before:] if "blocks" in call.args][
        :16
    ]
    assert {("chat.update", APPROVALS), ("chat.postMessage", GENERAL)} <= set(earliest)
    assert len(calls(ws, "chat.postMessage", APPROVALS)) <= 1.2 * 200


async def test_many_copies_are_each_updated_once_across_refusals_and_a_restart_and_go_last(idle_bot, ws):
    bot, people = idle_bot, [f"U0MANY{number:03}" for number in range(60)]
    ws.users |= {user: User(user, user.lower(), user) for user in people}
    ws.groups["finance"].members.update(people)
    bot.config.write_text(CONFIG + NAMED)
    await bot.start(cache_seconds=30)
    other, card = await bot.propose('add "Other"', channel=GENERAL), await bot.propose('add "Urgent" urgent')
    await bot.settled()
    copies = [copy for user in people for copy in ws.messages(ws.dm(user))]
    assert len(copies) == 60

    ws.rate_limits.are_on, ws.rate_limits.speed = True, 50
    for passing, seconds in ((10, 0.02), (10, 600)):
        ws.faults.failures.add("chat.update", None, passing)
        ws.faults.fail("chat.update", retry_after=seconds)
    await bot.approve(card)
    await ws.until(lambda: sum(bool(call.error) for call in calls(ws, "chat.update")) == 2)
    await bot.click(BEN, other, "Reject")
    await bot.stop()
    before = len(calls(ws, "chat.update"))
    await bot.start(cache_seconds=30)
    await bot.settled()

    assert {ws.current(copy).edits for copy in [card, *copies]} == {1}
    assert not any("Approve" in labels(ws.current(copy)) for copy in copies)
    assert GENERAL in [call.args["channel"] for call in calls(ws, "chat.update")[before : before + 16]]


async def test_a_decided_cards_twin_in_its_channel_is_as_urgent_as_the_card(bot, ws):
    def lanes():
        return [row["lane"] for row in bot.rows("SELECT lane FROM outbox WHERE topic = 'place'")]

    ws.faults.drop_after_accepting("chat.postMessage")
    await bot.propose()
    await bot.settled()
    await bot.approve(ws.messages(APPROVALS)[-1], ADA)
    ws.faults.fail("chat.update", retry_after=600)
    bot.ahead = timedelta(minutes=1)

    assert await ws.until(lanes) == [Urgency.NEWS + APPROVALS]
