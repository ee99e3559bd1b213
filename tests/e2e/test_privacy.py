"""Words reach only their readers. Ben and Chloé are in #finance-private; Ada, Dev and the guest are not."""

from datetime import timedelta

import pytest

from relaine_bot.workspace import ADA, APPROVALS, BEN, CHLOE, DEV, FINANCE_PRIVATE, GENERAL, GUEST
from tests.support.agents import staged
from tests.support.bot import CONFIG, id_of, labels
from tests.support.forms import next_view, opened, submitted
from tests.support.seeing import among, attempt, found_by, home_of, offered, posted_in, press, sent_to

EARLIER = {"title": "Prepare the dismissal", "description": "It is Morgan", "form:why": "Legal has agreed"}
HARMLESS = {"title": "Book a room", "description": "For an hour"}


async def edited_in_private(bot, values):
    form = await next_view(bot, BEN, bot.ws.command(BEN, FINANCE_PRIVATE, ""))
    old = await submitted(bot, BEN, form, EARLIER)
    return old, await submitted(bot, BEN, await opened(bot, BEN, old, "Edit"), HARMLESS | values)


async def read_by(bot, user, *names):
    return await found_by(bot, user, *names) + await sent_to(bot, user)


async def once_it_offers(bot, card, label):
    await bot.ws.until(lambda: label in labels(bot.ws.current(card)))
    return bot.ws.current(card)


async def test_an_edit_does_not_quote_the_earlier_proposal_to_an_approver_whom_it_brings_in(idle_bot):
    bot = idle_bot
    rule = f'action = "create_task"\nwhen = "params.title == \'Book a room\'"\napprovers = ["{ADA}"]\n'
    bot.config.write_text(f"{CONFIG}[[rules]]\n{rule}")
    await bot.start()
    old, new = await edited_in_private(bot, {})
    await bot.hears(ADA, "Book a room")

    found = await found_by(bot, ADA, id_of(old), id_of(new))
    assert "Book a room" in found and among(EARLIER.values(), found + await sent_to(bot, ADA)) == []
    card = bot.ws.current(new).text
    assert "Edited:" in card and "title was Prepare the dismissal" in card

    bot.ahead = timedelta(hours=25)
    await bot.restart()
    again = id_of(await bot.click(BEN, await once_it_offers(bot, new, "Propose again"), "Propose again"))
    await bot.settled()
    copy = next(message for message in bot.ws.private(ADA) if "Approve" in offered(message, again))
    await bot.approve(copy, ADA)
    assert among(EARLIER.values(), await read_by(bot, ADA, id_of(new), again)) == []


async def test_an_edit_does_not_quote_the_earlier_proposal_to_its_new_assignee(bot):
    old, new = await edited_in_private(bot, {"assignee": ADA})
    assert among(EARLIER.values(), await read_by(bot, ADA, id_of(old), id_of(new))) == []

    await bot.approve(new, CHLOE)

    read = await read_by(bot, ADA, id_of(old), id_of(new), "#1")
    assert "Book a room" in read and among(EARLIER.values(), read) == []


@pytest.mark.parametrize("assignee", [ADA, GUEST], ids=["member", "guest"])
async def test_a_proposed_assignee_reads_neither_a_private_proposal_nor_why_it_was_rejected(bot, assignee):
    secrets = ["Cut the contractor rate", "Not before the audit"]
    card = await bot.propose(f'add "{secrets[0]}" for <@{assignee}>', BEN, FINANCE_PRIVATE)
    assert among(secrets, await read_by(bot, assignee, id_of(card))) == []

    form = await opened(bot, CHLOE, await bot.click(CHLOE, card, "Reject"), "Add a reason")
    await bot.ws.submit(CHLOE, form, {"reason": secrets[1]})
    await bot.shows(card, secrets[1])

    assert among(secrets, await read_by(bot, assignee, id_of(card))) == []


@pytest.mark.parametrize("change", ['add "Cut the rate" for', "assign #1 to"], ids=["new", "reassigned"])
async def test_an_assignee_sees_a_private_task_once_others_have_made_it_theirs(bot, change):
    if "#1" in change:
        await bot.add_task("Cut the rate", BEN, FINANCE_PRIVATE)
    card = await bot.propose(f"{change} <@{ADA}>", BEN, FINANCE_PRIVATE)
    # A click on the card itself would be Slack's word that she can read its channel.
    elsewhere = await bot.propose('add "In the open"')

    await bot.click(ADA, elsewhere, "Approve", value=card.buttons[0].value)

    assert bot.status(id_of(card)) == "pending"
    assert "Cut the rate" not in await read_by(bot, ADA, id_of(card), "#1")
    assert "will see this task" in card.text and "will see this task" not in elsewhere.text
    await bot.approve(card, CHLOE)
    await bot.hears(ADA, "Cut the rate")
    assert "Cut the rate" in (await bot.ask("show #1", ADA)).text


async def test_an_assignee_in_a_private_batch_sees_their_own_task_once_it_is_approved(idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch, 'workspace.approvals_channel = "#finance-private"\n') as scene:
        tasks = [{"title": "Cut the rate", "assignee": ADA}, {"title": "Tell the board"}]
        secrets = ["Savings plan", "Cut the rate", "Tell the board"]
        calls = [{"action": "create_task", "params": params} for params in tasks]
        members = await scene.agent.propose_batch("Savings plan", calls)
        ids = [member.id for member in members]
        assert among(secrets, await read_by(idle_bot, ADA, *ids)) == []

        await scene.approved(members[0])

        assert among(secrets[1:], await read_by(idle_bot, ADA, *ids, "#1", "#2")) == ["Cut the rate"]


async def cards_left_in_public(bot, label, requesters):
    """Their task's channel then turns private, without Ada, and the task gets a title for it alone."""
    await bot.add_task("Plan the offsite", BEN, GENERAL)
    change = "done #1" if label == "Edit" else 'rename #1 to "Plan the party"'
    cards = [await bot.propose(change, requester, APPROVALS) for requester in requesters]
    bot.ws.channels[GENERAL].private = True
    bot.ws.channels[GENERAL].members.remove(ADA)
    await bot.approve(await bot.propose('rename #1 to "Plan the layoffs"', BEN, GENERAL))
    if label == "Propose again":
        for card in cards:
            await bot.ws.click(CHLOE, card, "Approve")
    cards = [await once_it_offers(bot, card, label) for card in cards]
    await bot.settled()
    return cards


async def revise(bot, user, card, label):
    form = await attempt(bot, user, card, label)
    if form and form.submit_label:
        await bot.ws.submit(user, form, {"status": "cancelled"})
    await bot.settled()


@pytest.mark.parametrize("label", ["Edit", "Propose again"])
async def test_a_revised_change_follows_its_task_into_a_channel_that_has_turned_private(bot, label):
    [old] = await cards_left_in_public(bot, label, [BEN])

    await revise(bot, BEN, old, label)

    new = bot.card(bot.events("propose")[-1]["proposal_id"])
    assert new.channel == GENERAL and "Plan the layoffs" in new.text
    assert "layoffs" not in await posted_in(bot, APPROVALS) + await read_by(bot, ADA, id_of(old), id_of(new))
    await bot.approve(new, CHLOE)


@pytest.mark.parametrize("label", ["Edit", "Propose again"])
async def test_a_revision_is_refused_where_a_requester_or_its_maker_cannot_see_the_task(bot, label):
    adas, bens = await cards_left_in_public(bot, label, [ADA, BEN])
    statuses = "SELECT id, status FROM proposals ORDER BY id"
    before = bot.rows(statuses)

    for user, card in ((BEN, adas), (ADA, bens), (ADA, adas)):
        await revise(bot, user, card, label)
        assert bot.rows(statuses) == before

    shown = await posted_in(bot, APPROVALS) + str(bot.ws.modal(ADA))
    assert "layoffs" not in shown + await read_by(bot, ADA, id_of(adas), id_of(bens))


async def test_a_change_to_a_public_task_asked_in_private_warns_that_it_will_be_seen(bot):
    warning = "Everyone who can see"
    await bot.add_task("Public", BEN, APPROVALS)
    await bot.add_task("Private", BEN, FINANCE_PRIVATE)

    card = await bot.propose('rename #1 to "Plan the layoffs"', BEN, FINANCE_PRIVATE)
    edit = await submitted(bot, BEN, await opened(bot, BEN, card, "Edit"), {"title": "Plan the cuts"})

    assert warning in card.text and warning in edit.text
    assert warning not in (await bot.propose('rename #2 to "Still private"', BEN, FINANCE_PRIVATE)).text


def approved_by(outsider):
    """With no auditors, who would see everything."""
    return f"""
        workspace.approvals_channel = "#finance-private"
        rules = [{{ action = "pay", approvers = ["{BEN}", "{outsider}"] }}]
    \n"""


async def hand_over_to_dev(bot):
    await bot.settled()
    bot.config.write_text(approved_by(DEV))
    await bot.reload()


@pytest.mark.parametrize("calls", [1, 2], ids=["alone", "in a batch"])
async def test_a_waiting_call_passes_from_its_former_approver_to_the_new_one(idle_bot, monkeypatch, calls):
    bot = idle_bot
    async with staged(bot, monkeypatch, approved_by(ADA)) as scene:
        if calls == 1:
            call = await scene.agent.propose("pay", {"to": "Morgan"})
        else:
            payments = [{"action": "pay", "params": {"to": "Morgan", "part": n}} for n in range(calls)]
            call, *_ = await scene.agent.propose_batch("Severance", payments)
        copy = await bot.hears(ADA, "Morgan")

        await hand_over_to_dev(bot)

        await bot.click(ADA, copy, "Approve")
        assert (await scene.agent.get(call)).status == "pending"
        assert "Morgan" not in await found_by(bot, ADA, call.id)
        assert "Morgan" in (await bot.ask(f"show {call.id}", DEV)).text
        form = await opened(bot, DEV, await home_of(bot, DEV), "Reject with a reason")
        card = await scene.card(call)
        await bot.ws.submit(DEV, form, {"reason": "Under investigation"})
        await bot.shows(card, "Under investigation")

        # A click on an outdated copy is what has it drawn again.
        await bot.click(ADA, copy, "Approve")
        assert "Under investigation" not in await read_by(bot, ADA, call.id)


async def test_a_doubt_passes_from_its_former_approver_to_the_new_one(idle_bot, monkeypatch):
    bot = idle_bot
    async with staged(bot, monkeypatch, approved_by(ADA)) as scene:
        call = await scene.agent.propose("pay", {"to": "Morgan"})
        copy = await bot.hears(ADA, "Morgan")
        await scene.agent.report(await scene.agent.claim(await scene.approved(call)), ok=None)
        copy = await once_it_offers(bot, copy, "It happened")

        await hand_over_to_dev(bot)

        await bot.click(ADA, copy, "It happened")
        assert (await scene.agent.get(call)).status == "in_doubt"
        assert "Morgan" not in await found_by(bot, ADA, call.id)
        assert "Morgan" in (await bot.ask(f"show {call.id}", DEV)).text
        await press(bot, DEV, await home_of(bot, DEV), "It did not happen", call.id)
        assert (await scene.agent.get(call)).reason_code == "did_not_happen"
