"""`relaine rules replay`: what another rulebook would have made of what really happened."""

import json
from datetime import timedelta

import pytest

from relaine_bot.evidence.keyring import KEY_FILES
from relaine_bot.workspace import ADA, BEN
from tests.support.agents import staged

THEN = """
[workspace]
approvals_channel = "#approvals"

[privacy]
hide = ["pin"]

[[rules]]
action = "read_*"
effect = "allow"

[[rules]]
action = "drop_*"
effect = "deny"

[[rules]]
action = "create_task"
requesters = ["@finance"]
approvers = ["@compliance"]

[[rules]]
action = "*"
approvers = ["@finance"]

[actions.render]
url = "PROVIDER/clips"
cost = "1 USD"
subject = ["clip"]

[[budgets]]
action = "render"
limit = "2 USD"
per = "month"
"""
OTHER = """
[workspace]
approvals_channel = "#approvals"

[[rules]]
action = "write_file"
when = "params.path.startsWith('tmp/')"
effect = "allow"

[[rules]]
action = "unlock"
when = "params.pin == '1234'"
effect = "deny"

[[rules]]
action = "create_task"
requesters = ["@support"]
effect = "deny"

[[rules]]
action = "write_file"
approvers = ["@finance", "@compliance"]
quorum = 2
self_approval = true
channel = "#general"

[[rules]]
action = "*"
approvers = ["@finance"]

[actions.render]
python = "trap:Render"
env = { TOKEN = "${NOT_SET_ANYWHERE}" }
cost = "1 USD"
subject = ["clip"]

[[budgets]]
action = "render"
limit = "1 USD"
per = "month"
"""


async def test_it_tells_what_would_differ_and_what_it_cannot_know_and_touches_nothing(
    idle_bot, monkeypatch, tmp_path
):
    bot, other = idle_bot, tmp_path / "other.toml"
    other.write_text(OTHER)
    (tmp_path / "trap.py").write_text(f"open({str(tmp_path / 'sprung')!r}, 'w')")
    async with staged(bot, monkeypatch, THEN) as scene:
        propose = scene.agent.propose
        read, dropped = await propose("read_file", {}), await propose("drop_table", {})
        scratch, real = [await propose("write_file", {"path": path}) for path in ("tmp/a", "b")]
        await scene.click(scratch, "Reject")
        await propose("unlock", {"pin": "1234"})
        await propose("ping", {})
        await bot.propose(user=ADA)
        await bot.propose(user=BEN)
        clips = [await propose("render", {"clip": str(n)}) for n in range(3)]
        for clip in reversed(clips):
            await scene.approved(clip)
        bot.ahead += timedelta(days=2)
        late = await propose("write_file", {})
    await bot.stop()
    for name in KEY_FILES.values():
        (bot.data / "keys" / name).unlink()
    events = bot.rows("SELECT * FROM audit_events")

    same = await bot.cli("rules", "replay", bot.config)
    assert "Replayed 12: 0 different, 12 the same, 0 not known." in same.out and same.code == 0

    told = json.loads((await bot.cli("rules", "replay", other, "--json")).out)
    rows = {row["id"]: row for row in told["proposals"]}
    effects = [
        (rows[it.id]["was"]["effect"], rows[it.id]["would"]["effect"])
        for it in (read, dropped, scratch, late)
    ]
    assert effects == [("allow", "review"), ("deny", "review"), ("review", "allow"), ("review", "deny")]
    assert rows[real.id]["differences"] == ["approvers", "quorum", "self_approval", "channel"]
    assert [it.id for it in clips if it.id in rows] == [clips[1].id]
    assert rows[clips[1].id]["would"]["budget"] == "over_budget"
    assert told["summary"]["unknown"] == {"hidden_value": 1, "groups": 2}
    assert told["summary"]["rejected_but_allowed"] == 1

    recent = await bot.cli("rules", "replay", other, "--since", f"{bot.now() - timedelta(hours=1):%FT%R}")
    assert late.id in recent.out and "the condition of rule 1 fails" in recent.out
    assert "Replayed 1: 1 different" in recent.out
    assert bot.rows("SELECT * FROM audit_events") == events and not (tmp_path / "sprung").exists()

    await bot.tamper(
        f"UPDATE payloads SET body = replace(body, 'tmp/a', 'x') WHERE proposal_id = '{scratch.id}'"
    )
    broken = await bot.cli("rules", "replay", other, "--until", f"{bot.now() - timedelta(days=1):%F}")
    assert broken.code == 1 and "not known (custody_fault)" in broken.out and late.id not in broken.out


@pytest.mark.sqlite
async def test_a_mistake_in_the_file_is_told_with_its_line(idle_bot, tmp_path):
    (other := tmp_path / "other.toml").write_text(OTHER.replace("quorum", "quorom"))
    refused = await idle_bot.cli("rules", "replay", other)
    assert refused.code == 2 and "line 23" in refused.err and not refused.out
