"""Reminders, escalation and due dates are stored: they survive a restart and fire once."""

from datetime import UTC, datetime, timedelta

import pytest

from relaine_bot.workspace import ADA, BEN, CHLOE, DEV
from tests.support.bot import CONFIG, id_of, labels

pytestmark = pytest.mark.usefixtures("quick_polls")

RULE = """
[[rules]]
action = "create_task"
approvers = ["@finance"]
quorum = 2
remind_after = "30m"
escalate_after = "2h"
escalate_to = ["@finance-leads"]
expires_after = "4h"
"""


def told(bot, user, text):
    return [
        call
        for call in bot.ws.calls
        if call.method == "chat.postMessage" and call.args["channel"] == user and text in call.args["text"]
    ]


async def later(bot, ahead):
    """With the bot stopped meanwhile. Returns once whatever fell due has been delivered."""
    bot.ahead = ahead
    await bot.restart()
    due = "SELECT 1 FROM timers WHERE due_at < ?"
    await bot.ws.until(lambda: not bot.rows(due, bot.now().isoformat()))
    await bot.settled()


async def test_those_yet_to_vote_are_reminded_and_then_others_are_added(idle_bot):
    bot = idle_bot
    bot.config.write_text(CONFIG + RULE)
    await bot.start()
    card, forgotten = await bot.propose(), await bot.propose('add "Forgotten"')
    await bot.click(BEN, card, "Approve")
    assert "not among those" in (await bot.click(DEV, card, "Approve")).text

    await later(bot, timedelta(minutes=31))
    await later(bot, timedelta(minutes=32))
    assert [len(told(bot, user, "Reminder")) for user in (ADA, BEN, CHLOE, DEV)] == [0, 1, 2, 0]

    await later(bot, timedelta(hours=2, minutes=1))
    assert [len(told(bot, user, "Escalated")) for user in (BEN, CHLOE, DEV)] == [0, 0, 2]
    await bot.approve(await bot.hears(DEV, "Renew the certificate"), DEV)

    await later(bot, timedelta(hours=4, minutes=1))
    assert labels(bot.ws.current(forgotten)) == ["Propose again"]
    assert len(told(bot, ADA, f"{id_of(forgotten)} is expired")) == 1
    assert [len(bot.events(kind)) for kind in ("reminder", "escalation", "expire")] == [2, 2, 1]


async def test_a_task_reaches_its_assignee_when_given_and_at_nine_on_its_day(bot):
    await bot.approve(await bot.propose(f'add "Given" by 2031-03-04 for <@{BEN}>'), CHLOE)
    await bot.approve(await bot.propose('add "Mine" by 2031-03-04'))
    await bot.approve(await bot.propose('add "Finished" by 2031-03-04'))
    await bot.approve(await bot.propose("done #3"))
    assert "Given" in (await bot.hears(BEN, "You have been given task #1")).text

    async def due_at(hour):
        await later(bot, datetime(2031, 3, 4, hour, 1, tzinfo=UTC) - datetime.now(UTC))
        return [[call.args["text"] for call in told(bot, user, "is due")] for user in (ADA, BEN)]

    # Ada is in London and Ben in New York.
    assert await due_at(8) == [[], []]
    assert await due_at(9) == [["⏰ Task #2 is due."], []]
    assert await due_at(14) == await due_at(20) == [["⏰ Task #2 is due."], ["⏰ Task #1 is due."]]
