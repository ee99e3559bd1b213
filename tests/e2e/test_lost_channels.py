"""Relaine is removed from a channel, or the channel is archived. Nothing is dropped, and all heals."""

from datetime import timedelta

import pytest

from relaine_bot.workspace import ADA, APPROVALS, AUDIT, BEN, CHLOE, DEV, FINANCE_PRIVATE, GUEST, Channel
from tests.support.agents import staged
from tests.support.bot import id_of, labels
from tests.support.forms import opened
from tests.support.operations import readiness, until_troubles

CONFIG = """
[workspace]
approvals_channel = "#approvals"
audit_channel = "#relaine-audit"
auditors = ["@compliance"]

[[rules]]
action = "refund"
approvers = ["@finance"]

[[rules]]
action = "*"
approvers = ["*"]
"""
LOST = {"approvals_channel": "out_of_reach"}


@pytest.fixture
async def scene(idle_bot, ws, monkeypatch):
    ws.rate_limits.are_on, ws.rate_limits.speed = True, 500
    async with staged(idle_bot, monkeypatch, CONFIG) as scene:
        yield scene


def cards_in(ws, channel, proposal):
    return [m for m in ws.messages(channel) if f"Proposal {proposal.id} " in m.fallback]


async def copy_for(ws, user, proposal):
    return (await ws.until(lambda: cards_in(ws, ws.dm(user), proposal)))[0]


def told(ws, text):
    return [message for message in ws.messages(AUDIT) if text in message.text]


async def test_proposals_wait_and_go_to_approvers_until_the_bot_is_invited_back(scene, ws):
    bot, agent = scene.bot, scene.agent
    await scene.card(await agent.propose("deploy", {"n": 0}))
    ws.channels[APPROVALS].members.remove(ws.bot_user_id)

    named = await agent.propose("refund", {"n": 1}, key="k")
    await bot.click(BEN, await copy_for(ws, BEN, named), "Reject")
    anyones = await agent.propose("deploy", {"n": 2})
    await copy_for(ws, ADA, anyones)
    await scene.restart()
    # Or it would be part of a burst, and get no copy of its own.
    bot.ahead += timedelta(minutes=3)
    later, typed = (
        await agent.propose("deploy", {"n": 3}),
        id_of(await ws.command(ADA, APPROVALS, 'add "Job"')),
    )
    await copy_for(ws, CHLOE, later)
    await bot.settled()

    assert [bot.status(name) for name in (anyones.id, later.id, typed)] == ["pending"] * 3
    assert not cards_in(ws, ws.dm(ADA), named) and not ws.messages(ws.dm(GUEST))
    assert await readiness(bot) == LOST
    assert len(told(ws, "cannot show cards")) == 1 and len(ws.messages(APPROVALS)) == 1

    ws.channels[APPROVALS].members.add(ws.bot_user_id)
    await until_troubles(bot, {})
    await bot.settled()

    assert len(ws.messages(APPROVALS)) == 5 and len(told(ws, "has caught up")) == 1
    assert "Rejected" in cards_in(ws, APPROVALS, named)[0].text
    await bot.click(DEV, cards_in(ws, APPROVALS, later)[0], "Approve")
    await bot.shows(await copy_for(ws, CHLOE, later), "Approved")


async def test_a_card_decided_meanwhile_turns_once_the_bot_is_back_in_its_channel(scene, ws):
    bot = scene.bot
    card = await bot.propose('add "Job"', BEN, FINANCE_PRIVATE)
    ws.channels[FINANCE_PRIVATE].members.remove(ws.bot_user_id)

    await ws.click(CHLOE, card, "Reject")
    await ws.until(lambda: told(ws, "cannot show cards"))
    assert "Approve" in labels(ws.current(card)) and await readiness(bot) == {}
    ws.channels[FINANCE_PRIVATE].members.add(ws.bot_user_id)

    await bot.shows(card, "Rejected")
    await ws.until(lambda: told(ws, "has caught up"))
    assert len(ws.messages(FINANCE_PRIVATE)) == 1


@pytest.mark.sqlite
async def test_an_edit_waits_with_its_channel_archived_and_a_new_one_of_that_name_takes_over(scene, ws):
    card = await scene.card(await scene.agent.propose("refund", {"order": "A-1"}))
    ws.channels[APPROVALS].archived = True

    await ws.click(BEN, card, "Edit")
    await ws.submit(BEN, await ws.until(lambda: ws.modal(BEN)), {"order": "A-2"})

    assert "Approve" in labels(await scene.bot.hears(CHLOE, "A-2"))
    await until_troubles(scene.bot, LOST)
    ws.channels["C0NEW0001"] = Channel("C0NEW0001", "approvals", {BEN, ws.bot_user_id})
    await until_troubles(scene.bot, {})
    assert (await scene.card(await scene.agent.propose("refund", {"order": "B-1"}))).channel == "C0NEW0001"


@pytest.mark.sqlite
async def test_a_batch_reaches_approvers_and_auditors_hear_with_both_channels_out_of_reach(scene, ws):
    for channel in (APPROVALS, AUDIT):
        ws.channels[channel].private = True
        ws.channels[channel].members.remove(ws.bot_user_id)
    await scene.restart()

    calls = [{"action": "refund", "params": {"n": number}} for number in range(2)]
    assert (await scene.agent.post("batches", {"title": "Refunds", "calls": calls})).is_success

    assert "Approve" in labels(await scene.bot.hears(BEN, "Refunds"))[0]
    await scene.bot.hears(DEV, "cannot show cards in `#approvals`")
    assert await readiness(scene.bot) == LOST
    ws.channels[APPROVALS].members.add(ws.bot_user_id)
    await until_troubles(scene.bot, {})


@pytest.mark.sqlite
async def test_a_persons_edit_of_a_held_card_stays_in_the_approvals_channel(scene, ws):
    bot = scene.bot
    await scene.card(await scene.agent.propose("deploy", {"n": 0}))
    ws.channels[APPROVALS].members.remove(ws.bot_user_id)
    await ws.command(ADA, APPROVALS, 'add "Job"')

    form = await opened(bot, BEN, await bot.hears(BEN, "Job"), "Edit")
    await ws.submit(BEN, form, {"title": "Other work"})

    await bot.approve(await bot.hears(CHLOE, "Other work"), CHLOE)
    assert [task["channel"] for task in bot.tasks()] == [APPROVALS]
