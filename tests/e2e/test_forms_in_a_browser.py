"""The demo's form sends what was typed or shown in it, and drops nothing in silence."""

from datetime import UTC, datetime

import pytest

from relaine_bot.workspace import ADA, APPROVALS, CHLOE
from tests.e2e.test_asking_for_actions import SHOP, asked
from tests.support.browser import page as page

expect = pytest.importorskip("playwright.async_api", reason="needs the playwright package").expect
pytestmark = pytest.mark.sqlite


async def test_half_a_date_and_an_assignee_who_has_left_are_pointed_out(bot, page):
    card = await bot.propose("add Lock up for @chloe")
    bot.ws.users[CHLOE].deleted = True
    await page.goto(bot.ws.page_url)
    await bot.ws.click(ADA, card, "Edit")
    form = page.get_by_role("dialog")
    propose = form.get_by_role("button", name="Propose")
    await form.get_by_label("Title").fill("Lock up early")

    await propose.click()
    await expect(form).to_contain_text("has been deactivated")

    await form.get_by_label("Assignee").select_option(label="Ben Sample")
    await form.get_by_label("Due").press_sequentially("0202")
    await propose.click()
    await expect(form).to_contain_text("Choose a valid date.")
    assert len(bot.events("propose")) == 1


async def test_each_kind_of_field_sends_what_was_entered(idle_bot, ws, page):
    idle_bot.config.write_text(SHOP)
    await idle_bot.start()
    await page.goto(ws.page_url)
    await ws.command(ADA, APPROVALS, "launch")
    form = page.get_by_role("dialog")
    propose = form.get_by_role("button", name="Propose")
    await form.get_by_label("us", exact=True).check()
    await form.get_by_label("starts").fill("2031-03-04T09:00")
    await form.get_by_label("contact").fill("ada")
    await propose.click()
    await expect(form).to_contain_text("Enter a valid email address.")

    await form.get_by_label("contact").fill("ada@shop.example")
    await propose.click()
    await expect(form).to_contain_text("Proposed as")
    starts = datetime(2031, 3, 4, 9).astimezone(UTC).isoformat()
    call = await asked(idle_bot, await ws.until(lambda: next(iter(ws.messages(APPROVALS)), None)))
    assert call.params == {
        "days": 7,
        "regions": ["eu", "us"],
        "starts": starts,
        "contact": "ada@shop.example",
    }
