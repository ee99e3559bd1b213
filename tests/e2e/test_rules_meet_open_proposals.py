"""What a change of rules does to the cards, timers and calls of proposals that are already open."""

from datetime import timedelta

import pytest

from relaine_bot.workspace import ADA, BEN, CHLOE, DEV, FINANCE_PRIVATE
from tests.support.agents import hang_up, staged
from tests.support.bot import id_of, labels
from tests.support.forms import next_view, opened, submitted

pytestmark = pytest.mark.usefixtures("quick_polls")

PAY = """[actions.pay]
description = "Pay it"
params = { type = "object", required = ["to"], properties.to.type = "string" }"""


def rules(*parts, channel="#finance-private"):
    return "\n".join([f'workspace.approvals_channel = "{channel}"', *parts, ""])


def rule(*approvers, action="pay"):
    return f'[[rules]]\naction = "{action}"\napprovers = {list(approvers)}'


async def change(scene, text):
    scene.bot.config.write_text(text)
    await scene.bot.reload()
    await scene.bot.settled()


async def test_an_edit_stays_in_a_private_channel_that_approvals_have_left(idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch, rules(rule(BEN), PAY)) as scene:
        card = await scene.card(await scene.agent.propose("pay", {"to": "Morgan"}))
        await change(scene, rules(rule(BEN, CHLOE), PAY, channel="#approvals"))

        edit = await submitted(idle_bot, BEN, await opened(idle_bot, BEN, card, "Edit"), {"to": "Morgan Ltd"})

        assert edit.channel == FINANCE_PRIVATE


async def test_an_agent_that_takes_an_action_over_reads_nothing_from_before_an_edit(idle_bot, monkeypatch):
    bot = idle_bot
    async with staged(bot, monkeypatch, rules(rule(CHLOE), PAY, 'agent = "video"')) as scene:
        other = await scene.add_agent("other")
        menu = await next_view(bot, BEN, scene.ws.command(BEN, FINANCE_PRIVATE, ""))
        old = await submitted(bot, BEN, await opened(bot, BEN, menu, "Pay it"), {"to": "Morgan"})
        await change(scene, rules(rule(CHLOE), PAY, 'agent = "other"'))

        new = await submitted(bot, BEN, await opened(bot, BEN, scene.ws.current(old), "Edit"), {"to": "Sam"})

        assert (await other.get(id_of(new))).changes == (await scene.agent.get(id_of(old))).changes == {}


async def test_only_a_new_approver_is_sent_the_card(idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch, rules(rule(ADA))) as scene:
        await scene.agent.propose("pay", {})
        await idle_bot.settled()

        await change(scene, rules(rule(ADA, DEV)))

        assert len(scene.ws.private(ADA)) == len(scene.ws.private(DEV)) == 1


async def test_an_approver_named_during_the_announcement_gets_the_card(idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch, rules(rule(ADA))) as scene:
        scene.ws.faults.delay("conversations.members", 1, times=1)
        await scene.card(await scene.agent.propose("pay", {}))
        await scene.ws.until(lambda: idle_bot.rows("SELECT 1 FROM cards"))

        await change(scene, rules(rule(DEV)))

        assert (len(scene.ws.private(ADA)), len(scene.ws.private(DEV))) == (0, 1)


async def test_a_doubt_reaches_its_channel_though_a_direct_message_holds_its_card(idle_bot, monkeypatch):
    actions = '[actions.pay]\nurl = "PROVIDER/pay"\n[actions.ship]\nurl = "PROVIDER/ship"'
    async with staged(
        idle_bot, monkeypatch, rules(rule(ADA, BEN), rule(BEN, action="ship"), actions)
    ) as scene:
        await scene.agent.propose_batch("Order", [{"action": name, "params": {}} for name in ("pay", "ship")])
        await idle_bot.settled()
        scene.provider.script.append(hang_up)

        await scene.ws.click(ADA, scene.ws.private(ADA)[0], "Approve")

        await scene.ws.until(
            lambda: any("It happened" in labels(m) for m in scene.ws.messages(FINANCE_PRIVATE))
        )


@pytest.mark.parametrize(("effect", "status"), [("allow", "approved"), ("deny", "denied")])
async def test_a_call_does_not_join_one_that_nobody_can_decide(idle_bot, monkeypatch, effect, status):
    async with staged(idle_bot, monkeypatch, rules(rule(BEN))) as scene:
        await scene.agent.propose("pay", {})

        await change(scene, rules(f'[[rules]]\naction = "pay"\neffect = "{effect}"'))

        assert (await scene.agent.propose("pay", {})).status == status


async def test_reminders_and_escalations_follow_the_new_rule(idle_bot, monkeypatch):
    escalating = rules(rule(BEN), 'escalate_after = "1h"', f'escalate_to = ["{DEV}"]')
    async with staged(idle_bot, monkeypatch, escalating) as scene:
        await scene.agent.propose("pay", {})
        await change(scene, rules(rule(BEN), 'remind_after = "1h"'))

        idle_bot.ahead = timedelta(hours=2)
        await scene.ws.until(
            lambda: not idle_bot.rows("SELECT 1 FROM timers WHERE kind IN ('remind', 'escalate')")
        )

        assert (len(idle_bot.events("reminder")), len(idle_bot.events("escalation"))) == (1, 0)


async def test_a_file_that_stops_inside_a_rule_is_taken_up_only_when_asked(idle_bot, monkeypatch):
    whole = rules('[[rules]]\naction = "pay"\neffect = "allow"\nwhen = "params.amount < 10"')
    async with staged(idle_bot, monkeypatch, whole) as scene:
        idle_bot.config.write_text(whole.partition("when")[0])

        await scene.ws.until(lambda: idle_bot.refusals() == ["invalid_rules"])
        assert (await scene.agent.propose("pay", {"amount": 9999})).status == "denied"

        await idle_bot.reload()
        assert (await scene.agent.propose("pay", {"amount": 9999})).status == "approved"


async def test_a_card_says_whose_approval_no_longer_counts(idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch, rules(rule(BEN, CHLOE), "quorum = 2")) as scene:
        card = await scene.card(await scene.agent.propose("pay", {}))
        await idle_bot.click(BEN, card, "Approve")
        await idle_bot.shows(card, "1 of 2")

        await change(scene, rules(rule(CHLOE, DEV), "quorum = 2"))

        assert "0 of 2" in (await idle_bot.shows(card, "No longer counted")).text


async def test_a_card_warns_that_its_price_is_out_of_date(idle_bot, monkeypatch):
    async with staged(
        idle_bot, monkeypatch, rules(rule(BEN), PAY, 'subject = ["to"]\ncost = "1 USD"')
    ) as scene:
        card = await scene.card(await scene.agent.propose("pay", {"to": "Sam"}))
        assert "will run nothing" not in card.text

        await change(scene, rules(rule(BEN), PAY, 'subject = ["to"]\ncost = "2 USD"'))

        assert "will run nothing" in scene.ws.current(card).text
