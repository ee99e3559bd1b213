"""The operator's rules, as people meet them in Slack."""

from datetime import timedelta

import pytest

from relaine_bot.domain.reading import Reader
from relaine_bot.errors import SettingsError
from relaine_bot.evidence.links import Actor
from relaine_bot.gate.asking.freezing import Draft
from relaine_bot.gate.clicks import Click
from relaine_bot.workspace import ADA, APPROVALS, AUDIT, BEN, CHLOE, DEV
from tests.support.bot import CONFIG, id_of

FINANCE = '[[rules]]\naction = "*_task"\napprovers = ["@finance"]\n'


async def under(bot, rules):
    bot.config.write_text(CONFIG + rules)
    await bot.restart()


async def test_a_rule_with_no_approvers_stops_the_start(idle_bot):
    """Scenario 22."""
    with pytest.raises(SettingsError, match=r"rules\[1\]: With no approvers, nobody could approve"):
        await under(idle_bot, FINANCE.replace('"@finance"', ""))
    assert not idle_bot.data.exists()


@pytest.mark.parametrize(
    ("rules", "refusal"),
    [
        (FINANCE.replace("@finance", "@no-such-group"), "not_an_approver"),
        ('[[rules]]\naction = "*"\neffect = "deny"', "no_rule"),
        (FINANCE + 'when = "params.absent > 1"', "no_rule"),
    ],
    ids=["a group of nobody", "denied since", "an error since"],
)
async def test_where_the_rules_name_nobody_nobody_can_approve(bot, rules, refusal):
    """Scenario 22: not the requester, not an earlier approver, not an auditor."""
    card = await bot.propose()
    await under(bot, rules)

    for user in (ADA, BEN, DEV):
        await bot.click(user, card, "Approve")

    assert bot.refusals() == [refusal] * 3
    assert (bot.status(id_of(card)), bot.tasks()) == ("pending", [])


async def test_a_condition_that_fails_is_told_to_the_audit_channel_once_an_hour(idle_bot, ws, monkeypatch):
    def told():
        return [message.text for message in ws.messages(AUDIT) if "could not be worked out" in message.text]

    async def deny(title):
        denied = len(bot.events("rule"))
        await ws.command(ADA, APPROVALS, f'add "{title}"')
        await ws.until(lambda: len(bot.events("rule")) > denied)

    bot = idle_bot
    monkeypatch.setattr("relaine_bot.gate.reloading._POLL_SECONDS", 0.01)
    await under(bot, FINANCE + 'when = "double(params.title) > 1.0"')
    await deny("Dismiss Ben")
    [first] = await ws.until(told)
    assert "rule 1" in first and "when = double(params.title) > 1.0" in first and "Dismiss" not in first

    await deny("Again")
    await ws.until(lambda: not bot.running.gate.ledger.rulebook.failing)
    await bot.settled()
    assert len(told()) == 1

    bot.ahead = timedelta(minutes=61)
    await deny("Later")
    await ws.until(lambda: len(told()) == 2)


async def test_an_action_that_no_rule_matches_is_denied(idle_bot):
    """Scenario 22."""
    await under(idle_bot, FINANCE + "[actions.refund]")
    gate = idle_bot.running.gate
    ada = Actor(kind="person", id=ADA, team=idle_bot.ws.team_id)

    proposal = await gate.intake.submit(
        Click(ada), Draft("refund", {}, "", Reader(kind="form"), ada, APPROVALS)
    )
    await idle_bot.settled()

    assert [(event["status"], event["reason"]) for event in idle_bot.events("rule")] == [
        ("denied", "no_rule")
    ]
    assert idle_bot.card(proposal.id) is None


async def test_a_changed_file_is_an_audit_event_and_a_new_comment_is_not(idle_bot):
    await under(idle_bot, FINANCE)
    await under(idle_bot, "# Agreed on Monday.\r\n" + FINANCE.replace("@finance", "@Finance"))
    assert [event["reason"] for event in idle_bot.events("config")] == ["added"]

    await under(idle_bot, FINANCE + "quorum = 2")
    idle_bot.config.write_text("")
    await idle_bot.restart()

    events = idle_bot.events("config")
    assert [event["reason"] for event in events] == ["added", "changed", "changed"]
    assert len({event["setting_hash"] for event in events}) == 3
    assert await idle_bot.faults() == []


async def test_a_waiting_proposal_comes_under_the_new_rules(bot):
    card = await bot.propose()
    await under(bot, FINANCE + "quorum = 2")

    for user in (ADA, BEN):
        await bot.click(user, card, "Approve")
    assert (bot.refusals(), bot.status(id_of(card))) == (["not_an_approver"], "pending")

    await bot.approve(card, CHLOE)
    assert len(bot.tasks()) == 1
