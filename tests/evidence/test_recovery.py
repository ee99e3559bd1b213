"""Each loss in the keys folder has a way on, which is recorded, and which hides no forgery or truncation."""

import asyncio
import fcntl
import json
import shutil
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

from relaine_bot.domain.refusals import Refused
from relaine_bot.errors import SettingsError
from relaine_bot.evidence import keyring
from relaine_bot.evidence.keys import Role
from relaine_bot.evidence.log import checkpoint_text
from relaine_bot.workspace import AUDIT, BEN
from tests.support.bot import id_of
from tests.support.databases import SqliteDatabase
from tests.support.history import CONFIG, Stage

KEYS = [f"{role}.key" for role in Role]


def lose(settings, *names):
    for name in names:
        (settings.keys_dir / name).unlink(missing_ok=True)


def statuses(settings, history, *parts):
    rows = SqliteDatabase(settings.database_path).rows("SELECT id, status FROM proposals")
    return [{row["id"]: row["status"] for row in rows}[history.ids[part]] for part in parts]


def contents(settings):
    events = SqliteDatabase(settings.database_path).rows("SELECT hash FROM audit_events")
    return events, {path.name: path.read_bytes() for path in settings.keys_dir.iterdir()}


def cut_to(head):
    later = f"SELECT proposal_id, link_position FROM audit_events WHERE position > {head.position}"
    return f"""DELETE FROM links WHERE (proposal_id, position) IN ({later});
               DELETE FROM payloads WHERE (proposal_id, position) IN ({later});
               DELETE FROM audit_events WHERE position > {head.position};
               UPDATE audit_head SET head = '{head.model_dump_json()}'"""


def test_each_file_that_is_lost_or_damaged_names_the_way_on(settings, relaine):
    for name in (*KEYS, "head.json", "trusted.json"):
        path = settings.keys_dir / name
        sound = path.read_bytes()
        for content in (None, b"", b"\xff\x00", b"ab" * 32):
            path.unlink(missing_ok=True) if content is None else path.write_bytes(content)
            refused = relaine("keys", "rotate")
            assert refused.code == 2 and name in refused.err and "relaine keys recover" in refused.err
        path.write_bytes(sound)
    needless = relaine("keys", "recover")
    assert needless.code == 2 and "Nothing in" in needless.err


@pytest.mark.parametrize("lost", [["review.key"], sorted(KEYS)], ids=["one", "all"])
def test_after_a_lost_key_work_goes_on_and_auditors_need_a_new_trust_file(settings, history, relaine, lost):
    Path("old.json").write_text(relaine("keys", "show").out)
    relaine("export", "-o", "before.jsonl")
    lose(settings, *lost)

    recovered = relaine("keys", "recover")

    assert recovered.code == 0 and "to auditors" in recovered.out
    assert statuses(settings, history, "approved", "open") == ["approved", "pending"]
    Path("new.json").write_text(relaine("keys", "show").out)
    assert relaine("keys", "rotate").code == relaine("export", "-o", "after.jsonl").code == 0
    assert relaine("verify", "before.jsonl", "--trust", "new.json").code == 0
    report = json.loads(relaine("verify", "after.jsonl", "--trust", "new.json", "--json").out)
    assert report["ok"] and report["recovered"] == [history.heads["last"].position + 1]
    assert any("could not vouch" in sentence and "review" in sentence for sentence in report["unchecked"])
    # Or whoever stole four keys, or none, could appoint all five.
    for checked in (["after.jsonl"], []):
        doubted = relaine("verify", *checked, "--trust", "old.json")
        assert doubted.code == 1 and "cannot confirm" in doubted.out and "relaine keys show" in doubted.out


def test_a_lost_head_stops_what_is_open_and_every_check_says_what_is_unproven(settings, history, relaine):
    Path("old.json").write_text(relaine("keys", "show").out)
    lose(settings, "head.json")
    assert "--checkpoint" in relaine("keys", "recover").err
    # Kept out of sight until the recovery is over, it could run a second time.
    hidden = f"WHERE id = '{history.ids['approved']}'"
    SqliteDatabase(settings.database_path).tamper(f"UPDATE proposals SET status = 'failed' {hidden}")

    recovered = relaine("keys", "recover", "--checkpoint", checkpoint_text(history.heads["early"]))

    assert recovered.code == 0 and "Tokens that now work: studio" in recovered.out
    assert statuses(settings, history, "approved", "open") == ["quarantined", "expired"]
    events = SqliteDatabase(settings.database_path).rows("SELECT * FROM audit_events WHERE kind = 'recovery'")
    [(at, position)] = [(event["at"], event["position"]) for event in events]
    assert relaine("acknowledge", history.ids["approved"]).code == 0
    for period in ([], ["--until", at]):
        relaine("export", *period, "-o", "log.jsonl")
        verified = relaine("verify", "log.jsonl", "--trust", "old.json")
        assert (
            verified.code in (0, 3) and f"Whether more had happened before event {position}" in verified.out
        )


def test_a_log_that_was_cut_or_added_to_is_refused_by_any_witness(history, relaine, tmp_path, monkeypatch):
    last = history.heads["last"]
    forged = f"""INSERT INTO audit_events (position, previous, at, kind, actor, hash)
                 VALUES ({last.position + 1}, '{last.hash}', '', 'token', 'system:operator', 'ab')"""
    settings = history.copy_to(tmp_path)
    assert relaine("agent", "revoke", "studio").code == 0
    later = ["--checkpoint", checkpoint_text(keyring.Keyring(settings.keys_dir).head_file.read())]
    cases = {
        "head": (cut_to(last), [*KEYS, "summary"], []),
        "summary": (cut_to(last), ["head.json"], ["--no-checkpoint"]),
        "checkpoint": (cut_to(last), ["head.json", "summary", *KEYS], later),
        "rotation": (cut_to(history.heads["early"]), ["head.json", "summary"], ["--no-checkpoint"]),
        "signature": (f"{cut_to(last)}; {forged}", ["head.json", "summary", *KEYS], ["--no-checkpoint"]),
    }
    for witness, (script, lost, options) in cases.items():
        copy = settings.model_copy(
            update={"data_dir": shutil.copytree(settings.data_dir, tmp_path / witness)}
        )
        monkeypatch.setenv("RELAINE_DATA_DIR", str(copy.data_dir))
        SqliteDatabase(copy.database_path).tamper(script)
        lose(copy, *lost)
        before = contents(copy)
        refused = relaine("keys", "recover", *options)
        assert refused.code == 1 and "--backup FILE" in refused.err, witness
        assert contents(copy) == before


@pytest.mark.parametrize("since", [("keys", "rotate"), ("agent", "revoke", "studio")])
def test_a_head_from_a_backup_counts_as_lost_once_the_log_is_known_to_have_passed_it(
    settings, relaine, since
):
    shutil.copytree(settings.keys_dir, "saved")
    relaine(*since)
    Path("latest.json").write_text(relaine("keys", "show").out)
    checkpoint = checkpoint_text(keyring.Keyring(settings.keys_dir).head_file.read())
    shutil.rmtree(settings.keys_dir)
    shutil.copytree("saved", settings.keys_dir)
    witness = ["--no-checkpoint"] if "rotate" in since else ["--checkpoint", checkpoint]

    recovered = relaine("keys", "recover", "--trust", "latest.json", *witness)

    assert recovered.code == 0 and "head.json was lost" in recovered.out and relaine("verify").code == 0


def test_a_forged_link_is_still_one_after_a_recovery(settings, history, relaine):
    SqliteDatabase(settings.database_path).tamper("UPDATE payloads SET body = replace(body, 'Press', 'Bank')")
    lose(settings, *KEYS)
    assert relaine("keys", "recover").code == 0
    verified = relaine("verify")
    assert verified.code == 1 and history.ids["rejected"] in verified.out


def test_the_keys_that_the_operator_gives_are_not_overruled_by_a_strangers_in_the_folder(settings, relaine):
    Path("mine.json").write_text(relaine("keys", "show").out)
    # Anyone who can replace the folder can do this much with no key of ours.
    lose(settings, *KEYS)
    relaine("keys", "recover")
    lose(settings, "review.key")
    before = contents(settings)

    refused = relaine("keys", "recover", "--trust", "mine.json")

    assert refused.code == 2 and "cannot confirm" in refused.err and contents(settings) == before


def test_the_public_keys_come_from_a_copy_or_the_private_ones_and_are_never_guessed(
    settings, history, relaine, monkeypatch
):
    Path("latest.json").write_text(relaine("keys", "show").out)
    Path("first.json").write_text(history.first_trust.model_dump_json())
    lose(settings, "trusted.json")
    for options in ([], ["--trust", "first.json", "--no-checkpoint"]):
        refused = relaine("keys", "recover", *options)
        assert refused.code == 1 and "ever rotated" in refused.err
    shutil.rmtree(settings.keys_dir)
    assert "new installation" in relaine("keys", "recover").err
    assert relaine("keys", "recover", "--trust", "latest.json", "--no-checkpoint").code == 0
    assert relaine("verify").code == 0

    monkeypatch.setenv("RELAINE_DATA_DIR", "never-rotated")
    relaine("agent", "add", "studio")
    Path("never-rotated/keys/trusted.json").rename("kept.json")
    assert relaine("keys", "recover").code == relaine("verify", "--trust", "kept.json").code == 0


@pytest.mark.parametrize("step", ["write_keys_folder", "install"])
def test_a_recovery_that_is_interrupted_is_recorded_once(settings, relaine, monkeypatch, step):
    write = keyring.write_keys_folder

    def fail(*arguments):
        if step == "write_keys_folder":
            write(*arguments)
        raise OSError(28, "No space left on device")

    lose(settings, "audit.key")
    with monkeypatch.context() as full:
        home = "cli.recovering" if step == "install" else "evidence.keyring"
        full.setattr(f"relaine_bot.{home}.{step}", fail)
        assert "can be run again" in relaine("keys", "recover").err
    assert "relaine keys recover" in relaine("verify").err

    assert relaine("keys", "recover").code == 0

    report = json.loads(relaine("verify", "--json").out)
    assert report["ok"] and len(report["recovered"]) == 1 and len(list(settings.keys_dir.iterdir())) == 7


async def test_with_the_machine_lost_a_backup_and_the_public_keys_lead_on(idle_bot, request):
    bot = idle_bot
    bot.config.write_text(CONFIG)
    await bot.start()
    stage = await Stage.set(bot)
    spent = await stage.call("send_mail", to="Once")
    await stage.approve(spent, BEN)
    await bot.cli("backup", "--output", Path("backup.db").resolve())
    await stage.run(spent)
    await bot.stop()
    head = keyring.Keyring(bot.data / "keys").head_file.read()
    shutil.copy(bot.data / "keys" / "trusted.json", "trust.json")
    shutil.rmtree(bot.data)
    if bot.database.url:
        request.addfinalizer((stack := ExitStack()).close)
        bot.database = stack.enter_context(request.getfixturevalue("postgres").new_database())
        bot.settings["database_url"] = bot.database.url

    options = ["--backup", "backup.db", "--trust", "trust.json", "--checkpoint", checkpoint_text(head)]
    recovered = await bot.cli("keys", "recover", *options)

    assert recovered.code == 0 and f"to {head.position} came after the backup" in recovered.out
    await bot.restart()
    stage = await Stage.set(bot)
    with pytest.raises(Refused):
        await stage.claim(spent)
    await stage.task('add "Life goes on"')
    await bot.settled()
    told = "\n".join(message.text for message in bot.ws.messages(AUDIT))
    assert "restored a backup" in told and "cut from the log's end" in told and "could not vouch" in told
    assert bot.status(spent.id) == "in_doubt" and await bot.faults() == []


async def test_a_card_that_waited_through_the_loss_of_a_key_can_be_approved(bot):
    card = await bot.propose()
    await bot.stop()
    (bot.data / "keys" / "review.key").unlink()
    with pytest.raises(SettingsError, match="relaine keys recover"):
        await bot.restart()

    assert (await bot.cli("keys", "recover")).code == 0

    await bot.restart()
    await bot.approve(card)
    await bot.ws.until(lambda: [m for m in bot.ws.messages(AUDIT) if "Lost or damaged: review.key" in m.text])
    assert bot.status(id_of(card)) == "succeeded" and await bot.faults() == []


@pytest.mark.sqlite
async def test_whoever_locks_the_head_holds_up_writes_and_nothing_else(bot):
    card = await bot.propose()
    await bot.settled()
    with (bot.data / "keys" / "head.json").open() as head:
        fcntl.flock(head, fcntl.LOCK_EX)
        # If the event loop stood still, only this would ever let go.
        release = threading.Timer(10, fcntl.flock, (head, fcntl.LOCK_UN))
        release.start()
        writing = asyncio.create_task(bot.running.gate.tokens.add("late"))
        assert id_of(card) in (await bot.ask("pending")).text
        is_waiting = release.is_alive() and not writing.done()
        release.cancel()
    assert is_waiting and await writing
    await bot.approve(card)


def test_a_command_gives_up_on_a_locked_head_and_does_not_take_it_for_lost(settings, relaine, monkeypatch):
    monkeypatch.setattr(keyring.time, "sleep", lambda _: None)
    with (settings.keys_dir / "head.json").open() as head:
        fcntl.flock(head, fcntl.LOCK_EX)
        assert "locked by another program" in relaine("verify").err
        assert relaine("keys", "recover", "--no-checkpoint").code == 1
    assert json.loads(relaine("verify", "--json").out)["recovered"] == []
