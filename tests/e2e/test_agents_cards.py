"""What an approver is shown of an agent's calls, batches and purchases, up to the largest allowed."""

import pytest

from relaine_bot.client import Refused
from relaine_bot.workspace import ADA, APPROVALS, BEN, CHLOE, DEV, FINANCE_PRIVATE
from tests.support.agents import CONFIG, hang_up, staged
from tests.support.bot import labels
from tests.support.checked_scene import scene as scene
from tests.support.forms import opened, submitted


def clips(count, prompt="A harbour at dawn"):
    return [{"action": "render_clip", "params": {"clip": f"c{n}", "prompt": prompt}} for n in range(count)]


async def offered_on_home(scene):
    """Bar the buttons of its list of actions."""
    return [label for label in labels(await scene.ws.until(lambda: scene.ws.home(BEN))) if label != "Ask"]


async def test_a_repeat_shows_the_findings_the_cost_so_far_and_its_price(scene):
    first = await scene.agent.propose("render_clip", {"clip": "Intro", "prompt": "Dawn"})
    card = await scene.card(first)
    assert all(text in card.text for text in ("Cost: 0.90 USD", "clip=intro", scene.provider.url, "nothing"))
    await scene.approved(first)

    retry = await scene.agent.report_findings(first, "Six <!here> fingers", retry=first.params)
    card = await scene.card(retry)
    assert labels(card)[0] == "Buy one retry (0.90 USD)" and "Approve" not in labels(card)
    assert all(text in card.text for text in ("Six <!here> fingers", "0.90 USD so far", "1 thing, 0.90 USD"))

    await scene.approved(retry, "Buy one retry")
    spend = (await scene.bot.ask("spend", DEV)).text
    assert "*1.80 USD* of 5.00 USD this month" in spend
    assert "First purchases: 1, for 0.90 USD" in spend and "Repeats: 1, for 0.90 USD" in spend


async def test_terms_that_only_the_agent_states_are_marked_so(scene):
    params = {"Cost": "free", "n": "1", "m": 1}
    card = await scene.card(await scene.agent.propose("buy", params, cost="3 USD", subject="a hat"))
    assert card.text.count("the agent's own statement") == 2
    assert 'n: "1"' in card.text and "m: 1" in card.text
    assert {"type": "text", "text": "Cost", "style": {"code": True}} in card.blocks[1]["elements"][0][
        "elements"
    ]


async def test_a_batch_has_a_total_and_some_can_be_left_out(scene):
    owned = await scene.add_agent("owned", owner=ADA)
    members = await owned.propose_batch("Storyboard", clips(3))
    card = await scene.card(members[0])
    assert "*3 calls*, *2.70 USD* in total" in card.text and labels(card) == [
        "Approve",
        "Leave some out",
        "Reject",
        "Reject with a reason",
    ]
    await scene.ws.open_home(BEN)
    assert await offered_on_home(scene) == [*labels(card), "Reject the rest"]

    view = await opened(scene.bot, BEN, card, "Leave some out")
    answer = await scene.ws.submit(BEN, view, {"leave_out:0": [members[1].id]})
    assert "approved 2 calls and rejected 1 call" in answer.text
    await scene.bot.hears(ADA, "2 done")
    await scene.bot.settled()
    assert sorted(params["clip"] for *_, params in scene.provider.bills) == ["c0", "c2"]
    assert len(scene.ws.private(ADA)) == len(scene.ws.messages(APPROVALS)) == 1


async def test_a_doubt_reaches_its_approver_who_records_what_happened(scene):
    scene.provider.script = [hang_up]
    members = await scene.agent.propose_batch("One", clips(1))
    await scene.click(members[0])
    copy = await scene.bot.hears(BEN, "In doubt")
    assert "not among those" in (await scene.bot.click(ADA, copy, "It happened")).text
    await scene.bot.click(BEN, copy, "It did not happen")
    assert labels(await scene.bot.shows(copy, f"*It did not happen,* as recorded by <@{BEN}>")) == []
    assert len(scene.provider.bills) == 1


async def test_a_reason_given_with_the_rejection_reaches_the_agent_with_it(scene):
    proposal = await scene.agent.propose("send_mail", {"to": "all"})
    form = await opened(scene.bot, BEN, await scene.card(proposal), "Reject with a reason")
    await scene.ws.submit(BEN, form, {"reason": "Too wide"})
    assert (await scene.agent.wait(proposal)).reason == "Too wide"


async def test_an_edit_changes_only_what_was_edited(scene):
    params = {
        "to": "all",
        "body": " a\r\nb ",
        "big": "x" * 3001,
        "n": 1e-7,
        "": None,
        "empty": "",
        "flag": True,
        "list": [1, "2"],
    }
    proposal = await scene.agent.propose("send_mail", params)
    form = await opened(scene.bot, BEN, await scene.card(proposal), "Edit")
    card = await submitted(scene.bot, BEN, form, {"to": "one", "body": "a\nb"})
    await scene.ws.submit(CHLOE, await opened(scene.bot, CHLOE, card, "Review in full"))
    claimed = await scene.agent.claim(await scene.agent.wait(proposal))
    assert claimed.params == params | {"to": "one"}


LARGEST = {
    "one long value": lambda size: {"text": "<" * size * 100},
    "escapes": lambda size: {"\u202e" * 50: "\U000e0041" * size * 10},
    "emoji": lambda size: {"😀" * 200: "😀" * size * 10},
    "many": lambda size: {f"name {n}": n for n in range(size)},
}


@pytest.mark.parametrize("make", LARGEST.values(), ids=LARGEST)
async def test_the_largest_call_that_is_taken_can_be_shown_edited_and_listed(scene, make):
    size, proposal = 2000, None
    while proposal is None:
        try:
            terms = {"rationale": "\u200b" * 1000, "note": "😀" * 500, "cost": "1 USD", "subject": "😀" * 200}
            proposal = await scene.agent.propose("a" * 128, make(size), **terms)
        except Refused:
            size = size * 9 // 10
    assert 100 < size < 2000
    card = await scene.card(proposal)
    assert "Approve" not in labels(card)
    for label in ("Review in full", "Reject with a reason"):
        await opened(scene.bot, BEN, card, label)
    free = await scene.agent.propose("a" * 128, make(size), rationale=terms["rationale"])
    await opened(scene.bot, BEN, await scene.card(free), "Edit")
    for lookup in ("pending", f"show {proposal.id}", "audit"):
        await scene.bot.ask(lookup, BEN)


async def test_the_largest_batches_fit_their_card_their_view_and_home(scene):
    for number in range(7):
        calls = [
            {
                "action": f"{n}" + "a" * 120,
                "params": {"😀": "😀" * 40, "n": number},
                "cost": "1 USD",
                "subject": f"{number} {n}" + "😀" * 190,
            }
            for n in range(50 if number == 0 else 10)
        ]
        card = await scene.card((await scene.agent.propose_batch("😀" * 200, calls))[0])
        if number == 0:
            assert labels(card) == ["Review in full", "Reject", "Reject with a reason"]
            assert (await opened(scene.bot, BEN, card, "Review in full")).submit_label == "Approve"
    await scene.ws.open_home(BEN)
    assert "More appear here" in (await scene.ws.until(lambda: scene.ws.home(BEN))).text


async def test_with_no_approvals_channel_the_card_goes_to_the_approvers_or_is_withdrawn(
    idle_bot, monkeypatch
):
    config = CONFIG.replace('approvals_channel = "#approvals"', "").replace(
        'action = "*"', 'action = "send_*"'
    )
    async with staged(idle_bot, monkeypatch, config) as scene:
        proposal = await scene.agent.propose("send_mail", {"to": "all"})
        await scene.ws.click(CHLOE, await scene.bot.hears(CHLOE, proposal.id), "Approve")
        assert (await scene.agent.wait(proposal)).status == "approved"

        unseen = await scene.agent.wait(await scene.agent.propose("create_task", {"title": "Whose?"}))
        assert unseen.status == "withdrawn" and "approvals_channel" in unseen.reason


async def test_a_waiting_purchase_keeps_showing_what_has_been_bought_and_found(scene):
    first = await scene.agent.propose("render_clip", {"clip": "intro"})
    renamed = await scene.card(await scene.agent.propose("render_clip", {"clip": "intro-v2"}))
    await scene.approved(first)
    await scene.bot.shows(renamed, "has bought 1 thing")

    repeat = await scene.card(await scene.agent.propose("render_clip", {"clip": "intro"}))
    await scene.agent.report_findings(first, "Too dark")
    await scene.bot.shows(repeat, "Too dark")


async def test_a_whole_batch_can_be_rejected_with_a_reason(scene):
    members = await scene.agent.propose_batch("Storyboard", clips(2))
    card = await scene.card(members[0])
    await scene.ws.submit(
        BEN, await opened(scene.bot, BEN, card, "Reject with a reason"), {"reason": "Not yet"}
    )
    assert [(await scene.agent.wait(member)).reason for member in members] == ["Not yet"] * 2
    await scene.bot.shows(card, "Not yet")


async def test_an_outside_approver_of_one_call_sees_and_decides_no_other(idle_bot, monkeypatch):
    config = f'''
        workspace.approvals_channel = "#finance-private"
        rules = [{{ action = "deploy", approvers = ["{ADA}"] }}]
    '''
    async with staged(idle_bot, monkeypatch, config) as scene:
        calls = [{"action": "deploy", "params": {}}, {"action": "create_task", "params": {"title": "Secret"}}]
        deploy, task = await scene.agent.propose_batch("Release", calls)
        copy = await scene.bot.hears(ADA, deploy.id)
        await scene.ws.open_home(ADA)
        home = await scene.ws.until(lambda: scene.ws.home(ADA))
        assert deploy.id in home.text and "Secret" not in copy.text + home.text

        whole = scene.ws.messages(FINANCE_PRIVATE)[0].buttons[0].value
        assert "no such proposal" in (await scene.bot.click(ADA, copy, "Approve", value=whole)).text
        await scene.ws.click(ADA, copy, "Approve")
        await scene.bot.shows(copy, "Waiting for the agent")
        assert (await scene.agent.get(task)).status == "pending"


async def test_a_doubt_about_an_allowed_call_waits_in_app_home(scene):
    allowed = await scene.agent.claim(await scene.agent.propose("read_file", {}))
    await scene.agent.report(allowed, ok=None)
    await scene.ws.open_home(BEN)
    assert await offered_on_home(scene) == ["It happened", "It did not happen"]


async def test_a_result_that_comes_after_a_persons_finding_is_logged_and_changes_nothing(scene):
    allowed = await scene.agent.claim(await scene.agent.propose("read_file", {}))
    await scene.agent.report(allowed, ok=None)
    await scene.click(allowed, "It did not happen")
    assert (await scene.agent.report(allowed, ok=True)).status == "failed"
    assert [event["reason"] for event in scene.bot.events("late_result")] == ["succeeded"]
