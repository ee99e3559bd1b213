"""The demo's form sends what was typed or shown in it, and drops nothing in silence."""

import pytest

from relaine_bot.workspace import ADA, CHLOE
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
