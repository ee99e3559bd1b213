"""Freezes a database, keys, configuration, exports and an agent's files, for later versions to open.

    python -m tests.frozen.freeze NAME

First make the folder NAME, with an `every-key.toml` that uses each key of the configuration. A folder that
has been frozen never changes: a new format gets a new name.
"""

import asyncio
import json
import shutil
import sys
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from relaine_bot.built_in import load_rulebook
from relaine_bot.domain.pauses import Pause
from relaine_bot.evidence import OPERATOR
from relaine_bot.evidence.export_format import Scope
from relaine_bot.evidence.faults import BrokenLink
from relaine_bot.evidence.keys import Role
from relaine_bot.gate.deciding.granting import Granting
from relaine_bot.gate.pausing import pause
from relaine_bot.installation import open_for_writing
from relaine_bot.ledger import Ledger
from relaine_bot.settings import Settings
from relaine_bot.workspace import BEN
from tests.support.databases import SqliteDatabase
from tests.support.history import click, exported, make_history
from tests.support.second_format import what_the_second_format_adds
from tests.support.signers import Signers

WARNING = "These private keys are public, and are for tests only. Never use them for an installation.\n"


async def quarantine_one(settings, proposal_id):
    # The index has no trigger to drop, so the frozen database keeps all of its own.
    SqliteDatabase(settings.database_path).rows(
        "UPDATE proposals SET status = 'approved' WHERE id = ?", proposal_id
    )
    async with open_for_writing(settings, partial(datetime.now, UTC)) as (writer, keyring):
        with suppress(BrokenLink):
            await Ledger(writer, map(keyring.signer, Role), load_rulebook(None)).get(proposal_id)


async def leave_standing(stage, target):
    """A hidden value, a grant with one call left, a pause, and an agent's key with its parcel."""
    gate = stage.gate
    hidden = await stage.call("send_mail", to="Later", password="still for tests only")
    granting = Granting(gate.ledger, gate.access, gate.clicks, stage.review)
    pressed = click(BEN, (await stage.call("write_log", path="b")).reference)
    await granting.give(pressed, (await granting.offer(pressed)).rule, calls=1, span=timedelta(hours=1))
    await pause(gate.ledger.writer, Pause("wire", None), OPERATOR)
    signers = Signers(stage.bot)
    (target / "parcel.json").write_text((await signers.through("clerk filer", {"owed": 120.0})).to_json())
    (target / "test-only-agent.key").write_bytes(signers.keys["filer"].to_file())
    return {"hidden": hidden.id}


def hashes_of(file):
    """A waiting card goes stale if its action's or its rule's hash moves."""
    rulebook = load_rulebook(file)
    actions = {name: rulebook.action(name).definition for name in rulebook.specs}
    return {"rulebook": rulebook.hash, "actions": actions, "rules": [it.hash for it in rulebook.config.rules]}


async def freeze(target, scratch, patch):
    if (target / "about.json").exists():
        sys.exit(f"{target.name} is frozen.")
    (target / "every-key.json").write_text(json.dumps(hashes_of(target / "every-key.toml"), indent=2))
    patch.chdir(scratch)
    ids = {}

    async def finale(stage):
        await what_the_second_format_adds(stage)
        ids.update(await leave_standing(stage, target))

    history = await make_history(scratch, patch, finale)
    settings = Settings(data_dir=scratch / "data", database_url=None)
    ids |= history.ids
    await quarantine_one(settings, ids["edit"])
    ids["quarantined"] = ids.pop("edit")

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
