"""Looking things up in Slack, and who may see what."""

import re

import pytest

from relaine_bot.workspace import ADA, APPROVALS, BEN, CHLOE, DEV, FINANCE_PRIVATE, GENERAL, GUEST
from tests.support.bot import id_of, labels


async def test_show_tells_the_chain_of_custody_in_plain_words(bot):
    card = await bot.propose()
    await bot.approve(card, BEN)

    shown = await bot.ask(f"SHOW {id_of(card).lower()}", CHLOE)

    assert shown.only_for == CHLOE
    assert re.findall(r"\*\d\.\* \*(\w+)", shown.text) == ["Asked", "Drafted", "Approved", "Approval", "Done"]
    assert f"*Approved* by <@{BEN}>" in shown.text and "signed and unaltered" in shown.text


async def test_show_explains_a_request_that_got_no_card(bot):
    proposal_id = id_of(await bot.ws.command(ADA, APPROVALS, "done #9"))
    await bot.settled()
    assert "no task #9" in (await bot.ask(f"show {proposal_id}")).text


async def test_lists_come_a_page_at_a_time(bot):
    for number in range(1, 13):
        await bot.ws.command(ADA, APPROVALS, f'add "Item {number}"')
    await bot.settled()

    async def pages(lookup, pattern):
        page, found = await bot.ask(lookup), []
        while True:
            found.append(re.findall(pattern, page.text))
            if "Older" not in labels(page):
                return found
            await bot.ws.click(ADA, page, "Older")
            page = await bot.ws.until(lambda page=page: (now := bot.ws.current(page)) != page and now)

    pending = await pages("pending", r"Item (\d+)")
    assert [[int(number) for number in page] for page in pending] == [list(range(12, 2, -1)), [2, 1]]
    assert [len(page) for page in await pages("audit", r"P-\w{8}")] == [20, 4]
    for card in bot.ws.messages(APPROVALS):
        await bot.ws.click(BEN, card, "Approve")
    await bot.settled()
    assert [len(page) for page in await pages("tasks", r"#\d+")] == [10, 2]


@pytest.fixture
async def secret(bot):
    """A task and a pending proposal in a private channel that Ada and Dev are not in."""
    done = await bot.add_task("Secret layoffs", CHLOE, FINANCE_PRIVATE)
    return id_of(done), id_of(await bot.propose('add "Secret merger"', CHLOE, FINANCE_PRIVATE))


async def test_nothing_from_a_private_channel_shows_to_someone_outside_it(bot, secret):
    for lookup in ("tasks", "pending", "audit", "verify"):
        answer = (await bot.ask(lookup, ADA)).text
        assert not any(leak in answer for leak in ("Secret", *secret, CHLOE))
    for lookup in ("show", "audit", "verify"):
        hidden, absent = [(await bot.ask(f"{lookup} {name}", ADA)).text for name in (secret[0], "P-00000000")]
        assert hidden.replace(secret[0], "P-00000000") == absent

    await bot.ws.command(ADA, APPROVALS, "done #1")
    await bot.hears(ADA, "no task #1 that you can see")


@pytest.mark.parametrize("user", [BEN, DEV], ids=["in the channel", "auditor"])
async def test_members_of_the_channel_and_auditors_see_it(bot, secret, user):
    assert "Secret layoffs" in (await bot.ask("tasks", user)).text
    assert "Secret merger" in (await bot.ask("pending", user)).text
    assert secret[0] in (await bot.ask("audit", user)).text
    assert "Secret layoffs" in (await bot.ask(f"show {secret[0]}", user)).text
    assert "Proposals: 2" in (await bot.ask("verify", user)).text


async def test_a_requester_who_left_the_channel_still_sees_their_own(bot, secret):
    bot.ws.channels[FINANCE_PRIVATE].members.remove(CHLOE)
    assert "Secret layoffs" in (await bot.ask("tasks", CHLOE)).text
    assert "Secret merger" in (await bot.ask(f"show {secret[1]}", CHLOE)).text


async def test_a_change_to_a_private_task_is_not_posted_in_public(bot, secret):
    card = await bot.propose("done #1", BEN, APPROVALS)
    assert card.channel == FINANCE_PRIVATE and bot.ws.messages(APPROVALS) == []
    await bot.hears(BEN, f"goes to <#{FINANCE_PRIVATE}>")
    assert id_of(card) not in (await bot.ask("audit", ADA)).text


async def test_a_guest_sees_only_the_channels_they_are_in(bot):
    await bot.add_task("For members", channel=APPROVALS)
    await bot.add_task("For everyone", channel=GENERAL)
    answer = (await bot.ask("tasks", GUEST, GENERAL)).text
    assert "For everyone" in answer and "For members" not in answer


async def test_a_lookup_shows_nothing_when_slack_cannot_say_what_may_be_seen(bot):
    await bot.add_task()
    bot.ws.faults.fail("users.conversations", status=500, times=None)
    assert "Try again" in (await bot.ask("tasks")).text


async def test_a_sentence_that_begins_like_a_subcommand_is_a_request(bot):
    assert "is stored" in (await bot.ask("audit the Q3 invoices")).text
    assert "/relaine pending" in (await bot.ask("Help")).text
