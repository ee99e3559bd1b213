"""Promise 1 under rules: enough distinct people, each eligible when it counts."""

import asyncio

import pytest

from relaine_bot.workspace import ADA, APPROVALS, BEN, CHLOE, DEV, FINANCE_PRIVATE, GENERAL, NO_BOT
from tests.support.bot import CONFIG, id_of, labels

TWO_OF_FINANCE = """
[[rules]]
action = "create_task"
approvers = ["@Finance", "{dev}"]
quorum = 2
""".replace("{dev}", DEV)


@pytest.fixture
async def bot(idle_bot):
    idle_bot.config.write_text(CONFIG + TWO_OF_FINANCE)
    await idle_bot.start()
    return idle_bot


async def test_it_runs_only_once_two_different_approvers_have_approved(bot):
    card = await bot.propose()
    assert "*0 of 2*" in card.text and f"<!subteam^{bot.ws.groups['finance'].id}>, <@{DEV}>" in card.text

    assert "not among those" in (await bot.click(ADA, card, "Approve")).text
    assert "1 of 2" in (await bot.click(BEN, card, "Approve")).text
    await bot.shows(card, "*1 of 2*")
    assert "counts once" in (await bot.click(BEN, card, "Approve")).text
    assert bot.tasks() == []

    done = await bot.approve(card, CHLOE)
    assert BEN in done.text and CHLOE in done.text and len(bot.tasks()) == 1
    assert [event["actor"] for event in bot.events("review")] == [f"person:{BEN}", f"person:{CHLOE}"]
    assert "Created task #1" in (await bot.hears(ADA, "Your request")).text


async def test_an_approver_cannot_approve_their_own_request(bot):
    card = await bot.propose(user=BEN)
    assert "someone else must decide" in (await bot.click(BEN, card, "Approve")).text
    assert bot.refusals() == ["own_request"] and bot.events("review") == []


async def test_approvals_at_the_same_moment_all_count_and_run_it_once(bot):
    card = await bot.propose()
    await asyncio.gather(*(bot.ws.click(user, card, "Approve") for user in (BEN, CHLOE, DEV, BEN)))
    await bot.shows(card, "Done")
    assert len(bot.events("review")) == 2 and len(bot.tasks()) == 1


async def test_one_rejection_ends_it_and_its_reason_reaches_the_requester(bot):
    card = await bot.propose()
    await bot.click(BEN, card, "Approve")
    answer = await bot.click(CHLOE, card, "Reject")
    assert bot.status(id_of(card)) == "rejected"

    assert "who rejected this" in (await bot.click(DEV, answer, "Add a reason")).text
    await bot.ws.click(CHLOE, answer, "Add a reason")
    await bot.ws.submit(CHLOE, await bot.ws.until(lambda: bot.ws.modal(CHLOE)), {"reason": "Not <!here> now"})
    await bot.hears(ADA, "Not <!here> now")
    assert labels(await bot.shows(card, "Not <!here> now")) == [] and bot.tasks() == []
    assert not any("here" in ping for ping in bot.ws.pings)


async def test_the_approval_of_someone_who_has_left_the_group_no_longer_counts(bot):
    card = await bot.propose()
    await bot.click(BEN, card, "Approve")
    bot.ws.groups["finance"].members.remove(BEN)

    assert "1 of 2" in (await bot.click(CHLOE, card, "Approve")).text
    assert bot.tasks() == []
    await bot.approve(card, DEV)


async def test_a_click_is_judged_by_todays_rules(bot):
    card = await bot.propose()
    bot.config.write_text(f'[[rules]]\naction = "create_task"\napprovers = ["{DEV}"]')
    await bot.restart()

    assert "of 2" not in (await bot.shows(card, f"Who may decide: <@{DEV}>")).text
    assert "not among those" in (await bot.click(BEN, card, "Approve")).text
    await bot.approve(card, DEV)


async def test_an_approver_outside_the_channel_gets_a_card_that_works_and_stays_true(bot):
    card = await bot.propose('add "Quiet deal"', BEN, FINANCE_PRIVATE)
    copy = await bot.hears(DEV, "Quiet deal")
    assert not any("Quiet deal" in message.text for user in (ADA, CHLOE) for message in bot.ws.private(user))

    await bot.click(DEV, copy, "Approve")
    await bot.approve(card, CHLOE)
    assert labels(await bot.shows(copy, "Done")) == []


async def test_approvers_get_no_copy_of_a_card_that_could_not_be_posted(bot):
    await bot.ws.command(ADA, NO_BOT, 'add "Nowhere"')
    await bot.hears(ADA, "was withdrawn")
    await bot.settled()
    assert [message for user in (BEN, CHLOE, DEV) for message in bot.ws.private(user)] == []


async def test_no_url_on_a_card_and_no_typed_command_decides(bot):
    """Scenario 22."""
    card = await bot.propose('add "See https://a.example/approve"', channel=GENERAL)
    assert '"url"' not in card.blocks_json
    assert labels(await bot.ask(f"approve {id_of(card)}", BEN, APPROVALS)) == ["Review in full"]
    assert bot.events("review") == []


async def test_a_request_typed_in_relaines_own_messages_reaches_its_approvers(bot):
    await bot.propose('add "From a direct message"', ADA, bot.ws.dm(ADA))
    await bot.click(BEN, await bot.hears(BEN, "From a direct message"), "Approve")
    await bot.approve(await bot.hears(CHLOE, "From a direct message"), CHLOE)


async def test_a_card_says_when_its_quorum_cannot_be_reached(idle_bot):
    idle_bot.config.write_text('[[rules]]\naction = "*_task"\napprovers = ["@finance", "@ada"]\nquorum = 2')
    await idle_bot.start()
    card = await idle_bot.propose(user=BEN)
    assert (
        "`@ada` (no such user group)" in card.text and "leaves 1 who can approve, and it needs 2" in card.text
    )
