"""A snapshot never changes: an edit is a new proposal with no votes."""

import re
from datetime import timedelta

import pytest

from relaine_bot.workspace import ADA, APPROVALS, BEN, CHLOE, DEV, FINANCE_PRIVATE, GENERAL, GUEST
from tests.agents.conftest import scene as scene
from tests.support.bot import CONFIG, id_of, labels
from tests.support.forms import opened, submitted
from tests.support.validators import check_view

RULE = '[[rules]]\naction = "create_task"\napprovers = ["@finance", "@finance-leads"]\nquorum = 2'


async def test_an_edit_voids_the_votes_and_makes_the_editor_a_requester(idle_bot):
    bot = idle_bot
    bot.config.write_text(CONFIG + RULE)
    await bot.start()
    old = await bot.propose('add "Pay 100" by 2031-03-04')
    await bot.click(BEN, old, "Approve")

    new = await submitted(bot, CHLOE, await opened(bot, CHLOE, old, "Edit"), {"title": "Pay 90"})

    assert labels(await bot.shows(old, f"replaced by `{id_of(new)}`")) == []
    assert "title was Pay 100" in new.text and "⚠️" not in new.text
    assert "*0 of 2*" in new.text and "Tuesday 4 March 2031" in new.text
    assert "no longer waiting" in (await bot.click(DEV, old, "Approve")).text
    assert "someone else must decide" in (await bot.click(CHLOE, new, "Approve")).text
    await bot.click(BEN, new, "Approve")
    await bot.approve(new, DEV)
    assert [(task["title"], task["requester"]) for task in bot.tasks()] == [("Pay 90", ADA)]
    assert await bot.faults() == []


@pytest.mark.sqlite
async def test_an_approver_is_warned_before_their_edit_or_renewal_leaves_too_few(idle_bot):
    bot = idle_bot
    urgent = "has(params.priority) && params.priority == 'urgent'"
    rule = f'[[rules]]\naction = "*_task"\nwhen = "{urgent}"\napprovers = ["@finance"]\nquorum = 2'
    bot.config.write_text(CONFIG + rule)
    await bot.start()
    old = await bot.propose('add "Wire the deposit" urgent')

    warning = await bot.ws.submit(BEN, await opened(bot, BEN, old, "Edit"), {"title": "Wire half"})
    assert bot.status(id_of(old)) == "pending"
    assert "need 2 approvals, and only 1 could" in warning.text and f"Ask <@{ADA}>" in warning.text
    form = bot.ws.modal(BEN)
    check_view(form.content)
    await bot.ws.submit(BEN, form, {"title": "Wire half"})
    assert list(bot.ws.modal(BEN).errors) == ["form:anyway"]
    new = await submitted(bot, BEN, form, {"title": "Wire half", "form:anyway": "yes"})
    assert "That leaves 1" in new.text and "can ask afresh" in new.text

    # Other values bring another rule, either way.
    card = await bot.propose('add "Wire the rest" urgent')
    card = await submitted(bot, BEN, await opened(bot, BEN, card, "Edit"), {"priority": "high"})
    warning = await bot.ws.submit(ADA, await opened(bot, ADA, card, "Edit"), {"priority": "urgent"})
    assert "only 1 could" in warning.text and "Ask <@" not in warning.text

    card = await bot.propose('add "Wire the fee" urgent')
    bot.ahead = timedelta(days=2)
    card = await bot.shows(card, "Expired")
    warning = await bot.click(BEN, card, "Propose again")
    assert "only 1 could" in warning.text and labels(bot.ws.current(card)) == ["Propose again"]
    await bot.ws.click(BEN, warning, "Propose again anyway")
    assert labels(await bot.shows(warning, "Proposed again")) == []


@pytest.mark.sqlite
async def test_an_edit_changes_nothing_that_was_left_alone(scene):
    def as_a_browser_sends(element):
        text = element["initial_value"]
        return re.sub(r"\r\n?", "\n", text) if element["multiline"] else re.sub(r"[\r\n]", "", text)

    bot, odd = scene.bot, {"return": "a\rb", "lines": "a\r\nb\r\n", "bell": "a\ab", "edges": " a "}
    params = odd | {"to": "Ada", "long": "x" * 3001, "ratio": 2.0, "sort": {"z": 1, "a": -1}}
    asked = await scene.agent.propose("send_note", params)
    form = await opened(bot, BEN, await bot.ws.until(lambda: bot.card(asked.id)), "Edit")
    untouched = {b["block_id"]: as_a_browser_sends(b["element"]) for b in form.blocks if b["block_id"] in odd}

    edited = await submitted(bot, BEN, form, untouched | {"to": "Ben"})
    assert repr((await scene.agent.get(id_of(edited))).params) == repr(params | {"to": "Ben"})


async def test_a_form_left_open_while_its_proposal_changed_is_refused(bot):
    """Scenario 12."""
    card = await bot.propose()
    form = await opened(bot, BEN, card, "Edit")
    await bot.approve(card, CHLOE)

    assert "no longer waiting" in (await bot.ws.submit(BEN, form, {"title": "Late"})).text
    assert len(bot.events("propose")) == 1 and bot.refusals() == ["not_pending"]


async def test_a_mistake_keeps_the_form_open_and_the_proposal_waiting(bot):
    card = await bot.propose()
    form = await opened(bot, ADA, card, "Edit")

    assert "Nothing was changed" in (await bot.ws.submit(ADA, form, {})).text
    await bot.ws.submit(ADA, form, {"title": "x" * 201})
    assert "the limit is 200" in bot.ws.modal(ADA).errors["title"]
    assert bot.status(id_of(card)) == "pending" and len(bot.events("request")) == 1


async def test_an_edit_of_a_change_keeps_its_task_and_can_remove_a_value(bot):
    await bot.approve(await bot.propose('add "Old" by 2031-03-04'))
    form = await opened(bot, ADA, await bot.propose('rename #1 to "New"'), "Edit")
    assert "task_id" not in [block["block_id"] for block in form.blocks]

    await bot.approve(await submitted(bot, ADA, form, {"form:clear": ["due"], "priority": "high"}))
    assert [(task["title"], task["due"], task["priority"]) for task in bot.tasks()] == [("New", None, "high")]


@pytest.mark.parametrize("label", ["Edit", "Withdraw"])
async def test_a_guest_can_neither_edit_nor_withdraw(bot, label):
    card = await bot.propose(channel=GENERAL)
    assert "you are a guest" in (await bot.click(GUEST, card, label)).text
    assert bot.ws.modal(GUEST) is None and bot.status(id_of(card)) == "pending"


async def test_only_the_requester_withdraws_and_then_nothing_can_run(bot):
    card = await bot.propose()
    assert "Only a requester" in (await bot.click(BEN, card, "Withdraw")).text
    await bot.click(ADA, card, "Withdraw")

    assert labels(await bot.shows(card, f"*Withdrawn* by <@{ADA}>")) == []
    assert "no longer waiting" in (await bot.click(BEN, card, "Approve")).text
    assert bot.tasks() == [] and len(bot.ws.messages(APPROVALS)) == 1


async def test_the_full_view_can_reject_and_answers_in_place(bot):
    card = await bot.propose()
    view = await opened(bot, BEN, await bot.ask("pending", BEN), "Review in full")
    await bot.ws.click(BEN, view, "Reject")
    await bot.ws.until(lambda: "You rejected" in bot.ws.modal(BEN).text)
    await bot.shows(card, "Rejected")


async def test_being_asked_to_approve_a_change_opens_no_more_of_a_private_task(bot):
    bot.config.write_text(f'{CONFIG}[[rules]]\naction = "update_task"\napprovers = ["{ADA}"]')
    await bot.reload()
    await bot.approve(await bot.propose('add "Quiet" by 2031-03-04', BEN, FINANCE_PRIVATE))
    await bot.propose(f"assign #1 to <@{CHLOE}>", BEN, FINANCE_PRIVATE)
    await bot.hears(ADA, "This needs you")
    form = await opened(bot, ADA, await opened(bot, ADA, await bot.ask("pending"), "Review in full"), "Edit")

    await bot.ws.submit(ADA, form, {"due": "2031-01-01"})
    assert "cannot see this task" in bot.ws.modal(ADA).errors["due"] and len(bot.events("propose")) == 2


async def test_a_task_whose_private_channel_was_archived_can_still_be_changed(bot):
    await bot.add_task("Quiet", BEN, FINANCE_PRIVATE)
    bot.ws.channels[FINANCE_PRIVATE].archived = True
    card = await bot.propose("done #1", BEN)
    assert card.channel == bot.ws.dm(BEN)
    await bot.approve(card)
