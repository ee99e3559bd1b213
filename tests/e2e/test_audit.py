"""Audit lookups that answer real questions, the same in Slack and in a terminal."""

import json
import re
from datetime import timedelta

from relaine_bot.workspace import ADA, BEN, CHLOE
from tests.support.bot import id_of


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

    story = (await bot.ask("audit #1")).text
    assert f"<@{BEN}> asked" in story and f"<@{CHLOE}> *approved*" in story
    history = (await bot.ask("show #1")).text
    assert "status → done" in history and f"asked by <@{ADA}>  ·  approved by <@{BEN}>" in history

    listed = json.loads((await bot.cli("audit", "task:1", CHLOE, "--json")).out)
    assert [(event["proposal_id"], event["kind"]) for event in listed] == [(changed, "review")]
    wrong = await bot.cli("audit", "since", "the", "flood")
    assert wrong.code == 2 and "is not a filter" in wrong.err


async def test_a_lookup_says_when_the_log_is_broken(bot):
    await bot.add_task()
    await bot.stop()
    await bot.tamper("UPDATE audit_events SET actor = 'person:U1' WHERE kind = 'review'")
    await bot.restart()
    assert "Nothing runs on a broken log" in (await bot.ask("tasks")).text
