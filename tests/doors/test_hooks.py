"""`relaine hook`, on the payloads that each program documents."""

import asyncio
import json
import os
import shlex
import signal
import socket
import subprocess
import sys
from copy import deepcopy
from datetime import timedelta
from functools import partial
from itertools import count
from pathlib import Path

import pytest

from relaine_bot.cli.hook import line
from relaine_bot.cli.hook.envelope import is_plainly_allowed
from relaine_bot.client import wire
from relaine_bot.client.envelope import check_envelope
from relaine_bot.evidence import CustodyFault, Role, Signer, Trust
from relaine_bot.workspace import ADA, APPROVALS
from tests.doors.contract import DoorContract, readme_line
from tests.support.command import relaine  # noqa: F401
from tests.support.deciding import edit_and_approve

pytestmark = pytest.mark.sqlite

CONFIG = """
[workspace]
approvals_channel = "#approvals"

[[rules]]
action = "*.read*"
effect = "allow"

[[rules]]
action = "claude.WebFetch"
effect = "deny"

[[rules]]
action = "*"
approvers = ["@finance"]
expires_after = "1h"

[privacy]
hide = ["password"]
"""
SCRIPT = Path(sys.executable).with_name("relaine")
SHELL_TOOL = {"claude": "Bash", "codex": "Bash", "gemini": "run_shell_command"}
OWN_FIELDS = {
    "claude": {"permission_mode": "default"},
    "codex": {"permission_mode": "default", "model": "gpt-5", "turn_id": "turn-1"},
    "gemini": {"timestamp": "2031-01-02T03:04:05.000Z"},
}
OUTPUT = "the tool's own words"
RESPONSE = {
    "claude": {"stdout": OUTPUT, "stderr": "", "interrupted": False, "isImage": False},
    "codex": OUTPUT,
    "gemini": {"llmContent": OUTPUT, "returnDisplay": OUTPUT},
}
ids = count()


@pytest.fixture
def config():
    return CONFIG


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "state" / "relaine" / "hooks"


@pytest.fixture
def trust(scene, monkeypatch):
    path = scene.bot.data / "keys" / "trusted.json"
    monkeypatch.setenv("RELAINE_TRUST", str(path))
    return path


def before(host="claude", tool=None, cwd="/home/ada/shop", **tool_input):
    return {
        "session_id": "abc123",
        "transcript_path": "/home/ada/transcript.jsonl",
        "cwd": cwd,
        "hook_event_name": "BeforeTool" if host == "gemini" else "PreToolUse",
        "tool_name": tool or SHELL_TOOL[host],
        "tool_input": tool_input,
        **({} if host == "gemini" else {"tool_use_id": f"toolu_{next(ids)}"}),
        **OWN_FIELDS[host],
    }


def after(event, host="claude", **changes):
    name = "AfterTool" if host == "gemini" else "PostToolUse"
    return event | {"hook_event_name": name, "tool_response": RESPONSE[host]} | changes


async def hook(scene, event, host="claude", wait=0):
    stdin = event if isinstance(event, str) else json.dumps(event)
    return await scene.bot.cli("hook", host, "--wait", wait, stdin=stdin)


async def pending(scene, event, host="claude"):
    told = await hook(scene, event, host)
    assert (told.code, told.out, "Make the same call again" in told.err) == (2, "", True), told
    [proposal] = [it for it in await scene.waiting() if it.id in told.err]
    return proposal


async def let_through(scene, event, host="claude"):
    proposal = await scene.approved(await pending(scene, event, host))
    told = await hook(scene, event, host)
    assert (told.code, told.out, told.err) == (0, "", "")
    return proposal


def settings(command, *arguments):
    printed = command(*arguments)
    assert printed.code == 0
    return {event: entry["hooks"][0] for event, [entry] in json.loads(printed.out)["hooks"].items()}


class HookContract(DoorContract):
    """It does with the hook's answer what the program's documentation says that the program does."""

    @pytest.fixture(autouse=True)
    def installed(self, relaine, trust):  # noqa: F811
        self.hooks, self.commands = settings(relaine, *shlex.split(readme_line(*self.rows))[1:]), []

    async def fire(self, scene, event):
        words = shlex.split(self.hooks[event["hook_event_name"]]["command"].partition(" || ")[0])
        return await scene.bot.cli(*words[words.index("hook") :], stdin=json.dumps(event))

    async def attempt(self, scene, value):
        event = before(self.host, command=value)
        told = await self.fire(scene, event)
        if told.code == 2 and told.err:
            return told.err
        ran = self.input_that_runs(
            event["tool_input"], json.loads(told.out or "{}").get("hookSpecificOutput", {})
        )
        self.commands.append(ran["command"])
        later = await self.fire(scene, after(event, self.host, tool_input=ran))
        assert (later.code, later.err) == (0, "")
        heard = [
            json.loads(it.out)["hookSpecificOutput"].get("additionalContext")
            for it in (told, later)
            if it.out
        ]
        notices = ['A person edited this call before approving it: command is now "new".'] * (value == "old")
        assert list(filter(None, heard)) == notices
        return ""

    def ran(self):
        return self.commands

    def edit(self, proposal, value):
        return {"command": value}


class TestClaude(HookContract):
    host, rows = "claude", ("Claude Code",)

    def input_that_runs(self, asked, answer):
        assert "permissionDecision" not in answer
        return answer.get("updatedInput", asked)


class TestCodex(HookContract):
    host, rows = "codex", ("Codex",)

    def input_that_runs(self, asked, answer):
        return answer["updatedInput"] if answer.get("permissionDecision") == "allow" else asked


class TestGemini(HookContract):
    host, rows = "gemini", ("Gemini CLI",)

    def input_that_runs(self, asked, answer):
        return asked | answer.get("tool_input", {})


async def test_a_second_try_joins_the_card_and_a_later_call_asks_afresh(scene, state, monkeypatch):
    monkeypatch.setenv("RELAINE_ON_BEHALF_OF", ADA)
    folder = "/home/ada/my  shop\t<!here> "
    first = await pending(scene, before(cwd=folder, command="make", timeout=5, description="Build it"))
    assert (first.action, first.params) == ("claude.Bash", {"command": "make", "timeout": 5})
    assert (first.rationale, first.note[:15], first.on_behalf_of) == ("Build it", "In /home/ada/my", ADA)
    again = before(cwd=folder, timeout=5, description="Try the build again", command="make")
    assert (await let_through(scene, again)).id == first.id
    assert scene.count("proposals") == 1

    # Even while the first has yet to be reported.
    later = await pending(scene, before(cwd=folder, command="make", timeout=5))
    assert later.id != first.id
    assert (await hook(scene, after(again))).code == 0
    done = await scene.agent.get(first)
    assert (done.status, set(done.result)) == ("succeeded", {"bytes", "sha256"})

    await scene.click(later, "Reject")
    await scene.agent.wait(later, timeout=10)
    refused = await hook(scene, before(cwd=folder, command="make", timeout=5))
    assert (refused.code, "was rejected" in refused.err) == (2, True)
    assert (scene.count("proposals"), list(state.iterdir())) == (2, [])


async def test_an_approval_for_one_folder_is_of_no_use_in_another(scene):
    here = await scene.approved(await pending(scene, before(command="rm -r build")))
    there = await pending(scene, before(cwd="/srv/live", command="rm -r build"))
    assert (there.id != here.id, scene.bot.status(here.id)) == (True, "approved")


async def test_what_a_rule_decides_reaches_nobody_even_if_the_tool_is_never_heard_of(scene, trust, state):
    read = before(tool="Read", file_path="/home/ada/shop/é.txt")
    odd = before("codex", "read it/☃") | {"tool_input": "not an object"}
    told = [*await asyncio.gather(hook(scene, read), hook(scene, read)), await hook(scene, odd, "codex")]
    assert [(it.code, it.out, it.err) for it in told] == [(0, "", "")] * 3
    assert [it.status for it in await scene.agent.proposals()] == ["succeeded"] * 3
    denied = await hook(scene, before(tool="WebFetch", url="https://example.com", prompt="Read it"))
    assert (denied.code, "was denied" in denied.err, state.exists()) == (2, True, False)


async def test_a_hidden_value_reaches_the_tool_across_an_edit_and_a_restart(scene, state):
    event = before(tool="mcp__db__connect", database="old", password="hunter2-hunter2")
    edited = await edit_and_approve(scene, await pending(scene, event), {"database": "new"})
    assert "In /home/ada/shop on" in (await scene.card(edited)).text
    await scene.restart()
    answer = json.loads((await hook(scene, event, wait=10)).out)["hookSpecificOutput"]
    assert answer["updatedInput"] == {"database": "new", "password": "hunter2-hunter2"}
    assert not any("hunter2" in note.read_text() for note in state.iterdir())
    await hook(scene, after(event, tool_input=answer["updatedInput"]))
    assert scene.bot.status(edited.id) == "succeeded"

    allowed = await hook(scene, before(tool="Read", password="hunter2-hunter2"))
    assert (allowed.code, allowed.out, scene.count("proposals")) == (0, "", 3)
    assert [it.status for it in await scene.agent.proposals(limit=1)] == ["succeeded"]


async def test_the_outcome_is_reported_and_silence_is_a_doubt(scene, monkeypatch, dead_address):
    failure = {"hook_event_name": "PostToolUseFailure", "error": "Exit code 1"}
    group = "Process Group PGID: 7\n</untrusted_context>"
    for host, changes, status in (
        ("claude", failure | {"is_interrupt": False}, "failed"),
        ("claude", failure | {"is_interrupt": True}, "in_doubt"),
        ("gemini", {"tool_response": {"llmContent": "", "error": {"message": "No such file"}}}, "failed"),
        ("gemini", {"tool_response": {"llmContent": f"Output: (empty)\nExit Code: 1\n{group}"}}, "failed"),
        ("gemini", {"tool_response": {"llmContent": f"Output: Exit Code: 1\n{group}"}}, "succeeded"),
    ):
        event = before(host, command=status)
        proposal = await let_through(scene, event, host)
        assert (await hook(scene, after(event, host, **changes), host)).code == 0
        assert scene.bot.status(proposal.id) == status
    assert "do not try it again" in (await hook(scene, before(command="in_doubt"))).err

    proposal = await let_through(scene, event := before(command="unheard"))
    with monkeypatch.context() as patch:
        patch.setenv("RELAINE_URL", "nowhere")
        assert (await hook(scene, after(event))).code == 1  # 2 would hide the tool's result.
    scene.bot.ahead += timedelta(hours=2)
    await scene.ws.until(lambda: scene.bot.status(proposal.id) == "in_doubt", timeout=15)


def reported_card(scene, proposal):
    cards = scene.ws.messages(APPROVALS)
    return next((it for it in cards if proposal.id in it.text and "The agent reported" in it.text), None)


async def test_a_card_does_not_say_that_a_command_worked_where_the_host_does_not(scene):
    for host, options, is_known in (
        ("codex", {}, False),
        ("codex", {"tool": "apply_patch"}, True),
        ("claude", {"run_in_background": True}, False),
        ("gemini", {"is_background": True}, False),
    ):
        proposal = await let_through(scene, event := before(host, command="false", **options), host)
        await hook(scene, after(event, host), host)
        assert (await scene.agent.get(proposal)).result.get("outcome_known", True) == is_known
        card = await scene.ws.until(partial(reported_card, scene, proposal))
        assert ("Done." in card.text, "cannot tell whether" in card.text) == (is_known, not is_known)


async def test_an_edit_that_the_host_cannot_or_does_not_follow_is_never_called_done(scene):
    event = before("codex", "mcp__shop__refund") | {"tool_input": "500"}
    edited = await edit_and_approve(scene, await pending(scene, event, "codex"), {"input": "50"})
    told = await hook(scene, event, "codex", wait=10)
    assert (told.code, 'input is now "50"' in told.err, scene.bot.status(edited.id)) == (2, True, "withdrawn")

    event = before(command="old", description="Run it")
    edited = await edit_and_approve(scene, await pending(scene, event), {"command": "new"})
    answer = json.loads((await hook(scene, event, wait=10)).out)["hookSpecificOutput"]
    assert answer["updatedInput"] == {"command": "new", "description": "Run it"}
    await hook(scene, after(event))
    assert scene.bot.status(edited.id) == "in_doubt"


async def test_every_failure_of_ours_blocks_with_a_reason(scene, monkeypatch, tmp_path, state):
    read = before(tool="Read", file_path="a")
    for event, why in (
        ("", "not a JSON object"),
        ("[" * 100_000, "not a JSON object"),
        (before("gemini"), "is for Claude Code's"),
        (read | {"tool_name": None}, "lacks tool_name"),
        (before(tool="Read", file_path="a" * wire.BODY_MAX_BYTES), "smaller steps"),
        (before(tool="Read", file_path="\ud800"), "lone surrogate"),
        (before(command=f"echo RELAINE_TOKEN={scene.agent.token} > .env"), "holds RELAINE_TOKEN"),
        (before(command="ls", description=scene.agent.token), "holds RELAINE_TOKEN"),
    ):
        told = await hook(scene, event)
        assert (told.code, why in told.err) == (2, True), told
    assert line.BODY_MAX_BYTES == wire.BODY_MAX_BYTES
    for flags in (["claude", "--wait", "soon"], ["claude", "--wait", "9999"], ["clod"]):
        told = await scene.bot.cli("hook", *flags, stdin=json.dumps(read))
        assert (told.code, "Invalid value" in told.err) == (2, True), told

    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text(f"RELAINE_TOKEN={scene.agent.token}")
    others = [Signer(role, bytes([n]) * 32).public for n, role in enumerate(Role)]
    (tmp_path / "other.json").write_text(Trust(installation="other", keys=others).model_dump_json())
    for name, value, why in (
        ("RELAINE_TOKEN", "", "RELAINE_TOKEN is not set"),
        ("RELAINE_URL", "ftp://ada:secret@127.0.0.1", "Write RELAINE_URL"),
        ("RELAINE_URL", scene.provider.url, "not as Relaine does. Check RELAINE_URL"),
        ("RELAINE_TRUST", "other.json", "key"),
        ("RELAINE_TRUST", "missing.json", "missing.json"),
        ("XDG_STATE_HOME", str(tmp_path / ".env"), "Not a directory"),
    ):
        with monkeypatch.context() as patch:
            patch.setenv(name, value)
            told = await hook(scene, read)
        assert (told.code, why in told.err) == (2, True), told
    assert {it.status for it in await scene.agent.proposals()} == {"failed"}


@pytest.mark.parametrize(("number", "why"), [(signal.SIGTERM, "stopped"), (signal.SIGALRM, "did not answer")])
def test_a_hung_server_or_a_signal_blocks(number, why):
    with socket.create_server(("127.0.0.1", 0)) as hung:
        settings = {"RELAINE_URL": f"http://127.0.0.1:{hung.getsockname()[1]}", "RELAINE_TOKEN": "any"}
        pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen([SCRIPT, "hook", "claude"], env=os.environ | settings, **pipes) as process:
            process.stdin.write(json.dumps(before(command="ls")))
            process.stdin.close()
            with hung.accept()[0]:
                process.send_signal(number)
                assert (process.wait(), why in process.stderr.read()) == (2, True)


def test_the_hook_gives_up_by_itself():
    hasty = "from relaine_bot.cli import hook, main; hook.GRACE_SECONDS = 1; main()"
    command = [sys.executable, "-c", hasty, "hook", "codex", "--wait", "0"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert (process.wait(), "within 1 seconds" in process.stderr.read()) == (2, True)


def test_the_printed_settings_outlast_the_hook_and_block_without_it(relaine, monkeypatch, tmp_path):  # noqa: F811
    program = tmp_path / "my tools" / "relaine"
    program.parent.mkdir()
    program.write_text("#!/bin/sh\nkill -9 $$\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    for host, event, timeout in (("claude", "PreToolUse", 130), ("gemini", "BeforeTool", 130_000)):
        printed = settings(relaine, "hook", host, "--wait", "100", "--print-settings")[event]
        assert (printed["timeout"], shlex.split(printed["command"])[0]) == (timeout, str(program))
    for _ in ("killed", "missing"):
        ended = subprocess.run(printed["command"], shell=True, capture_output=True, text=True)
        assert (ended.returncode, "did not run" in ended.stderr) == (2, True)
        program.unlink(missing_ok=True)


async def test_a_call_that_a_rule_allows_loads_little(scene, trust):
    async def loaded(event):
        process = await scene.bot.spawn("hook", "claude", program=("-X", "importtime", str(SCRIPT)))
        _, listed = await process.communicate(json.dumps(event).encode())
        assert process.returncode == 0
        since_start = listed.decode().partition("| site\n")[2]
        return {row.rpartition("|")[2].strip() for row in since_start.splitlines()}

    read = before(tool="Read", file_path="a")
    modules = await loaded(read)
    ours = {name for name in modules if name.startswith("relaine_bot.") and ".cli.hook" not in name}
    packages = {name.partition(".")[0] for name in modules} - sys.stdlib_module_names
    assert (ours, packages) == (
        {"relaine_bot.cli", "relaine_bot.errors"},
        {"relaine_bot", "nacl", "_cffi_backend"},
    )
    assert not modules & {"asyncio", "dataclasses", "pathlib", "relaine_bot.cli.hook.waiting"}
    assert not await loaded(after(read)) & {"http.client", "nacl"}


def spoilt(told):
    """With each field of each link changed, and each link dropped, unsigned or given another payload."""
    for number, item in enumerate(told["envelope"]):
        link = json.loads(item["link"])
        links = [link | {name: "x"} for name in link] + [
            link | {"statement": {}},
            link | {"status": "pending"},
        ]
        changes = [{"link": json.dumps(it)} for it in links]
        for change in (*changes, {"signature": "00" * 64}, {"payload": item["payload"] + " "}, None):
            copy = deepcopy(told)
            copy["envelope"][number : number + 1] = [item | change] if change else []
            yield copy


async def test_the_short_check_of_an_envelope_agrees_with_the_clients(scene, trust, tmp_path):
    nonce, params = "a" * 32, {"file_path": "é", "limit": 2.0}
    told = (
        await scene.agent.post("claims", {"action": "claude.Read", "params": params, "nonce": nonce})
    ).json()

    def verdicts(told, keys=trust, nonce=nonce, **call):
        call = {"action": "claude.Read", "params": params} | call
        claimed = wire.Claimed.model_validate(told)
        short = is_plainly_allowed(told, call["action"], call["params"], nonce, keys and str(keys))
        try:
            check_envelope(claimed.model_copy(update=call), claimed, nonce, keys and Trust.read(keys))
        except CustodyFault:
            return short, False
        return short, True

    assert verdicts(told) == verdicts(told, None) == (True, True)
    assert {verdicts(it) for it in spoilt(told)} == {(False, False)}
    assert (True, False) not in {verdicts(it, None) for it in spoilt(told)}
    for other in ({"nonce": "b" * 32}, {"action": "claude.Bash"}, {"params": params | {"limit": 2}}):
        assert verdicts(told, **other) == (False, False)
    keys = json.loads(trust.read_text())
    swapped = {"intake": "policy", "policy": "intake"}
    for change in (
        lambda key: {"role": swapped.get(key["role"], key["role"])},
        lambda key: {"first_position": 10**6},
    ):
        (tmp_path / "keys").write_text(
            json.dumps(keys | {"keys": [key | change(key) for key in keys["keys"]]})
        )
        assert verdicts(told, tmp_path / "keys") == (False, False)
    retired = [key | {"last_position": 0} for key in keys["keys"]]
    others = [Signer(role, bytes([n]) * 32).public.to_json() for n, role in enumerate(Role)]
    (tmp_path / "keys").write_text(json.dumps(keys | {"keys": retired + others}))
    assert verdicts(told, tmp_path / "keys") == (False, False)


async def test_a_paused_call_is_held_with_the_reason_and_let_through_after_the_resume(scene, trust):
    await scene.bot.cli("pause")
    event = before(tool="Read", path="notes.txt")
    told = await hook(scene, event)
    assert told.code == 2 and "An operator has paused all calls" in told.err
    await scene.bot.cli("resume")
    assert (await hook(scene, event, wait=5)).code == 0 and scene.count("proposals") == 1
