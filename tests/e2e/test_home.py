"""App Home: what waits for me, my requests and my tasks."""

from dataclasses import replace
from datetime import timedelta

import pytest

from relaine_bot.slack import home as publishing
from relaine_bot.slack.views import blocks
from relaine_bot.workspace import ADA, APPROVALS, BEN, CHLOE, FINANCE_PRIVATE, GENERAL, GUEST
from tests.support.agents import staged
from tests.support.bot import CONFIG, Bot, id_of, labels
from tests.support.forms import opened, submitted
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
    assert "*1 of 2*" in (await home_with(bot, BEN, "Nothing is waiting for you")).text
    await home_with(bot, CHLOE, "*1 of 2*")
    await bot.ws.click(CHLOE, chloes, "Approve")
    await bot.shows(card, "Done")
    await home_with(bot, ADA, "#1 Renew the certificate")

    assert "no longer waiting" in (await opened(bot, CHLOE, chloes, "Reject")).text


async def test_done_makes_one_proposal_and_answers_in_sight(bot):
    await bot.add_task()
    home = await home_of(bot, ADA)
    answer = await opened(bot, ADA, home, "Done")
    assert "Proposed as" in answer.text and bot.tasks()[0]["status"] == "open"
    assert "Done" not in labels(await home_with(bot, ADA, "done once it is approved"))
    assert f"{id_of(answer)} is waiting" in (await opened(bot, ADA, home, "Done")).text
    assert len(bot.events("propose")) == 2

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
    answer = await bot.ws.until(lambda: bot.ws.modal(ADA))
    assert "no task #1" in answer.text and "Secret" not in answer.content_json
    assert "no task #1" in (await bot.ask("show #1")).text


async def test_it_says_so_when_slack_cannot_tell_what_may_be_seen(bot):
    await bot.propose()
    bot.ws.faults.fail("users.conversations", status=500, times=10)
    await bot.ws.open_home(BEN)
    assert labels(await home_with(bot, BEN, "did not say in time")) == ["Refresh"]
    bot.ws.faults.clear()
    await bot.propose('add "Another"')
    await home_with(bot, BEN, "Renew the certificate")


async def test_a_card_is_withheld_in_its_place_from_someone_who_has_left_its_channel(bot):
    card = await bot.propose('add "Secret"', BEN, FINANCE_PRIVATE)
    assert "Secret" in (await home_of(bot, CHLOE)).text
    bot.ws.channels[FINANCE_PRIVATE].members.remove(CHLOE)
    await bot.approve(card)
    assert "Secret" not in (await home_with(bot, CHLOE, "no longer yours")).content_json


async def test_it_stays_true_across_a_restart_and_replicas_and_says_when_it_stops(bot, tmp_path):
    ws, other = bot.ws, Bot(bot.ws, tmp_path, bot.database, **bot.settings)
    await home_of(bot, BEN)
    await other.start()
    try:
        await ws.until(lambda: ws.connections == 2)
        await bot.stop()
        await ws.until(lambda: ws.connections == 1)
        other.ahead = timedelta(hours=11)
        await other.propose('add "After hours"')
        await home_with(other, BEN, "After hours")

        other.ahead = timedelta(hours=13)
        await other.propose('add "Next day"')
        resting = await home_with(other, BEN, "not being updated")
        assert "After hours" not in resting.text
        await ws.click(BEN, resting, "Refresh")
        await home_with(other, BEN, "Next day")
    finally:
        await other.stop()


@pytest.mark.sqlite
async def test_many_tabs_are_all_updated_within_slacks_rate_and_the_last_used_first(idle_bot, monkeypatch):
    bot, ws, speed = idle_bot, idle_bot.ws, 100
    await bot.start(cache_seconds=30)
    for name in ("_TURN_SECONDS", "_QUIET_TURN_SECONDS", "_BURST_SECONDS"):
        monkeypatch.setattr(publishing, name, getattr(publishing, name) / speed)
    people = [f"U0MANY{number:03}" for number in range(60)]
    for person in people:
        ws.users[person] = replace(ws.users[ADA], id=person, name=person.lower())
        bot.ahead += timedelta(minutes=5)
        await home_of(bot, person)
    ws.rate_limits.are_on, ws.rate_limits.speed, before = True, speed, len(ws.calls)

    await bot.propose()
    await ws.until(lambda: all("Renew" in ws.home(person).text for person in people))
    published = [call.args["user_id"] for call in ws.calls[before:] if call.method == "views.publish"]
    assert people[-1] in published[:10] and len(published) == len(people)
    assert [call.method for call in ws.calls if call.error] == []


async def test_an_owner_sees_what_their_agent_has_asked_for(idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch) as scene:
        mine = await scene.add_agent("mine", owner=ADA)
        await mine.propose("send_mail", {"to": "all"})
        await scene.agent.propose("send_fax", {"to": "all"})
        text = (await home_of(idle_bot, ADA)).text
        assert "send_mail" in text.partition("Your agents' requests")[2] and "send_fax" not in text


@pytest.mark.sqlite
async def test_the_lists_give_way_to_cards_that_would_overfill_the_tab(bot, monkeypatch):
    for number in range(15):
        await bot.add_task(f"Task {number}")
    for number in range(6):
        form = await opened(bot, ADA, await bot.propose(f'rename #1 to "Name {number}"'), "Edit")
        await submitted(
            bot, ADA, form, {"description": "Long. " * 300, "priority": "high", "due": "2040-01-01"}
        )
    form = await opened(bot, ADA, await bot.propose('rename #1 to "Moved"'), "Edit")
    await bot.approve(
        await submitted(bot, ADA, form, {"description": "Short", "priority": "low", "due": "2041-01-01"})
    )
    # A section for each line, as for cards with many votes and warnings.
    monkeypatch.setattr(blocks, "_SECTION_MAX_LENGTH", 1)

    await bot.ws.open_home(ADA)
    home = await home_with(bot, ADA, "list the rest")
    assert home.text.count("Edited:") == 6 and "Your requests" in home.text
