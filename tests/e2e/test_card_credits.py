"""A card names each person for what they did, and keeps another proposal's values apart from its own."""

import pytest

from relaine_bot.workspace import ADA, BEN, CHLOE
from tests.support.bot import id_of


@pytest.mark.sqlite
async def test_a_renewal_is_credited_to_whoever_made_it(bot):
    await bot.add_task("First")
    old = await bot.propose("move #1 to 2091-03-01")
    await bot.approve(await bot.propose("move #1 to 2091-04-01"))

    text = (await bot.shows(old, "will change nothing")).text
    assert (
        text.index("The due date of task #1") < text.index("April 2091") < text.index("will change nothing")
    )

    await bot.click(CHLOE, old, "Approve")
    other = await bot.propose("move #1 to 2091-05-01")
    await bot.click(BEN, await bot.shows(old, "Stale"), "Propose again")
    [new] = await bot.ws.until(
        lambda: [card for card in bot.ws.messages(old.channel) if f"Follows `{id_of(old)}`" in card.text]
    )
    assert f"Asked by <@{ADA}>  ·  Proposed again by <@{BEN}>" in new.text

    await bot.approve(new, CHLOE)
    await bot.shows(other, f"asked by <@{ADA}>; proposed again by <@{BEN}>; approved by <@{CHLOE}>.")
