"""A rejection's reason: it says something, it is given once, and the answer says who gets it."""

import pytest

from relaine_bot.workspace import BEN
from tests.agents.conftest import scene as scene
from tests.support.bot import labels
from tests.support.forms import opened

pytestmark = pytest.mark.sqlite


async def card_of_a_call(scene):
    asked = await scene.agent.propose("send_note", {"to": "Ada"})
    return asked, await scene.ws.until(lambda: scene.bot.card(asked.id))


async def test_spaces_are_no_reason(scene):
    asked, card = await card_of_a_call(scene)
    await scene.ws.submit(BEN, await opened(scene.bot, BEN, card, "Reject with a reason"), {"reason": " \n "})
    assert scene.bot.status(asked.id) == "pending" and list(scene.ws.modal(BEN).errors) == ["reason"]


async def test_a_late_reason_is_not_said_to_reach_the_agent_and_its_button_goes(scene):
    bot, (_, card) = scene.bot, await card_of_a_call(scene)
    offer = await bot.click(BEN, card, "Reject")
    form = await opened(bot, BEN, offer, "Add a reason")

    answer = await bot.ws.submit(BEN, form, {"reason": "Not today"})
    assert "passed on" not in answer.text and "The agent has had its answer" in answer.text
    assert "The agent has had its answer" in form.content_json
    assert labels(await bot.shows(offer, "your reason is on its card")) == []
    assert "Not today" in (await bot.shows(card, "Not today")).text
    assert "already been given" in (await bot.click(BEN, offer, "Add a reason")).text
