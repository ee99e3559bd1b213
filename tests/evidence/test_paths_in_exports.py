"""The path of a call that was made from a parcel, as an auditor checks it and reads it."""

import json
from io import BytesIO

import pytest

from relaine_bot.evidence import Defect
from relaine_bot.evidence.export_format import Scope
from relaine_bot.gate.asking import paths
from relaine_bot.operations.export_check import check_export
from relaine_bot.policy import rules
from relaine_bot.settings import Settings
from relaine_bot.workspace import CHLOE
from tests.agents.test_paths import BOTH, CONFIG
from tests.evidence.test_format import read
from tests.support.agents import staged
from tests.support.history import exported
from tests.support.signers import Signers

pytestmark = pytest.mark.sqlite


def trusted(bot):
    writer = bot.running.gate.ledger.writer
    return writer.log.trust.with_held(writer.settings)


async def test_an_export_holds_the_path_and_outlives_a_revocation(idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch, CONFIG) as scene:
        agent, signers, before = scene.agent, Signers(idle_bot), trusted(idle_bot)
        first = await signers.step("extractor", 1, says="Read <b>it</b>")
        filed = await agent.propose("file_return", await signers.through("calculator", {"owed": 2.0}, first))
        await agent.wait(filed, timeout=10)
        hiding = await signers.through(BOTH, {"owed": 50, "ssn": "078"})
        await scene.fill_in(await agent.propose("file_return", hiding), "Edit", {"owed": "60"}, CHLOE)
        await scene.approved(*await scene.waiting())
        trust, settings = trusted(idle_bot), Settings(**idle_bot.settings)
        await signers.revoke("extractor")

        export = await exported(settings)
        verdict = check_export(BytesIO(export), trust)
        assert verdict.faults == await idle_bot.faults() == []
        assert any("edits or hide one: 2 in all" in line for line in verdict.unchecked)
        assert any("parcel was acted on only once" in line for line in verdict.unchecked)
        assert read(export, trust)[filed.id] == "succeeded"
        assert {it.defect for it in check_export(BytesIO(export), before).faults} == {Defect.UNTRUSTED_PATH}
        (older := idle_bot.data / "older.json").write_text(json.dumps(before.to_json()))
        (file := idle_bot.data / "export.jsonl").write_bytes(export)
        assert "ask for a newer file" in (await idle_bot.cli("verify", file, "--trust", older)).out

        page = (await exported(settings, form="html")).decode()
        assert "<blockquote>Read &lt;b&gt;it&lt;/b&gt;</blockquote>" in page and "breaks here" not in page
        assert "2. Handed on by</b> the agent <code>calculator</code>, from 1" in page
        assert "edited it. <b>Its values are not those" in page


@pytest.mark.parametrize("defect", [Defect.BROKEN_PATH, Defect.OUT_OF_CUSTODY, Defect.UNTRUSTED_PATH])
async def test_what_a_dishonest_server_signs_of_a_path_does_not_verify(idle_bot, monkeypatch, defect):
    async with staged(idle_bot, monkeypatch, CONFIG) as scene:
        signers, unpacked = Signers(idle_bot), paths._unpacked
        parcel = await signers.through("calculator" if defect is Defect.OUT_OF_CUSTODY else BOTH, {"owed": 1})
        monkeypatch.setattr(rules, "came_through", lambda *_: True)
        monkeypatch.setattr(paths.Path, "has_lost_a_key", lambda *_: False)
        if defect is Defect.BROKEN_PATH:
            monkeypatch.setattr(paths, "_unpacked", lambda *given: ({"owed": 2}, unpacked(*given)[1]))
        forged = await scene.agent.propose("file_own", parcel)
        await signers.revoke("calculator") if defect is Defect.UNTRUSTED_PATH else None
        await scene.agent.claim(forged)

        export = await exported(Settings(**idle_bot.settings), Scope(proposal_id=forged.id))
        assert [it.defect for it in check_export(BytesIO(export), trusted(idle_bot)).faults] == [defect]
        with pytest.raises(AssertionError):
            read(export, trusted(idle_bot))
        [fault] = (await idle_bot.running.verification.verify(None, forged.id)).faults
        assert fault.defect is defect
