"""`relaine doctor`, against the local workspace."""

import json
import os
from pathlib import Path

import pytest

from relaine_bot.cli.doctor import examine
from relaine_bot.settings import Settings
from relaine_bot.slack.manifest import manifest
from relaine_bot.workspace import ADA, FORMER, GUEST, Workspace
from tests.support.bot import CONFIG, Bot

RULE = '[[rules]]\naction = "*_task"\napprovers = ["@finance"]\n'


async def found(bot, status="failed", **changes):
    findings = await examine(Settings(**bot.settings | changes))
    return [f"{item.check}: {item.message}" for item in findings if item.status == status]


def assert_told(findings, *parts):
    assert len(findings) == len(parts), findings
    for finding, part in zip(findings, parts, strict=True):
        assert part in finding


async def test_a_new_set_up_passes_and_nothing_is_made_or_posted(idle_bot, ws):
    finished = await idle_bot.cli("doctor")

    assert (finished.code, finished.err) == (0, "")
    assert "Relaine is in #relaine-audit" in finished.out and "Failed: 0. Warnings: 1." in finished.out
    assert "Start it (ollama serve)" in finished.out
    assert not idle_bot.data.exists() and not any(call.method.startswith("chat.") for call in ws.calls)


async def test_it_goes_on_after_a_failure_exits_1_and_repeats_no_token(idle_bot):
    idle_bot.config.write_text(RULE + "quorom = 2")

    finished = await idle_bot.cli("doctor", "--json", slack_bot_token="xoxb-hunter2", slack_app_token=None)

    report = json.loads(finished.out)
    assert (finished.code, report["ok"]) == (1, False) and "hunter2" not in finished.out + finished.err
    assert {item["check"]: item["status"] for item in report["checks"]} == {
        **dict.fromkeys(["config", "token", "socket"], "failed"),
        **dict.fromkeys(["scopes", "views", "channels", "people"], "skipped"),
        **dict.fromkeys(["keys", "database", "listener"], "ok"),
        "model": "warning",
    }


async def test_beside_a_running_bot_it_opens_no_socket_and_writes_nothing(bot, ws):
    await bot.add_task()
    await bot.settled()
    events = bot.rows("SELECT * FROM audit_events")
    ws.faults.refuse_handshakes(1)

    passed = await found(bot, "ok", port=bot.running.port)

    assert f"database: It answers, and its audit log is whole (events: {len(events)})." in passed
    assert f"listener: Relaine is running on 127.0.0.1:{bot.running.port}, and is ready." in passed
    assert any(line.startswith("socket: Slack takes") for line in passed)
    assert ws.faults.handshakes_to_refuse == 1 and bot.rows("SELECT * FROM audit_events") == events


async def test_a_missing_scope_is_named_and_the_rest_is_still_checked(tmp_path, dead_address):
    lacking = manifest()
    lacking["oauth_config"]["scopes"]["bot"].remove("usergroups:read")
    async with Workspace(lacking) as ws:
        bot = Bot(ws, tmp_path, ollama_host=dead_address)
        assert_told(
            await found(bot), "lacks these scopes: usergroups:read. Add them", "people: Slack would not"
        )


async def test_a_missing_optional_scope_is_a_warning(tmp_path, dead_address):
    lacking = manifest()
    lacking["oauth_config"]["scopes"]["bot"].remove("im:history")
    async with Workspace(lacking) as ws:
        warnings = await found(Bot(ws, tmp_path, ollama_host=dead_address), "warning")
    unheard = "scopes: Without im:history, a direct message gets no answer"
    assert_told(warnings, unheard, "scopes: Without im:history, a card that Slack posts twice", "model:")


async def test_each_channel_group_and_user_in_the_file_is_looked_up(idle_bot, ws):
    ws.groups["finance-leads"].members.clear()
    idle_bot.config.write_text(f"""
        workspace = {{ approvals_channel = "#random", audit_channel = "C0AUDIT03" }}
        rules = [
            {{ action = "a", approvers = ["@finanse", "@finance-leads", "{GUEST}", "{FORMER}", "U0NOONE"] }},
            {{ action = "b", approvers = ["@finance", "{ADA}"], quorum = 4 }},
        ]""")

    assert_told(
        await found(idle_bot),
        "not in #random, the workspace.approvals_channel. Check its spelling, then type /invite @Relaine",
        "no user group @finanse. Did you mean @finance?",
        "@finance-leads has nobody in it",
        f"{GUEST} is a guest",
        f"{FORMER} has been deactivated",
        "U0NOONE is not in this workspace",
        "Rule 1 has quorum = 1, but its full members number 0",
        "Rule 2 has quorum = 4, but its full members number 3",
    )


async def test_rules_that_cannot_do_what_was_meant_are_warnings(idle_bot):
    idle_bot.config.write_text(
        RULE.replace("*_task", "create_tsk") + RULE + "quorum = 2\n" + RULE.replace("*_task", "update_task")
    )
    assert_told(
        await found(idle_bot, "warning"),
        "Did you mean create_task?",
        "Rule 3 never decides, because rule 2 matches first",
        "Rule 2 needs every one of its approvers",
        "model: ",
    )


async def test_every_action_with_a_missing_secret_is_named(idle_bot, dead_address):
    call = '[actions.{0}]\nurl = "' + dead_address + '"\nheaders = {{ Key = "${{{0}_KEY}}" }}\n'
    idle_bot.config.write_text(CONFIG + "".join(map(call.format, "ABC")))
    Path(".env").write_text("B_KEY=hunter2")
    Path(".env").chmod(0o644)

    assert_told(await found(idle_bot), "actions.A uses ${A_KEY}, which is not set", "${C_KEY}")
    assert "secrets: actions.B has B_KEY." in await found(idle_bot, "ok")
    assert "chmod 600 .env" in (await found(idle_bot, "warning"))[0]


async def test_keys_that_are_exposed_or_lost_fail(bot):
    await bot.add_task()
    await bot.stop()
    key = bot.data / "keys" / "review.key"

    key.chmod(0o644)
    assert_told(await found(bot), f"Run: chmod -R go-rwx {key.parent}")
    key.unlink()
    assert_told(await found(bot), "keys: The review key")
    key.parent.rename(bot.data / "elsewhere")
    assert "put them back from a backup" in (await found(bot))[-1]


async def test_a_log_that_was_cut_short_fails(bot):
    await bot.add_task()
    await bot.stop()
    await bot.tamper("DELETE FROM audit_events WHERE position > 3")
    assert_told(await found(bot), "relaine verify")


async def test_a_port_that_something_else_holds_fails(idle_bot, ws):
    assert_told(await found(idle_bot, port=int(ws.api_url.split(":")[2].split("/")[0])), "RELAINE_PORT")


async def test_http_mode_says_what_it_cannot_check(idle_bot):
    skipped = await found(idle_bot, "skipped", slack_app_token=None, slack_signing_secret="abc")
    assert "Only Slack can prove SLACK_SIGNING_SECRET" in skipped[0]


async def test_the_model_is_looked_for_in_a_real_ollama(idle_bot):
    host, name = os.environ.get("RELAINE_TEST_OLLAMA_HOST"), os.environ.get("RELAINE_TEST_MODEL")
    if not host:
        pytest.skip("needs a real Ollama: set RELAINE_TEST_OLLAMA_HOST and RELAINE_TEST_MODEL")
    assert f"model: Ollama has {name}." in await found(idle_bot, "ok", ollama_host=host, model=name)
    assert_told(await found(idle_bot, "warning", ollama_host=host, model="absent"), "Run: ollama pull absent")
