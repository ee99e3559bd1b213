"""What a request said is kept on its way to a card: its people, its days and what was pointed out."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from relaine_bot.slack.manifest import SHORTCUT
from relaine_bot.workspace import ADA, APPROVALS, BEN, CHLOE, DEV
from tests.support.bot import id_of, labels
from tests.support.forms import initial, opened, submitted

pytestmark = pytest.mark.sqlite

LONG = "The lift stopped twice today. Can someone call the engineer by 2031-03-04? @ben saw it happen."
SKETCHES = {
    "We need @ben to order new laptops by 2031-03-04, urgent": {
        "title": "order new laptops",
        "due": "2031-03-04",
        "priority": "urgent",
        "assignee": BEN,
    },
    LONG: {
        "title": "call the engineer",
        "description": LONG.replace("@ben", "@Ben Sample"),
        "due": "2031-03-04",
    },
    "I think #1 can wait until 2031-03-04": {"task_id": "1", "due": "2031-03-04"},
}


async def question(bot, text):
    request = id_of(await bot.ws.command(ADA, APPROVALS, text))
    return await bot.ws.until(
        lambda: next((m for m in bot.ws.private(ADA) if request in m.text and m.buttons), None)
    )


def filled(form):
    values = {
        block["block_id"]: initial(form, block["block_id"]) for block in form.blocks if "element" in block
    }
    return {
        name: value["value"] if isinstance(value, dict) else value for name, value in values.items() if value
    }


async def test_with_the_model_away_a_form_has_all_that_code_can_find(bot):
    await bot.add_task()
    for text, values in SKETCHES.items():
        assert filled(await opened(bot, ADA, await question(bot, text), "Fill in a form")) == values


async def test_the_offer_of_a_form_goes_once_it_is_used(bot):
    offer = await question(bot, "The lift inspection is overdue")
    form = await opened(bot, ADA, offer, "Fill in a form")
    other = await opened(bot, ADA, form, "Update a task")
    card = await submitted(
        bot, ADA, await opened(bot, ADA, other, "Create a task"), {"title": "Inspect the lift"}
    )

    await bot.ws.until(lambda: not labels(bot.ws.current(offer)), timeout=3)
    assert id_of(card) in bot.ws.current(offer).text and "inspection is overdue" in other.text


async def test_a_request_gets_one_proposal_from_its_form_even_after_a_restart(bot):
    offer = await question(bot, "The lift inspection is overdue")
    form = await opened(bot, ADA, offer, "Fill in a form")
    elsewhere = await opened(bot, ADA, offer, "Fill in a form")
    await bot.restart()
    card = await bot.approve(await submitted(bot, ADA, form, {}))

    twin = await bot.ws.submit(ADA, elsewhere, {})
    for answer in (twin, await bot.click(ADA, offer, "Fill in a form")):
        assert f"already been proposed, as {id_of(card)}" in answer.text
    assert bot.refusals() == ["already_asked"] * 2


async def test_a_mention_in_a_title_is_a_name_everywhere(bot):
    card = await bot.propose("add Send the contract to @ben by Friday for @chloe")
    assert "Title: Send the contract to @Ben Sample\n" in card.text
    assert initial(await opened(bot, ADA, card, "Edit"), "title") == "Send the contract to @Ben Sample"
    await bot.approve(card)
    assert [(task["title"], task["assignee"]) for task in bot.tasks()] == [
        ("Send the contract to @Ben Sample", CHLOE)
    ]

    asked = await question(bot, "add Send the keys to @ben by 3/4")
    form = await opened(bot, ADA, asked, "Fill in a form")
    assert f"<@{BEN}>" not in asked.blocks_json + form.content_json
    assert initial(form, "title") == "Send the keys to @Ben Sample"


async def test_picking_a_task_keeps_what_was_pointed_out_or_in_question(bot):
    await bot.add_task("Renew the mail certificate")
    await bot.add_task("Renew the web certificate")
    asked = await question(bot, "move the certificate task to 2020-03-03 at 3pm")
    await bot.ws.click(ADA, asked, "#2 Renew the web certificate")
    answer = await bot.shows(asked, "Proposed as")
    card = await bot.ws.until(lambda: bot.card(id_of(answer)))
    assert "“at 3pm” was left out" in card.text and card.text.count("is in the past") == 1

    assert labels(await question(bot, "assign the certificate task to me by 3/4")) == ["Fill in a form"]


async def test_in_a_colleagues_message_me_and_tomorrow_are_theirs(bot):
    message = bot.ws.say(DEV, APPROVALS, "add Order the badges for me by tomorrow")
    # In Dev's zone it is already the 4th.
    then = replace(message, ts=f"{datetime(2020, 3, 3, 22, tzinfo=UTC).timestamp():.6f}")
    await bot.ws.shortcut(ADA, then, SHORTCUT)
    card = await bot.ws.until(lambda: next((m for m in bot.ws.messages(APPROVALS) if m.buttons), None))

    assert f"Assignee: <@{DEV}>" in card.text and f"Asked by <@{ADA}>" in card.text
    assert "Thursday 5 March 2020 is in the past" in card.text
    assert await bot.faults() == []


async def test_a_task_is_named_by_its_title_or_by_its_words_and_its_state(bot):
    await bot.add_task("Fix the printer")
    await bot.add_task("Sell the printer")
    await bot.approve(await bot.propose("done Fix the printer"))
    assert [task["status"] for task in bot.tasks()] == ["done", "open"]

    assert "Sell the printer" in (await bot.propose("close the printer task")).text
    assert "Fix the printer" in (await bot.propose("reopen the printer task")).text
    forms = {"done Sell the scanner": {}, "close printer sell": {"task_id": "2"}}
    for text, task in forms.items():
        form = await opened(bot, ADA, await question(bot, text), "Fill in a form")
        assert filled(form) == {"status": "done", **task}


async def test_words_about_the_object_and_a_typed_name_need_no_model(bot):
    card = await bot.propose("add Delete the logs created before March 1")
    assert "Title: Delete the logs created before March 1\n" in card.text and "Due" not in card.text

    asked = await question(bot, "add Renew it by 2031-03-04 for Ben")
    assert "Type @" in asked.text and "Ollama" not in asked.text
    form = await opened(bot, ADA, asked, "Fill in a form")
    assert filled(form).items() >= {"title": "Renew it", "due": "2031-03-04"}.items()
