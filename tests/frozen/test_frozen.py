"""What earlier versions wrote still opens, verifies and runs. `freeze.py` made each folder here."""

import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from relaine_bot.evidence.faults import Quarantined
from relaine_bot.evidence.keys import Trust
from relaine_bot.evidence.links import Step
from relaine_bot.operations.export_check import check_export
from relaine_bot.settings import Settings
from relaine_bot.workspace import CHLOE
from tests.support.history import Stage, exported, faults_in

FOLDERS = sorted(path.parent for path in Path(__file__).parent.glob("*/about.json"))
each_format = pytest.mark.parametrize("frozen", FOLDERS, ids=lambda folder: folder.name)


def about(frozen):
    return json.loads((frozen / "about.json").read_text())


def named(faults):
    return [(type(fault), fault.proposal_id) for fault in faults]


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
    shutil.copytree(frozen / "test-only-keys", bot.data / "keys")
    shutil.copy(frozen / "relaine.db", bot.data)
    shutil.copy(frozen / "relaine.toml", bot.config)
    bot.ahead = datetime.fromisoformat(about(frozen)["at"]) - datetime.now(UTC)

    await bot.start()
    stage = await Stage.set(bot)
    waiting = await stage.gate.records.get(ids["open"])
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
