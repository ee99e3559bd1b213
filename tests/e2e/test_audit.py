"""Audit lookups that answer real questions, the same in Slack and in a terminal."""

import json
import re
from datetime import timedelta

import pytest

from relaine_bot.workspace import ADA, BEN, CHLOE, DEV, FINANCE_PRIVATE
from tests.support.bot import CONFIG, id_of, labels
from tests.support.forms import opened, submitted
from tests.support.validators import check_message


async def edited(bot, user, card, values):
    return await submitted(bot, user, await opened(bot, user, card, "Edit"), values)


async def pages_of(bot, lookup, user=ADA):
    pages = [await bot.ask(lookup, user)]
    while "Older" in labels(pages[-1]):
        await bot.ws.click(user, pages[-1], "Older")
        pages.append(await bot.ws.until(lambda: (now := bot.ws.current(pages[-1])) != pages[-1] and now))
    for page in pages:
        check_message(page.fallback, page.blocks)
    return [page.text for page in pages]


async def test_filters_combine_and_agree_with_the_terminal(bot):
    made = id_of(await bot.approve(await bot.propose()))
    bot.ahead = timedelta(days=3)
    changed = id_of(await bot.approve(await bot.propose("done #1", BEN), CHLOE))
    card = await bot.propose('add "Another"')
    await bot.click(CHLOE, card, "Reject")
    await bot.click(BEN, card, "Approve")
    rejected = id_of(card)
    await bot.settled()

    async def found(filters):
        return set(re.findall(r"P-[0-9A-Z]{8}", (await bot.ask(f"audit {filters}")).text))

    assert await found("#1") == {made, changed}
    assert await found(f"<@{CHLOE}>") == {changed, rejected}
    assert await found(f"Rejected by <@{CHLOE}>") == await found("refused") == {rejected}
    assert await found(f"approved by <@{CHLOE}>") == await found("UPDATE_TASK") == {changed}
    assert await found("create_task since yesterday") == {rejected}
    assert await found("#1 before yesterday") == {made}
    assert "match that filter" in (await bot.ask("audit expired")).text

    story = (await bot.ask("audit #1")).text
    assert f"<@{BEN}> asked" in story and f"<@{CHLOE}> *approved*" in story
    history = (await bot.ask("show #1")).text
    assert "Status: open  →  done" in history and f"<@{ADA}> asked" in history

    listed = json.loads((await bot.cli("audit", "task:1", CHLOE, "--json")).out)
    assert [(event["proposal_id"], event["kind"]) for event in listed] == [(changed, "review")]
    wrong = await bot.cli("audit", "since", "the", "flood")
    assert wrong.code == 2 and "is not a filter" in wrong.err


async def test_an_editor_is_named_with_their_values_and_approving_alone_is_one_persons_act(bot):
    await bot.add_task()
    asked = await bot.propose("assign #1 to me")
    edit = await bot.approve(await edited(bot, BEN, asked, {"assignee": DEV, "priority": "high"}), BEN)

    for lookup in ("show #1", "audit #1", f"show {id_of(edit)}", f"audit {id_of(asked)}"):
        told = (await bot.ask(lookup, CHLOE)).text
        assert f"`{id_of(asked)}`  <@{ADA}> asked" in told and f"<@{BEN}> *edited it*" in told, lookup
        assert f"Assignee: <@{ADA}>  →  <@{DEV}>" in told and "Priority: high" in told, lookup
        assert f"<@{BEN}> *approved*. Alone, on their own edit, under the default rule." in told, lookup
        assert f"<@{BEN}> asked" not in told and "self_approval" not in told, lookup
    assert f"Assignee: none  →  <@{DEV}>" in (await bot.ask("show #1")).text


async def test_an_outcome_asked_of_a_person_is_their_own_vote(idle_bot):
    bot = idle_bot
    rule = '[[rules]]\naction = "*_task"\napprovers = ["@finance", "@finance-leads"]\nquorum = 2'
    bot.config.write_text(CONFIG + rule)
    await bot.start()
    made, waiting, rejected = [await bot.propose(f'add "{title}"') for title in "ABC"]
    his = await bot.propose('add "D"', BEN)
    for card in (made, waiting, rejected):
        await bot.click(BEN, card, "Approve")
    await bot.approve(made, CHLOE)
    await bot.click(CHLOE, rejected, "Reject")
    await bot.click(CHLOE, his, "Approve")
    await bot.approve(his, DEV)

    async def found(filters):
        return re.findall(r"`(P-\w{8})`  (?:#\d+  )?<@(\w+)>", (await bot.ask(f"audit {filters}")).text)

    assert await found("#1 approved") == [(id_of(made), CHLOE), (id_of(made), BEN)]
    assert await found(f"approved by <@{BEN}>") == [(id_of(it), BEN) for it in (rejected, waiting, made)]
    assert await found(f"rejected by <@{BEN}>") == await found(f"rejected by <@{ADA}>") == []
    assert await found(f"rejected by <@{CHLOE}>") == await found("rejected") == [(id_of(rejected), CHLOE)]


async def test_a_tasks_history_runs_from_its_first_request_to_its_last_change(bot):
    first = await bot.propose('add "Take 0"')
    await bot.approve(await edited(bot, BEN, first, {"title": "Take 1"}), CHLOE)
    assert f"`{id_of(first)}`  <@{ADA}> asked" in (await bot.ask("audit #1")).text

    for number in range(2, 13):
        await bot.approve(await bot.propose(f'rename #1 to "Take {number}"'))

    shown = "\n".join(await pages_of(bot, "show #1", DEV))
    assert re.findall(r"→  Take (\d+)", shown) == [str(number) for number in range(12, 0, -1)]
    assert f"`{id_of(first)}`  <@{ADA}> asked" in shown


@pytest.mark.sqlite
async def test_a_long_line_of_edits_says_what_is_left_out_and_the_rest_can_be_read(bot):
    first = card = await bot.propose('add "Take 0"')
    for number in range(1, 15):
        card = await edited(bot, BEN, card, {"title": f"Take {number}", "description": f"{number} " * 400})

    [shown] = await pages_of(bot, f"show {id_of(card)}")
    assert f"3 more steps, which `/relaine audit {id_of(first)}` lists" in shown and "Shortened here" in shown
    listed = "\n".join(await pages_of(bot, f"audit {id_of(card)} edited"))
    assert re.findall(r"→  Take (\d+)", listed) == [str(number) for number in range(14, 0, -1)]


async def test_an_edits_values_reach_only_those_who_may_see_both_proposals(idle_bot):
    bot = idle_bot
    rule = f'action = "create_task"\nwhen = "params.title == \'Open\'"\napprovers = ["{ADA}"]\n'
    bot.config.write_text(f"{CONFIG}[[rules]]\n{rule}")
    await bot.start()
    before = await bot.propose('add "Secret before"', CHLOE, FINANCE_PRIVATE)
    seen = await edited(bot, BEN, before, {"title": "Open", "assignee": ADA})
    await bot.approve(await edited(bot, BEN, seen, {"title": "Secret after"}), BEN)
    await bot.approve(await bot.propose('rename #1 to "Hers"', BEN, FINANCE_PRIVATE))

    for lookup in (f"show {id_of(seen)}", f"audit {id_of(seen)}", "audit edited", "audit #1", "show #1"):
        hers, whole = [(await bot.ask(lookup, user)).text for user in (ADA, DEV)]
        assert "Secret" not in hers and f"<@{CHLOE}> asked" not in hers, lookup
        assert "Secret before" in whole and "Secret after" in whole, lookup
    assert "Only what you may see is listed" in hers
    assert "What changed cannot be shown here" in (await bot.ask("audit edited")).text


@pytest.mark.sqlite
async def test_a_lookup_in_the_words_that_people_use_never_goes_to_the_model(bot):
    card = await bot.approve(await edited(bot, BEN, await bot.propose(), {"title": "Renew it"}))

    for lookup in ("audit task 1", "show task 1", "Show task #1", "task 1", "audit 1", "audit edited"):
        assert id_of(card) in (await bot.ask(lookup)).text, lookup
    assert "Renew it" in (await bot.ask("list tasks")).text
    assert "`/relaine show #1` lists them" in (await bot.ask("verify task 1")).text
    assert '"ben" is not a filter' in (await bot.ask("audit #1 approved by ben")).text
    assert len(bot.events("request")) == 2


async def test_a_lookup_says_when_the_log_is_broken(bot):
    await bot.add_task()
    await bot.stop()
    await bot.tamper("UPDATE audit_events SET actor = 'person:U1' WHERE kind = 'review'")
    await bot.restart()
    assert "Nothing runs on a broken log" in (await bot.ask("tasks")).text
