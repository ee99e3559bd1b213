"""No dead ends: whatever cannot be read leads to a form, and any message can become a proposal."""

import json

import pytest

from relaine_bot.slack.manifest import SHORTCUT
from relaine_bot.workspace import ADA, APPROVALS, BEN, FINANCE_PRIVATE, GENERAL, GUEST
from tests.support.bot import CONFIG, id_of, labels
from tests.support.forms import initial, next_view, opened, submitted

SHIPPING = """
[[rules]]
action = "ship"
approvers = ["*"]

[actions.ship]
description = "Ship an order"
params.required = ["order"]

[actions.ship.params.properties]
order = { type = "string" }
boxes = { type = "integer", maximum = 9 }
kilos = { type = "number" }
express = { type = "boolean" }
carrier = { enum = ["post", "courier"] }
day = { type = "string", format = "date" }
items = { type = "array" }
"""


def empty_form(bot, user=ADA, channel=APPROVALS):
    return next_view(bot, user, bot.ws.command(user, channel, " "))


async def test_a_bare_command_opens_a_form_that_needs_no_model(bot):
    values = {"title": "A <b> & c", "due": "2031-03-04", "assignee": BEN, "form:why": "It is time"}
    card = await submitted(bot, ADA, await empty_form(bot), values)
    assert card.channel == APPROVALS and "It is time" in card.text

    await bot.approve(card)
    [task] = bot.tasks()
    assert (task["title"], task["due"], task["assignee"]) == ("A <b> & c", "2031-03-04", BEN)


async def test_with_the_model_away_the_words_are_in_the_form(bot):
    await bot.ws.command(ADA, APPROVALS, "The lift inspection is overdue")
    form = await opened(bot, ADA, await bot.hears(ADA, "Nothing was proposed"), "Fill in a form")
    assert initial(form, "title") == "The lift inspection is overdue"
    await bot.approve(await submitted(bot, ADA, form, {}))


async def test_an_ambiguous_date_leaves_the_rest_filled_in(bot):
    await bot.ws.command(ADA, APPROVALS, 'add "File the return" by 3/4, high priority')
    form = await opened(bot, ADA, await bot.hears(ADA, "Nothing was proposed"), "Fill in a form")
    assert initial(form, "title") == "File the return" and initial(form, "priority")["value"] == "high"
    assert initial(form, "due") is None and "3/4" in form.text


async def test_tasks_that_fit_a_name_are_offered_but_never_a_private_one(bot):
    await bot.add_task("Renew the mail certificate")
    await bot.add_task("Renew the web certificate")
    await bot.add_task("Forge the secret certificate", BEN, FINANCE_PRIVATE)
    await bot.ws.command(ADA, APPROVALS, "close the certificate task")
    question = await bot.hears(ADA, "Nothing was proposed")
    assert "secret" not in question.blocks_json and len(labels(question)) == 3

    menu = await opened(bot, ADA, question, "Fill in a form")
    assert "mail certificate" in menu.content_json and "secret" not in menu.content_json
    forged = f"{id_of(question)} 3"
    assert "no task #3" in (await bot.click(ADA, question, labels(question)[0], value=forged)).text

    await bot.ws.click(ADA, question, "#2 Renew the web certificate")
    await bot.approve(
        await bot.ws.until(lambda: bot.ws.messages(APPROVALS)[2:] and bot.ws.messages(APPROVALS)[2])
    )
    assert [task["status"] for task in bot.tasks()] == ["open", "done", "open"]


async def test_a_declared_action_gets_a_form_from_its_schema(idle_bot):
    bot = idle_bot
    bot.config.write_text(CONFIG + SHIPPING)
    await bot.start()
    form = await opened(bot, ADA, await empty_form(bot), "Ship an order")
    values = {
        "order": "17",
        "boxes": "2",
        "kilos": "1.5",
        "express": "false",
        "carrier": "post",
        "day": "2031-03-04",
        "items": '["a"]',
    }

    await bot.ws.submit(ADA, form, values | {"boxes": "10"})
    assert list(bot.ws.modal(ADA).errors) == ["boxes"]
    await bot.ws.submit(ADA, form, values | {"items": "[“a”]"})
    assert "curly quotes" in bot.ws.modal(ADA).errors["items"]
    card = await submitted(bot, ADA, form, values)

    proposal = await bot.running.gate.ledger.get(id_of(card))
    assert json.dumps(proposal.snapshot.params, sort_keys=True) == json.dumps(
        values | {"boxes": 2, "kilos": 1.5, "express": False, "items": ["a"]}, sort_keys=True
    )
    assert '"17"' in card.text


async def test_a_guests_submission_is_refused_and_recorded(bot):
    """Scenario 11."""
    form = await empty_form(bot, GUEST, GENERAL)
    assert "you are a guest" in (await bot.ws.submit(GUEST, form, {"title": "Mine"})).text
    assert bot.refusals() == ["guest"] and bot.events("request") == []


async def test_a_form_keeps_what_was_typed_when_the_person_must_wait(idle_bot):
    await idle_bot.start(requests_per_minute=1)
    await idle_bot.propose()
    await idle_bot.ws.submit(ADA, await empty_form(idle_bot), {"title": "One too many"})
    assert "1 requests a minute" in idle_bot.ws.modal(ADA).errors["title"]


@pytest.mark.parametrize(
    "text",
    ["remind me to call the bank", "Is anyone looking at the lift?", "x" * 4001],
    ids=["read", "not read", "too long"],
)
async def test_the_shortcut_makes_a_proposal_that_links_back(bot, text):
    message = bot.ws.say(BEN, APPROVALS, text)
    ack = await bot.ws.shortcut(ADA, message, SHORTCUT)
    assert ack.acknowledged
    if text.startswith("remind"):
        card = await bot.ws.until(lambda: next((m for m in bot.ws.messages(APPROVALS) if m.buttons), None))
    else:
        if len(text) < 4000:
            await bot.ws.click(ADA, await bot.hears(ADA, "Nothing was proposed"), "Fill in a form")
        card = await submitted(bot, ADA, await bot.ws.until(lambda: bot.ws.modal(ADA)), {"title": "Look"})

    permalink = f"/archives/{APPROVALS}/p{message.ts.replace('.', '')}"
    assert permalink in card.blocks_json
    await bot.approve(card)
    assert bot.tasks()[0]["source"].endswith(permalink)
