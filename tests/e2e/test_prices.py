"""Promise 6: the price and subject are those of what will run, and a budget rests on what is signed."""

import asyncio
from dataclasses import replace

import pytest

from relaine_bot.client import NoResult, Refused, guard
from relaine_bot.workspace import BEN, CHLOE, DEV
from tests.support.agents import staged
from tests.support.bot import labels
from tests.support.deciding import edit_and_approve, fill_in
from tests.support.forms import opened
from tests.support.seeing import attempt, home_of


@pytest.fixture
async def scene(idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch) as scene:
        yield scene


def song(seconds):
    return {"action": "render_song", "params": {"seconds": seconds}, "cost": "1 USD", "subject": "short song"}


async def test_a_purchase_at_the_agents_own_price_offers_no_edit(scene):
    bot = scene.bot
    alone = await scene.agent.propose(**song(10))
    member, _ = await scene.agent.propose_batch(
        "Album", [song(20) | {"subject": "first song"}, song(30) | {"subject": "second song"}]
    )
    surfaces = [await scene.card(alone), await home_of(bot, BEN)]
    for proposal in (alone, member):
        surfaces.append(await opened(bot, BEN, await bot.ask(f"show {proposal.id}", BEN), "Review in full"))

    assert all("Reject" in labels(surface) for surface in surfaces)
    assert ["Edit" in labels(surface) for surface in surfaces] == [False] * 4


async def test_an_old_edit_button_or_form_cannot_change_what_an_agent_priced(scene):
    """Both are made from those of a free call, as a card or a form from an earlier version would be."""
    bot, purchase = scene.bot, await scene.agent.propose(**song(10))
    free = await scene.card(await scene.agent.propose("render_song", {"seconds": 10}))
    of_free, of_purchase = free.buttons[0].value, (await scene.card(purchase)).buttons[0].value
    form = await opened(bot, BEN, free, "Edit")
    assert of_free in form.content_json

    old_form = replace(form, content_json=form.content_json.replace(of_free, of_purchase))
    assert (await scene.ws.submit(BEN, old_form, {"seconds": "500"})).acknowledged

    assert (await scene.agent.get(purchase)).status == "pending" and scene.count("proposals") == 2
    view = await attempt(bot, CHLOE, free, "Edit", value=of_purchase)
    assert not (view and view.submit_label)


async def test_a_retry_with_other_parameters_must_state_its_own_terms(scene):
    agent, longer = scene.agent, {"seconds": 500}
    first = await scene.approved(await agent.propose(**song(10)))
    await agent.run(first, lambda params: "take 1")

    with pytest.raises(Refused) as refused:
        await agent.report_findings(first, "Too short.", retry=longer)
    assert (refused.value.status, refused.value.code) == (422, "invalid")
    for half in ({"cost": "3 USD"}, {"subject": "long song"}):
        body = {"summary": "Too short.", "retry": {"params": longer, **half}}
        answer = await agent.post(f"proposals/{first.id}/findings", body)
        assert (answer.status_code, answer.json()["code"]) == (422, "invalid")
    assert (await agent.get(first)).findings == [] and scene.count("proposals") == 1

    same = await agent.report_findings(first, "Off key.", retry=first.params)
    assert (same.cost, same.subject, same.repeat_of) == ("1.00 USD", "short song", first.id)


@pytest.mark.parametrize("door", ["client", "http"])
async def test_a_retry_is_shown_and_counted_at_the_terms_that_it_states(scene, door):
    agent, longer, terms = scene.agent, {"seconds": 500}, {"cost": "3 USD", "subject": "long song"}
    first = await scene.approved(await agent.propose(**song(10)))
    await agent.run(first, lambda params: "take 1")

    if door == "client":
        retry = await agent.report_findings(first, "Too short.", retry=longer, **terms)
    else:
        body = {"summary": "Too short.", "retry": {"params": longer, **terms}}
        answer = (await agent.post(f"proposals/{first.id}/findings", body)).raise_for_status()
        retry = await agent.get(answer.json()["retry"]["id"])

    card = await scene.card(retry)
    assert (retry.cost, retry.subject) == ("3.00 USD", "long song")
    assert "3.00 USD" in card.text and "long song" in card.text
    await scene.click(retry, labels(card)[0])
    assert await agent.run(retry, lambda params: params, timeout=10) == longer
    assert "4.00 USD" in (await scene.bot.ask("spend", DEV)).text


async def test_an_edit_of_a_declared_purchase_gets_the_subject_of_its_new_values(scene):
    agent = scene.agent
    bought = await scene.approved(await agent.propose("render_clip", {"clip": "intro"}))
    asked = await agent.propose("render_clip", {"clip": "outro"})

    await fill_in(scene, asked, "Edit", {"clip": "intro"})

    edited = await agent.wait(asked.id, timeout=0)
    assert (edited.cost, edited.subject, edited.repeat_of) == ("0.90 USD", "clip=intro", bought.id)
    await scene.click(edited, "Buy one retry", CHLOE)
    assert (await agent.wait(edited, timeout=10)).status == "succeeded"
    assert (await agent.propose("render_clip", {"clip": "outro"})).repeat_of is None


async def test_a_free_call_that_is_edited_into_a_purchase_does_not_run(scene):
    ran = []

    @guard(
        cost=lambda dollars: f"{dollars} USD" if dollars else None,
        subject=lambda dollars: "ads" if dollars else None,
        timeout=10,
    )
    async def render_ads(dollars: int):
        ran.append(dollars)

    call = asyncio.create_task(render_ads(0))
    [free] = await scene.waiting()
    edited = await edit_and_approve(scene, free, {"dollars": "500"})

    with pytest.raises(NoResult):
        await call
    assert (ran, (await scene.agent.get(edited)).status) == ([], "withdrawn")


@pytest.mark.parametrize("moment", ["running", "stopped"])
async def test_changed_purchase_rows_loosen_no_budget_hide_no_repeat_and_come_back(scene, moment):
    """Of 5 USD, 4 are spent. Believing either change would leave room for 2 more."""
    bot, agent = scene.bot, scene.agent
    deleted, altered = [
        await scene.approved(await agent.propose("render_clip_hd", {"clip": clip})) for clip in "ab"
    ]
    await bot.settled()
    rows = bot.rows("SELECT * FROM purchases")

    if moment == "stopped":
        bot.settings["port"] = bot.running.port
        await bot.stop()
    await bot.tamper(
        f"DELETE FROM purchases WHERE proposal_id = '{deleted.id}';"
        f"UPDATE purchases SET millionths = 1, subject = 'clip=z' WHERE proposal_id = '{altered.id}'"
    )
    if moment == "stopped":
        await bot.restart()

    third = await scene.approved(await agent.propose("render_clip_hd", {"clip": "c"}))
    assert (third.status, third.reason_code, len(scene.provider.bills)) == ("failed", "over_budget", 2)
    for earlier in (deleted, altered):
        repeat = await agent.propose("render_clip", earlier.params)
        assert repeat.repeat_of == earlier.id
        assert labels(await scene.card(repeat))[0].startswith("Buy one retry")

    if moment == "running":
        await scene.restart()
    await scene.ws.until(lambda: all(row in bot.rows("SELECT * FROM purchases") for row in rows))
    verified = await bot.cli("verify")
    assert verified.code == 0, verified
