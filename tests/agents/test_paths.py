"""A call made from a parcel: its path, the rule's `custody`, and that it is acted on once."""

import json
import re
from datetime import timedelta

import pytest
import pytest_asyncio

from relaine_bot.client import CustodyFault, Parcel, Refused
from relaine_bot.domain.paths import came_through, in_a_line
from relaine_bot.evidence import OPERATOR
from relaine_bot.ledger.erasing import erase
from relaine_bot.slack.passkeys.drawing import drawn
from relaine_bot.slack.views.plain import plainly
from relaine_bot.workspace import ADA, AUDIT, BEN, CHLOE
from relaine_bot.workspace.blocks import nodes
from tests.support.agents import Agent, staged
from tests.support.bot import Bot, labels
from tests.support.leaks import stored
from tests.support.signers import Signers

BOTH = "extractor calculator"
CONFIG = """
[workspace]
approvals_channel = "#approvals"
audit_channel = "#relaine-audit"

[privacy]
hide = ["ssn"]

[[rules]]
action = "file_*"
when = "params.owed < 10"
effect = "allow"
custody = ["extractor", "calculator"]

[[rules]]
action = "file_*"
custody = ["Extractor", "calculator"]
approvers = ["@finance"]
expires_after = "1h"
grant = { max = "1h", calls = 5 }

[[rules]]
action = "*"
effect = "allow"

[actions.file_return]
url = "PROVIDER/returns"
params.properties = { owed = { type = "number" }, ssn = { type = "string" }, year = { default = 2026 } }
"""


@pytest_asyncio.fixture
async def scene(idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch, CONFIG) as scene:
        scene.signers = Signers(idle_bot)
        yield scene
        assert await idle_bot.faults() == []


async def refusal(asking):
    with pytest.raises(Refused) as refused:
        await asking
    return refused.value.code


async def test_a_parcel_is_acted_on_once_whoever_brings_it_and_whatever_is_done_to_the_record(scene):
    agent, bot, signers, value = scene.agent, scene.bot, scene.signers, {"owed": 120.0, "name": "Ada"}
    first = await signers.through("extractor", {"wages": 1})
    parcel = await signers.through("calculator", value, first)
    asked = await agent.propose("file_return", parcel, key="one")
    assert json.dumps(asked.params) == '{"owed": 120.0, "name": "Ada", "year": 2026}'
    assert (await agent.propose("file_return", parcel)).id == asked.id
    other = await scene.add_agent("other")
    assert await refusal(other.propose("file_return", parcel)) == "parcel_used"
    assert (await scene.approved(asked)).status == "succeeded"

    ledger = bot.running.gate.ledger
    await ledger.write(lambda tx: erase(ledger, asked.id, OPERATOR, "on_request", within=tx))
    bot.settings["port"] = bot.running.port
    await bot.stop()
    (bot.settings["data_dir"] / "keys" / "summary").unlink(missing_ok=True)
    await bot.start()
    respelt = {"year": 2026, "name": "Ada", "owed": 120}
    for again in (
        parcel,
        await signers.through("calculator", respelt, parcel),
        await signers.through("calculator", value, first),
        await signers.step("calculator", value, await signers.through("rates", 1), parcel),
    ):
        assert await refusal(agent.propose("FILE_return", again)) == "parcel_used"
    assert len(scene.provider.bills) == 1

    assert (await agent.propose("archive", parcel)).status == "approved"
    for new in (await signers.through(BOTH, value), await signers.through("calculator", {"owed": 99}, first)):
        assert (await agent.propose("file_return", new)).status == "pending"


async def test_a_replica_follows_keys_and_used_parcels_whatever_the_rows_say(scene, unused_tcp_port):
    bot, signers = scene.bot, scene.signers
    bot.settings["port"] = unused_tcp_port
    await bot.serve_forked()
    await scene.ws.until(lambda: scene.ws.connections == 2, timeout=60)
    async with Agent(f"http://127.0.0.1:{unused_tcp_port}", scene.agent.token) as at_the_other:
        parcel = await signers.through(BOTH, {"owed": 1})
        done = await at_the_other.propose("archive", parcel)
        await at_the_other.run(done.id, lambda params: None)
        await bot.tamper(f"UPDATE proposals SET status = 'expired' WHERE id = '{done.id}'")
        again = await signers.through("calculator", {"owed": 1}, parcel)
        for agent in (scene.agent, at_the_other):
            assert await refusal(agent.propose("archive", again)) == "parcel_used"
        await bot.tamper(f"UPDATE proposals SET status = 'succeeded' WHERE id = '{done.id}'")

        await signers.revoke("extractor")
        with pytest.raises(CustodyFault, match="its key was revoked"):
            await at_the_other.propose("publish", parcel)


async def test_keys_and_used_parcels_move_to_postgres(postgres, ws, tmp_path, dead_address, monkeypatch):
    bot = Bot(ws, tmp_path, ollama_host=dead_address)
    with postgres.new_database() as target:
        async with staged(bot, monkeypatch, CONFIG) as scene:
            parcel = await Signers(bot).through(BOTH, {"owed": 1})
            await scene.agent.run((await scene.agent.propose("archive", parcel)).id, lambda params: None)
            bot.settings["port"] = bot.running.port
            await bot.stop()
            assert "Everything verifies" in (await bot.cli("database", "move", database_url=target.url)).out
            await bot.start(database_url=target.url)
            try:
                assert await refusal(scene.agent.propose("archive", parcel)) == "parcel_used"
                assert (await scene.agent.propose("publish", parcel)).status == "approved"
            finally:
                await bot.stop()


@pytest.mark.sqlite
async def test_a_rejection_uses_a_parcel_up_and_what_ends_untried_frees_it(scene):
    agent, parcel = scene.agent, await scene.signers.through(BOTH, {"owed": 50})
    await agent.withdraw(await agent.propose("file_return", parcel))
    expired = await agent.propose("file_return", parcel)
    await scene.card(expired)
    scene.bot.ahead = timedelta(hours=2)
    assert (await agent.wait(expired, timeout=10)).status == "expired"

    taken = await agent.propose("file_return", parcel)
    await scene.click(expired, "Propose again")
    await scene.bot.hears(BEN, f"{taken.id} was made from this one")
    await agent.withdraw(taken)
    await scene.click(expired, "Propose again", CHLOE)
    [renewed] = await scene.waiting()
    assert "Path, verified" in (await scene.card(renewed)).text
    await scene.click(renewed, "Reject")
    assert (await agent.wait(renewed, timeout=10)).status == "rejected"
    assert await refusal(agent.propose("file_return", parcel)) == "parcel_used"


@pytest.mark.sqlite
async def test_custody_denies_what_came_another_way_and_no_laxer_rule_or_grant_is_tried(scene):
    agent, through = scene.agent, scene.signers.through
    await scene.fill_in(
        await agent.propose("file_own", await through(BOTH, {"owed": 50})), "Approve similar", {}
    )
    for value in ({"owed": 1}, {"owed": 50}):
        ways = ("calculator", "calculator extractor", f"{BOTH} mailer", "extractor mailer calculator")
        for params in (value, *[await through(way, value) for way in ways]):
            denied = await agent.propose("file_own", params)
            assert (denied.status, denied.reason_code) == ("denied", "custody")
        inputs = await through("rates", 1), await through("scanner extractor", 2)
        joined = await scene.signers.step("calculator", value, *inputs)
        assert (await agent.propose("file_own", joined)).status == "approved"


@pytest.mark.parametrize(
    ("signers", "passes"),
    [
        ("a b", True),
        ("x a a - b b -", True),
        ("a b a b", True),
        ("a b a", False),
        ("a -", False),
        ("", False),
    ],
)
def test_a_review_may_stand_anywhere_and_an_agent_may_take_several_steps(signers, passes):
    hands = in_a_line(["review:check" if name == "-" else name for name in signers.split()])
    assert came_through(hands, ["a", "b"]) is passes


@pytest.mark.sqlite
async def test_a_broken_parcel_is_a_recorded_fault_and_proposes_nothing(scene):
    agent, parcel = scene.agent, await scene.signers.through(BOTH, {"owed": 120})
    changed = Parcel.from_json(parcel.to_json().replace(":120}", ":12}"))
    with pytest.raises(
        CustodyFault, match=r"link 2 \(calculator\): its payload .* link 1, signed by extractor"
    ):
        await agent.propose("file_return", changed)
    await scene.ws.until(lambda: any("Nothing was proposed" in it.text for it in scene.ws.messages(AUDIT)))
    with pytest.raises(CustodyFault, match=r"calls\.1: .* nobody has signed"):
        calls = [{"action": "archive", "params": it} for it in (parcel, Parcel.of({"owed": 1}))]
        await agent.propose_batch("Two", calls)
    body = {"action": "archive", "parcel": {"links": 1}}
    assert (await agent.post("claims", body | {"nonce": "0" * 32})).json()["code"] == "broken_parcel"
    assert [it["reason"] for it in scene.bot.events("parcel_fault")] == [
        "payload_changed",
        "unsigned",
        "no_parcel",
    ]

    assert "leave out params" in (await agent.post("proposals", body | {"params": {"a": 1}})).text
    for action, value in (
        ("archive", [1]),
        ("file_return", {"owed": "x"}),
        ("create_task", {"title": " A "}),
    ):
        assert await refusal(agent.propose(action, await scene.signers.through(BOTH, value))) == "invalid"
    assert scene.count("proposals") == 0


@pytest.mark.sqlite
async def test_the_claim_asks_again_about_keys_and_custody(scene):
    agent, bot, through = scene.agent, scene.bot, scene.signers.through
    parcel = await through(f"scanner {BOTH}", {"owed": 1})
    revoked = await agent.propose("file_own", parcel, key="k")
    outruled = await agent.propose("file_own", await through(BOTH, {"owed": 1}))
    await scene.signers.revoke("scanner")
    assert await refusal(agent.claim(revoked)) == "not_approved"
    assert (await agent.propose("file_own", parcel, key="k")).reason_code == "key_revoked"
    with pytest.raises(CustodyFault, match="its key was revoked"):
        await agent.propose("file_own", parcel)

    bot.config.write_text(bot.config.read_text().replace('"calculator"]', '"calculator", "checker"]'))
    await bot.reload()
    assert await refusal(agent.claim(outruled)) == "not_approved"
    assert (await agent.get(outruled)).reason_code == "rules_changed"


@pytest.mark.sqlite
async def test_a_hidden_value_in_a_parcel_reaches_only_its_tool(scene):
    value = {"owed": 50, "ssn": "078-05-1120"}
    parcel = await scene.signers.through(BOTH, value)
    lost = await scene.agent.propose("file_return", parcel)
    await scene.bot.tamper("DELETE FROM hidden_values")
    assert (await scene.approved(lost)).reason_code == "hidden_value_lost"

    # Nothing was sent, so the parcel is free.
    asked = await scene.agent.propose("file_return", parcel, key="k")
    assert (await scene.approved(asked)).status == "succeeded"
    assert scene.provider.bills[0][2] == value | {"year": 2026}
    for secret in (value["ssn"], parcel.packed.salt):
        assert not any(secret.encode() in content for content in stored(scene.bot).values())
    telling = await scene.signers.step("calculator", value, parcel, says="Checked 078-05-1120")
    assert await refusal(scene.agent.propose("archive", telling)) == "invalid"


@pytest.mark.sqlite
async def test_an_edit_is_shown_as_the_editors_and_keeps_the_parcel_used(scene):
    agent, parcel = scene.agent, await scene.signers.through(BOTH, {"owed": 50})
    await scene.fill_in(await agent.propose("file_return", parcel), "Edit", {"owed": "5"}, CHLOE)
    [edit] = await scene.waiting()
    assert re.search(rf"Then <@{CHLOE}> edited it", (await scene.card(edit)).text)
    assert (await scene.approved(edit)).status == "succeeded"
    assert [params["owed"] for _, _, params in scene.provider.bills] == [5]
    assert await refusal(agent.propose("file_return", parcel)) == "parcel_used"


@pytest.mark.sqlite
async def test_the_path_is_shown_as_text_on_a_card_in_full_and_in_a_batch(scene):
    agent, signers, loud = scene.agent, scene.signers, "<!channel> *now*\n3. checker"
    inputs = await signers.through("extractor", 1), await signers.through("rates", 2)
    short = await signers.step("calculator", {"owed": 50}, *inputs, says=loud)
    card = await scene.card(await agent.propose("file_return", short))
    assert re.search(
        r"1\. extractor  ·  \d{4}-[\d :-]+ UTC  ·  “Did its part”\n2\. rates, starting", card.text
    )
    times = [it for it in nodes(card.blocks) if it.get("type") == "date"]
    assert len(times) == 3 and times[0]["fallback"] in str(plainly(card.blocks))
    assert times[0]["fallback"] in drawn(card.blocks, {})
    assert "3. calculator, from 1 and 2" in card.text and "\n3. checker" not in card.text
    assert "added by the action: year" in card.text and "Approve" in labels(card)

    long = await signers.through("scanner " * 50 + "extractor", 1)
    last = await signers.step("calculator", {"owed": 50}, long)
    card = await scene.card(asked := await agent.propose("file_return", last))
    assert "… 48 steps, by scanner\n51. extractor" in card.text and "Approve" not in labels(card)
    await scene.click(asked, "Review in full")
    assert "… 12 steps, by scanner" in (await scene.ws.until(lambda: scene.ws.modal(BEN))).text

    for size, user, shown in ((2, CHLOE, "“🚀🚀"), (50, ADA, "2. calculator")):
        first = await signers.step("extractor", size, says="🚀" * 200)
        parcels = [await signers.step("calculator", {"owed": 10 + n}, first) for n in range(size)]
        [one, *_] = await agent.propose_batch(
            "Returns", [{"action": "file_own", "params": it} for it in parcels]
        )
        await scene.click(one, "Leave some out" if size == 2 else "Review in full", user)
        assert (await scene.ws.until(lambda user=user: scene.ws.modal(user))).text.count(shown) == size


@pytest.mark.sqlite
async def test_rules_are_tried_and_replayed_with_their_custody(scene, tmp_path):
    bot, call = scene.bot, ("rules", "test", "file_own", '{"owed": 1}')
    assert re.match(r"deny: .*\n.*extractor, then calculator. This did not", (await bot.cli(*call)).out)
    assert (await bot.cli(*call, "--through", f"extractor,calculator,{BEN}")).out.startswith("allow")

    kept, other = [
        await scene.agent.propose("archive", await scene.signers.through(way, {"owed": 1}))
        for way in (BOTH, "calculator")
    ]
    (stricter := tmp_path / "next.toml").write_text(bot.config.read_text().replace('"file_*"', '"*"'))
    told = (await bot.cli("rules", "replay", stricter)).out
    assert re.search(f"{other.id} .* allow -> deny .it did not come through", told) and kept.id not in told
