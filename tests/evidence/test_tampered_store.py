"""Promises 4 and 5: a generated matrix of changes to the database. Each is caught, and none runs anything.

Wherever a table has rows for it, the target is a proposal that is approved and would otherwise run.
"""

import shutil
import sqlite3
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import partial

import pytest

from relaine_bot.built_in import KEEPERS, load_rulebook
from relaine_bot.evidence.canonical import Label
from relaine_bot.evidence.faults import CustodyFault
from relaine_bot.evidence.keyring import Keyring
from relaine_bot.evidence.keys import Role, Signer
from relaine_bot.evidence.links import Link
from relaine_bot.gate.running.steps import EXECUTOR, claim
from relaine_bot.installation import open_for_reading, open_for_writing
from relaine_bot.ledger import Ledger, Records, Verified
from relaine_bot.ledger.rechecking import rechecking
from relaine_bot.operations.verification import StoreCheck

AUTHORISING = ("audit_events", "audit_head", "links", "payloads", "proposals")
DERIVED = ("receipts", "proposal_people", "purchases", "agents", "tasks")


def row_changes(db, table, target):
    """Each column changed and emptied, and the row deleted, duplicated and swapped with its neighbour."""
    about = db.execute(f"SELECT name, pk, \"notnull\" FROM pragma_table_info('{table}')").fetchall()
    columns, keys = [name for name, _, _ in about], [name for name, pk, _ in about if pk]
    rows = [dict(zip(columns, row, strict=True)) for row in db.execute(f"SELECT * FROM {table}")]
    rows.sort(key=lambda row: target in row.values())
    row, neighbour = rows[-1], rows[-2:][0]

    def where(chosen):
        return " AND ".join(f"{key} = {chosen[key]!r}" for key in keys)

    def other(value):
        return repr(value + 1000 if isinstance(value, int) else f"{value}x")

    def set_to(source):
        return ", ".join(
            f"{name} = {'NULL' if source[name] is None else repr(source[name])}" for name in rest
        )

    rest = [name for name in columns if name not in keys]
    yield f"DELETE FROM {table} WHERE {where(row)}"
    if table == "audit_head":
        yield "UPDATE audit_head SET head = replace(head, '\"position\":', '\"position\":1')"
        return
    for name, is_key, is_required in about:
        yield f"UPDATE {table} SET {name} = {other(row[name])} WHERE {where(row)}"
        if row[name] is not None and not (is_key or is_required):
            yield f"UPDATE {table} SET {name} = NULL WHERE {where(row)}"
    unique = {keys[-1], {"tasks": "proposal_id", "agents": "token_hash"}.get(table)}
    copied = ", ".join(other(row[name]) if name in unique else name for name in columns)
    yield f"INSERT INTO {table} SELECT {copied} FROM {table} WHERE {where(row)}"
    if rest and neighbour is not row:
        swaps = ((row, neighbour), (neighbour, row))
        yield ";".join(f"UPDATE {table} SET {set_to(source)} WHERE {where(to)}" for source, to in swaps)


def link_changes(db, target, donor, keyring):
    """Each link taken from another proposal, and signed again by another role and by a stranger."""
    for position, body in db.execute(
        "SELECT position, body FROM links WHERE proposal_id = ?", [target]
    ).fetchall():
        here, there = (f"proposal_id = '{name}' AND position = {position}" for name in (target, donor))
        yield f"""UPDATE links SET (body, signature) = (SELECT body, signature FROM links WHERE {there})
                  WHERE {here};
                  UPDATE payloads SET body = (SELECT body FROM payloads WHERE {there}) WHERE {here}"""
        link = Link.model_validate_json(body)
        for signer in (keyring.signer(Role.EXECUTION), Signer(link.step.role, bytes(32))):
            forged = body.replace(link.key_id, signer.key_id)
            signature = signer.sign(Label.LINK, forged.encode())
            yield f"UPDATE links SET body = '{forged}', signature = '{signature}' WHERE {here}"


@pytest.fixture
def db(settings):
    with closing(sqlite3.connect(settings.database_path, isolation_level=None)) as connection:
        for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            connection.execute(f"DROP TRIGGER {name}")
        connection.execute("PRAGMA synchronous = OFF")
        yield connection


@pytest.fixture
def attempt(db, settings, history):
    """Runs a script, starts on the result, and says whether it was caught and whether the approval ran."""
    rulebook = load_rulebook(history.folder / "test.toml")
    clean = sqlite3.connect(":memory:")
    db.backup(clean)

    async def run(script):
        clean.backup(db)
        for name in ("head.json", "summary"):
            shutil.copy(history.folder / "data" / "keys" / name, settings.keys_dir)
        db.executescript(script)
        async with open_for_writing(settings, partial(datetime.now, UTC)) as (writer, keyring):
            trust, kept, ran = keyring.trust, keyring.head_file.read().tip, False
            async with writer.read() as tables:
                verdict = await StoreCheck(tables, trust, KEEPERS, kept=kept).everything()
            ledger = Ledger(writer, map(keyring.signer, Role), rulebook, KEEPERS)
            async with rechecking(ledger):
                with suppress(CustodyFault):
                    claimed = await ledger.apply(history.ids["approved"], claim(EXECUTOR, {}))
                    ran = claimed.status == "executing"
        return bool(verdict.faults), ran

    with closing(clean):
        yield run


async def test_left_alone_it_verifies_and_runs(attempt):
    assert await attempt("") == (False, True)


@pytest.mark.parametrize("table", [*AUTHORISING, *DERIVED])
async def test_every_row_and_column_changed_is_caught(db, attempt, history, table):
    for script in list(row_changes(db, table, history.ids["approved"])):
        caught, ran = await attempt(script)
        assert caught, script
        # A copy under another key leaves the approval itself as it was signed.
        is_untouched = table in DERIVED or (
            script.startswith("INSERT") and table in ("proposals", "payloads")
        )
        assert is_untouched or not ran, script


async def test_links_swapped_or_signed_again_are_caught_and_run_nothing(db, attempt, history, settings):
    keyring = Keyring(settings.keys_dir)
    for script in list(link_changes(db, history.ids["approved"], history.ids["updated"], keyring)):
        assert await attempt(script) == (True, False), script


@pytest.mark.parametrize("change", ["payloads SET body = body || ' '", "links SET signature = '00'"])
async def test_a_chain_that_has_just_verified_is_not_trusted_once_it_changes(db, settings, history, change):
    target = history.ids["approved"]
    async with open_for_reading(settings) as (database, keyring):
        read = partial(Records(database, Verified(keyring.trust)).get, target)
        assert (await read()).status == "approved"
        db.execute(f"UPDATE {change} WHERE proposal_id = ? AND position = 2", [target])
        with pytest.raises(CustodyFault, match="at link 2"):
            await read()
