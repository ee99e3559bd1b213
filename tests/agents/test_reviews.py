"""`review`: a person becomes a link of a parcel, and nothing else comes of their approval."""

import asyncio
from datetime import timedelta

import pytest

from relaine_bot.client import CustodyFault, NoResult, Parcel, Refused, Rejected, StillWaiting
from relaine_bot.domain import Refused as RefusedAtTheGate
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import OPERATOR
from relaine_bot.evidence.parcels import BrokenParcel, Packed, verify
from relaine_bot.ledger.erasing import ON_REQUEST, erase
from relaine_bot.slack.views.path import for_card
from relaine_bot.wording import speaking
from relaine_bot.workspace import BEN, CHLOE
from tests.support.agents import staged
from tests.support.bot import labels
from tests.support.passkeys import click_approve, click_on, enrol, sign
from tests.support.signers import Signers

CONFIG = """
[workspace]
approvals_channel = "#approvals"

[privacy]
hide = ["ssn"]

[[rules]]
action = "*"
when = "'owed' in params && params.owed < 10"
effect = "allow"

[[rules]]
action = "check_twice"
approvers = ["@finance"]
quorum = 2

[[rules]]
action = "submit"
custody = ["calculator", "review:file_return"]
effect = "allow"

[[rules]]
action = "amend"
custody = ["calculator", "review:check_twice"]
approvers = ["@finance"]
self_approval = true

[[rules]]
action = "sign_off"
approvers = ["@finance"]
quorum = 2
passkey = true

[[rules]]
action = "file_*"
approvers = ["@finance"]
expires_after = "1h"
grant = { max = "1h", calls = 5 }

[actions.file_return]
url = "PROVIDER/returns"
params.properties = { owed = { type = "integer" } }
cost = "1 USD"
subject = ["owed"]
"""


@pytest.fixture
async def scene(idle_bot, monkeypatch, tmp_path):
    async with staged(idle_bot, monkeypatch, CONFIG) as scene:
        scene.signers = Signers(idle_bot)
        scene.parcel = await scene.signers.through("calculator", {"owed": 120})
        scene.trust = await idle_bot.running.gate.ledger.write(lambda tx: asyncio.sleep(0, tx.trust))
        (tmp_path / "trust.json").write_text(scene.trust.model_dump_json())
        monkeypatch.setenv("RELAINE_TRUST", str(tmp_path / "trust.json"))
        yield scene
        assert await idle_bot.faults() == []


async def asked(scene, action, parcel):
    with pytest.raises(StillWaiting) as waiting:
        await scene.agent.review(action, parcel, timeout=0)
    return waiting.value.proposal


def path_of(parcel, scene):
    """As someone else would find it, with the trust file alone."""
    hops = verify(Packed.parse(parcel.to_json()), scene.trust).hops
    return [(hop.link.by, hop.link.statement) for hop in hops[1:]]


async def test_an_approver_becomes_a_link_and_a_restart_joins_the_same_card(scene):
    agent, review = scene.agent, await asked(scene, "file_return", scene.parcel)
    card = await scene.card(review)
    assert "calculator" in card.text and "nothing runs" in card.text and "USD" not in card.text
    await scene.restart()
    assert (await asked(scene, "file_return", scene.parcel)).id == review.id
    await scene.click(review)

    checked = await agent.review("file_return", scene.parcel)

    assert path_of(checked, scene) == [(BEN, "Approved it")] and checked.value == {"owed": 120}
    with agent.blocking() as blocking:
        assert await asyncio.to_thread(blocking.review, "FILE_return", scene.parcel) == checked
    await scene.bot.shows(card, "Nothing ran")
    with pytest.raises(Refused):
        await agent.claim(review)
    with pytest.raises(Refused, match="once for each action"):
        await (await scene.add_agent("other")).review("file_return", scene.parcel)
    assert (await agent.propose("file_return", checked)).status == "pending"
    assert scene.provider.bills == []
    assert (await agent.propose("submit", scene.parcel)).reason_code == "custody"
    assert (await agent.propose("submit", checked)).status == "approved"


@pytest.mark.sqlite
async def test_a_correction_becomes_the_payload(scene):
    reviewing = asyncio.create_task(scene.agent.review("file_return", scene.parcel))
    await scene.fill_in((await scene.waiting())[0], "Edit", {"owed": "5"}, CHLOE)
    [edit] = await scene.waiting()
    assert (await asked(scene, "file_return", scene.parcel)).id == edit.id
    await scene.click(edit)

    checked = await reviewing

    assert checked.value == {"owed": 5} and scene.provider.bills == []
    assert path_of(checked, scene) == [(BEN, f"Approved it as corrected by {CHLOE}")]


@pytest.mark.sqlite
async def test_each_of_a_quorum_is_a_link_and_a_rejection_stands(scene):
    review = await asked(scene, "check_twice", scene.parcel)
    for person in (CHLOE, BEN):
        await scene.click(review, user=person)
    checked = await scene.agent.review("check_twice", scene.parcel)
    assert [by for by, _ in path_of(checked, scene)] == [CHLOE, BEN]
    assert (await scene.agent.propose("submit", checked)).reason_code == "custody"

    await scene.click(await asked(scene, "file_return", checked), "Reject")
    for _ in range(2):
        with pytest.raises(Rejected):
            await scene.agent.review("file_return", checked)


@pytest.mark.sqlite
async def test_nobody_changes_the_values_after_a_review_that_custody_names(scene):
    agent, review = scene.agent, await asked(scene, "check_twice", scene.parcel)
    for person in (CHLOE, BEN):
        await scene.click(review, user=person)
    checked = await agent.review("check_twice", scene.parcel)

    await scene.fill_in(await asked(scene, "file_return", checked), "Edit", {"owed": "55"}, CHLOE)
    await scene.click((await scene.waiting())[0])
    changed = await agent.review("file_return", checked)
    assert (await agent.propose("amend", changed)).reason_code == "custody"

    call, gate = await agent.propose("amend", checked), scene.bot.running.gate
    click = await click_on(scene.bot, BEN, call.id)
    with pytest.raises(InvalidInput, match="cannot be edited"):
        await gate.revising.edit(click, await gate.revising.editable(click), {"owed": 55}, "")
    assert (await scene.approved(call)).params == {"owed": 120}

    with speaking("fr"):
        shown = str(
            for_card(
                (await gate.ledger.get((await agent.propose("file_own", changed)).id)).snapshot.path, None
            )
        )
    assert "Approved" not in shown and f"corrigé par {CHLOE}" in shown


@pytest.mark.sqlite
async def test_under_a_passkey_rule_only_those_who_signed_become_links(scene):
    bot = scene.bot
    bens = await enrol(bot, BEN, CHLOE)
    chloes = await enrol(bot, CHLOE, BEN, bens)
    review = await asked(scene, "sign_off", scene.parcel)
    with pytest.raises(RefusedAtTheGate, match="needs passkey"):
        await click_approve(bot, BEN, review.id)
    assert (await sign(bot, CHLOE, chloes, review.id)).status == "pending"
    await sign(bot, BEN, bens, review.id)

    assert [by for by, _ in path_of(await scene.agent.review("sign_off", scene.parcel), scene)] == [
        CHLOE,
        BEN,
    ]


@pytest.mark.sqlite
async def test_neither_an_allow_rule_nor_a_grant_is_a_review(scene):
    with pytest.raises(Rejected, match="needs a person"):
        await scene.agent.review("note", await scene.signers.through("calculator", {"owed": 1}))
    before = await asked(scene, "file_own", scene.parcel)
    assert "Approve similar" not in labels(await scene.card(before))
    await scene.fill_in(await scene.agent.propose("file_own", {"owed": 50}), "Approve similar", {})
    assert (await scene.agent.propose("file_own", {"owed": 60})).status == "approved"

    await asked(scene, "file_own", await scene.signers.through("calculator", {"owed": 70}))
    assert len(await scene.agent.proposals("pending")) == 2

    scene.bot.ahead = timedelta(hours=2)
    assert (await scene.agent.wait(before, timeout=10)).status == "expired"
    assert (await asked(scene, "file_own", scene.parcel)).id != before.id


@pytest.mark.sqlite
async def test_nobody_vouches_for_what_is_broken_hidden_or_revoked(scene):
    agent = scene.agent
    with pytest.raises(CustodyFault, match=r"link 1 \(calculator\)"):
        await agent.review("file_own", Parcel.from_json(scene.parcel.to_json().replace(":120}", ":12}")))
    assert len(scene.bot.events("parcel_fault")) == 1
    with pytest.raises(Refused, match="hides ssn"):
        await agent.review("file_own", await scene.signers.through("calculator", {"owed": 50, "ssn": "1"}))
    assert scene.count("proposals") == 0

    reviewing = asyncio.create_task(agent.review("file_own", scene.parcel))
    [review] = await scene.waiting()
    await scene.signers.revoke("calculator")
    await scene.click(review)
    with pytest.raises(NoResult, match="was revoked"):
        await reviewing


@pytest.mark.sqlite
async def test_the_client_believes_no_answer_but_a_signed_review_of_this_action(scene, monkeypatch):
    await scene.click(review := await asked(scene, "file_return", scene.parcel))
    true = await scene.agent.wait(review)
    for action, result in [
        ("file_own", true.result),
        ("file_return", true.result | {"payload": '{"owed":1}'}),
        ("file_return", {"links": [], "payload": '{"owed":120}', "salt": scene.parcel.packed.salt}),
        ("file_return", None),
    ]:
        told = true.model_copy(update={"result": result})
        monkeypatch.setattr(scene.agent, "wait", lambda *_, told=told, **__: asyncio.sleep(0, told))
        with pytest.raises(BrokenParcel, match="link 2"):
            await scene.agent.review(action, scene.parcel)


@pytest.mark.sqlite
async def test_a_review_that_is_erased_before_its_agent_hears_is_no_custody_fault(scene, monkeypatch):
    agent, wait, ledger = scene.agent, scene.agent.wait, scene.bot.running.gate.ledger

    async def late(review, timeout):
        await click_approve(scene.bot, BEN, review.id)
        await ledger.write(lambda tx: erase(ledger, review.id, OPERATOR, ON_REQUEST, within=tx))
        return await wait(review)

    monkeypatch.setattr(agent, "wait", late)
    with pytest.raises(NoResult, match="erased"):
        await agent.review("file_return", scene.parcel)
    assert not scene.bot.events("parcel_fault")
    with pytest.raises(Refused, match="once for each action"):
        await agent.review("file_return", scene.parcel)


@pytest.mark.sqlite
async def test_after_a_rotation_a_parcel_can_be_reviewed_again(scene, tmp_path):
    await scene.click(first := await asked(scene, "file_own", scene.parcel))
    await scene.agent.review("file_own", scene.parcel)
    scene.bot.settings["port"] = scene.bot.running.port
    await scene.bot.stop()
    assert (await scene.bot.cli("keys", "rotate")).code == 0
    await scene.bot.start()
    keys = await scene.agent.http.get("/v1/keys", headers={"Relaine-Format": "v2"})
    (tmp_path / "trust.json").write_bytes(keys.content)

    await scene.click(second := await asked(scene, "file_own", scene.parcel))

    assert second.id != first.id and (await scene.agent.review("file_own", scene.parcel)).links[-1].by == BEN
