"""Promise 6: batches, repeats and budgets."""

import asyncio
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relaine_bot.client import Refused
from relaine_bot.domain.purchases import normalised_subject
from relaine_bot.workspace import APPROVALS, BEN, CHLOE
from tests.support.agents import hang_up


def buying(name, action="render_clip"):
    return {"action": action, "params": {"clip": name}}


@given(st.text())
def test_a_subject_once_normalised_stays_as_it_is(text):
    """An edit and a retry state the stored subject again."""
    assert normalised_subject(normalised_subject(text)) == normalised_subject(text)


async def test_one_click_on_a_batch_is_a_vote_on_each_member_under_its_own_rule(scene, agent):
    calls = [
        buying("intro"),
        {"action": "refund", "params": {"order": "A", "amount": 500}},
        {"action": "read_file"},
        {"action": "drop_table"},
    ]
    asked = await agent.propose_batch("Launch", calls, key="launch")
    assert [item.status for item in asked] == ["pending", "pending", "approved", "denied"]
    assert [bool(item.batch) for item in asked] == [True, True, False, False]

    assert (await scene.approved(asked[0])).status == "succeeded"
    assert (await agent.get(asked[1])).status == "pending"
    await scene.click(asked[1], user=CHLOE)
    replayed = await agent.propose_batch("Launch", calls, key="launch")
    assert [item.id for item in replayed] == [item.id for item in asked]
    assert [item.status for item in replayed] == ["succeeded", "approved", "approved", "denied"]
    await scene.ws.until(lambda: not scene.count("outbox"))
    assert len(scene.ws.messages(APPROVALS)) == len(scene.provider.bills) == 1


async def test_a_batch_is_taken_whole_or_not_at_all_and_never_covers_a_repeat(scene, agent):
    for calls, cause in (
        ([buying("a"), buying(" A ")], "buys one subject twice"),
        ([buying("a"), buying("a", "render_clip_hd")], "buys one subject twice"),
        ([buying("a"), {"action": "refund"}], "calls.1: The order is missing"),
    ):
        with pytest.raises(Refused, match=cause):
            await agent.propose_batch("Clips", calls)
    assert scene.count("proposals") == 0

    first = await scene.approved(await agent.propose(**buying("a")))
    repeat, new = await agent.propose_batch("Clips", [buying("a"), buying("b")])
    assert (repeat.repeat_of, repeat.batch) == (first.id, None)
    await scene.approved(new)
    assert ((await agent.get(repeat)).status, scene.provider.keys) == ("pending", [first.id, new.id])


async def test_a_subject_is_one_thing_however_it_is_spelled_and_whoever_buys_it(scene, agent):
    other = await scene.add_agent("other")
    first = await scene.approved(await agent.propose(**buying("Café 1")))
    repeats = [
        await agent.propose(**buying("CAFE\u0301\u00a0 \u200b１\n")),
        await agent.propose(**buying("café 1", "render_clip_hd")),
        await agent.propose("read_video", cost="0 USD", subject="Clip = café 1"),
        await other.propose(**buying("café 1")),
    ]
    assert {(item.status, item.repeat_of, item.subject) for item in repeats} == {
        ("pending", first.id, "clip=café 1")
    }
    assert (await agent.propose(**buying("café 2"))).repeat_of is None


async def test_two_cards_for_one_subject_cannot_both_pass(scene, agent):
    for label, bills in (("Approve", 1), ("Buy one retry", 2)):
        pair = [await agent.propose(**buying("intro"), key=f"{label} {n}") for n in range(2)]
        await asyncio.gather(scene.click(pair[0], label, BEN), scene.click(pair[1], label, CHLOE))
        ended = [await agent.wait(proposal) for proposal in pair]
        assert {(item.status, item.reason_code) for item in ended} == {
            ("succeeded", None),
            ("stale", "subject_bought"),
        }
        assert len(scene.provider.bills) == bills


async def test_findings_authorise_nothing_and_one_click_buys_one_retry(scene, agent):
    first = await scene.approved(await agent.propose(**buying("intro")))
    assert await agent.report_findings(first, "The logo is blurred.") is None
    better = {"clip": "intro", "prompt": "Sharper"}
    retry = await agent.report_findings(first, "Six fingers.", retry=better)
    assert (retry.status, retry.repeat_of, retry.params) == ("pending", first.id, better)
    assert (await agent.get(first)).findings == ["The logo is blurred.", "Six fingers."]
    card = await scene.card(retry)
    assert "Six fingers." in card.text and len(scene.provider.bills) == 1

    await asyncio.gather(*(scene.ws.click(user, card, "Buy one retry (0.90 USD)") for user in (BEN, CHLOE)))
    done = await agent.wait(retry)
    assert await agent.report_findings(first, "Six fingers.", retry=better) == done
    assert scene.provider.keys == [first.id, retry.id]

    allowed = await agent.propose("read_file", {})
    await agent.run(allowed, lambda params: "")
    assert (await agent.report_findings(allowed, "It was empty.", retry={})).status == "pending"


async def test_nothing_makes_a_subject_new_again(scene, agent):
    """Not "it did not happen", not quarantine, and not the agent's word that its call failed."""
    scene.provider.script = [hang_up]
    doubted = await scene.approved(await agent.propose(**buying("a")))
    await scene.click(doubted, "It did not happen")
    assert (await agent.get(doubted)).reason_code == "did_not_happen"

    tampered = await scene.approved(await agent.propose(**buying("b")))
    await scene.bot.tamper(f"DELETE FROM links WHERE proposal_id = '{tampered.id}' AND position > 2")
    assert (await agent.get(tampered)).status == "quarantined"

    failed = await agent.claim(await scene.approved(await agent.propose(**buying("c", "render_locally"))))
    await agent.report(failed, ok=False)

    again = [await agent.propose(**buying(name)) for name in "abc"]
    assert [item.repeat_of for item in again] == [doubted.id, tampered.id, failed.id]
    assert len(scene.provider.bills) == 2


async def test_concurrent_claims_never_pass_a_budget_and_a_doubt_keeps_its_share(scene, agent):
    asked = await agent.propose_batch("Twelve at 1 USD", [buying(n, "render_locally") for n in range(12)])
    await scene.approved(asked[0])
    claims = await asyncio.gather(*map(agent.claim, asked), return_exceptions=True)
    won = [claim for claim in claims if not isinstance(claim, Exception)]
    assert len(won) == 5
    assert sum("over the budget" in str(claim) for claim in claims if isinstance(claim, Refused)) == 7

    for claim in won:
        await agent.report(claim, ok=None)
    scene.bot.ahead = timedelta(days=40)
    refused = await scene.approved(await agent.propose(**buying("next month")))
    assert (refused.status, refused.reason_code, scene.provider.bills) == ("failed", "over_budget", [])

    await scene.click(won[0].model_copy(update={"batch": None}), "It did not happen")
    assert (await scene.approved(await agent.propose(**buying("next month")))).status == "succeeded"


async def test_a_stated_cost_counts_against_the_budget_and_no_rule_allows_it(scene, agent):
    assert (await agent.propose("read_paper", cost="0 USD", subject="paper=1")).status == "pending"
    for cost, warning, reason in (
        ("5.01 USD", "Over budget", "over the budget"),
        ("1 EUR", "Another currency", "in another currency than its budget"),
    ):
        proposal = await agent.propose("render_song", cost=cost, subject="song=1")
        assert warning in (await scene.card(proposal)).text
        with pytest.raises(Refused, match=reason):
            await agent.claim(await scene.approved(proposal))
