"""Every card ends up showing the true state, whatever Slack does."""

import asyncio
import time
from contextlib import AsyncExitStack
from datetime import timedelta
from email.utils import formatdate

import pytest

from relaine_bot.slack.manifest import SCOPES, manifest
from relaine_bot.workspace import (
    ADA,
    ADA_BEN_DM,
    APPROVALS,
    BEN,
    DEV,
    FINANCE_PRIVATE,
    NO_BOT,
    RANDOM,
    Workspace,
)
from tests.support.bot import CONFIG, Bot, id_of, labels


@pytest.fixture(autouse=True)
def at_slacks_rates(ws):
    ws.rate_limits.are_on, ws.rate_limits.speed = True, 50


def calls(bot, method):
    return [call for call in bot.ws.calls if call.method == method]


@pytest.mark.parametrize(
    "fault", [{"status": 429, "retry_after": 1}, {"status": 500}, {"error": "internal_error"}]
)
async def test_a_passing_failure_only_delays_the_card_and_its_update(quick_retries, bot, fault):
    bot.ws.faults.fail("chat.postMessage", **fault)
    bot.ws.faults.fail("chat.update", **fault)
    await bot.approve(await bot.propose())
    assert [call.args["channel"] for call in calls(bot, "chat.postMessage")].count(APPROVALS) == 2
    assert len(bot.ws.messages(APPROVALS)) == len(bot.tasks()) == 1


async def test_what_slack_documents_as_passing_is_tried_again(quick_retries, bot):
    card = await bot.propose()
    for error in ("team_added_to_org", "org_login_required", "external_channel_migrating"):
        bot.ws.faults.fail("chat.postMessage", error=error)
    bot.ws.faults.fail("chat.update", error="update_failed")

    await asyncio.gather(bot.approve(card), *(bot.propose(f'add "More {number}"') for number in range(3)))

    assert bot.rows("SELECT 1 FROM proposals WHERE status = 'withdrawn' UNION SELECT 1 FROM held") == []


async def test_retry_after_holds_back_every_card_for_that_channel(bot):
    bot.ws.faults.fail("chat.postMessage", status=429, retry_after=600)
    await bot.ws.command(ADA, APPROVALS, 'add "First"')
    await bot.ws.until(lambda: calls(bot, "chat.postMessage"))
    await bot.ws.command(ADA, APPROVALS, 'add "Second"')
    await bot.ws.until(lambda: len(bot.events("propose")) == 2)
    await bot.stop()
    assert len(calls(bot, "chat.postMessage")) == 1

    await bot.restart()
    await bot.ws.until(lambda: len(bot.ws.messages(APPROVALS)) == 2)


async def test_queued_updates_merge_into_one(bot):
    card = await bot.propose()
    bot.ws.faults.fail("chat.update", status=429, retry_after=1)
    await bot.approve(card)
    await bot.settled()
    assert bot.ws.current(card).edits == 1


async def test_a_card_that_slack_will_not_draw_still_leads_to_a_decision(bot):
    bot.ws.faults.fail("chat.postMessage", error="invalid_blocks", times=2)
    card = await bot.propose()
    assert labels(card) == ["Review in full", "Reject", "Edit", "Withdraw"]

    await bot.ws.click(BEN, card, "Review in full")
    await bot.ws.submit(BEN, await bot.ws.until(lambda: bot.ws.modal(BEN)))

    assert "Renew the certificate" in (await bot.shows(card, "Done")).text


async def test_twins_left_by_a_dropped_line_or_a_stop_turn_without_a_click(idle_bot, ws, monkeypatch):
    """Also where this machine's clock is an hour behind Slack's."""
    bot, true_nanoseconds = idle_bot, time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: true_nanoseconds() + 3600 * 10**9)
    monkeypatch.setattr("aiohttp.web_response.rfc822_formatted_time", lambda: formatdate(time.time() + 3600))
    bot.config.write_text(CONFIG + '[[rules]]\naction = "*_task"\napprovers = ["@finance", "@finance-leads"]')
    await bot.start()
    ws.faults.drops.add("chat.postMessage", True, 1)
    ws.faults.drops.add("chat.postMessage", False, 1)
    ws.faults.drops.add("chat.postMessage", True, 1)
    await ws.command(BEN, FINANCE_PRIVATE, 'add "Once"')
    await ws.until(lambda: ws.messages(ws.dm(DEV)))
    await bot.restart()
    await bot.settled()
    (twin, card), (twin_copy, _) = ws.messages(FINANCE_PRIVATE), ws.messages(ws.dm(DEV))
    await ws.click(BEN, card, "Withdraw")
    await bot.shows(card, "Withdrawn")

    bot.ahead = timedelta(minutes=1)

    for stray in (twin, twin_copy):
        assert "Approve" not in labels(await bot.shows(stray, "Withdrawn"))
    assert [row["reader"] for row in bot.rows("SELECT reader FROM cards ORDER BY ts")] == ["", "", DEV, DEV]


async def test_without_the_scopes_to_read_back_a_twin_has_one_effect_and_turns_at_a_click(
    tmp_path, dead_address
):
    first_release = manifest() | {"oauth_config": {"scopes": {"bot": list(SCOPES)}}}
    async with Workspace(first_release) as ws, AsyncExitStack() as stack:
        bot = Bot(ws, tmp_path, ollama_host=dead_address)
        stack.push_async_callback(bot.stop)
        await bot.start()
        ws.faults.drop_after_accepting("chat.postMessage")
        await ws.command(ADA, APPROVALS, 'add "Once"')
        await ws.until(lambda: ws.messages(APPROVALS))
        bot.ahead = timedelta(minutes=1)
        await ws.until(lambda: any(call.error == "missing_scope" for call in ws.calls))
        await bot.settled()
        unconfirmed, confirmed = ws.messages(APPROVALS)

        await bot.approve(confirmed)
        assert "no longer waiting" in (await bot.click(ADA, unconfirmed, "Approve")).text

        await bot.shows(unconfirmed, "Done")
        assert len(bot.tasks()) == 1


async def test_a_card_that_slack_will_not_draw_is_posted_plainly_behind_a_backlog(bot):
    bot.ws.faults.fail("chat.postMessage", retry_after=0.1)
    bot.ws.faults.fail("chat.postMessage", error="invalid_blocks", times=2)
    assert "Approve" not in labels(await bot.propose())


@pytest.mark.parametrize("channel", [ADA_BEN_DM, NO_BOT, RANDOM])
async def test_where_the_bot_cannot_post_the_person_is_told_and_nothing_waits(bot, channel):
    proposal_id = id_of(await bot.ws.command(ADA, channel, 'add "Nowhere"'))

    answer = await bot.hears(ADA, "/invite @Relaine")

    assert answer.channel == channel and "Nowhere" in answer.text
    await bot.settled()
    assert bot.status(proposal_id) == "withdrawn"
    assert bot.rows("SELECT * FROM timers WHERE kind <> 'checkpoint'") == []
    assert "Nothing that you can see" in (await bot.ask("pending")).text


async def test_a_card_that_cannot_be_updated_does_not_block_the_effect_or_the_outbox(bot):
    card = await bot.propose()
    bot.ws.faults.fail("chat.update", error="message_not_found", times=None)
    await bot.ws.click(BEN, card, "Approve")
    await bot.settled()
    assert len(bot.tasks()) == 1


async def test_text_that_passes_a_limit_only_once_escaped_still_posts_and_updates(bot):
    title = "<&>" * 66
    done = await bot.approve(await bot.propose(f'add "{title}"'))
    assert title in done.text and bot.tasks()[0]["title"] == title
    assert [call for call in bot.ws.calls if call.error] == []


async def test_hostile_text_is_inert_on_cards_and_in_lookups(bot):
    card = await bot.propose('add "pay\u202e\u200b `x` *y* <!channel> @here <https://a.example|bank>"')
    await bot.approve(card)
    surfaces = [card, await bot.ask("tasks"), await bot.ask(f"show {id_of(card)}")]

    assert bot.ws.pings == []
    for surface in surfaces:
        assert r"pay\u{202E}\u{200B} `x` *y*" in surface.text and "https://a.example" in surface.text
        assert "\u202e" not in surface.text


async def test_a_card_that_slack_will_not_update_just_now_is_not_forgotten(bot):
    card = await bot.propose()
    bot.ws.faults.fail("chat.update", error="is_inactive", times=10)
    await bot.click(BEN, card, "Reject")
    await bot.settled()
    bot.ws.faults.clear()
    await bot.click(BEN, card, "Approve")
    await bot.shows(card, "Rejected")
    assert len(bot.ws.messages(APPROVALS)) == 1


async def test_where_old_messages_cannot_be_edited_the_outcome_is_posted_anew(bot):
    card = await bot.propose()
    bot.ws.faults.fail("chat.update", error="edit_window_closed")
    await bot.click(BEN, card, "Reject")
    await bot.settled()
    assert "Rejected" in bot.ws.messages(APPROVALS)[1].text
