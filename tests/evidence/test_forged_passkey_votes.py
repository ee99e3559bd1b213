"""Whoever holds all of Relaine's keys can write any vote, but none that verifies as a person's passkey's."""

import json

import pytest

from relaine_bot.domain import Proposal
from relaine_bot.domain.payloads import Decision
from relaine_bot.evidence import BrokenLink, Envelope, Move, Step, Trust
from relaine_bot.evidence.interceptor import Interceptor
from relaine_bot.evidence.keyring import Keyring
from relaine_bot.evidence.keys import EnrolledPasskey
from relaine_bot.evidence.passkeys import Assertion
from relaine_bot.ledger.held_keys import add_key, revoke_key
from relaine_bot.operations.checks.passkeys import PasskeyCheck
from relaine_bot.workspace import ADA, BEN
from tests.e2e.test_grants import export_of
from tests.e2e.test_passkey_votes import CONFIG
from tests.evidence.test_format import read
from tests.support.authenticator import Authenticator
from tests.support.bot import id_of
from tests.support.passkeys import assertion, click_approve, enrol, person, sign


async def forge(bot, proof, user=BEN, proposal_id=None):
    """A deciding vote that passes by the gate, and is signed with the true review key."""
    proposal_id = proposal_id or id_of(await bot.propose())

    def vote(proposal, at):
        made = Decision(decision="approve", fingerprint=proposal.fingerprint)
        rule = {"rulebook": at.rulebook.hash, "rule": at.rulebook.config.rules[0].hash}
        said = made.to_json() | rule | {"quorum": 1, "self_approval": True, "voters": [user]}
        yield Move(Step.REVIEW, person(user), "approved", made, said | proof)

    await bot.running.gate.ledger.apply(proposal_id, vote)
    return proposal_id


async def forge_with(bot, device, key):
    name = id_of(await bot.propose())
    signed = Assertion.sent(key, await assertion(bot, BEN, device, name))
    return await forge(bot, {"passkey": signed.to_json()}, proposal_id=name)


@pytest.mark.sqlite
async def test_no_forged_vote_verifies_as_an_enrolled_passkeys(idle_bot, tmp_path):
    bot, trust, export = idle_bot, tmp_path / "trust.json", tmp_path / "export.jsonl"
    bot.config.write_text(CONFIG)
    await bot.start()
    bens, theirs = await enrol(bot, BEN, ADA), Authenticator()
    trust.write_text((await bot.cli("keys", "show")).out)
    true = await sign(bot, BEN, bens, id_of(await bot.propose()))
    assert read(await export_of(bot), Trust.read(trust))[true.id] == "succeeded"

    replayed = {"passkey": true.votes[0].statement["passkey"]}
    faulty = [
        await forge(bot, {}),
        await forge(bot, {"too_few_passkeys": True}),
        await forge(bot, {"passkey": "yes"}),
        await forge(bot, replayed),
        await forge_with(bot, theirs, bens.as_key_of(BEN)),
        await forge_with(bot, theirs, theirs.as_key_of(BEN)),
    ]
    theirs = Authenticator()
    later = EnrolledPasskey.of(theirs.as_key_of(BEN))
    await bot.running.gate.ledger.write(lambda tx: add_key(tx, later, person(BEN)))
    by_a_later_key = await forge_with(bot, theirs, later.key)
    bot.config.write_text(CONFIG.replace("passkey = true", ""))
    await bot.reload()
    under_other_rules = (await click_approve(bot, BEN, id_of(await bot.propose()))).id
    export.write_bytes(await export_of(bot))

    for file in ([export], []):
        report = json.loads((await bot.cli("verify", *file, "--trust", trust, "--json")).out)
        assert {it["proposal_id"]: it["defect"] for it in report["faults"]} == dict.fromkeys(
            faulty, "no_passkey"
        )
        proved, unproved = (report["approvals"][part] for part in ("proved", "unproved"))
        assert [it["proposal_id"] for it in proved] == [true.id]
        assert [(it["proposal_id"], it["passkey"]) for it in unproved] == [
            (by_a_later_key, later.code),
            (under_other_rules, None),
        ]
    told = (await bot.cli("verify", export, "--trust", trust)).out
    assert f"--trust: 1.\n- {true.id} by {BEN}" in told and "server's word: 3." in told
    assert "- 1 with no passkey, by people not known to have had one" in told
    assert "No passkey counts as proof without --trust" in (await bot.cli("verify", export)).out
    with pytest.raises(AssertionError):
        read(export.read_bytes(), Trust.read(trust))
    [fault] = (await bot.running.verification.verify(None, faulty[3])).faults
    assert fault.defect == "no_passkey"


@pytest.mark.sqlite
async def test_neither_a_forged_removal_nor_later_clicks_hide_a_forged_vote(idle_bot, tmp_path, monkeypatch):
    bot, trust, export = idle_bot, tmp_path / "trust.json", tmp_path / "export.jsonl"
    bot.config.write_text(CONFIG)
    await bot.start()
    await enrol(bot, BEN, ADA)
    trust.write_text((await bot.cli("keys", "show")).out)
    write, theirs = bot.running.gate.ledger.write, Authenticator()
    await write(lambda tx: revoke_key(tx, tx.trust.passkeys[0], person(BEN)))
    await write(lambda tx: add_key(tx, EnrolledPasskey.of(theirs.as_key_of(BEN)), person(BEN)))
    by_their_key = await forge_with(bot, theirs, theirs.as_key_of(BEN))
    bot.config.write_text(CONFIG.replace("passkey = true", ""))
    await bot.reload()
    by_a_click = (await click_approve(bot, BEN, id_of(await bot.propose()))).id
    export.write_bytes(await export_of(bot))
    monkeypatch.setattr("relaine_bot.cli.verifying._APPROVALS_LISTED", 1)

    for file in ([export], []):
        told = (await bot.cli("verify", *file, "--trust", trust)).out
        assert f"- {by_a_click} by {BEN}" in told and f"- {by_their_key} by {BEN}" in told
        assert told.splitlines()[1].startswith(
            "But approvals were signed by passkeys that the trusted file lacks: 1"
        )
        assert told.splitlines()[2].startswith("But people who had a passkey approved without one: 1")


@pytest.mark.sqlite
async def test_a_signed_vote_cannot_be_used_for_a_second_run_of_its_snapshot(idle_bot):
    bot = idle_bot
    bot.config.write_text(CONFIG)
    await bot.start()
    true = await sign(bot, BEN, await enrol(bot, BEN, ADA), id_of(await bot.propose()))
    keyring = Keyring(bot.data / "keys")
    trust = keyring.trust.with_held(bot.running.gate.ledger.writer.log.memory.settings)
    check = PasskeyCheck(trust, {}, has_every_key=False)
    check.take_link(true, true.votes[0])

    again = Envelope(true.id)
    for old, payload in zip(true.links, (true.request, true.snapshot), strict=False):
        move = Move(old.step, old.actor, old.status, payload, old.statement)
        signer = Interceptor(keyring.signer(old.step.role))
        again = again.plus(signer.hand_on(again, move, at=old.at, log_position=old.log_position + 100))
    twin = Proposal.replay(again)
    assert twin.fingerprint == true.fingerprint
    with pytest.raises(BrokenLink, match="no passkey"):
        check.take_link(twin, true.votes[0])
