"""Scenario 24: yesterday's database is put back, and spent approvals stay spent."""

import asyncio
import shutil
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import pytest

from relaine_bot.cli.backups import back_up, restore
from relaine_bot.domain.refusals import Refused
from relaine_bot.errors import SettingsError
from relaine_bot.evidence.faults import CustodyFault
from relaine_bot.evidence.keyring import Keyring
from relaine_bot.workspace import AUDIT, BEN, CHLOE
from tests.support.bot import hold_back_tasks, labels
from tests.support.databases import SqliteDatabase
from tests.support.history import CONFIG, Stage


async def a_day_passes(bot, copy):
    """Copies while one purchase is approved, one is under way and one waits. Then they go ahead."""
    bot.config.write_text(CONFIG)
    await bot.start()
    stage = await Stage.set(bot)
    approved, executing, pending = [await stage.call("render_clip", clip=name) for name in "abc"]
    for proposal in (approved, executing):
        await stage.approve(proposal, BEN, CHLOE)
    await stage.claim(executing)
    await copy()
    await stage.approve(pending, BEN, CHLOE)
    for proposal in (approved, pending):
        await stage.run(proposal)
    await bot.stop()
    return approved, executing, pending


def as_the_operator(bot, monkeypatch):
    for name, value in bot.environment().items():
        monkeypatch.setenv(name, value)


async def test_after_a_restore_nothing_that_was_open_runs_again(idle_bot, monkeypatch, capsys, request):
    bot = idle_bot
    as_the_operator(bot, monkeypatch)
    approved, executing, pending = await a_day_passes(bot, lambda: back_up(Path("backup.db"), demo=False))
    reached = Keyring(bot.data / "keys").head_file.read().position
    if bot.database.url:
        with pytest.raises(SettingsError, match="into an empty database"):
            await restore(Path("backup.db"), demo=False)
        request.addfinalizer((stack := ExitStack()).close)
        bot.database = stack.enter_context(request.getfixturevalue("postgres").new_database())
        bot.settings["database_url"] = bot.database.url
        as_the_operator(bot, monkeypatch)

    await restore(Path("backup.db"), demo=False)

    told = capsys.readouterr().out
    assert "Later spend is missing" in told and "Tokens that now work: studio." in told
    assert ("Replicas that use the old database" in told) == bool(bot.database.url)
    await bot.restart()
    stage = await Stage.set(bot)
    assert [bot.status(item.id) for item in (approved, executing, pending)] == [
        "in_doubt",
        "in_doubt",
        "expired",
    ]
    for attempt in (stage.claim(approved), stage.claim(executing), stage.approve(pending, BEN)):
        with pytest.raises(Refused):
            await attempt
    assert [event["position"] for event in bot.events("restoration")] == [reached + 1]
    assert {row["charge"] for row in bot.rows("SELECT charge FROM purchases")} == {"reserved"}
    await stage.task('add "Life goes on"')
    [told] = await bot.ws.until(lambda: [m for m in bot.ws.messages(AUDIT) if "restored a backup" in m.text])
    assert f"to {reached} came after it, and are lost" in told.text
    assert await bot.faults() == []


@pytest.mark.sqlite
async def test_put_back_by_hand_it_runs_nothing_until_it_is_restored(idle_bot, monkeypatch):
    bot = idle_bot
    as_the_operator(bot, monkeypatch)
    approved, *_ = await a_day_passes(bot, lambda: back_up(Path("backup.db"), demo=False))

    shutil.copy("backup.db", bot.data / "relaine.db")
    await bot.restart()
    with pytest.raises(CustodyFault, match="Custody fault in the audit log"):
        await (await Stage.set(bot)).claim(approved)
    with pytest.raises(SettingsError, match="running"):
        await restore(Path("backup.db"), demo=False)
    await bot.stop()

    await restore(Path("backup.db"), demo=False)
    await bot.restart()
    assert bot.status(approved.id) == "in_doubt" and await bot.faults() == []


@pytest.mark.sqlite
async def test_an_approved_task_that_the_backup_lacks_expires_and_is_never_in_doubt(idle_bot, monkeypatch):
    bot = idle_bot
    as_the_operator(bot, monkeypatch)
    with monkeypatch.context() as stalled:
        hold_back_tasks(stalled)
        await bot.start()
        card = await bot.propose()
        await bot.ws.click(BEN, card, "Approve")
        await bot.shows(card, "Running")
        await back_up(Path("backup.db"), demo=False)
        await bot.stop()

    await restore(Path("backup.db"), demo=False)

    await bot.restart()
    assert labels(await bot.shows(card, "Expired")) == ["Propose again"]
    assert bot.tasks() == [] and await bot.faults() == []


async def test_a_backup_made_under_load_verifies(bot, monkeypatch):
    as_the_operator(bot, monkeypatch)
    stage = await Stage.set(bot)

    async def keep_writing():
        for number in count():
            await stage.call("anything", number=number)

    writing = asyncio.create_task(keep_writing())
    await bot.ws.until(lambda: bot.events("rule"))
    before = len(bot.events("rule"))
    assert await back_up(Path("backup.db"), demo=False)
    assert len(bot.events("rule")) > before
    writing.cancel()


def test_a_backup_from_before_a_rotation_and_an_earlier_restore_is_restored(settings, history, relaine):
    assert relaine("restore", history.folder / "backup.db").code == 0
    verified = relaine("verify")
    assert verified.code == 0 and f"to {history.heads['last'].position}, which were lost" in verified.out
    assert relaine("keys", "rotate").code == relaine("export", "-o", "all.jsonl").code == 0
    assert relaine("verify", "all.jsonl").code == 0


@pytest.mark.parametrize(
    "content", [None, b"", b"Not a database at all" * 100], ids=["sound", "empty", "ruined"]
)
def test_the_database_that_is_replaced_is_kept_whatever_its_state(settings, relaine, content):
    relaine("backup", "--output", "backup.db")
    for earlier in settings.data_dir.glob("replaced-*"):
        shutil.rmtree(earlier)
    if content is not None:
        settings.database_path.write_bytes(content)
    before = settings.database_path.read_bytes()

    assert relaine("restore", "backup.db").code == 0

    [kept] = settings.data_dir.glob("replaced-*/relaine.db")
    assert kept.read_bytes() == before and relaine("verify").code == 0


def test_a_backup_holds_no_key_and_never_replaces_another(settings, relaine):
    assert relaine("backup", "--output", "backup.db").code == 0
    content = Path("backup.db").read_bytes()
    assert not any(key.read_bytes().strip() in content for key in settings.keys_dir.glob("*.key"))
    assert Path("backup.db").stat().st_mode & 0o777 == 0o600
    assert relaine("backup", "--output", "backup.db").code == 2


def test_a_backup_that_does_not_verify_changes_nothing(settings, history, relaine, tmp_path):
    spoilt = history.copy_to(tmp_path / "spoilt")
    SqliteDatabase(spoilt.database_path).tamper("UPDATE payloads SET body = replace(body, 'slow', 'fast')")
    Path("notes.txt").write_text("Not a database at all" * 100)
    Path("empty.db").touch()
    before = settings.database_path.read_bytes(), (settings.keys_dir / "head.json").read_bytes()
    cases = {
        spoilt.database_path: (1, "does not verify"),
        "notes.txt": (2, "cannot be read as a backup"),
        "empty.db": (2, "is empty"),
        "missing.db": (2, "no backup"),
    }
    for file, (code, said) in cases.items():
        refused = relaine("restore", file)
        assert refused.code == code and said in refused.err
    assert (settings.database_path.read_bytes(), (settings.keys_dir / "head.json").read_bytes()) == before
