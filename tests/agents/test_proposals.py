"""Asking, waiting, claiming and reporting."""

import asyncio
from datetime import timedelta

import pytest

from relaine_bot.client import Expired, InDoubt, NoResult, Refused, Rejected, StillWaiting
from relaine_bot.workspace import ADA, APPROVALS, BEN, CHLOE
from tests.support.forms import next_view, opened, submitted

REFUND = {"order": "A-1", "amount": 20}


def never(params):
    raise AssertionError("It ran.")


async def test_a_replayed_step_gets_the_same_proposal_and_receipt(scene, agent):
    """Scenarios 15 and 16, also across a restart."""
    first = await agent.propose("render_clip", {"clip": "intro", "prompt": "Dawn"}, key="step 1 ✓")
    done = await scene.approved(first)
    await scene.restart()
    again = await agent.propose("render_clip", {"prompt": "Dawn", "clip": "intro"}, key="step 1 ✓")

    assert again == done and (done.id, done.status) == (first.id, "succeeded")
    assert done.receipt and done.result["body"] == {"video": "take-1.mp4"}
    await scene.bot.settled()
    assert len(scene.provider.bills) == len(scene.ws.messages(APPROVALS)) == 1


async def test_a_key_is_refused_with_other_content_and_different_keys_are_never_merged(scene, agent):
    """Scenario 16."""
    body = {"action": "refund", "params": REFUND}
    first, *twins = await asyncio.gather(*(agent.post("proposals", body, key="k") for _ in range(8)))
    assert {twin.json()["id"] for twin in twins} == {first.json()["id"]}
    reordered = b'{"params": {"amount": 20.0, "order": "A-1"}, "action": "refund"}'
    assert (await agent.post("proposals", content=reordered, key='"k"')).json() == first.json()

    for path, other in (
        ("proposals", {"action": "refund", "params": REFUND | {"amount": 2000}}),
        ("proposals", {"action": "refund", "params": {}}),
        ("proposals", {"text": "refund it"}),
        ("batches", {"title": "One", "calls": [body]}),
    ):
        refused = await agent.post(path, other, key="k")
        assert (refused.status_code, refused.json()["code"]) == (422, "key_reused")
    assert (await agent.propose(**body, key="another")).id != first.json()["id"]
    assert (scene.count("proposals"), scene.bot.refusals()) == (2, ["key_reused"] * 4)


async def test_a_looping_agent_makes_one_card(scene, agent):
    asked = await asyncio.gather(*(agent.propose("refund", REFUND, rationale=f"Try {n}") for n in range(10)))
    assert len({proposal.id for proposal in asked}) == 1
    await scene.bot.settled()
    assert len(scene.ws.messages(APPROVALS)) == 1

    assert (await agent.withdraw(asked[0])).status == (await agent.withdraw(asked[0])).status == "withdrawn"
    assert (await agent.propose("refund", REFUND)).id != asked[0].id


async def test_an_approval_is_good_only_for_its_own_call_and_agent(scene, agent):
    """Scenario 17."""
    other = await scene.add_agent("other")
    proposal = await agent.propose("refund", REFUND)
    claim, true = f"proposals/{proposal.id}/claim", {"fingerprint": proposal.fingerprint}
    assert (await agent.post(claim, true)).status_code == 409
    await scene.approved(proposal)

    attempts = [
        await agent.post(claim, true | {"params": REFUND | {"amount": 21}}),
        await agent.post(claim, true | {"action": "send_mail"}),
        await agent.post(claim, {"fingerprint": "0" * 64}),
        await other.post(claim, true),
        await agent.post(f"proposals/{proposal.id}/result", {"ok": True}),
        await agent.post(f"proposals/{proposal.id}/findings", {"summary": "Too early"}),
    ]
    assert [attempt.status_code for attempt in attempts] == [409, 409, 409, 404, 409, 409]
    assert [
        (event["reason"], event["actor"], event["proposal_id"]) for event in scene.bot.events("refusal")
    ] == [
        ("not_approved", "agent:video", proposal.id),
        ("other_call", "agent:video", proposal.id),
        ("other_call", "agent:video", proposal.id),
        ("wrong_fingerprint", "agent:video", proposal.id),
        ("unknown_proposal", "agent:other", proposal.id),
        ("not_claimed", "agent:video", proposal.id),
        ("not_run", "agent:video", proposal.id),
    ]
    assert (await agent.claim(proposal)).params == REFUND


async def test_twenty_claims_at_once_have_one_winner_whose_result_stands(scene, agent):
    """Promise 3."""
    proposal = await scene.approved(await agent.propose("refund", REFUND))
    body = {"fingerprint": proposal.fingerprint}
    agent.http.headers["Relaine-Format"] = "v2"
    claims = await asyncio.gather(*(agent.post(f"proposals/{proposal.id}/claim", body) for _ in range(20)))
    assert sorted(claim.status_code for claim in claims) == [200] + [409] * 19

    done = await agent.report(proposal, ok=True, output={"id": "re_1"})
    assert await agent.report(proposal, ok=True, output={"id": "re_1"}) == done
    for late in (agent.report(proposal, ok=False), agent.withdraw(proposal), agent.claim(proposal)):
        with pytest.raises(Refused, match="is succeeded"):
            await late
    assert (scene.count("receipts"), await scene.bot.faults()) == (1, [])


async def test_parallel_calls_decided_out_of_order_each_get_their_own_outcome(scene, agent):
    """Scenario 18."""
    asked = [await agent.propose("refund", {"order": order, "amount": 5}) for order in "ABC"]
    calls = [asyncio.create_task(agent.run(item, lambda params: f"paid {params['order']}")) for item in asked]

    await scene.click(asked[2])
    assert await calls[2] == "paid C" and not (calls[0].done() or calls[1].done())
    await scene.fill_in(asked[0], "Reject with a reason", {"reason": "It was delivered."})
    await scene.click(asked[1])
    assert await calls[1] == "paid B"
    with pytest.raises(Rejected) as rejected:
        await calls[0]
    assert (rejected.value.proposal.id, rejected.value.reason) == (asked[0].id, "It was delivered.")


async def test_a_caller_that_gave_up_joins_the_same_proposal_and_expired_is_not_rejected(scene, agent):
    """Scenario 20."""
    first, forgotten = await agent.propose("refund", REFUND), await agent.propose("send_mail", {})
    with pytest.raises(StillWaiting, match=f"{first.id} is still waiting for a person"):
        await agent.run(first, never, timeout=0.05)
    await scene.click(first)
    retry = await agent.propose("refund", REFUND)
    assert retry.id == first.id and await agent.run(retry, lambda params: "paid") == "paid"

    scene.bot.ahead = timedelta(hours=2)
    with pytest.raises(Expired, match=r"expired\. Nobody decided in time") as expired:
        await agent.run(forgotten, never)
    assert not isinstance(expired.value, Rejected)


async def test_a_claim_never_reported_is_in_doubt_until_a_late_result(scene, agent):
    """Promise 3."""
    proposal = await agent.claim(await agent.propose("read_mail", {}, timeout_seconds=60))
    scene.bot.ahead = timedelta(seconds=62)
    with pytest.raises(InDoubt, match="did not report back in time"):
        await agent.run(await agent.propose("read_mail", {}), never)
    assert (await agent.report(proposal, ok=True, output=3)).status == "succeeded"

    unsure = await agent.report(await agent.claim(await agent.propose("read_mail", {})), ok=None)
    await scene.click(unsure, "It happened")
    with pytest.raises(NoResult, match="A person recorded that it happened"):
        await agent.run(unsure, never)


async def test_what_a_person_asks_for_is_run_by_the_agent_that_the_file_names(scene, agent):
    other = await scene.add_agent("other")
    form = await next_view(scene.bot, ADA, scene.ws.command(ADA, APPROVALS, ""))
    await submitted(
        scene.bot, ADA, await opened(scene.bot, ADA, form, "refund"), {"order": "A", "amount": "5"}
    )

    [proposal] = await scene.waiting()
    assert await other.proposals() == []
    with pytest.raises(Refused, match="only they can withdraw it"):
        await agent.withdraw(proposal)
    await scene.click(proposal)
    assert await agent.run(proposal, lambda params: params) == {"order": "A", "amount": 5}


async def test_rules_decide_without_a_card_and_an_owner_cannot_approve_their_own_agent(scene, agent):
    """Promise 1."""
    assert await agent.run(await agent.propose("read_file", {"n": 2}), lambda params: params["n"]) == 2
    with pytest.raises(Rejected, match=r"was denied\. A rule forbids it"):
        await agent.run(await agent.propose("drop_table", {}), never)
    await scene.bot.settled()
    assert scene.ws.messages(APPROVALS) == []

    bens = await scene.add_agent("bens", owner=BEN)
    proposal = await bens.propose("refund", REFUND)
    await scene.click(proposal, user=BEN)
    await scene.click(proposal, user=ADA)
    assert scene.bot.refusals() == ["own_request", "not_an_approver"]
    await scene.click(proposal, user=CHLOE)
    assert (await bens.wait(proposal)).status == "approved"


async def test_words_are_read_like_a_persons(scene, agent):
    asked = await agent.propose_text('add "Cut the trailer"')
    assert (await agent.propose_text('add "Cut the trailer"')).id == asked.id
    await scene.click(asked)
    assert (await agent.run(asked))["task"]["title"] == "Cut the trailer"
    with pytest.raises(NoResult, match="no task #9"):
        await agent.run(await agent.propose_text("done #9"))


async def test_a_tampered_proposal_cannot_be_claimed_and_says_so_only_to_its_agent(scene, agent):
    """Promise 4."""
    other = await scene.add_agent("other")
    proposal = await scene.approved(await agent.propose("refund", REFUND))
    await scene.bot.tamper("UPDATE payloads SET body = replace(body, 'A-1', 'A-2') WHERE position = 2")

    with pytest.raises(NoResult, match=r"is quarantined\. Custody fault") as stopped:
        await agent.run(proposal, never)
    assert stopped.value.proposal.params is None
    for attempt in (other.get(proposal), other.claim(proposal)):
        with pytest.raises(Refused, match="no proposal"):
            await attempt
