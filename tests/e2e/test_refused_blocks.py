"""Slack may refuse blocks that the local workspace takes. What it is sent next is plainer."""

import pytest

from relaine_bot.workspace import BEN, limits
from relaine_bot.workspace.blocks import nodes
from relaine_bot.workspace.shapes import problem
from tests.support.bot import labels
from tests.support.forms import opened
from tests.support.validators import check_message

pytestmark = pytest.mark.sqlite


@pytest.fixture
def refuse(monkeypatch):
    """Makes Slack refuse, on every surface, the blocks that hold this."""
    conflicts, disliked = limits._conflicts, []

    def stricter(blocks, pointer):
        yield from conflicts(blocks, pointer)
        yield from (problem("unsupported", pointer) for it in disliked if it in str(blocks))

    monkeypatch.setattr(limits, "_conflicts", stricter)
    return disliked.append


async def home_showing(bot, text):
    await bot.ws.open_home(BEN)
    return await bot.ws.until(lambda: (home := bot.ws.home(BEN)) and text in home.text and home)


async def test_plain_blocks_show_everything_and_so_keep_approve(bot, refuse):
    refuse("rich_text")
    card = await bot.propose('add "Tell *all* <!here>" for @ben urgent')
    check_message(card.fallback, card.blocks)
    assert "Title: Tell *all* <!here>\nPriority: urgent" in card.text and f"<@{BEN}>" in card.text
    assert "Approve" in labels(card) and bot.ws.pings == []
    assert "Approve" in labels(await home_showing(bot, "Title: Tell *all*"))
    assert (await opened(bot, BEN, card, "Edit")).submit_label == "Propose"

    await bot.approve(card)
    await bot.hears(BEN, "You have been given")


async def test_what_slack_will_not_show_cannot_be_approved_but_can_be_rejected(bot, refuse):
    refuse("Unspeakable")
    card = await bot.propose('add "Unspeakable"')
    assert labels(card) == ["Review in full", "Reject", "Edit", "Withdraw"]
    assert labels(await home_showing(bot, "could not show this")) == [*labels(card), "Refresh"]

    view = await opened(bot, BEN, card, "Review in full")
    assert view.submit_label is None and "could not show this" in view.text
    await bot.ws.click(BEN, view, "Reject")
    await bot.shows(card, "Rejected")


async def test_no_text_beside_approve_can_be_folded_away(bot):
    card = await bot.propose()
    everything = nodes([card.blocks, (await home_showing(bot, "Renew")).blocks])
    sections = [node for node in everything if node.get("type") == "section"]
    assert sections and all(section.get("expand") for section in sections)
