"""Freezes a database, its keys, its configuration and its exports, for later versions to open.

    python -m tests.frozen.freeze NAME

Once a format has been released its folder never changes. A new format gets a new name.
"""

import asyncio
import json
import shutil
import sys
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from relaine_bot.built_in import load_rulebook
from relaine_bot.evidence.export_format import Scope
from relaine_bot.evidence.faults import BrokenLink
from relaine_bot.evidence.keys import Role
from relaine_bot.installation import open_for_writing
from relaine_bot.ledger import Ledger
from relaine_bot.settings import Settings
from tests.support.databases import SqliteDatabase
from tests.support.history import exported, make_history
from tests.support.second_format import what_the_second_format_adds

WARNING = "These private keys are public, and are for tests only. Never use them for an installation.\n"


async def quarantine_one(settings, proposal_id):
    # The index has no trigger to drop, so the frozen database keeps all of its own.
    SqliteDatabase(settings.database_path).rows(
        "UPDATE proposals SET status = 'approved' WHERE id = ?", proposal_id
    )
    async with open_for_writing(settings, partial(datetime.now, UTC)) as (writer, keyring):
        with suppress(BrokenLink):
            await Ledger(writer, map(keyring.signer, Role), load_rulebook(None)).get(proposal_id)


async def freeze(target, scratch, patch):
    patch.chdir(scratch)
    history = await make_history(scratch, patch, what_the_second_format_adds)
    settings, ids = Settings(data_dir=scratch / "data", database_url=None), history.ids
    await quarantine_one(settings, ids["edit"])
    ids["quarantined"] = ids.pop("edit")

    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(settings.keys_dir, target / "test-only-keys")
    (target / "test-only-keys" / "README.txt").write_text(WARNING)
    (target / "whole.jsonl").write_bytes(await exported(settings))
    (target / "proposal.jsonl").write_bytes(await exported(settings, Scope(proposal_id=ids["bought"])))
    (target / "first-trust.json").write_text(history.first_trust.model_dump_json(indent=2, exclude_none=True))
    (target / "about.json").write_text(
        json.dumps({"at": datetime.now(UTC).isoformat(), "ids": ids}, indent=2)
    )
    shutil.copy(scratch / "test.toml", target / "relaine.toml")
    shutil.copy(settings.database_path, target)


if __name__ == "__main__":
    [name] = sys.argv[1:]
    with TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.delenv("RELAINE_DATABASE_URL", raising=False)
        asyncio.run(freeze(Path(__file__).resolve().parent / Path(name).name, Path(folder), monkeypatch))
