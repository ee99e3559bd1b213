"""No effect without a decision, and every click gets an answer."""

import asyncio
import random

import pytest

from relaine_bot.workspace import ADA, BEN, CHLOE, DEV, FINANCE_PRIVATE, FORMER, GENERAL, GUEST, OUTSIDER
from tests.support.bot import id_of

MEMBERS = (ADA, BEN, CHLOE, DEV)


def answers(bot):
    return [message.text for user in MEMBERS for message in bot.ws.private(user) if message.only_for]


@pytest.mark.parametrize("seed", [1, 2, 3])
async def test_fifty_clicks_at_once_make_one_decision(idle_bot, seed):
    bot = idle_bot
    await bot.start(cache_seconds=30)
    card = await bot.propose()
    before = len(answers(bot))
    chance = random.Random(seed)
    clicks = [(chance.choice(MEMBERS), chance.choice(["Approve", "Reject"])) for _ in range(40)]

    await asyncio.gather(*(bot.ws.click(user, card, label) for user, label in clicks + clicks[:10]))

    await bot.ws.until(lambda: len(answers(bot)) == before + 50)
    await bot.settled()
    [vote] = bot.events("review")
    assert len(bot.tasks()) == (vote["reason"] == "approve")
    assert len(bot.refusals()) == 49
    assert sum(text.startswith("You ") for text in answers(bot)) == 1
    assert await bot.faults() == []


@pytest.mark.parametrize(
    ("user", "reason", "told"),
    [
        (GUEST, "guest", "guest"),
        (FORMER, "deactivated", "deactivated"),
        (OUTSIDER, "outsider", "organisation"),
    ],
)
@pytest.mark.parametrize("label", ["Approve", "Reject"])
async def test_only_a_full_member_decides_and_a_refusal_leaves_the_card(bot, user, reason, told, label):
    card = await bot.propose(channel=GENERAL)
    await bot.settled()

    answer = await bot.click(user, card, label)

    assert told in answer.text and answer.only_for == user
    await bot.settled()
    assert bot.ws.current(card) == card
    [event] = bot.events("refusal")
    assert (event["reason"], event["actor"], event["proposal_id"]) == (reason, f"person:{user}", id_of(card))
    assert bot.status(id_of(card)) == "pending"


async def open_review(bot, user, channel):
    await bot.ws.click(user, await bot.ask("pending", user, channel), "Review in full")
    return await bot.ws.until(lambda: bot.ws.modal(user))


@pytest.mark.parametrize(("change", "reason"), [("deleted", "deactivated"), ("is_restricted", "guest")])
async def test_standing_is_checked_again_when_a_view_is_submitted(bot, change, reason):
    card = await bot.propose()
    view = await open_review(bot, BEN, GENERAL)
    setattr(bot.ws.users[BEN], change, True)

    assert "Only full members" in (await bot.ws.submit(BEN, view)).text
    assert bot.refusals() == [reason] and bot.status(id_of(card)) == "pending"


async def test_someone_who_left_the_private_channel_cannot_approve_from_an_open_view(bot):
    card = await bot.propose(user=CHLOE, channel=FINANCE_PRIVATE)
    view = await open_review(bot, BEN, GENERAL)
    bot.ws.channels[FINANCE_PRIVATE].members.remove(BEN)

    assert "no such proposal" in (await bot.ws.submit(BEN, view)).text
    assert bot.status(id_of(card)) == "pending"


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ("{id}:" + "0" * 64, "wrong_fingerprint"),
        ("{id}:{other}", "wrong_fingerprint"),
        ("{id}:{fingerprint:.12}", "unreadable"),
        ("P-00000000:{fingerprint}", "unknown_proposal"),
        ("'; DROP TABLE tasks; --", "unreadable"),
    ],
)
async def test_a_click_that_does_not_name_this_snapshot_changes_nothing(bot, value, reason):
    card, other = await bot.propose(), await bot.propose('add "Another"')
    proposal_id, fingerprint = card.buttons[0].value.split(":")
    value = value.format(id=proposal_id, fingerprint=fingerprint, other=other.buttons[0].value[-64:])

    assert "Nothing was changed" in (await bot.click(BEN, card, "Approve", value=value)).text
    assert bot.refusals() == [reason]
    assert bot.status(proposal_id) == "pending" and bot.tasks() == []


@pytest.mark.parametrize(("first", "ending", "tasks"), [("Approve", "Done", 1), ("Reject", "Rejected", 0)])
@pytest.mark.parametrize("second", ["Approve", "Reject"])
async def test_a_second_click_is_told_who_decided(bot, first, ending, tasks, second):
    card = await bot.propose()
    await bot.ws.click(BEN, card, first)
    await bot.shows(card, ending)

    answer = await bot.click(CHLOE, card, second)

    assert "no longer waiting" in answer.text and f"<@{BEN}>" in answer.text
    assert bot.refusals() == ["not_pending"] and len(bot.tasks()) == tasks


async def test_when_slack_is_slow_to_say_who_clicked_nothing_is_approved(bot):
    card = await bot.propose()
    bot.ws.faults.delay("users.info", 4)

    ack = await bot.ws.click(BEN, card, "Approve")

    assert ack.acknowledged
    await bot.hears(BEN, "did not confirm in time")
    assert bot.refusals() == ["eligibility_unknown"] and bot.status(id_of(card)) == "pending"


async def test_a_click_is_decided_before_it_is_acknowledged(bot):
    card = await bot.propose()
    assert (await bot.ws.click(BEN, card, "Reject")).acknowledged
    assert bot.status(id_of(card)) == "rejected"


async def test_an_answer_that_cannot_use_its_response_url_comes_as_a_direct_message(bot):
    card = await bot.propose(channel=GENERAL)
    bot.ws.faults.fail("response_url", status=500)
    answer = await bot.click(GUEST, card, "Approve")
    assert "guest" in answer.text and answer.channel == bot.ws.dm(GUEST)
