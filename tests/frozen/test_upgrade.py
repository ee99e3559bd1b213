"""The upgrade of a first release's database, on either engine. `freeze_for_upgrade.py` made it."""

import fcntl
import json
import os
import shutil
from contextlib import asynccontextmanager
from datetime import datetime
from functools import partial
from pathlib import Path

import pytest

from relaine_bot import installation
from relaine_bot.domain.refusals import Refusal, Refused
from relaine_bot.errors import SettingsError
from relaine_bot.installation import among_peers, connector
from relaine_bot.settings import Settings
from relaine_bot.store.connection import SqliteConnection
from relaine_bot.store.copy import copy_database
from relaine_bot.store.reading import connected
from relaine_bot.workspace import ADA, BEN, CHLOE, DEV, GUEST
from tests.support.gate import started
from tests.support.history import faults_in

FROZEN = Path(__file__).parent / "v1-to-upgrade"
MADE = json.loads((FROZEN / "made.json").read_text())
IDS = MADE["ids"]


@pytest.fixture
async def released(tmp_path, database):
    """Its settings."""
    settings = Settings(data_dir=tmp_path / "data", database_url=database.url)
    shutil.copytree(FROZEN / "test-only-keys", settings.keys_dir)
    file = shutil.copy(FROZEN / "relaine.db", tmp_path if database.url else settings.data_dir)
    if database.url:
        async with (
            connected(partial(SqliteConnection.open, Path(file))) as source,
            connected(connector(settings)) as target,
        ):
            await copy_database(source, target)
    assert version(database) == 1
    return settings


def upgraded(settings):
    return started(
        settings, (FROZEN / "relaine.toml").read_text(), lambda: datetime.fromisoformat(MADE["at"])
    )


def version(database):
    return max(row["version"] for row in database.rows("SELECT version FROM migrations"))


def people(database):
    return {(row["proposal_id"], row["person"]) for row in database.rows("SELECT * FROM proposal_people")}


async def test_only_those_who_were_merely_proposed_as_assignee_lose_sight(released, database):
    merely_proposed = {
        (IDS["for_another"], GUEST),
        (IDS["for_another_done"], CHLOE),
        (IDS["reassigned"], DEV),
    }
    also_took_part = {
        (IDS["for_the_requester"], ADA),
        (IDS["for_the_approver"], BEN),
        (IDS["edited_for_the_requester"], ADA),
        (IDS["for_the_agents_owner"], ADA),
    }
    before = people(database)
    assert before > merely_proposed | also_took_part and await faults_in(released) == []

    async with upgraded(released) as desk:
        assert people(database) == before - merely_proposed
        assert (await desk.vote(await desk.ledger.get(IDS["for_another"]))).status == "succeeded"
    assert await faults_in(released) == []


@asynccontextmanager
async def still_serving(settings):
    """The locks that the first release holds. A replica is on another machine, so it holds no folder's."""
    if settings.database_url:
        async with among_peers(settings):
            yield
        return
    folder = os.open(settings.data_dir, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_SH)
        yield
    finally:
        os.close(folder)


async def test_the_upgrade_is_refused_until_the_older_process_has_stopped(released, database, monkeypatch):
    monkeypatch.setattr(installation, "_UPGRADE_TRIES", 1)
    before = people(database)

    async with still_serving(released):
        with pytest.raises(SettingsError, match=r"Relaine is running\. Stop every `relaine serve` first"):
            async with upgraded(released):
                pass
    assert (version(database), people(database)) == (1, before)

    async with upgraded(released):
        assert version(database) > 1


async def test_a_call_that_was_edited_under_its_old_price_is_refused_at_the_claim(released, database):
    async with upgraded(released) as desk:
        approved_before = await desk.ledger.get(IDS["priced_edited_and_approved"])
        approved_since, unedited, free = [
            await desk.vote(await desk.ledger.get(IDS[name]), user=CHLOE)
            for name in ("priced_and_edited", "priced", "free_and_edited")
        ]

        for edited in (approved_before, approved_since):
            call = edited.snapshot
            assert (edited.status, call.params, str(call.cost)) == ("approved", {"dollars": 500}, "10.00 USD")
            with pytest.raises(Refused) as refused:
                await desk.claim(edited)
            ended = await desk.ledger.get(edited.id)
            assert refused.value.reason is Refusal.NOT_APPROVED
            assert (ended.status, ended.reason) == ("stale", "price_unknown")

        assert [(await desk.claim(sound)).status for sound in (unedited, free)] == ["executing"] * 2
    assert database.rows("SELECT proposal_id FROM purchases") == [{"proposal_id": unedited.id}]
