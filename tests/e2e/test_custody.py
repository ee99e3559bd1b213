"""Custody is never broken silently: someone edits the database, and nothing runs."""

import shutil

import pytest

from relaine_bot.errors import SettingsError
from relaine_bot.workspace import ADA, APPROVALS, AUDIT, BEN
from tests.support.bot import hold_back_tasks, id_of, labels
from tests.support.databases import REFUSED

pytestmark = pytest.mark.usefixtures("quick_polls")


@pytest.fixture
def paused_executor(monkeypatch):
    return hold_back_tasks(monkeypatch)


async def assert_quarantined(bot, card, link, *, tasks=0):
    turned = await bot.shows(card, "Custody fault")
    assert f"at link {link}" in turned.text and labels(turned) == []
    await bot.settled()
    assert len(bot.tasks()) == tasks and bot.status(id_of(card)) == "quarantined"
    [event] = [event for event in bot.events("custody_fault") if event["proposal_id"]]
    assert (event["proposal_id"], event["link_position"]) == (id_of(card), link)
    for told in (bot.ws.messages(AUDIT), bot.ws.messages(bot.ws.dm(ADA))):
        assert sum(f"{id_of(card)} at link {link}" in message.text for message in told) == 1
    assert any(f"at link {link}" in fault for fault in await bot.faults())
    return turned


def edit(table, position, old, new):
    return f"UPDATE {table} SET body = replace(body, '{old}', '{new}') WHERE position = {position}"


@pytest.mark.parametrize(
    ("script", "link"),
    [
        (edit("payloads", 1, "Renew", "Steal"), 1),
        (edit("payloads", 2, "Renew", "Steal"), 2),
        (edit("links", 1, ADA, BEN), 1),
        (edit("links", 2, "pending", "approved"), 2),
        ("UPDATE links SET body = x'ff00' WHERE position = 2", 2),
        ("UPDATE links SET signature = upper(signature) WHERE position = 2", 2),
        ("DELETE FROM payloads WHERE position = 2", 2),
        ("DELETE FROM links WHERE position = 1", 1),
        ("DELETE FROM links; DELETE FROM payloads", 1),
        ("DELETE FROM proposals", 3),
        ("UPDATE proposals SET channel = 'C0ELSEWHERE'", 3),
    ],
)
async def test_a_pending_proposal_that_was_edited_cannot_be_approved(bot, script, link):
    card = await bot.propose()
    await bot.settled()
    await bot.tamper(script)

    answer = await bot.click(BEN, card, "Approve")

    assert f"at link {link}" in answer.text
    await assert_quarantined(bot, card, link)
    assert bot.events("review") == []


@pytest.mark.parametrize(
    ("script", "link"),
    [
        (edit("payloads", 2, "Renew", "Steal"), 2),
        (edit("payloads", 3, "approve", "reject"), 3),
        (edit("links", 3, BEN, ADA), 3),
        ("DELETE FROM links WHERE position = 3", 3),
        ("INSERT INTO receipts SELECT id, 'made up' FROM proposals", 4),
    ],
)
async def test_an_approved_proposal_that_was_edited_does_not_run(paused_executor, bot, script, link):
    card = await bot.propose()
    await bot.ws.click(BEN, card, "Approve")
    await bot.shows(card, "Running")
    await bot.tamper(script)

    paused_executor()

    await assert_quarantined(bot, card, link)


async def test_a_status_set_to_approved_by_hand_runs_nothing(bot):
    card = await bot.propose()
    await bot.settled()
    await bot.tamper("UPDATE proposals SET status = 'approved'")
    assert "Last verified state: pending" in (await assert_quarantined(bot, card, 3)).text

    await bot.tamper("UPDATE proposals SET status = 'approved'")
    await bot.settled()
    assert bot.status(id_of(card)) == "quarantined" and bot.tasks() == []


async def test_a_rejection_set_to_approved_by_hand_is_put_back(bot):
    card = await bot.propose()
    await bot.ws.click(BEN, card, "Reject")
    await bot.settled()
    await bot.tamper("UPDATE proposals SET status = 'approved'")

    await bot.hears(ADA, "signed state was put back")

    assert bot.status(id_of(card)) == "rejected" and bot.tasks() == []
    assert [event["link_position"] for event in bot.events("custody_fault")] == [4]


async def test_a_rejection_turned_into_an_approval_runs_nothing(bot):
    card = await bot.propose()
    await bot.ws.click(BEN, card, "Reject")
    await bot.settled()
    await bot.tamper(
        f"""{edit("links", 3, "rejected", "approved")}; {edit("links", 3, "reject", "approve")};
            {edit("payloads", 3, "reject", "approve")}; UPDATE proposals SET status = 'approved'"""
    )
    await assert_quarantined(bot, card, 3)


def cut_after(link, status, *, events):
    return f"""
        DELETE FROM receipts; DELETE FROM tasks;
        DELETE FROM links WHERE position > {link}; DELETE FROM payloads WHERE position > {link};
        DELETE FROM audit_events WHERE {events} AND link_position > {link};
        UPDATE proposals SET status = '{status}', task_id = NULL"""


@pytest.mark.parametrize("events", [True, False], ids=["with its events", "without its events"])
@pytest.mark.parametrize("restart", [True, False], ids=["while stopped", "while running"])
async def test_deleting_a_receipt_does_not_revive_the_approval(paused_executor, bot, restart, events):
    card = await bot.propose()
    await bot.ws.click(BEN, card, "Approve")
    # The intruder even keeps the signed head from just before the effect.
    [earlier] = bot.rows("SELECT head FROM audit_head")
    paused_executor()
    await bot.shows(card, "Done")
    await bot.settled()

    if restart:
        await bot.stop()
    old_head = f"UPDATE audit_head SET head = '{earlier['head']}' WHERE {events}"
    await bot.tamper(f"{cut_after(3, 'approved', events=events)}; {old_head}")
    if restart:
        await bot.restart()

    assert "Last verified state: approved" in (await assert_quarantined(bot, card, 4)).text


@pytest.mark.parametrize("restart", [True, False], ids=["while stopped", "while running"])
async def test_deleting_the_last_row_a_rejection_fails_verification_and_nothing_runs(bot, restart):
    card = await bot.propose()
    await bot.ws.click(BEN, card, "Reject")
    await bot.settled()
    if restart:
        await bot.stop()
    await bot.tamper(cut_after(2, "pending", events=True))

    verified = await bot.cli("verify")
    assert verified.code == 1 and "at event 4: it is missing" in verified.out
    if restart:
        await bot.restart()
    assert "Custody fault" in (await bot.click(BEN, card, "Approve")).text
    await assert_quarantined(bot, card, 3)


async def test_a_broken_log_takes_no_request_and_stays_broken_across_restarts(bot):
    await bot.add_task()
    await bot.stop()
    await bot.tamper(f"UPDATE audit_events SET actor = 'person:{ADA}x' WHERE kind = 'review'")

    for _ in range(2):
        await bot.restart()
        assert "at event 4: it was changed" in (await bot.ws.command(ADA, APPROVALS, 'add "More"')).text
    await bot.ws.until(lambda: [m for m in bot.ws.messages(AUDIT) if "at event 4" in m.text])
    assert len(bot.rows("SELECT * FROM proposals")) == 1


@pytest.mark.sqlite
async def test_an_old_copy_of_the_database_halts_the_bot_until_the_right_one_is_back(bot, tmp_path):
    database = bot.data / "relaine.db"
    card = await bot.propose()
    await bot.stop()
    shutil.copy(database, tmp_path / "old.db")
    await bot.restart()
    await bot.approve(card)
    await bot.stop()
    shutil.copy(database, tmp_path / "right.db")

    shutil.copy(tmp_path / "old.db", database)
    await bot.restart()
    await bot.ws.click(BEN, card, "Approve")
    await assert_quarantined(bot, card, 3)

    await bot.stop()
    shutil.copy(tmp_path / "right.db", database)
    await bot.restart()
    await bot.add_task("After the scare")
    assert len(bot.tasks()) == 2 and await bot.faults() == []


async def test_show_draws_the_chain_up_to_where_it_breaks(bot):
    card = await bot.add_task()
    await bot.settled()
    await bot.tamper(edit("payloads", 3, "approve", "reject"))
    shown = (await bot.ask(f"show {id_of(card)}")).text
    assert "*Drafted*" in shown and "3. The chain breaks here" in shown and "*Approved*" not in shown


@pytest.mark.parametrize("table", ["audit_events", "links", "payloads", "receipts"])
async def test_the_database_refuses_to_rewrite_history(bot, table):
    await bot.add_task()
    await bot.stop()
    before = bot.rows(f"SELECT * FROM {table}")
    for sql in (
        f"UPDATE {table} SET proposal_id = 'P-OTHER'",
        f"DELETE FROM {table}",
        f"TRUNCATE {table}" if bot.database.url else f"INSERT OR REPLACE INTO {table} SELECT * FROM {table}",
    ):
        with pytest.raises(REFUSED, match="append-only"):
            bot.rows(sql)
    assert bot.rows(f"SELECT * FROM {table}") == before


async def test_links_and_events_hold_nobodys_words(bot):
    await bot.add_task("Confidential merger")
    assert "Confidential" in str(bot.rows("SELECT * FROM payloads"))
    assert "Confidential" not in str(
        [bot.rows(f"SELECT * FROM {table}") for table in ("links", "audit_events")]
    )


async def test_keys_are_private_and_are_never_made_anew(bot):
    await bot.stop()
    assert {path.stat().st_mode & 0o777 for path in (bot.data / "keys").iterdir()} == {0o600}
    assert len(list((bot.data / "keys").glob("*.key"))) == 5

    for missing in ("review.key", "head.json"):
        (bot.data / "keys" / missing).unlink()
        with pytest.raises(SettingsError, match="relaine keys recover"):
            await bot.start()
    shutil.rmtree(bot.data / "keys")
    with pytest.raises(SettingsError, match="never makes new keys"):
        await bot.start()
