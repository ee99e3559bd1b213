"""Promises 6 and 7: what people are told of a purchase that is in doubt, refused, or over its budget."""

import asyncio
import json
from datetime import timedelta
from pathlib import Path

import pytest
from aiohttp import web

from relaine_bot.workspace import ADA, APPROVALS, AUDIT, BEN, CHLOE, DEV
from tests.support.agents import CONFIG, SECRET, answering, hang_up, staged
from tests.support.bot import id_of, labels
from tests.support.checked_scene import scene as scene
from tests.support.forms import opened


def clip(name):
    return {"action": "render_clip", "params": {"clip": name}}


async def test_a_doubt_is_listed_as_pending_and_told_on_a_repeat_until_it_is_settled(scene):
    scene.provider.script = [hang_up]
    first = await scene.approved(await scene.agent.propose(**clip("intro")))
    repeat = await scene.card(await scene.agent.propose(**clip("intro"), key="again"))
    assert "An earlier purchase of it is in doubt" in repeat.text
    listed = (await scene.bot.ask("pending", CHLOE)).text
    assert first.id in listed and listed.count("In doubt") == 1

    await scene.click(first, "It happened")
    await scene.ws.until(lambda: "in doubt" not in scene.ws.current(repeat).text)


async def test_the_full_view_of_a_repeat_has_its_price_on_the_button(scene):
    await scene.approved(await scene.agent.propose(**clip("intro")))
    for cost, label in ("0.90 USD", "Buy one retry (0.90 USD)"), ("1200 USD", "Pay 1200.00 USD"):
        repeat = await scene.agent.propose("buy", {"text": "x" * 2000}, cost=cost, subject="clip=intro")
        assert (
            await opened(scene.bot, BEN, await scene.card(repeat), "Review in full")
        ).submit_label == label


async def test_an_agents_success_after_it_did_not_happen_is_signed_told_and_counted(scene):
    bot, agent = scene.bot, await scene.add_agent("owned", owner=ADA)
    asked = await agent.propose("render_locally", {"clip": "intro"})
    card = await scene.card(asked)
    await agent.report(await agent.claim(await scene.approved(asked, agent=agent)), ok=None)
    await scene.click(asked, "It did not happen", CHLOE)
    assert "*0.00 USD* of" in (await bot.ask("spend", DEV)).text

    for _ in range(2):
        late = await agent.report(asked, ok=True, output="intro.mp4")
        await bot.settled()
    assert (late.status, late.findings) == ("failed", [])
    assert "*1.00 USD* of" in (await bot.ask("spend", DEV)).text
    places = [*map(scene.ws.private, (ADA, BEN, CHLOE)), scene.ws.messages(AUDIT)]
    assert [sum("contradicts" in message.fallback for message in place) for place in places] == [1] * 4
    in_audit_channel, to_owner = (
        scene.ws.messages(AUDIT)[-1].text,
        (await bot.hears(ADA, "Contradicted")).text,
    )
    assert all(it in to_owner and it not in in_audit_channel for it in ("1.00 USD", "owned", CHLOE))
    assert "`owned` reported that it did happen" in scene.ws.current(card).text
    for lookup in ("show", "audit"):
        assert "that it did happen" in (await bot.ask(f"{lookup} {asked.id}", DEV)).text

    bot.settings["port"] = bot.running.port
    await bot.stop()
    (bot.data / "keys" / "summary").unlink()
    await bot.restart()
    assert await bot.faults() == []
    costly = await scene.approved(await scene.agent.propose("render_song", cost="4.50 USD", subject="song"))
    scene.agent.http.headers["Relaine-Format"] = "v2"
    assert (
        "over the budget"
        in (await scene.agent.post(f"proposals/{costly.id}/claim", {"fingerprint": costly.fingerprint})).text
    )


async def test_a_providers_refusal_after_it_happened_is_told_and_frees_nothing(scene):
    settled = asyncio.Event()

    async def refuse_late(request):
        await settled.wait()
        return web.Response(status=402)

    scene.provider.script = [refuse_late]
    asked = await scene.agent.propose(**clip("intro"))
    await scene.click(asked)
    await scene.ws.until(lambda: scene.provider.bills)
    scene.bot.ahead = timedelta(minutes=1)
    await scene.click(asked, "It happened", CHLOE)
    settled.set()

    await scene.bot.hears(CHLOE, "the provider reported that it failed")
    assert "*0.90 USD* of" in (await scene.bot.ask("spend", DEV)).text


async def test_a_providers_words_are_shown_as_text_cut_short_and_without_our_secret(scene):
    said = {"error": {"message": f"card declined <!channel> for {SECRET} {'x' * 9000}"}}
    scene.provider.script = [answering(402, text=json.dumps(said)), answering(503, text="Back at noon")]
    asked = await scene.agent.propose(**clip("intro"))
    answer = await scene.bot.click(BEN, card := await scene.card(asked), "Approve")
    assert "Running" not in answer.text

    card, told = await scene.bot.shows(card, "Failed"), await scene.bot.hears(BEN, "Failed")
    for surface in (card, told, await scene.bot.ask(f"show {asked.id}", DEV)):
        assert (
            "answered 402" in surface.text and "card declined" in surface.text and "[hidden]" in surface.text
        )
        assert "x" * 500 not in surface.text
        assert all("declined" not in json.dumps(it) for it in surface.blocks if it["type"] != "rich_text")

    [member] = await scene.agent.propose_batch("One", [clip("outro")])
    await scene.bot.click(BEN, batch := await scene.card(member), "Approve")
    await scene.bot.shows(batch, "Back at noon")
    await scene.bot.hears(BEN, "Back at noon")


async def test_a_batch_over_its_budget_warns_tells_its_approver_and_can_be_proposed_again(scene):
    bot, other = scene.bot, await scene.add_agent("other")
    members = await scene.agent.propose_batch("Storyboard", map(clip, "abcde"))
    card = await scene.card(members[0])
    assert "budget" not in card.text

    await scene.approved(await other.propose("render_clip_hd", {"clip": "z"}), agent=other)
    card = await bot.shows(card, "3.00 USD is left of the 5.00 USD budget")
    assert "2 of these would fail" in card.text

    await bot.click(BEN, card, "Approve")
    assert "over the budget" in (await bot.hears(BEN, "2 failed")).text
    await bot.settled()
    card, bot.ahead = scene.ws.current(card), timedelta(days=32)
    assert "Proposed 2 calls again" in (await bot.click(BEN, card, "Propose again")).text
    assert "No call is left" in (await bot.click(CHLOE, card, "Propose again")).text
    assert labels(await bot.shows(card, "Proposed again")) == []

    again = await scene.waiting(2)
    assert "*2 calls*, *1.80 USD*" in (await scene.card(again[0])).text
    await scene.click(again[0], user=CHLOE)
    assert [(await scene.agent.wait(member)).status for member in again] == ["succeeded"] * 2
    assert sorted(params["clip"] for *_, params in scene.provider.bills) == list("abcdez")
    assert (len(scene.ws.messages(APPROVALS)), await bot.faults()) == (3, [])


async def test_a_warning_gives_away_no_private_spending_and_a_failure_can_be_proposed_again(
    idle_bot, monkeypatch
):
    config = CONFIG.replace('"5 USD"', '"2.75 USD"')
    async with staged(idle_bot, monkeypatch, config.replace("#approvals", "#finance-private")) as scene:
        await scene.approved(await scene.agent.propose("render_clip_hd", {"clip": "secret"}))
        idle_bot.config.write_text(config.replace("PROVIDER", scene.provider.url))
        await idle_bot.reload()

        card = await scene.card(await scene.agent.propose(**clip("intro")))
        assert "Too little is left" in card.text and "0.75" not in card.text
        await idle_bot.click(BEN, card, "Approve")
        assert labels(await idle_bot.shows(card, "Failed")) == ["Propose again"]

        again = id_of(await idle_bot.click(BEN, scene.ws.current(card), "Propose again"))
        for lookup in ("show", "audit"):
            assert again in (await idle_bot.ask(f"{lookup} {id_of(card)}", DEV)).text
        assert (await idle_bot.cli("export", id_of(card), "-o", "line.csv")).code == 0
        assert again in Path("line.csv").read_text()


@pytest.mark.sqlite
async def test_a_warning_follows_a_change_of_the_budget(scene):
    card = await scene.card(await scene.agent.propose(**clip("intro")))
    rules = scene.bot.config.read_text()
    for limit, is_warned in ("0.50 USD", True), ("5 USD", False):
        scene.bot.config.write_text(rules.replace("5 USD", limit))
        await scene.bot.reload()
        await scene.bot.settled()
        assert ("Over budget" in scene.ws.current(card).text) == is_warned
