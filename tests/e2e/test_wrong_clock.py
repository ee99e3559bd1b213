"""A clock that jumps ahead, and is put back, leaves nothing waiting for the time that it showed."""

from datetime import timedelta

import pytest

from relaine_bot.evidence import timestamp
from relaine_bot.workspace import ADA, APPROVALS, AUDIT, DEV
from tests.support.agents import CONFIG, staged
from tests.support.bot import id_of, labels

pytestmark = pytest.mark.usefixtures("quick_polls")

YEAR = timedelta(days=365)


def checkpoints(bot):
    return sum("Checkpoint" in message.text for message in bot.ws.messages(AUDIT))


async def test_checkpoints_come_again(bot):
    for posted, ahead in enumerate([YEAR, timedelta(), timedelta(hours=25)], 1):
        bot.ahead = ahead
        await bot.ws.until(lambda posted=posted: checkpoints(bot) == posted)


async def test_a_request_made_meanwhile_expires_and_holds_up_no_other_and_no_lookup(idle_bot):
    bot, idle_bot.ahead = idle_bot, YEAR
    await bot.start(requests_per_minute=1)
    card = await bot.propose()
    bot.ahead = timedelta()

    assert "is stored" in (await bot.ask('add "Another"')).text
    assert labels(await bot.shows(card, "Expired")) == ["Propose again"]
    assert id_of(card) in (await bot.ask("audit today", DEV)).text


async def test_a_claim_made_meanwhile_is_put_in_doubt_and_a_card_with_time_left_waits(idle_bot, monkeypatch):
    config = CONFIG.replace('expires_after = "1h"', 'expires_after = "9h"\nremind_after = "1h"')
    idle_bot.ahead = timedelta(hours=2)
    async with staged(idle_bot, monkeypatch, config) as scene:
        waiting = await scene.agent.propose("send_mail", {})
        claimed = await scene.agent.claim(await scene.agent.propose("read_file", {}))
        idle_bot.ahead = timedelta()

        await scene.click(claimed, "It happened")
        assert (await scene.approved(waiting)).status == "approved"
        assert idle_bot.events("reminder") == []


async def test_a_purchase_made_meanwhile_counts_in_no_other_period(idle_bot, monkeypatch):
    idle_bot.ahead = YEAR
    async with staged(idle_bot, monkeypatch, CONFIG.replace('"5 USD"', '"1 USD"')) as scene:
        await scene.approved(await scene.agent.propose("render_clip", {"clip": "intro"}))
        idle_bot.ahead = timedelta(days=40)

        assert "*0.00 USD* of 1.00 USD" in (await idle_bot.ask("spend", DEV)).text
        repeat = await scene.agent.propose("render_clip", {"clip": "intro"})
        card = await scene.card(repeat)
        assert "0.90 USD so far" in card.text and "has bought nothing" in card.text
        assert (await scene.approved(repeat, "Buy one retry")).status == "succeeded"


async def test_a_card_queued_meanwhile_does_not_wait_behind_every_later_one(idle_bot):
    def queued():
        return [row["about"] for row in bot.rows("SELECT about FROM outbox ORDER BY queued_at")]

    bot, idle_bot.ahead = idle_bot, timedelta(hours=2)
    await bot.start()
    bot.ws.faults.fail("chat.postMessage", retry_after=600, times=None)
    first = id_of(await bot.ws.command(ADA, APPROVALS, 'add "First"'))
    await bot.ws.until(lambda: bot.status(first) == "pending")
    bot.ahead = timedelta()
    await bot.ws.until(lambda: not bot.rows("SELECT 1 FROM outbox WHERE queued_at > ?", timestamp(bot.now())))

    second = id_of(await bot.ws.command(ADA, APPROVALS, 'add "Second"'))
    await bot.ws.until(lambda: second in queued())
    assert queued().index(first) < queued().index(second)
