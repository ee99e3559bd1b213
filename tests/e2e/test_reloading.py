"""A changed file is taken up while the bot runs, whole or not at all."""

import asyncio
import signal

import aiohttp
import pytest

from relaine_bot.workspace import ADA, APPROVALS, AUDIT
from tests.support.agents import staged
from tests.support.bot import Bot
from tests.support.forms import next_view, opened, submitted

RULES = """
[workspace]
approvals_channel = "#approvals"
audit_channel = "#relaine-audit"

[[rules]]
action = "read_file"
effect = "allow"

# Nothing is ever dropped.
[[rules]]
action = "drop_table"
effect = "deny"

[[rules]]
action = "*_table"
effect = "allow"
"""
NO_READING = RULES.replace('"read_file"\neffect = "allow"', '"read_file"\neffect = "deny"')

ANNOUNCE = """
[[rules]]
action = "announce"
approvers = ["@finance"]

[actions.announce]
description = "Make an announcement"
url = "PROVIDER/announcements"
params = { type = "object", required = ["text"], properties = { text = { type = "string" } } }
"""


@pytest.fixture
async def scene(idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch, RULES) as scene:
        await idle_bot.settled()
        yield scene


async def rules_of(port):
    """Whatever has become of the file, the bot is ready."""
    async with aiohttp.request("GET", f"http://127.0.0.1:{port}/readyz") as reply:
        assert reply.status == 200
        return (await reply.json())["rules"]


async def until_rules(state, *bots):
    async with asyncio.timeout(10):
        while {await rules_of(bot.running.port) for bot in bots} != {state}:
            await asyncio.sleep(0.05)


async def rulings(scene):
    """What the rules in force make of three calls. None is left open, for a later one to join."""
    calls = [await scene.agent.propose(action) for action in ("read_file", "drop_table", "list_table")]
    for call in calls:
        if call.status == "approved":
            await scene.agent.withdraw(call)
    return [call.status for call in calls]


def announcements(ws, words):
    return [message.text for message in ws.messages(AUDIT) if words in message.text]


async def announced(ws, words, act):
    """Does `act`, and returns the next message with these words in the audit channel."""
    before = len(announcements(ws, words))
    await act()
    return (await ws.until(lambda: announcements(ws, words)[before:], timeout=10))[0]


async def test_a_serving_process_takes_up_a_change_by_itself_and_on_sighup(scene):
    bot, ws, port = scene.bot, scene.ws, scene.bot.running.port
    bot.settings["port"] = port
    await bot.stop()
    await ws.until(lambda: not ws.connections)
    process = await bot.serve()
    async with asyncio.timeout(60):
        while b'"started"' not in await process.stderr.readline():
            assert not process.stderr.at_eof()

    async def change():
        bot.config.write_text(NO_READING)

    async def change_back_and_signal():
        bot.config.write_text(RULES)
        process.send_signal(signal.SIGHUP)

    await announced(ws, "rules have changed", change)
    assert await rulings(scene) == ["denied", "denied", "approved"]
    await announced(ws, "rules have changed", change_back_and_signal)
    assert await rulings(scene) == ["approved", "denied", "approved"]

    assert await rules_of(port) == "ok"
    process.terminate()
    await process.communicate()
    assert process.returncode == 0


async def test_a_new_action_can_be_used_at_once_from_a_form_and_by_an_agent(scene):
    bot = scene.bot
    bot.config.write_text(RULES + ANNOUNCE.replace("PROVIDER", scene.provider.url))
    await bot.reload()

    first = await next_view(bot, ADA, scene.ws.command(ADA, APPROVALS, ""))
    form = await opened(bot, ADA, first, "Make an announcement")
    await bot.approve(await submitted(bot, ADA, form, {"text": "From a form"}))
    await scene.approved(await scene.agent.propose("announce", {"text": "From an agent"}))

    assert [body for *_, body in scene.provider.bills] == [{"text": "From a form"}, {"text": "From an agent"}]


async def test_a_change_is_announced_by_what_it_changed_and_a_comment_is_no_change(scene):
    bot, ws = scene.bot, scene.ws
    bot.config.write_text(NO_READING)

    told = await announced(ws, "rules have changed", bot.reload)

    assert "read_file" in told and "drop_table" not in told
    assert await rules_of(bot.running.port) == "ok"
    assert await rulings(scene) == ["denied", "denied", "approved"]
    await bot.settled()
    before = scene.count("audit_events"), ws.messages(AUDIT)

    bot.config.write_text("# Agreed on Monday.\n" + NO_READING.replace("ever dropped", "dropped, ever"))
    await bot.reload()
    await bot.settled()

    assert (scene.count("audit_events"), ws.messages(AUDIT)) == before


SPOILED = {
    "a mistake": lambda file: file.write_text(NO_READING + "quorom = 2\n"),
    "emptied": lambda file: file.write_text(""),
    "deleted": lambda file: file.unlink(),
    # What is left is valid, as when a disk fills up in the middle of a comment.
    "cut off": lambda file: file.write_text(RULES[: RULES.index("ever dropped")]),
}


async def test_a_spoiled_file_leaves_the_old_rules_in_force_and_is_reported_with_its_cause(scene):
    bot, ws, told = scene.bot, scene.ws, {}
    for how, spoil in SPOILED.items():
        spoil(bot.config)

        told[how] = await announced(ws, "not taken up", bot.reload)

        assert await rules_of(bot.running.port) == "refused", how
        assert await rulings(scene) == ["approved", "denied", "approved"], how
        bot.config.write_text(RULES)
        await bot.reload()
        assert await rules_of(bot.running.port) == "ok", how

    await bot.settled()
    assert "quorom" in told["a mistake"] and len(set(told.values())) == len(SPOILED)
    assert announcements(ws, "not taken up") == list(told.values())
    assert announcements(ws, "sound again")


async def test_replicas_with_different_files_say_so_until_they_agree(scene, database, tmp_path):
    bot, folder = scene.bot, tmp_path / "other"
    folder.mkdir()
    other = Bot(scene.ws, folder, database, data_dir=bot.data, ollama_host=bot.settings["ollama_host"])
    other.config.write_text(NO_READING)
    try:
        await other.start()

        await until_rules("differ", bot, other)
        assert "different rules" in (await bot.cli("doctor")).out

        bot.config.write_text("# The same rules, in other words.\n" + NO_READING)
        await bot.reload()
        await until_rules("ok", bot, other)
    finally:
        await other.stop()
