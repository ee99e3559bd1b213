"""Under `passkey = true`, an approval counts only when a key that is enrolled for its person has signed."""

import asyncio
import re
from datetime import timedelta

import pytest

from relaine_bot.built_in import parse_rulebook
from relaine_bot.domain import Refused
from relaine_bot.errors import InvalidInput, SettingsError
from relaine_bot.gate.running.executor import Executor
from relaine_bot.store.proposals import Errand
from relaine_bot.workspace import ADA, APPROVALS, AUDIT, BEN, CHLOE, FINANCE_PRIVATE
from tests.e2e.test_grants import export_of, is_stopped
from tests.support.agents import hang_up, staged
from tests.support.bot import id_of, labels
from tests.support.passkeys import assertion, click_approve, click_on, enrol, register, send, sign

CONFIG = f"""
[workspace]
approvals_channel = "#approvals"
audit_channel = "#relaine-audit"

[[rules]]
action = "*"
approvers = ["{ADA}", "{BEN}", "{CHLOE}"]
self_approval = true
passkey = true
"""


@pytest.fixture
async def bot(idle_bot):
    idle_bot.config.write_text(CONFIG)
    await idle_bot.start()
    return idle_bot


async def refusal(act):
    with pytest.raises(Refused) as raised:
        await act
    return raised.value.reason


async def test_only_the_persons_own_passkey_over_this_snapshot_approves(bot):
    bens = await enrol(bot, BEN, ADA)
    await bot.restart()
    first, second = [id_of(await bot.propose(f'add "Task {n}"')) for n in (1, 2)]

    assert "Approving takes a passkey" in bot.card(first).text
    assert "only with a passkey" in (await bot.click(ADA, bot.card(first), "Approve")).text
    assert await refusal(sign(bot, ADA, bens, first)) == "bad_passkey"
    assert await refusal(sign(bot, BEN, bens, first, flags=1)) == "bad_passkey"
    signed = await assertion(bot, BEN, bens, first)
    assert await refusal(send(bot, BEN, second, signed)) == "bad_passkey"
    for junk in ({}, {"id": signed["id"]}, signed | {"response": dict.fromkeys(signed["response"], "AA")}):
        assert await refusal(send(bot, BEN, first, junk)) == "bad_passkey"
    assert not bot.tasks()

    assert (await send(bot, BEN, first, signed)).status == "succeeded"
    await bot.click(ADA, bot.card(second), "Reject")
    assert (len(bot.tasks()), bot.status(second), await bot.faults()) == (1, "rejected", [])


@pytest.mark.sqlite
async def test_the_first_enrolment_is_approved_by_a_click_and_the_next_by_that_passkey(bot):
    device, first = await register(bot, BEN)
    card = await bot.ws.until(lambda: bot.card(first))
    assert device.as_key_of(BEN).code in card.text and "Edit" not in labels(card)
    assert "someone else" in (await bot.click(BEN, card, "Approve")).text
    assert "The passkey is enrolled" in (await bot.approve(card, ADA)).text

    # Whoever has Ben's session, and Ada's too.
    _, second = await register(bot, BEN)
    _, adas = await register(bot, ADA)
    card = await bot.ws.until(lambda: bot.card(second))
    assert "already has a passkey" in card.text
    assert await refusal(sign(bot, BEN, device, second)) == "own_request"
    for user in (BEN, CHLOE):
        assert await refusal(click_approve(bot, user, adas)) == "needs_passkey"
    assert (await sign(bot, BEN, device, adas)).status == "succeeded"
    assert await refusal(click_approve(bot, CHLOE, second)) == "needs_passkey"
    assert await refusal(register(bot, CHLOE, flags=1)) == "bad_passkey"

    await bot.hears(ADA, "with a passkey by")
    assert "with a passkey" in (await bot.ask(f"audit {adas}")).text
    await bot.settled()
    assert sum("was enrolled for" in message.text for message in bot.ws.messages(AUDIT)) == 2
    assert await bot.faults() == []


@pytest.mark.sqlite
async def test_no_allow_rule_enrols_a_passkey_and_no_edit_changes_one(bot):
    bot.config.write_text(CONFIG.replace('"*"', '"pay"') + '[[rules]]\naction = "*"\neffect = "allow"')
    await bot.reload()
    _, name = await register(bot, BEN)
    seen = await bot.running.gate.ledger.get(name)
    assert seen.status == "pending"
    with pytest.raises(InvalidInput, match="its own page"):
        edited = seen.snapshot.params | {"person": ADA}
        await bot.running.gate.revising.edit(await click_on(bot, BEN, name), seen, edited, "")
    assert (await click_approve(bot, ADA, name)).status == "succeeded"
    assert await bot.faults() == []


@pytest.mark.sqlite
async def test_an_enrolment_goes_to_its_rules_channel_though_the_approvals_channel_is_private(idle_bot):
    idle_bot.ws.channels[APPROVALS].private = True
    idle_bot.config.write_text(f'{CONFIG}channel = "{FINANCE_PRIVATE}"')
    await idle_bot.start()
    _, name = await register(idle_bot, ADA)
    assert (await idle_bot.ws.until(lambda: idle_bot.card(name))).channel == FINANCE_PRIVATE


@pytest.mark.sqlite
async def test_clicks_from_before_the_rule_changed_approve_nothing(idle_bot, monkeypatch):
    async def rule(text):
        bot.config.write_text(text)
        await bot.reload()

    bot, loose = idle_bot, CONFIG.replace("passkey = true", "")
    async with staged(bot, monkeypatch, loose) as scene:
        bens, adas = await enrol(bot, BEN, ADA), await enrol(bot, ADA, BEN)
        unclaimed, half = [await scene.agent.propose("pay", {"n": n}) for n in (0, 1)]
        batch = await scene.agent.propose_batch(
            "Two", [{"action": "pay", "params": {"n": n}} for n in (2, 3)]
        )
        await click_approve(bot, BEN, unclaimed.id)
        await rule(loose + "quorum = 2")
        await click_approve(bot, BEN, half.id)

        await rule(CONFIG + "quorum = 2")
        await bot.shows(await scene.card(half), "No longer counted")
        assert half.id in (await bot.ask("pending", BEN)).text
        assert (await sign(bot, ADA, adas, half.id)).status == "pending"
        assert await refusal(sign(bot, ADA, adas, half.id)) == "already_voted"
        assert (await sign(bot, BEN, bens, half.id)).status == "approved"
        assert await is_stopped(scene, unclaimed) == "rules_changed"
        assert (await scene.agent.claim(half)).status == "executing"

        await bot.answer(BEN, scene.click(batch[0]))
        assert [(await scene.agent.get(call)).status for call in batch] == ["pending"] * 2
        later = await scene.agent.propose_batch(
            "Two", [{"action": "pay", "params": {"n": n}} for n in (4, 5)]
        )
        assert [call.batch for call in later] == [None, None]

        asking = asyncio.create_task(scene.agent.ask("Which?", ["This", "That"]))
        await scene.click((await scene.waiting(5))[-1], "Answer: “This”")
        assert (await asking).answer == "This"
        assert await bot.faults() == []


async def test_a_removed_passkey_approves_nothing_more_and_its_old_votes_verify(idle_bot, monkeypatch):
    bot = idle_bot
    async with staged(bot, monkeypatch, CONFIG) as scene:
        lost = await enrol(bot, BEN, ADA)
        done, unclaimed, waiting = [await scene.agent.propose("pay", {"n": n}) for n in range(3)]
        for call in (done, unclaimed):
            await sign(bot, BEN, lost, call.id)
        await scene.agent.claim(done)

        code = lost.as_key_of(BEN).code
        assert (await bot.cli("passkey", "remove", "1234")).code == 2
        assert (await bot.cli("passkey", "remove", code.lower())).code == 0
        assert await refusal(sign(bot, BEN, lost, waiting.id)) == "bad_passkey"
        assert await is_stopped(scene, unclaimed) == "passkey_removed"
        await bot.hears(BEN, "was removed")

        new = await enrol(bot, BEN, ADA)
        assert (await sign(bot, BEN, new, waiting.id)).status == "approved"
        assert f"{code}  {BEN}  removed" in re.sub("  +", "  ", (await bot.cli("passkey", "list")).out)
        assert await bot.faults() == []


@pytest.mark.sqlite
async def test_a_call_in_doubt_is_not_sent_again_once_its_passkey_is_removed(idle_bot, monkeypatch):
    async def remove_and_hang_up(request):
        assert (await bot.cli("passkey", "remove", lost.as_key_of(BEN).code)).code == 0
        return await hang_up(request)

    bot, action = idle_bot, '[actions.pay]\nurl = "PROVIDER/pay"\nidempotent = true\n'
    async with staged(bot, monkeypatch, CONFIG + action) as scene:
        lost, gate = await enrol(bot, BEN, ADA), bot.running.gate
        scene.provider.script = [remove_and_hang_up]
        call = await scene.agent.propose("pay")
        await sign(bot, BEN, lost, call.id)
        assert (await scene.agent.wait(call, timeout=10)).status == "in_doubt"

        bot.ahead += timedelta(minutes=1)
        await Executor(gate.ledger, gate.access).run(Errand(call.id, call.action))
        assert (bot.status(call.id), len(scene.provider.bills)) == ("in_doubt", 1)


@pytest.mark.sqlite
async def test_a_passkey_and_its_votes_outlast_the_erasure_of_their_proposals(bot):
    device, enrolment = await register(bot, BEN)
    await click_approve(bot, ADA, enrolment)
    task = await sign(bot, BEN, device, id_of(await bot.propose()))
    assert "with a passkey" in (await export_of(bot, form="html")).decode()
    assert (await bot.cli("erase", enrolment, task.id, "--yes")).code == 0
    await bot.restart()
    assert (await sign(bot, BEN, device, id_of(await bot.propose()))).status == "succeeded"
    assert "rased" in (await bot.ask(f"show {enrolment}", BEN)).text
    assert await bot.faults() == []


@pytest.mark.parametrize(
    ("more", "advice"),
    [
        ('grant = { max = "1h", calls = 5 }', "no passkey has signed"),
        ('[[rules]]\naction = "x"\neffect = "allow"\npasskey = true', "remove passkey"),
        ('[[rules]]\naction = "relaine.ask"\napprovers = ["*"]\npasskey = true', "remove passkey"),
    ],
)
def test_a_rule_that_could_not_keep_to_passkeys_is_refused(more, advice):
    with pytest.raises(SettingsError, match=advice):
        parse_rulebook(CONFIG + more, None)
