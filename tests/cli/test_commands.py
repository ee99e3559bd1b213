"""The `relaine` command, as real processes."""

import json
import subprocess
import sys

import aiohttp
import pytest

from relaine_bot.app import running
from relaine_bot.built_in import load_rulebook
from relaine_bot.errors import SettingsError
from relaine_bot.settings import Settings
from relaine_bot.slack.manifest import manifest
from relaine_bot.workspace import Workspace
from tests.support.bot import Bot, id_of


async def test_tasks_audit_and_verify_read_a_running_installation(bot):
    card = await bot.add_task("Clear\x1b[2J the screen")
    await bot.propose('add "Still waiting"')

    assert r"Clear\u{001B}[2J the screen" in (await bot.cli("tasks")).out
    [task] = json.loads((await bot.cli("tasks", "--json")).out)
    assert (task["id"], task["title"], task["status"]) == (1, "Clear\x1b[2J the screen", "open")
    events = json.loads((await bot.cli("audit", id_of(card).lower(), "--json")).out)
    assert [event["kind"] for event in events] == ["execute", "claim", "review", "propose", "request"]
    verified = await bot.cli("verify")
    assert verified.code == 0
    assert verified.out.splitlines() == [
        "Everything verifies (events: 8, proposals: 2, links: 7).",
        "Not checked:",
        "- Whether the log was rolled back together with its keys. Only a checkpoint would show that.",
    ]


async def test_verify_names_the_broken_link_with_no_private_key(bot):
    card = await bot.add_task()
    await bot.stop()
    await bot.tamper("UPDATE payloads SET body = replace(body, 'Renew', 'Steal') WHERE position = 2")
    for key in (bot.data / "keys").glob("*.key"):
        key.unlink()

    verified = await bot.cli("verify", "--json")

    [fault] = json.loads(verified.out)["faults"]
    assert (verified.code, fault["proposal_id"], fault["link"]) == (1, id_of(card), 2)


async def test_a_reading_command_creates_nothing(idle_bot):
    finished = await idle_bot.cli("tasks")
    assert finished.code == 2 and "no database" in finished.err
    assert not idle_bot.data.exists()


async def test_serve_exits_2_with_the_cause_and_without_the_token(idle_bot):
    finished = await idle_bot.cli("serve", slack_app_token="xapp-wrong-secret")
    assert finished.code == 2 and "Slack refused SLACK_APP_TOKEN (invalid_auth)" in finished.err
    assert "wrong-secret" not in finished.err + finished.out


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"slack_bot_token": None}, "SLACK_BOT_TOKEN is not set"),
        ({"slack_app_token": None}, "SLACK_APP_TOKEN is not set"),
        ({"slack_bot_token": "xapp-swapped"}, "should begin with xoxb-"),
        ({"slack_bot_token": "xoxb-wrong"}, "Slack refused SLACK_BOT_TOKEN"),
    ],
)
async def test_a_missing_or_wrong_token_stops_the_start(idle_bot, settings, cause):
    with pytest.raises(SettingsError, match=cause):
        await idle_bot.start(**settings)
    assert not idle_bot.data.exists()


async def test_an_unreachable_slack_is_not_blamed_on_the_token(idle_bot, dead_address):
    with pytest.raises(SettingsError, match="could not be reached"):
        await idle_bot.start(slack_api_url=dead_address)


async def test_a_missing_scope_stops_the_start(tmp_path, dead_address):
    lacking = manifest()
    lacking["oauth_config"]["scopes"]["bot"].remove("users:read")
    async with Workspace(lacking) as ws:
        with pytest.raises(SettingsError, match="lacks these scopes: users:read"):
            await Bot(ws, tmp_path, ollama_host=dead_address).start()


async def test_a_running_bot_answers_healthz_and_holds_its_port(bot):
    async with aiohttp.request("GET", f"http://127.0.0.1:{bot.running.port}/healthz") as reply:
        assert (reply.status, await reply.json()) == (200, {"status": "ok"})
    with pytest.raises(SettingsError, match="already running"):
        async with running(Settings(**bot.settings | {"port": bot.running.port})):
            pass


def test_help_loads_none_of_the_server():
    script = "import sys, relaine_bot.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not {"slack_bolt", "fastapi", "aiohttp", "aiosqlite", "ollama"} & set(loaded.stdout.split())


def test_files_saved_on_windows_read_the_same(tmp_path):
    (tmp_path / ".env").write_bytes('\ufeffrelaine_model = "modèle"\r\nRELAINE_PORT=9000\r\n'.encode())
    (tmp_path / "relaine.toml").write_bytes('\ufeff[workspace]\r\naudit_channel = "#sécurité"\r\n'.encode())
    assert (Settings.load().model, Settings.load().port) == ("modèle", 9000)
    assert load_rulebook(None).config.workspace.audit_channel == "#sécurité"


def test_a_bad_setting_is_named(monkeypatch):
    monkeypatch.setenv("RELAINE_REQUESTS_PER_MINUTE", "lots")
    with pytest.raises(SettingsError, match="RELAINE_REQUESTS_PER_MINUTE is not valid"):
        Settings.load()
