"""What earlier versions wrote still opens, verifies and runs. `freeze.py` made each folder here."""

import asyncio
import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from relaine_bot.client import Parcel, step
from relaine_bot.evidence.faults import Quarantined
from relaine_bot.evidence.keys import Trust
from relaine_bot.evidence.links import Step
from relaine_bot.operations.export_check import check_export
from relaine_bot.settings import Settings
from relaine_bot.workspace import BEN, CHLOE
from tests.frozen.freeze import hashes_of
from tests.support.databases import SqliteDatabase
from tests.support.history import Stage, exported, faults_in

FOLDERS = sorted(path.parent for path in Path(__file__).parent.glob("*/about.json"))
each_format = pytest.mark.parametrize("frozen", FOLDERS, ids=lambda folder: folder.name)
since_the_second = pytest.mark.parametrize("frozen", FOLDERS[1:], ids=lambda folder: folder.name)


def about(frozen):
    return json.loads((frozen / "about.json").read_text())


def named(faults):
    return [(type(fault), fault.proposal_id) for fault in faults]


def install(frozen, bot):
    shutil.copytree(frozen / "test-only-keys", bot.data / "keys")
    shutil.copy(frozen / "relaine.db", bot.data)
    shutil.copy(frozen / "relaine.toml", bot.config)


async def started(frozen, bot):
    """At the time when it was frozen."""
    install(frozen, bot)
    bot.ahead = datetime.fromisoformat(about(frozen)["at"]) - datetime.now(UTC)
    await bot.start()
    return await Stage.set(bot)


def test_the_newest_holds_every_kind_of_step():
    entries = (FOLDERS[-1] / "whole.jsonl").read_bytes().splitlines()[1:-1]
    assert {json.loads(entry)["event"]["kind"] for entry in entries} >= set(Step)


@each_format
def test_its_exports_verify_with_the_first_keys(frozen):
    trust = Trust.read(frozen / "first-trust.json")
    with (frozen / "whole.jsonl").open("rb") as whole, (frozen / "proposal.jsonl").open("rb") as one:
        assert named(check_export(whole, trust).faults) == [
            (Quarantined, about(frozen)["ids"]["quarantined"])
        ]
        assert check_export(one, trust).faults == []


@each_format
@pytest.mark.sqlite
async def test_its_database_opens_and_its_open_proposal_can_be_decided(frozen, idle_bot):
    bot, ids = idle_bot, about(frozen)["ids"]

    stage = await started(frozen, bot)
    waiting = await stage.gate.ledger.get(ids["open"])
    await stage.approve(waiting, CHLOE)
    await stage.run(waiting)
    await stage.task("done #1")

    settings = Settings(**bot.settings)
    assert bot.status(waiting.id) == "succeeded" and bot.tasks()[0]["status"] == "done"
    assert named(await faults_in(settings)) == [(Quarantined, ids["quarantined"])]
    then, now = (frozen / "whole.jsonl").read_bytes().splitlines(), (await exported(settings)).splitlines()
    assert [json.loads(line)["hash"] for line in then[1:-1]] == [
        json.loads(line)["hash"] for line in now[1 : len(then) - 1]
    ]


@each_format
@pytest.mark.sqlite
async def test_its_database_is_verified_exported_and_backed_up_without_an_upgrade(frozen, idle_bot, tmp_path):
    """What an operator does before starting a new version must leave the old one able to run."""
    bot, quarantined = idle_bot, about(frozen)["ids"]["quarantined"]
    install(frozen, bot)

    def contents():
        # Any reader of an SQLite file may leave its shared memory and an empty journal beside it.
        files = (path for path in bot.data.rglob("*") if path.is_file() and not path.name.endswith("-shm"))
        return {path.name: path.read_bytes() for path in files if path.stat().st_size}

    def hashes(export):
        return [line["hash"] for line in map(json.loads, export.read_bytes().splitlines()) if "event" in line]

    before, events = contents(), hashes(frozen / "whole.jsonl")
    verify, export, backup = await asyncio.gather(
        bot.cli("verify", "--json"),
        bot.cli("export", "--output", "all.jsonl"),
        bot.cli("backup", "--output", "backup.db"),
    )

    verdict = json.loads(verify.out)
    assert verdict["events"] == len(events) and quarantined in verify.out
    assert all(quarantined in str(fault) for fault in verdict["faults"])
    assert (export.code, backup.code) == (0, 0), (export, backup)
    assert hashes(tmp_path / "all.jsonl") == events
    backed_up = SqliteDatabase(tmp_path / "backup.db").rows("SELECT hash FROM audit_events ORDER BY position")
    assert [row["hash"] for row in backed_up] == events
    assert contents() == before


@since_the_second
def test_its_configuration_means_what_it_meant(frozen):
    assert hashes_of(frozen / "every-key.toml") == json.loads((frozen / "every-key.json").read_text())


@since_the_second
def test_its_parcel_verifies_and_its_agents_key_signs_the_next_step(frozen, monkeypatch):
    monkeypatch.setenv("RELAINE_TRUST", str(frozen / "first-trust.json"))
    monkeypatch.setenv("RELAINE_KEY", str(frozen / "test-only-agent.key"))
    stored = Parcel.from_json((frozen / "parcel.json").read_text())

    arrived = Parcel.from_json(step("Round")(lambda value: round(value["owed"]))(stored).to_json())

    assert (arrived.value, [link.by for link in arrived.links]) == (120, ["clerk", "filer", "filer"])


@since_the_second
@pytest.mark.sqlite
async def test_its_hidden_value_its_grant_and_its_pause_still_stand(frozen, idle_bot):
    stage = await started(frozen, idle_bot)
    mail = await stage.gate.ledger.get(about(frozen)["ids"]["hidden"])

    await stage.approve(mail, BEN)
    _, hidden = await stage.gate.agent_runs.claim(stage.agent, mail.id, mail.fingerprint)
    writes = [await stage.call("write_log", path="b", line=line) for line in (1, 2)]

    assert hidden.revealed(mail.snapshot.params)["password"] == "still for tests only"
    assert [write.status for write in writes] == ["approved", "pending"]
    assert "wire" in (await idle_bot.cli("resume")).out
