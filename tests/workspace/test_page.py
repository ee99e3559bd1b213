import json
import re
from pathlib import Path

import pytest

from relaine_bot import workspace as w
from tests.support.browser import page as page
from tests.workspace.sample_app import MANIFEST, client_for, plain, section

expect = pytest.importorskip("playwright.async_api", reason="needs the playwright package").expect


async def test_from_an_example_to_a_decision_by_a_colleague(ws, received, page):
    await page.goto(ws.page_url)
    await expect(page.get_by_role("note")).to_have_text("No model is running.")
    await page.get_by_role("button", name='add "Buy milk"').click()
    await page.keyboard.type(" for @ch")
    await page.keyboard.press("Enter")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("article").filter(has_text="Buy milk")).to_contain_text("@Chloé Exemple")
    await expect(page.get_by_text("Only visible to you")).to_be_visible()

    await page.get_by_role("radio", name="Ben").check()
    await expect(page.get_by_text("Only visible to you")).to_be_hidden()
    for answer in ("No", "Yes"):
        await page.get_by_role("button", name="Reject").click()
        await page.get_by_role("alertdialog").get_by_role("button", name=answer).click()
    await expect(page.get_by_role("article").last).to_contain_text("You may not.")
    assert len(received) == 2

    await page.get_by_role("button", name="Approve").press("Enter")
    await expect(page.get_by_role("article").filter(has_text="Approved by @Ben Sample")).to_be_focused()

    await page.get_by_role("radio", name="Olga").check()
    await expect(page.get_by_role("heading", level=1)).to_have_text("general")
    await page.get_by_role("textbox", name="Message").fill("/relaine help")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("another organisation")
    await expect(page.get_by_role("textbox", name="Message")).to_have_value("/relaine help")


async def test_forms_threads_and_home_on_a_phone(ws, received, page):
    await page.set_viewport_size({"width": 375, "height": 700})
    parent = ws.say(w.BEN, w.APPROVALS, "Renew the lease")
    await page.goto(ws.page_url)
    await page.get_by_role("button", name="Reply in thread").press("Enter")
    await page.keyboard.type("On it\n")
    await expect(page.get_by_role("group", name="Thread")).to_contain_text("On it")
    assert ws.messages(w.APPROVALS)[-1].thread_ts == parent.ts

    await page.get_by_role("button", name="Make a task").first.press("Enter")
    form = page.get_by_role("dialog", name="Edit")
    await form.get_by_label("Title").fill("errors")
    await form.get_by_label("Assignee").select_option(label="Dev Demo")
    await form.get_by_label("Money").check()
    await form.get_by_role("button", name="Save").click()
    await expect(form).to_contain_text("Pick another title.")
    await expect(form.get_by_label("Title")).to_be_focused()
    await page.keyboard.type(" gone\n")
    await expect(form).to_be_hidden()
    values = received[-1]["view"]["state"]["values"]
    assert values["assignee"]["value"]["selected_user"] == w.DEV
    assert values["tags"]["value"]["selected_options"][0]["value"] == "money"

    await page.get_by_role("button", name="Channels and people").click()
    await page.get_by_role("button", name="Home").click()
    await page.get_by_role("button", name="Edit").click()
    await expect(form).to_be_visible()
    await page.keyboard.press("Escape")
    await ws.until(lambda: received[-1]["type"] == "view_closed")
    await expect(form).to_be_hidden()

    await page.set_viewport_size({"width": 320, "height": 700})
    await page.evaluate(f"location.hash = 'as={w.CHLOE}&in={w.FINANCE_PRIVATE}'; location.reload()")
    await expect(page.get_by_role("heading", level=1)).to_have_text("finance-private")
    await expect(page.locator("#me")).to_be_in_viewport(ratio=1)


async def test_text_stays_text_and_updates_leave_typing_alone(ws, slack, page):
    await page.goto(ws.page_url)
    box = page.get_by_role("textbox", name="Message")
    await box.fill("half a thou")
    blocks = [
        {"type": "section", "text": plain("<img src=x> *plain*")},
        section("*bold* _it_ ~no~ `a_b_c` snake_case_name &amp;lt; @here <javascript:void(0)|trap>"),
        section("&gt; <!date^1909137600^{date_num} {time}|never> <https://example.com/a_b_|safe>"),
        section("@here", verbatim=False),
    ]
    await slack.chat_postMessage(channel=w.APPROVALS, text="x", blocks=blocks)
    ws.say(w.BEN, w.RANDOM, "lunch?")

    card = page.get_by_role("article").locator(".blocks")
    await expect(card).to_contain_text("<img src=x> *plain*")
    await expect(card).to_contain_text("bold it no a_b_c snake_case_name &lt; @here trap")
    await expect(card.locator("strong, em, s, code, a, .broadcast")).to_have_text(
        ["bold", "it", "no", "a_b_c", "safe", "@here"]
    )
    await expect(card.locator("blockquote")).to_have_text("2030-07-01 13:00 safe")
    await expect(box).to_be_focused()
    await expect(box).to_have_value("half a thou")

    await page.get_by_role("button", name="random 1 unread").click()
    await expect(box).to_have_value("")
    await box.fill("/invite @Relaine")
    await box.press("Enter")
    await ws.until(lambda: ws.bot_user_id in ws.channels[w.RANDOM].members)

    await page.get_by_role("button", name="approvals").click()
    await expect(box).to_have_value("half a thou")
    await page.get_by_role("radio", name="Ben").check()
    await expect(box).to_have_value("")
    await box.fill("ask @Chloé and @chloe\u0301")
    await box.press("Enter")
    await expect(page.get_by_role("article").last).to_contain_text("ask @Chloé Exemple and @Chloé Exemple")


async def test_an_id_is_not_split_across_lines_and_long_code_still_wraps(ws, slack, page):
    await page.set_viewport_size({"width": 375, "height": 740})
    await page.goto(ws.page_url)
    lines = [f"{'i ' * count}`P-7K3QX9AB`" for count in range(15, 40)]
    blocks = [section("\n".join([*lines, f"`{'x' * 200}`"]))]
    await slack.chat_postMessage(channel=w.APPROVALS, text="x", blocks=blocks)

    spans = page.get_by_role("article").locator("code")
    await expect(spans).to_have_count(26)
    *ids, long = await spans.evaluate_all("all => all.map(code => code.getBoundingClientRect().toJSON())")
    assert len({round(box["height"]) for box in ids}) == 1 and long["right"] <= 375


def test_each_language_has_all_of_the_workspaces_words():
    folder = Path(w.__file__).parent
    source = "".join(path.read_text() for kind in ("py", "js", "html") for path in folder.rglob(f"*.{kind}"))
    said = {*re.findall(r'\b(?:_|phrase)\(\s*"([^"]+)"', source), *re.findall(r"\{\{(\w.+?)\}\}", source)}
    for path in folder.glob("languages/*.json"):
        words = json.loads(path.read_text())
        assert words.keys() == said | {"Example Co"}
        for english, other in words.items():
            assert set(re.findall(r"\{\w+\}", other)) == set(re.findall(r"\{\w+\}", english))


async def test_the_page_its_dates_and_its_complaints_in_french(page):
    async with w.Workspace(MANIFEST, language="fr") as ws:
        await page.goto(ws.page_url)
        await expect(page.locator("html")).to_have_attribute("lang", "fr")
        await expect(page.locator("#welcome")).to_contain_text("Tapez /relaine puis votre demande.")
        slack = client_for(ws)
        await slack.chat_postMessage(channel=w.APPROVALS, text="<!date^1700000000^{date} {time}|?>")
        await expect(page.get_by_role("article")).to_contain_text("14 novembre 2023 22:13")
        await expect(page.locator("time")).to_have_text(re.compile(r"^\d\d:\d\d$"))
        await page.get_by_role("textbox", name="Message").fill("/rien")
        await page.get_by_role("button", name="Envoyer").click()
        await expect(page.get_by_role("alert")).to_contain_text("Les commandes disponibles ici")
        assert (await slack.users_info(user=w.ADA, include_locale=True))["user"]["locale"] == "fr-FR"
