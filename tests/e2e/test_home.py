"""App Home: what waits for me, my requests and my tasks."""

from relaine_bot.workspace import ADA, APPROVALS, BEN, CHLOE, FINANCE_PRIVATE, GENERAL, GUEST
from tests.support.bot import CONFIG, labels
from tests.support.validators import check_view


async def home_with(bot, user, text):
    home = await bot.ws.until(
        lambda: bot.ws.home(user) and text in bot.ws.home(user).text and bot.ws.home(user)
    )
    check_view(home.content)
    return home


async def home_of(bot, user):
    await bot.ws.open_home(user)
    return await home_with(bot, user, "Your tasks")


async def test_only_what_waits_for_me_is_there_and_its_buttons_work(idle_bot):
    bot = idle_bot
    bot.config.write_text(CONFIG + '[[rules]]\naction = "create_task"\napprovers = ["@finance"]\nquorum = 2')
    await bot.start()
    card = await bot.propose(channel=GENERAL)
    assert labels(await home_of(bot, ADA)) == ["Show"] and labels(await home_of(bot, GUEST)) == []
    chloes = await home_of(bot, CHLOE)

    await bot.ws.click(BEN, await home_of(bot, BEN), "Approve")
    assert "Nothing is waiting for you" in (await home_with(bot, BEN, "1 of 2")).text
    await home_with(bot, CHLOE, "*1 of 2*")
    await bot.ws.click(CHLOE, chloes, "Approve")
    await bot.shows(card, "Done")
    await home_with(bot, ADA, "#1 Renew the certificate")

    await bot.ws.click(CHLOE, chloes, "Reject")
    await home_with(bot, CHLOE, "no longer waiting")


async def test_done_makes_a_proposal_like_any_other_change(bot):
    await bot.add_task()
    await bot.ws.click(ADA, await home_of(bot, ADA), "Done")
    await home_with(bot, ADA, "Proposed as")
    assert bot.tasks()[0]["status"] == "open"

    await bot.approve(
        await bot.ws.until(lambda: bot.ws.messages(APPROVALS)[1:] and bot.ws.messages(APPROVALS)[1])
    )
    await home_with(bot, ADA, "You have no open tasks")


async def test_nothing_from_a_private_channel_shows_to_someone_outside_it(bot):
    await bot.add_task("Secret one", BEN, FINANCE_PRIVATE)
    await bot.propose('add "Secret two"', BEN, FINANCE_PRIVATE)
    await bot.add_task("Open one")

    assert "Secret two" in (await home_of(bot, CHLOE)).text
    adas = await home_of(bot, ADA)
    assert "Secret" not in adas.content_json
    await bot.ws.click(ADA, adas, "Done", value="1")
    assert "Secret" not in (await home_with(bot, ADA, "no task #1")).content_json
    assert "no task #1" in (await bot.ask("show #1")).text


async def test_it_says_so_when_slack_cannot_tell_what_may_be_seen(bot):
    await bot.propose()
    bot.ws.faults.fail("users.conversations", status=500, times=10)
    await bot.ws.open_home(BEN)
    assert labels(await home_with(bot, BEN, "did not say in time")) == []
