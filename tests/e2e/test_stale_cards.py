"""A card says which of its values has moved and who moved it, as soon as it has."""

import pytest

from relaine_bot.workspace import ADA, APPROVALS, BEN, CHLOE, DEV, FINANCE_PRIVATE
from tests.support.agents import staged
from tests.support.bot import CONFIG, id_of
from tests.support.seeing import found_by, posted_in
from tests.support.validators import check_message

MOVED = "*The title of task #1 has been changed* since this was proposed"


async def test_a_card_names_the_value_and_its_mover_before_the_last_vote_and_after(bot):
    await bot.add_task("First")
    mine, other = await bot.propose('rename #1 to "Mine"'), await bot.propose("done #1")

    theirs = await bot.approve(await bot.propose('rename #1 to "Theirs"', BEN), CHLOE)

    waiting = await bot.shows(mine, "will change nothing")
    check_message(waiting.fallback, waiting.blocks)
    told = f"{MOVED}, by `{id_of(theirs)}`: asked by <@{BEN}>; approved by <@{CHLOE}>."
    assert told in waiting.text and "Title: First  →  Theirs" in waiting.text
    await bot.settled()
    assert "has been changed" not in bot.ws.current(other).text

    await bot.click(CHLOE, mine, "Approve")
    await bot.approve(await bot.propose('rename #1 to "Later"', DEV))
    await bot.restart()
    for stale in (await bot.shows(mine, "Stale"), await bot.ask(f"show {id_of(mine)}")):
        assert told in stale.text and "Later" not in stale.text and "will change nothing" not in stale.text


@pytest.mark.sqlite
async def test_a_private_change_is_quoted_only_to_its_readers_and_one_undone_is_forgotten(bot):
    await bot.add_task("First")
    mine = await bot.propose('rename #1 to "Mine"')

    await bot.approve(await bot.propose('rename #1 to "Hush"', CHLOE, FINANCE_PRIVATE), CHLOE)

    assert f"{MOVED}. Try `/relaine show task #1`" in (await bot.shows(mine, MOVED)).text
    assert "First  →  Hush" in (await bot.ask(f"show {id_of(mine)}", BEN)).text
    assert CHLOE not in await found_by(bot, ADA, id_of(mine), "task #1") + await posted_in(bot, APPROVALS)

    await bot.approve(await bot.propose('rename #1 to "First"'))
    await bot.ws.until(lambda: MOVED not in bot.ws.current(mine).text)
    await bot.approve(mine)


@pytest.mark.sqlite
async def test_a_batch_says_which_of_its_calls_has_been_overtaken(idle_bot, monkeypatch):
    rules = f'{CONFIG}approvals_channel = "#approvals"\n[[rules]]\naction = "*"\napprovers = ["@finance"]'
    async with staged(idle_bot, monkeypatch, rules) as scene:
        await scene.approved(await scene.agent.propose("create_task", {"title": "First"}))
        changes = [{"task_id": 1, "title": "Mine"}, {"task_id": 1, "status": "done"}]
        calls = [{"action": "update_task", "params": params} for params in changes]
        rename, finish = await scene.agent.propose_batch("Tidy up", calls)
        card = await scene.card(rename)

        await scene.bot.approve(await scene.bot.propose('rename #1 to "Theirs"'))

        text = (await scene.bot.shows(card, MOVED)).text
        assert f"Approving `{rename.id}` will" in text and f"Approving `{finish.id}` will" not in text

        calls = [{"action": "update_task", "params": {"task_id": 1, "title": f"Take {n}"}} for n in range(50)]
        card = await scene.card((await scene.agent.propose_batch("Many", calls))[0])
        await scene.bot.approve(await scene.bot.propose('rename #1 to "Again"'))
        await scene.bot.settled()
        card = scene.ws.current(card)
        assert MOVED in card.text and "more." in card.text and len(card.text) < 8000


@pytest.mark.sqlite
async def test_a_copy_whose_reader_is_unknown_does_not_quote_the_mover(idle_bot):
    bot, rule = idle_bot, f'action = "update_task"\nwhen = "params.title == \'Mine\'"\napprovers = ["{ADA}"]'
    bot.config.write_text(f"{CONFIG}[[rules]]\n{rule}")
    await bot.start()
    await bot.add_task("First", BEN, FINANCE_PRIVATE)
    await bot.propose('rename #1 to "Mine"', BEN, FINANCE_PRIVATE)
    copy = await bot.hears(ADA, "Mine")
    await bot.settled()
    # As the first release stored it.
    await bot.tamper("UPDATE cards SET reader = ''")

    await bot.approve(await bot.propose('rename #1 to "Hush"', CHLOE, FINANCE_PRIVATE), CHLOE)

    assert "Hush" not in (await bot.shows(copy, MOVED)).text
