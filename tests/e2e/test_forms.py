"""No dead ends: whatever cannot be read leads to a form, and any message can become a proposal."""

import json

import pytest

from relaine_bot.slack.manifest import SHORTCUT
from relaine_bot.workspace import (
    ADA,
    ADA_BEN_DM,
    APPROVALS,
    BEN,
    FINANCE_PRIVATE,
    FORMER,
    GENERAL,
    GUEST,
    OUTSIDER,
    RANDOM,
)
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


async def test_a_guest_is_refused_before_typing_and_again_on_submitting(bot):
    """Scenario 11."""
    assert "you are a guest" in (await bot.ws.command(GUEST, GENERAL, " ")).text
    assert bot.ws.modal(GUEST) is None

    form = await empty_form(bot, BEN, GENERAL)
    bot.ws.users[BEN].is_restricted = True
    assert "you are a guest" in (await bot.ws.submit(BEN, form, {"title": "Mine"})).text
    assert bot.refusals() == ["guest", "guest"] and bot.events("request") == []


@pytest.mark.sqlite
async def test_a_task_is_given_only_to_someone_who_could_do_it(bot):
    form, unfit = (
        await empty_form(bot),
        {FORMER: "deactivated", bot.ws.bot_user_id: "a bot", OUTSIDER: "not in"},
    )
    for user, why in unfit.items():
        await bot.ws.submit(ADA, form, {"title": "Lock up", "assignee": user})
        assert why in bot.ws.modal(ADA).errors.get("assignee", "")
    card = await submitted(bot, ADA, form, {"title": "Lock up", "assignee": GUEST})

    await bot.ws.submit(ADA, await opened(bot, ADA, card, "Edit"), {"assignee": FORMER})
    assert "deactivated" in bot.ws.modal(ADA).errors["assignee"]
    await bot.ws.command(ADA, APPROVALS, "add Lock up for @fred")
    await bot.hears(ADA, "The assignee has been deactivated")
    assert len(bot.events("propose")) == 1


@pytest.mark.sqlite
async def test_a_past_day_is_pointed_out_once_however_it_is_asked_for(bot):
    past = "Tuesday 3 March 2020 is in the past."
    card = await submitted(bot, ADA, await empty_form(bot), {"title": "File it", "due": "2020-03-03"})
    assert past in card.text
    card = await submitted(bot, ADA, await opened(bot, ADA, card, "Edit"), {"due": "2031-03-04"})
    assert "in the past" not in card.text
    assert (
        past in (await submitted(bot, ADA, await opened(bot, ADA, card, "Edit"), {"due": "2020-03-03"})).text
    )
    assert (await bot.propose("add File it by 2020-03-03")).text.count(past) == 1


@pytest.mark.sqlite
async def test_where_relaine_cannot_post_a_form_says_so_and_its_card_comes_directly(idle_bot):
    bot = idle_bot
    await bot.start(cache_seconds=30)
    for channel in (ADA_BEN_DM, RANDOM):
        form = await empty_form(bot, ADA, channel)
        ack = await bot.ws.submit(ADA, form, {"title": "Book the room"})
        assert "by direct message" in ack.text and RANDOM not in ack.text
        assert "cannot put this card" in form.text
        card = await bot.ws.until(lambda ack=ack: bot.card(id_of(ack)))
        assert card.channel == bot.ws.dm(ADA)
    await bot.approve(
        await submitted(bot, ADA, await opened(bot, ADA, card, "Edit"), {"title": "Book it"}), ADA
    )

    bot.config.write_text(f'{CONFIG}[[rules]]\naction = "*"\napprovers = ["*"]')
    await bot.reload()
    form = await empty_form(bot, ADA, RANDOM)
    await bot.ws.submit(ADA, form, {"title": "For a colleague to decide"})
    assert "/invite @Relaine" in bot.ws.modal(ADA).errors["title"]
    bot.ws.invite_bot(ADA, RANDOM)
    assert (await submitted(bot, ADA, form, {"title": "For a colleague to decide"})).channel == RANDOM


@pytest.mark.sqlite
async def test_another_actions_form_keeps_nothing_typed_but_the_why(bot):
    def inputs(view):
        """Slack keeps what was typed under each pair of ids that an update repeats."""
        return {
            (block["block_id"], block["element"]["action_id"]) for block in view.blocks if "element" in block
        }

    first = await empty_form(bot)
    second = await opened(bot, ADA, first, "Update a task")
    assert [name for name, _ in inputs(first) & inputs(second)] == ["form:why"]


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
