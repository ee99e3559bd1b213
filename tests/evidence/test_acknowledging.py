"""A fault that was looked into exits 3, here and offline. Anything else still exits 1."""

import json

import pytest

from relaine_bot.evidence import Event
from relaine_bot.workspace import AUDIT, BEN, DEV
from tests.support.bot import id_of
from tests.support.databases import SqliteDatabase


def spoil(proposal_id, position):
    return f"UPDATE payloads SET body = '{{}}' WHERE proposal_id = '{proposal_id}' AND position = {position}"


def codes(relaine):
    relaine("export", "-o", "all.jsonl")
    return relaine("verify").code, relaine("verify", "all.jsonl").code


def test_a_new_fault_is_told_from_an_acknowledged_one(settings, history, relaine):
    tamper, ids = SqliteDatabase(settings.database_path).tamper, history.ids
    tamper(spoil(ids["updated"], 3))
    found = relaine("verify")
    assert found.code == 1 and "relaine acknowledge ID" in found.out

    assert relaine("acknowledge", ids["updated"], ids["bought"]).code == 2
    assert codes(relaine) == (1, 1)
    assert relaine("acknowledge", ids["updated"].lower()).code == 0

    assert codes(relaine) == (3, 3)
    assert relaine("export", ids["updated"], "-o", "one.html").code == 3
    report = json.loads(relaine("verify", "--json").out)
    [fault] = report["faults"]
    assert (
        not report["ok"] and f"event {fault['acknowledged_at']}" in relaine("acknowledge", ids["updated"]).out
    )
    tamper(spoil(ids["bought"], 2))
    assert codes(relaine) == (1, 1)
    assert relaine("acknowledge", ids["bought"]).code == 0 and codes(relaine) == (3, 3)
    tamper(spoil(ids["updated"], 1))
    assert codes(relaine) == (1, 1)


def test_a_row_that_can_be_mended_needs_no_bot_and_leaves_no_fault(settings, relaine):
    SqliteDatabase(settings.database_path).tamper("UPDATE tasks SET title = 'Changed'")
    assert "relaine acknowledge" in relaine("verify").out
    assert "Nothing is left" in relaine("acknowledge").out and relaine("verify").code == 0


def test_a_lost_rulebook_spoils_every_backup_until_it_is_acknowledged(settings, relaine):
    kept = SqliteDatabase(settings.database_path).rows("SELECT hash FROM rulebooks")
    SqliteDatabase(settings.database_path).tamper("DELETE FROM rulebooks")
    assert relaine("backup", "-o", "refused.db").code == 1
    faults = json.loads(relaine("verify", "--json").out)["faults"]
    assert len(faults) == len(kept)

    assert relaine("acknowledge", *(fault["event"] for fault in faults)).code == 0

    assert relaine("backup", "-o", "backup.db").code == relaine("restore", "backup.db").code == 0
    assert codes(relaine) == (3, 3)


def test_an_acknowledgement_written_around_relaine_counts_for_nothing(settings, history, relaine):
    database, spoilt = SqliteDatabase(settings.database_path), history.ids["bought"]
    database.tamper(spoil(spoilt, 2))
    assert f"Not acknowledged: {spoilt}." in relaine("acknowledge").out
    [last] = database.rows("SELECT * FROM audit_events ORDER BY position DESC LIMIT 1")
    forged = last | {"position": last["position"] + 1, "previous": last["hash"], "kind": "acknowledgement"}
    forged["hash"] = Event(*(forged[name] for name in Event._fields)).digest()
    database.rows(f"INSERT INTO audit_events VALUES ({', '.join('?' * len(forged))})", *forged.values())

    verified = relaine("verify")

    assert verified.code == 1 and spoilt in verified.out and "Acknowledged" not in verified.out
    refused = relaine("acknowledge", spoilt)
    assert refused.code == 1 and "relaine restore" in refused.err


async def test_what_the_bot_quarantined_is_news_until_the_operator_says_otherwise(bot):
    card = await bot.propose()
    await bot.settled()
    await bot.tamper(spoil(id_of(card), 2))
    await bot.click(BEN, card, "Approve")
    assert bot.status(id_of(card)) == "quarantined" and (await bot.cli("verify")).code == 1

    assert (await bot.cli("acknowledge", id_of(card))).code == 0

    [told] = await bot.ws.until(lambda: [m for m in bot.ws.messages(AUDIT) if "acknowledged" in m.text])
    assert id_of(card) in told.text and (await bot.cli("verify", "--checkpoint", told.text)).code == 3
    assert "acknowledged" in (await bot.ask(f"audit {id_of(card)}", DEV)).text
    assert "No fault is new" in (await bot.ask("verify", DEV)).text


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE agents SET record = 'x' WHERE name = 'clerk'",
        """UPDATE agents SET record = replace(record, '"clerk"', '"other"')""",
        """UPDATE agents SET record = replace(record, '"revoked_at":null', '"revoked_at":"x"')
           WHERE name = 'clerk'""",
        "DELETE FROM agents WHERE name = 'clerk'",
    ],
    ids=["unreadable", "misfiled", "revoked unsigned", "missing"],
)
def test_revoking_an_agent_ends_any_fault_in_its_row(settings, relaine, damage):
    assert relaine("agent", "add", "clerk").code == 0
    SqliteDatabase(settings.database_path).tamper(damage)
    assert "agent revoke" in relaine("verify").out and relaine("agent", "list").code == 0

    assert relaine("agent", "revoke", "clerk").code == 0

    assert relaine("verify").code == relaine("agent", "add", "clerk").code == 0
