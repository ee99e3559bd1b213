"""Checkpoints in the audit channel, and a proposal's evidence as a file."""

from datetime import timedelta

from relaine_bot.evidence.walk import LogWalk
from relaine_bot.workspace import ADA, AUDIT, DEV
from tests.support.bot import id_of, labels


async def test_the_head_is_posted_hourly_when_it_has_moved_and_daily_regardless(bot):
    async def posted_by(hours):
        bot.ahead = timedelta(hours=hours)
        await bot.restart()
        await bot.ws.until(
            lambda: not bot.rows("SELECT 1 FROM timers WHERE due_at < ?", bot.now().isoformat())
        )
        await bot.settled()
        return len(bot.ws.messages(AUDIT))

    await bot.add_task()
    assert [await posted_by(hours) for hours in (0.9, 1.1, 2.2, 25, 25.2)] == [0, 1, 1, 1, 2]
    assert (await bot.cli("verify", "--checkpoint", bot.ws.messages(AUDIT)[0].text)).code == 0


async def test_only_an_auditors_check_replays_the_log_and_a_members_still_finds_faults(bot, monkeypatch):
    older, newer = [id_of(await bot.add_task(title)) for title in ("Older", "Newer")]
    await bot.settled()
    taken, take = [], LogWalk.take
    monkeypatch.setattr(LogWalk, "take", lambda *given, **named: taken.append(take(*given, **named)))

    for lookup in ("verify", f"verify {older}"):
        assert "erifies" in (await bot.ask(lookup, ADA)).text
    assert len(taken) == 2
    await bot.ask("verify", DEV)
    assert len(taken) == 2 + len(bot.rows("SELECT 1 FROM audit_events"))

    monkeypatch.setattr("relaine_bot.operations.spot_check.NEWEST_CHECKED", 1)
    await bot.tamper("UPDATE payloads SET body = '{}' WHERE position = 3")
    found = (await bot.ask("verify", ADA)).text
    await bot.settled()
    assert newer in found and older not in found and "Not checked: The log before" in found
    assert "Custody fault" in (await bot.ask(f"verify {older}", ADA)).text
    await bot.settled()
    await bot.tamper("DELETE FROM audit_events WHERE position = (SELECT MAX(position) FROM audit_events)")
    assert "audit log at event" in (await bot.ask("verify", ADA)).text


async def test_an_auditor_gets_a_file_that_verifies_offline_and_nobody_else_does(bot, tmp_path):
    proposal_id = id_of(await bot.add_task())
    assert labels(await bot.ask(f"show {proposal_id}", ADA)) == []
    assert "Only the auditors" in (await bot.ask(f"export {proposal_id}", ADA)).text
    assert bot.refusals() == ["not_an_auditor"] and not bot.ws.files

    await bot.ws.click(DEV, await bot.ask(f"show {proposal_id}", DEV), "Send me the evidence")
    await bot.hears(DEV, "is in your messages")
    lines, page = bot.ws.files.values()
    assert lines.channel == page.channel == bot.ws.dm(DEV) and b"Ada Example" in page.content
    (tmp_path / lines.name).write_bytes(lines.content)
    (tmp_path / "keys.json").write_text((await bot.cli("keys", "show")).out)
    assert (await bot.cli("verify", lines.name, "--trust", "keys.json", data_dir="nowhere")).code == 0

    bot.ws.faults.fail("files.getUploadURLExternal", error="file_uploads_disabled")
    await bot.ask(f"export {proposal_id}", DEV)
    await bot.hears(DEV, "file_uploads_disabled")
