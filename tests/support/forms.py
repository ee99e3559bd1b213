"""Opening and submitting modals, each checked by the outside validators on the way."""

from tests.support.bot import id_of
from tests.support.validators import check_view


async def next_view(bot, user, act):
    before = bot.ws.modal(user)
    await act
    view = await bot.ws.until(lambda: bot.ws.modal(user) != before and bot.ws.modal(user))
    check_view(view.content)
    return view


async def opened(bot, user, surface, label):
    return await next_view(bot, user, bot.ws.click(user, surface, label))


async def submitted(bot, user, view, values):
    """Returns the card of the proposal that the form made."""
    ack = await bot.ws.submit(user, view, values)
    assert "Proposed as" in ack.text, ack
    return await bot.ws.until(lambda: bot.card(id_of(ack)))


def initial(view, block_id):
    element = next(block["element"] for block in view.blocks if block["block_id"] == block_id)
    return next((value for name, value in element.items() if name.startswith("initial_")), None)
