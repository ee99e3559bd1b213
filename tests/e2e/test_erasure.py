"""Erasure removes the words and keeps the proof, and every promise that rests on the proof."""

import asyncio
import json
from io import BytesIO
from pathlib import Path

import pytest

from relaine_bot.client import NoResult, Refused
from relaine_bot.domain.erasure import remains_of
from relaine_bot.evidence import OPERATOR, Move, Step
from relaine_bot.evidence.export_format import Scope
from relaine_bot.evidence.keyring import Keyring
from relaine_bot.operations.export_check import check_export
from relaine_bot.settings import Settings
from relaine_bot.workspace import ADA, APPROVALS, BEN, CHLOE, FINANCE_PRIVATE
from tests.evidence.test_format import read
from tests.support.agents import CONFIG, staged
from tests.support.bot import id_of
from tests.support.history import exported
from tests.support.signers import Signers

GRANTING = """[[rules]]
action = "write"
approvers = ["@finance"]
grant = { max = "1h", calls = 2, same = ["path"] }
"""
NAME = "Zoë Straße"


@pytest.fixture
async def scene(idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch, CONFIG.replace("[[rules]]", GRANTING + "[[rules]]", 1)) as scene:
        yield scene


async def erase(scene, *arguments, code=0, **options):
    done = await scene.bot.cli("erase", *arguments, **options)
    assert done.code == code, done
    return done.out


async def ran(scene, params, output=None, **options):
    call = await scene.agent.propose("read_file", params, **options)
    await scene.agent.run(call, lambda _: output)
    return call


async def checked(scene, scope=None):
    """By Relaine's verifier, and by one that shares no code with it."""
    export, trust = await exported(Settings(**scene.bot.settings), scope or Scope()), keys(scene)
    assert read(export, trust)
    verdict = check_export(BytesIO(export), trust)
    assert verdict.faults == []
    return export, verdict


def keys(scene):
    return Keyring(scene.bot.data / "keys").trust


async def test_a_text_is_found_however_it_is_spelt_and_only_what_has_ended_is_erased(scene):
    bot = scene.bot
    holders = [
        await ran(scene, {"for": "ZOE\u0308  STRASSE"}),
        await ran(scene, {NAME: 1}),
        await ran(scene, {"n": 1}, output=json.dumps({"body": json.dumps(NAME)})),
        await ran(scene, {"url": "/customers/Zo%C3%AB%20Stra%C3%9Fe"}),
    ]
    other, waiting = await ran(scene, {"for": "Zoé"}), await scene.agent.propose("pay", {"to": NAME})
    before = scene.count("payloads")

    listed = await erase(scene, "--matching", NAME)
    assert "Would erase 4" in listed and "Nothing was changed" in listed and other.id not in listed
    assert scene.count("payloads") == before
    assert "nothing to erase" in await erase(scene, "--matching", "fingerprint")
    done = await erase(scene, "--matching", "-", "--yes", stdin=f"{NAME}\n", code=1)
    assert "Erased 4" in done and waiting.id in done.partition("Left 1")[2] and "Zo" not in listed + done

    assert {it["proposal_id"] for it in bot.events("erase")} == {it.id for it in holders}
    assert (await scene.agent.get(other)).params == {"for": "Zoé"}
    assert "Already erased" in await erase(scene, holders[0].id, "--yes")
    for unfit in ([], ["--matching", " "], [NAME], ["P-00000000", other.id], [other.id, "--matching", "x"]):
        assert await erase(scene, *unfit, "--yes", code=2) == ""
    assert len(bot.events("erase")) == 4

    verdict = json.loads((await bot.cli("verify", "--json")).out)
    assert verdict["ok"] and set(verdict["erased"]) == {it.id for it in holders}
    assert any("What was erased" in line for line in verdict["unchecked"])
    assert set((await checked(scene))[1].erased) == set(verdict["erased"])
    export, _ = await checked(scene, Scope(until=bot.events("erase")[0]["at"]))
    assert b'"kind":"erase"' not in export and b"STRASSE" not in export


async def test_only_a_recorded_erasure_of_an_ended_proposal_excuses_a_missing_payload(scene):
    bot, ledger = scene.bot, scene.bot.running.gate.ledger
    erased, returned, robbed = [await ran(scene, {"n": n}) for n in range(3)]
    [words] = bot.rows("SELECT body FROM payloads WHERE proposal_id = ? AND position = 2", returned.id)
    await erase(scene, erased.id, returned.id, "--yes")
    await bot.settled()
    for name in (erased.id, robbed.id):
        with pytest.raises(Exception, match="append-only"):
            await ledger.write(lambda tx, name=name: tx.chains.erase(name, before=99))

    waiting = await ledger.get((await scene.agent.propose("pay")).id)
    early = Move(Step.ERASE, OPERATOR, "pending", remains_of(waiting))

    async def erase_too_soon(tx):
        link = ledger._interceptors[Step.ERASE.role].hand_on(
            waiting.envelope, early, at=tx.at, log_position=tx.tip.position + 1
        )
        await tx.chains.append(waiting.id, 3, link.sealed)
        await tx.record_link(link)
        await tx.chains.erase(waiting.id, before=3)

    await ledger.write(erase_too_soon)
    await bot.tamper(
        f"""DELETE FROM payloads WHERE proposal_id = '{robbed.id}';
            INSERT INTO payloads VALUES ('{returned.id}', 2, '{words["body"]}');"""
    )
    export = await exported(Settings(**bot.settings))
    for faults in (map(str, check_export(BytesIO(export), keys(scene)).faults), await bot.faults()):
        assert {fault.split()[3] for fault in faults} == {robbed.id, returned.id, waiting.id}
    assert "custody fault" in await erase(scene, robbed.id, "--yes", code=1)


async def test_spend_and_repeats_hold_after_a_restore_with_no_summary(scene, tmp_path):
    bot, agent = scene.bot, scene.agent
    bought = [await scene.approved(await agent.propose("render_clip_hd", {"clip": it})) for it in (NAME, "b")]
    await erase(scene, bought[0].id, "--yes")
    assert (await agent.propose("render_clip", {"clip": NAME})).repeat_of == bought[0].id
    assert (await bot.cli("backup", "--output", tmp_path / "backup")).code == 0
    bot.settings["port"] = bot.running.port
    await bot.stop()
    assert "zoë" not in str(bot.rows("SELECT * FROM purchases"))
    assert "zoë".encode() not in (bot.data / "keys" / "summary").read_bytes()
    if not bot.settings.get("database_url"):
        assert (await bot.cli("restore", tmp_path / "backup")).code == 0
    (bot.data / "keys" / "summary").unlink(missing_ok=True)
    # The signed remains say what was bought, whatever this table does.
    await bot.tamper("DELETE FROM purchases")
    await bot.start()

    again = await agent.propose("render_clip_hd", {"clip": NAME.upper()})
    assert again.repeat_of == bought[0].id
    assert (await scene.approved(again, "Buy one retry")).reason_code == "over_budget"
    assert len(scene.provider.bills) == 2


@pytest.mark.sqlite
async def test_an_agent_is_told_of_an_erasure_and_cannot_run_the_call_again(scene):
    agent = scene.agent
    call, doubted = (
        await ran(scene, {"to": NAME}, NAME, key="once"),
        await agent.propose("render_locally", {"clip": "c"}),
    )
    await agent.claim(await scene.approved(doubted))
    await agent.report(doubted.id, ok=None)
    await scene.click(doubted, "It did not happen")
    await scene.ws.until(lambda: scene.bot.status(doubted.id) == "failed")
    await erase(scene, call.id, doubted.id, "--yes")

    told = await agent.get(call)
    assert (told.status, told.params, told.result) == ("succeeded", None, None)
    assert told.erased_at and "erased" in told.reason
    for act in (agent.propose("read_file", {"to": NAME}, key="once"), agent.report_findings(call.id, NAME)):
        with pytest.raises(Refused, match="erased"):
            await act
    with pytest.raises(Refused):
        await agent.claim(call)
    with pytest.raises(NoResult, match=r"has already run\. Its words have been erased"):
        await agent.run(call, lambda _: pytest.fail("It ran again."))
    assert (await agent.report(call.id, ok=True, output=NAME)).status == "succeeded"
    stranger = await scene.add_agent("stranger")
    assert (await stranger.http.get(f"/v1/proposals/{call.id}")).status_code == 404

    await agent.report(doubted.id, ok=True, output=NAME)
    assert [row["charge"] for row in scene.bot.rows("SELECT charge FROM purchases")] == ["spent"]
    assert b"Zo" not in (await checked(scene))[0] and await scene.bot.faults() == []


@pytest.mark.sqlite
async def test_lookups_and_reports_say_what_was_erased_and_show_it_to_nobody_new(scene):
    bot, ws, agent = scene.bot, scene.ws, scene.agent
    first = await agent.propose("pay", {"to": NAME})
    await scene.fill_in(first, "Edit", {"to": "someone else"})
    edit = await agent.wait(first.id, timeout=0)
    private = await bot.propose(f'add "Call {NAME}"', BEN, FINANCE_PRIVATE)
    offer = await bot.click(CHLOE, private, "Reject")
    unread = id_of(await ws.command(ADA, APPROVALS, f"done #99 {NAME}"))
    await bot.settled()
    assert edit.id in (await erase(scene, first.id)).partition("same words")[2]
    await erase(scene, "--matching", NAME, "--yes")
    await bot.settled()

    for name, reader in ((first.id, BEN), (id_of(private), BEN), (unread, ADA)):
        for lookup in ("show", "audit"):
            answer = await bot.ask(f"{lookup} {name}", reader)
            assert "rased" in answer.text and "Zo" not in answer.text
    assert "no proposal" in (await bot.ask(f"show {id_of(private)}", ADA)).text
    assert "no proposal" in (await bot.ask(f"show {unread}", BEN)).text
    assert "has been erased" in (await bot.click(CHLOE, offer, "Add a reason")).text
    assert (await agent.get(edit)).changes == {}
    assert "Zo" not in (await bot.ask(f"show {edit.id}", BEN)).text

    for command in (
        ("export", "--output", "all.html"),
        ("export", "--output", "all.csv"),
        ("report", "--for", "auditor", "--output", "report.html"),
    ):
        assert (await bot.cli(*command)).code == 0
        written = Path(command[-1]).read_text("utf-8")
        assert "erased" in written and "Zoë" not in written
    assert "were erased" in (await bot.cli("rules", "replay", bot.config)).out
    assert "cannot hold" in (await bot.cli("export", first.id, "--format", "v1", "--output", "v1")).err


@pytest.mark.sqlite
async def test_an_erased_use_still_counts_and_a_grant_ends_with_its_first_call(scene):
    agent = scene.agent

    async def write(line):
        return await agent.propose("write", {"path": NAME, "line": line})

    await scene.fill_in(first := await write(0), "Approve similar", {})
    for call in (first, use := await write(1)):
        await agent.run(await agent.wait(call), lambda _: None)
    await erase(scene, use.id, "--yes")
    assert "1 of 2" in (await scene.bot.ask("grants", BEN)).text

    assert "Its grant ends with it" in await erase(scene, first.id, "--yes")
    assert (await write(2)).status == "pending"
    assert await scene.bot.faults() == []
    assert "What was erased" in (await scene.bot.ask(f"verify {use.id}", BEN)).text
    assert set((await checked(scene, Scope(proposal_id=use.id)))[1].erased) == {first.id, use.id}


@pytest.mark.sqlite
async def test_no_hash_confirms_a_guess_unless_the_first_client_is_to_read_the_call(scene):
    new = await ran(scene, {"pin": 1234}, 5678, key="k")
    old = (await scene.agent.post("proposals", {"action": "read_file", "params": {"pin": 1}})).json()
    await scene.agent.run(await scene.agent.get(old["id"]), lambda _: 2)

    def salts(name):
        bodies = scene.bot.rows("SELECT body FROM payloads WHERE proposal_id = ? ORDER BY position", name)
        return [json.loads(row["body"]).get("salt") for row in bodies]

    request, snapshot, _rule, _claim, receipt = salts(new.id)
    assert len({request, snapshot, receipt} - {None}) == 3 and not any(salts(old["id"]))
    assert (await scene.bot.cli("export", old["id"], "--format", "v1", "--output", "v1")).code == 0
    await erase(scene, new.id, "--yes")
    export, _ = await checked(scene, Scope(proposal_id=new.id))
    assert not [name for name in (b"salt", b"call", b"spelling", b"content") if b'"%b"' % name in export]
    assert scene.bot.rows("SELECT call_hash FROM proposals WHERE id = ?", new.id)[0]["call_hash"] is None


@pytest.mark.sqlite
async def test_a_parcel_is_matched_by_its_words_and_never_by_its_frame(scene, monkeypatch):
    """Or erasing Mark, or a few digits, would take other people's returns."""
    agent, parcel = scene.agent, await Signers(scene.bot).step("reader", {"owed": 1}, says=f"Rang {NAME}")
    Path("trust.json").write_text((await scene.bot.cli("keys", "show")).out)
    monkeypatch.setenv("RELAINE_TRUST", "trust.json")
    reviewing = asyncio.create_task(agent.review("check", parcel))
    [review] = await scene.waiting()
    await scene.click(review)
    parcel = await reviewing
    call = await ran(scene, parcel)
    link = json.loads(parcel.packed.links[-1].link)

    for frame in ("Mark", "Nat", link["key_id"][:8], parcel.packed.links[-1].signature[:8]):
        assert "nothing to erase" in await erase(scene, "--matching", frame), frame
    unrelated = await ran(scene, await Signers(scene.bot).step("writer", {"owed": 1}, says=NAME))
    for one, other in ((call, review), (review, call)):
        assert f"may hold the same words: {other.id}\n" in await erase(scene, one.id)
    assert "Erased 3" in await erase(scene, "--matching", NAME, "--yes")

    assert "Rang" not in str(scene.bot.rows("SELECT * FROM payloads"))
    verdict = (await checked(scene))[1]
    assert set(verdict.erased) == {review.id, call.id, unrelated.id} and "parcel's path" in " ".join(
        verdict.unchecked
    )
