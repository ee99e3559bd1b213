"""An edit, a quorum and App Home, in a real browser against the demo's own rules."""

from playwright.async_api import expect

from tests.support.browser import page as page
from tests.support.demo import running_demo


async def test_an_edited_urgent_task_needs_two_people(page, dead_address):
    def button(name):
        return page.get_by_role("button", name=name, exact=True)

    async with running_demo(dead_address) as demo:
        await page.goto(demo.url)
        await page.get_by_role("group", name="Examples").get_by_role("button", name="urgent").click()
        await page.get_by_role("textbox", name="Message").press("Enter")
        await button("Edit").click()
        await page.get_by_role("dialog").get_by_label("Title").fill("Pay the printer")
        await button("Propose").click()
        await expect(page.get_by_role("dialog")).to_contain_text("Proposed as")
        await page.keyboard.press("Escape")
        await expect(page.get_by_text("Its votes are void").first).to_be_visible()

        await page.get_by_role("radio", name="Ben").check()
        await button("Approve").click()
        await expect(page.get_by_text("1 of 2", exact=True)).to_be_visible()

        await page.get_by_role("radio", name="Chloé").check()
        await page.get_by_role("navigation").get_by_text("Home").click()
        home = page.locator("#home")
        await expect(home).to_contain_text("Pay the printer")
        await home.get_by_role("button", name="Approve", exact=True).click()
        await expect(home).to_contain_text("Nothing is waiting for you")

        await page.get_by_role("radio", name="Ada").check()
        await expect(home).to_contain_text("#1 Pay the printer")
        # Sooner after her last click, this one would be taken for half of a double click.
        await page.wait_for_timeout(1000)
        await home.get_by_role("button", name="Done").click()
        await expect(page.get_by_role("dialog")).to_contain_text("Proposed as")
