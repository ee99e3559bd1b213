"""A click is for the card that was read: the second half of a double click decides nothing."""

from datetime import timedelta

import pytest
from playwright.async_api import expect

from relaine_bot.workspace import ADA, BEN, CHLOE, DEV
from tests.support.agents import staged
from tests.support.bot import id_of
from tests.support.browser import page as page
from tests.support.seeing import home_of, offered, press

NOT_COUNTED = "within a second of your last"


async def test_a_press_on_whatever_slid_under_the_pointer_is_not_counted(bot):
    ws, now = bot.ws, bot.now().timestamp()
    first, second = await bot.propose('add "One"'), await bot.propose('add "Two"')
    assert "You approved" in (await bot.click(BEN, first, "Approve", at=now)).text

    # Nothing in memory decides this, so the second half may reach another process.
    await bot.restart()
    for later, label in ((0.3, "Approve"), (1.2, "Reject"), (2.1, "Approve")):
        assert NOT_COUNTED in (await bot.click(BEN, second, label, at=now + later)).text
    assert bot.status(id_of(second)) == "pending" and bot.refusals() == ["double_click"] * 3

    assert "You approved" in (await bot.click(CHLOE, second, "Approve", at=now + 2.2)).text
    third = await bot.propose('add "Three"')
    await ws.click(BEN, await home_of(bot, BEN), "Approve", at=now + 3.2)
    await bot.shows(third, "Done")


async def test_a_batchs_view_that_opens_under_the_pointer_is_not_approved_unread(idle_bot, monkeypatch):
    bot, ws = idle_bot, idle_bot.ws
    async with staged(bot, monkeypatch) as scene:
        calls = [{"action": "ping", "params": {"n": n}} for n in range(50)]
        members = await scene.agent.propose_batch("Pings", calls)
        pressed = bot.now()
        await ws.click(BEN, await scene.card(members[0]), "Review in full", at=pressed.timestamp())
        view = await ws.until(lambda: ws.modal(BEN))
        kinds = [block["type"] for block in view.blocks]
        assert "3. ping" in view.text.partition("Leave out")[0] and kinds.count("input") > 10
        assert "4. ping" not in view.text.partition("Leave out")[0]
        await ws.until(lambda: bot.rows("SELECT * FROM presses"))

        bot.ahead += pressed - bot.now()
        assert NOT_COUNTED in (await ws.submit(BEN, view)).text and not bot.events("review")
        bot.ahead += timedelta(seconds=1)
        assert "You approved 50 calls" in (await ws.submit(BEN, view)).text


@pytest.mark.sqlite
async def test_cards_on_home_keep_their_places_until_they_are_cleared(bot):
    ws = bot.ws
    cards = [await bot.propose(f'add "Task {n}"') for n in range(7)]
    ids = list(map(id_of, cards))

    def order():
        return sorted((name for name in ids if name in ws.home(BEN).text), key=ws.home(BEN).text.index)

    await press(bot, BEN, await home_of(bot, BEN), "Approve", ids[0])
    await bot.approve(cards[1], CHLOE)
    await ws.until(lambda: "Created task #2" in ws.home(BEN).text)
    assert order() == ids[:6] and offered(ws.home(BEN), ids[0]) == [] and ws.modal(BEN) is None

    await ws.click(BEN, ws.home(BEN), "Show the next")
    await ws.until(lambda: order() == ids[2:])


@pytest.mark.sqlite
async def test_a_real_double_click_approves_one_card_in_a_channel_and_on_home(bot, page):
    ws = bot.ws
    cards = [await bot.propose(f'add "Task {number}"', CHLOE) for number in range(6)]
    await bot.approve(cards[0], ADA)
    await page.clock.install()
    await page.goto(ws.page_url)
    approve = page.locator("button[data-key^=approve]")

    async def double_click(*, left):
        """The second press comes at the worst moment, when the first has just redrawn the page."""
        box = await approve.first.bounding_box()
        await page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        await approve.nth(left).wait_for(state="detached")
        await page.mouse.down(click_count=2)
        await page.mouse.up(click_count=2)
        await bot.ask("pending", DEV)
        await bot.settled()

    # Scrolled so that the first Approve is where the last will be, once another answer has come below it.
    await expect(approve).to_have_count(5)
    answer = await page.get_by_role("article").last.bounding_box()
    first, last = await approve.first.bounding_box(), await approve.last.bounding_box()
    await page.locator("#scroller").evaluate(
        "(feed, by) => feed.scrollBy(0, by)", first["y"] - last["y"] + answer["height"]
    )
    # However slow this machine is, the page takes the two presses for one double click.
    await page.clock.pause_at(await page.evaluate("Date.now() / 1000 + 60"))
    await double_click(left=4)
    assert [task["title"] for task in bot.tasks()] == ["Task 0", "Task 1"]
    await page.clock.resume()
    await expect(page.locator("#feed").get_by_text("You approved")).to_have_count(2)

    await page.get_by_role("radio", name="Ben").check()
    await page.get_by_role("navigation").get_by_text("Home").click()
    await expect(page.locator("#home").get_by_text("Task 5")).to_be_visible()
    await ws.click(BEN, ws.home(BEN), "Approve")
    await expect(approve).to_have_count(3)
    await double_click(left=2)
    assert [task["title"] for task in bot.tasks()][2:] == ["Task 2", "Task 3"]
    # Nothing was under the pointer, so the server had nothing to refuse.
    assert bot.refusals() == []
