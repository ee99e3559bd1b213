"""Relaine reads a call's target itself, shows it to those who decide, and reads it again before it runs."""

import asyncio
import json
from datetime import timedelta

import pytest
from aiohttp import web

from relaine_bot.client import RelaineError
from relaine_bot.domain.payloads import Receipt
from relaine_bot.slack import exchange
from relaine_bot.workspace import ADA, APPROVALS, BEN, CHLOE, FINANCE_PRIVATE, GENERAL, Channel
from tests.support.agents import Provider, answering, hang_up, staged
from tests.support.bot import id_of, labels
from tests.support.forms import next_view, opened

CONFIG = """
workspace.approvals_channel = "#approvals"

[actions.refund]
usage = "refund {order} {amount}"
url = "PROVIDER/orders/{order}/refunds"
preview = { url = "PROVIDER/orders/{order}", show = { Refunded = "refunded", Customer = "customer" } }
[actions.refund.params]
required = ["order", "amount"]
properties = { order = { type = "string" }, amount = { type = "integer" } }

[[rules]]
action = "refund"
requesters = ["U0ADA0001", "@finance", "video"]
approvers = ["@finance"]
channel = "#finance-private"
"""
CUSTOMER = "Grace Hopper"


class Shop:
    """Answers the provider's reads. Each bill adds to what has been refunded."""

    def __init__(self):
        self.customer, self.reads, self.script = CUSTOMER, [], []
        self.is_answering = asyncio.Event()
        self.is_answering.set()

    async def read(self, provider, request):
        self.reads.append(request.path)
        await self.is_answering.wait()
        if self.script:
            return await self.script.pop(0)(request)
        refunded = sum(body["amount"] for path, _, body in provider.bills if path.startswith(request.path))
        return web.json_response({"customer": self.customer, "refunded": 7000 + refunded})


@pytest.fixture
def shop(monkeypatch):
    shop, bill = Shop(), Provider.answer

    async def answer(provider, request):
        return await (shop.read if request.method == "GET" else bill)(provider, request)

    monkeypatch.setattr(Provider, "answer", answer)
    return shop


@pytest.fixture
async def scene(idle_bot, shop, monkeypatch):
    async with staged(idle_bot, monkeypatch, CONFIG) as scene:
        yield scene


def refund(scene, amount, order="A-1", **options):
    return scene.agent.propose("refund", {"order": order, "amount": amount}, **options)


def inputs(view):
    return [block["block_id"] for block in view.blocks if block["type"] == "input"]


def all_shown_to(ws, user):
    surfaces = [*ws.private(user), *ws.messages(APPROVALS), ws.home(user), ws.modal(user)]
    return "\n".join(surface.text for surface in surfaces if surface)


async def test_a_moved_preview_ends_stale_and_only_its_readers_learn_what_moved(scene, shop, ws):
    bot = scene.bot
    card = await bot.propose("refund A-1 25")
    assert card.channel == FINANCE_PRIVATE and 0 < card.text.index("Refunded") < card.text.index(CUSTOMER)

    shop.customer = "Alan Turing"
    await bot.click(BEN, card, "Approve")
    stale = await bot.shows(card, "Stale")
    assert "Turing" in stale.text and not scene.provider.bills
    assert "Turing" in (await bot.ask(f"show {id_of(card)}", CHLOE)).text

    await bot.hears(ADA, "What its preview showed changed")
    await bot.ask(f"show {id_of(card)}")
    await bot.ask(f"audit {id_of(card)}")
    await ws.open_home(ADA)
    await ws.until(lambda: ws.home(ADA))
    assert not [word for word in ("Hopper", "Turing") if word in all_shown_to(ws, ADA)]

    again = id_of(await bot.click(CHLOE, stale, "Propose again"))
    fresh = await ws.until(lambda: bot.card(again))
    assert "Turing" in fresh.text and "Hopper" not in fresh.text
    await bot.approve(fresh)
    assert len(scene.provider.bills) == 1 and await bot.faults() == []


async def test_an_agent_and_its_owner_are_told_no_previewed_value(scene, shop, ws):
    scene.agent = agent = await scene.add_agent("billing", owner=ADA)
    scene.bot.config.write_text(scene.bot.config.read_text().replace('"video"', '"billing"'))
    await scene.bot.reload()
    shop.script = [answering(409, text=f"{CUSTOMER} is locked")]
    with pytest.raises(RelaineError, match=r"answered 409\.$"):
        await refund(scene, 5)

    first = await refund(scene, 5, key="k")
    shop.customer, reads = "Alan Turing", len(shop.reads)
    assert (await refund(scene, 5, key="k")).id == first.id and len(shop.reads) == reads
    assert (await scene.approved(first)).status == "stale"

    await scene.bot.hears(ADA, "Stale")
    await scene.bot.ask(f"show {first.id}")
    routes = ("proposals", f"proposals/{first.id}", "audit")
    told = [(await agent.http.get(f"/v1/{route}")).text for route in routes]
    told += [(await agent.post(f"proposals/{first.id}/claim", {"fingerprint": first.fingerprint})).text]
    assert not [word for word in ("Hopper", "Turing") if word in json.dumps(told) + all_shown_to(ws, ADA)]
    # The agent is told the hash of each link, against which it could try guesses.
    ended = await scene.bot.running.gate.ledger.get(first.id)
    assert Receipt.model_validate_json(ended.envelope.hand_offs[-1].payload).salt


async def test_nothing_is_read_for_someone_who_may_not_ask(scene, shop):
    stranger = await scene.add_agent("stranger")

    assert (await stranger.propose("refund", {"order": "A-1", "amount": 5})).status == "denied"
    assert shop.reads == []


async def test_a_preview_never_goes_to_a_place_of_the_requesters_own(scene, ws):
    bot = scene.bot
    ws.channels["C0ADAONLY"] = Channel("C0ADAONLY", "mine", {ADA, ws.bot_user_id}, private=True)

    from_private = id_of(await ws.command(ADA, "C0ADAONLY", "refund A-1 25"))
    assert (await bot.propose("refund A-2 25", channel=ws.dm(ADA))).channel == FINANCE_PRIVATE
    await bot.settled()

    assert CUSTOMER in (await bot.hears(BEN, from_private)).text
    assert not [it for it in ws.messages(FINANCE_PRIVATE) if from_private in it.text]
    assert not ws.messages("C0ADAONLY") and CUSTOMER not in all_shown_to(ws, ADA)


async def test_a_batch_is_read_side_by_side_and_one_order_passes_once(scene, shop, ws):
    orders = ["A-1", "A-1", *(f"B-{n}" for n in range(8))]
    calls = [{"action": "refund", "params": {"order": it, "amount": n + 1}} for n, it in enumerate(orders)]
    shop.is_answering.clear()
    asking = asyncio.create_task(scene.agent.propose_batch("Refunds", calls))
    await ws.until(lambda: len(shop.reads) == 8)
    shop.is_answering.set()
    batch = await asking

    card = await scene.card(batch[0])
    if "Review in full" in card.text:
        await ws.submit(BEN, await opened(scene.bot, BEN, card, "Review in full"), {})
    else:
        await scene.click(batch[0])
    ends = [(await scene.agent.wait(one, timeout=20)).status for one in batch]

    assert sorted(ends[:2]) == ["stale", "succeeded"] and set(ends[2:]) == {"succeeded"}
    await scene.bot.shows(card, str(7001 if ends[0] == "succeeded" else 7002))


async def test_a_call_waits_while_its_preview_is_unread_or_its_target_is_in_doubt(scene, shop, ws):
    bot = scene.bot
    first, second = await refund(scene, 1), await refund(scene, 2)
    shop.script, scene.provider.script = [answering(503)] * 100, [hang_up]
    tried, held = await scene.card(first), await scene.card(second)
    await scene.click(first)
    await bot.shows(tried, "could not be read again")
    assert not scene.provider.bills
    shop.script.clear()
    bot.ahead += timedelta(minutes=1)
    await bot.shows(tried, "In doubt")

    scene.provider.bills.clear()
    await scene.click(second)
    await bot.shows(held, "same target is in doubt")
    assert not scene.provider.bills
    await scene.click(first, "It did not happen")
    bot.ahead += timedelta(minutes=1)
    await bot.shows(held, "Done")
    assert "its target was in doubt, so the approval" in (await bot.ask(f"show {second.id}", BEN)).text


async def test_a_resend_is_not_judged_by_the_preview_that_its_first_sending_moved(scene, shop):
    bot = scene.bot
    bot.config.write_text(bot.config.read_text().replace("usage =", "idempotent = true\nusage ="))
    await bot.reload()
    scene.provider.script = [hang_up]
    proposal = await refund(scene, 1)
    await scene.click(proposal)
    card = await bot.shows(await scene.card(proposal), "In doubt")
    bot.ahead += timedelta(minutes=1)

    await bot.shows(card, "Done")
    assert len(shop.reads) == 2


@pytest.mark.sqlite
async def test_a_form_waits_open_for_a_slow_preview_and_keeps_what_was_typed(scene, shop, ws, monkeypatch):
    bot = scene.bot
    form = await opened(bot, CHLOE, await bot.propose("refund A-1 25", channel=GENERAL), "Edit")
    monkeypatch.setattr(exchange, "_PATIENCE_SECONDS", 0)
    monkeypatch.setattr(exchange, "_SETTLING_SECONDS", 0.05)

    for script, answer in ([answering(404)], "answered 404"), ([], "Proposed as"):
        shop.script = script
        shop.is_answering.clear()
        waiting = await next_view(bot, CHLOE, ws.submit(CHLOE, form, {"amount": "26"}))
        assert "Nothing has been proposed yet" in waiting.text
        # Slack keeps what was typed in each input whose ids are unchanged.
        assert inputs(waiting) == inputs(form)
        shop.is_answering.set()
        await ws.until(lambda answer=answer: answer in ws.modal(CHLOE).text)
        form = ws.modal(CHLOE)

    assert "26" in (await ws.until(lambda: bot.card(id_of(form)))).text


async def test_two_replicas_take_turns_at_one_target(scene, shop, ws):
    bot = scene.bot
    both = [await refund(scene, amount) for amount in (1, 2)]
    await bot.settled()
    other = await bot.serve_forked()
    await ws.until(lambda: ws.connections == 2, timeout=60)
    shop.is_answering.clear()
    for proposal in both:
        await scene.click(proposal)
    await ws.until(lambda: len(shop.reads) > 2)
    await ws.until(lambda: {bot.status(it.id) for it in both} == {"approved"})
    shop.is_answering.set()

    ends = [(await scene.agent.wait(one, timeout=20)).status for one in both]
    assert sorted(ends) == ["stale", "succeeded"] and other.is_alive()


async def test_a_stale_purchase_spends_nothing_and_can_be_bought_afresh(scene, shop, ws):
    bot = scene.bot
    budget = '[[budgets]]\naction = "refund"\nlimit = "2 USD"\nper = "day"\n'
    priced = bot.config.read_text().replace("usage =", 'cost = "2 USD"\nsubject = ["order"]\nusage =')
    bot.config.write_text(priced + budget)
    await bot.reload()

    first = await refund(scene, 1)
    shop.customer = "Alan Turing"
    assert (await scene.approved(first)).reason_code == "preview_moved"
    assert (await scene.approved(await refund(scene, 1))).status == "succeeded"


@pytest.mark.sqlite
async def test_a_requester_hears_why_a_preview_failed_and_gets_no_card(scene, shop, ws):
    shop.script = [answering(404, text="No such order")]
    await ws.command(ADA, APPROVALS, "refund Z-9 25")

    await scene.bot.hears(ADA, "No such order")
    assert not ws.messages(FINANCE_PRIVATE)


@pytest.mark.sqlite
async def test_a_view_without_the_preview_offers_no_approval(scene, ws):
    """Its reader could be made an approver while it is open."""
    bot = scene.bot
    shown = await bot.ask(f"show {id_of(await bot.propose('refund A-1 25'))}")
    view = await opened(bot, ADA, shown, "Review in full")

    assert CUSTOMER not in view.text and "only for those who may decide" in view.text
    assert "submit" not in view.content and "Withdraw" in labels(view)


@pytest.mark.sqlite
async def test_a_command_with_a_hidden_value_is_answered_in_time(scene, shop, ws, monkeypatch):
    bot = scene.bot
    bot.config.write_text(bot.config.read_text() + '[privacy]\nhide = ["amount"]\n')
    await bot.reload()
    monkeypatch.setattr(exchange, "_PATIENCE_SECONDS", 0)
    shop.is_answering.clear()
    try:
        assert "Nothing has been proposed yet" in (await bot.ask("refund A-1 25")).text
    finally:
        shop.is_answering.set()
    await bot.hears(ADA, "Proposed as")


@pytest.mark.sqlite
async def test_a_long_command_line_counts_towards_what_can_be_shown(scene):
    bot = scene.bot
    say = '[actions.say]\ncommand = ["echo", "{text}"]\nparams.required = ["text"]\n'
    say += 'params.properties.text.type = "string"\n[[rules]]\naction = "say"\napprovers = ["@finance"]\n'
    bot.config.write_text(bot.config.read_text() + say)
    await bot.reload()

    with pytest.raises(RelaineError, match="too large to show"):
        await scene.agent.propose("say", {"text": "x" * 99_000})
    card = await scene.card(await scene.agent.propose("say", {"text": "x" * 50_000}))
    assert "echo xxx" in card.text and len(card.text) < 3000
    assert (await opened(bot, BEN, card, "Review in full")).text.count("x" * 50_000) == 2
