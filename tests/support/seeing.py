"""All that one person can get to read, as raw JSON, so that words in a fallback or a form's state count."""

import json


async def home_of(bot, user):
    """Opens the tab, and returns it as newly drawn."""
    before = len(bot.ws.calls)
    await bot.ws.open_home(user)
    await bot.ws.until(
        lambda: any(c.method == "views.publish" and c.args["user_id"] == user for c in bot.ws.calls[before:])
    )
    return bot.ws.home(user)


async def found_by(bot, user, *names):
    """Home, the lists, `show` of each name, and every full view that those offer."""
    await bot.settled()
    lookups = ["pending", "tasks", "audit", *(f"show {name}" for name in names)]
    answers = [await bot.ask(lookup, user, bot.ws.dm(user)) for lookup in lookups]
    found = [(await home_of(bot, user)).content_json]
    for answer in answers:
        found += [answer.fallback, answer.blocks_json]
        for label in {button.label for button in answer.buttons} & {"Review in full", "Show in full"}:
            if view := await attempt(bot, user, answer, label):
                found.append(view.content_json)
                await bot.ws.close(user, view)
    return "\n".join(found)


async def sent_to(bot, user):
    """Their private messages, with every earlier version of a direct message that was since updated."""
    await bot.settled()
    versions = [call.args for call in bot.ws.calls if call.args.get("channel") in (user, bot.ws.dm(user))]
    return json.dumps([versions, [[message.fallback, message.blocks] for message in bot.ws.private(user)]])


async def posted_in(bot, channel):
    """Every version of every message."""
    await bot.settled()
    return json.dumps([call.args for call in bot.ws.calls if call.args.get("channel") == channel])


def among(words, text):
    return [word for word in words if word in text]


def offered(surface, proposal_id):
    """The labels of one proposal's buttons, on a surface that shows several."""
    return [button.label for button in surface.buttons if (button.value or "").startswith(proposal_id)]


async def press(bot, user, surface, label, proposal_id):
    values = [button.value for button in surface.buttons if button.label == label]
    nth = [value.startswith(proposal_id) for value in values].index(True)
    return await bot.ws.click(user, surface, label, nth=nth)


async def attempt(bot, user, surface, label, **options):
    """Clicks, and returns the view that opens, or None once the person has had an answer instead."""
    before, answers = bot.ws.modal(user), len(bot.ws.private(user))
    await bot.ws.click(user, surface, label, **options)
    await bot.ws.until(lambda: bot.ws.modal(user) != before or bot.ws.private(user)[answers:])
    view = bot.ws.modal(user)
    return view if view != before else None
