"""The real Claude Code, Codex and Gemini CLI, behind `relaine hook` and the starter rulebook. Linux only.

    npm install --prefix FOLDER --ignore-scripts @anthropic-ai/claude-code @openai/codex @google/gemini-cli
    python -m tests.doors.real_agents FOLDER [-k codex]

It runs only the copies in FOLDER, each with a new HOME and a scripted model, in a network namespace that has
nothing but loopback. Each program's own prompts are off, so that only the hook can stop a tool.
"""

import asyncio
import json
import os
import signal
import socket
import sys
from contextlib import asynccontextmanager, suppress
from itertools import count
from pathlib import Path

import pytest
from aiohttp import web

from tests.support.deciding import edit_and_approve

ROOT = Path(__file__).parents[2]
_PACKAGES = "RELAINE_TEST_AGENTS"
_WAIT_SECONDS = 10


def stream(*events):
    lines = (
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    )
    return web.Response(text="".join(lines), content_type="text/event-stream")


class Claude:
    name, settings_file = "claude", ".claude/settings.json"
    # Not `.bin/claude`, which is put in place by an install script.
    program = "@anthropic-ai/claude-code/cli-wrapper.cjs"
    arguments = ("-p", "Go on.", "--permission-mode", "manual", "--allowedTools", "Bash,Write")

    def set_up(self, home, settings, model_url):
        return {
            "ANTHROPIC_BASE_URL": model_url,
            "ANTHROPIC_API_KEY": "scripted",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }

    def shell(self, line):
        return "Bash", {"command": line, "description": "Take the next step"}

    def write(self, path):
        return "Write", {"file_path": str(path), "content": "old\n"}

    def edited(self, params):
        return {"content": "new"}

    def history(self, request):
        return request["messages"]

    def answer(self, number, tool, given):
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{number}", "role": "assistant", "model": "x", "content": [], "usage": usage}
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(given)}
        return stream(
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": usage},
            {"type": "message_stop"},
        )


class Codex:
    name, settings_file = "codex", ".codex/hooks.json"
    program = "@openai/codex/bin/codex.js"
    # A person trusts the hook once, with /hooks.
    arguments = ("exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", "Go on.")

    def set_up(self, home, settings, model_url):
        (home / ".codex/config.toml").write_text(f"""
            model = "gpt-5.5"
            model_provider = "scripted"
            sandbox_mode = "danger-full-access"
            check_for_update_on_startup = false
            analytics.enabled = false
            features = {{ apps = false, plugins = false, daemon_auto_start = false, daemon_updates = false }}
            model_providers.scripted = {{ name = "scripted", base_url = "{model_url}" }}
        """)
        return {}

    def shell(self, line):
        return "exec_command", {"cmd": line, "login": False}

    def write(self, path):
        return "apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+old\n*** End Patch"

    def edited(self, params):
        return {"command": params["command"].replace("+old", "+new")}

    def history(self, request):
        return request["input"]

    def answer(self, number, tool, given):
        item = {"call_id": f"call_{number}", "name": tool} | (
            {"type": "custom_tool_call", "input": given}
            if isinstance(given, str)
            else {"type": "function_call", "arguments": json.dumps(given)}
        )
        return stream(
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": f"resp_{number}"}},
        )


class Gemini:
    name, settings_file = "gemini", ".gemini/settings.json"
    program = "@google/gemini-cli/bundle/gemini.js"
    arguments = ("-p", "Go on.", "--model", "gemini-2.5-pro", "--approval-mode", "yolo")

    def set_up(self, home, settings, model_url):
        settings |= {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
        }
        return {
            "GOOGLE_GEMINI_BASE_URL": model_url,
            "GEMINI_API_KEY": "scripted",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }

    def shell(self, line):
        return "run_shell_command", {"command": line, "description": "Take the next step"}

    def write(self, path):
        return "write_file", {"file_path": str(path), "content": "old\n"}

    def edited(self, params):
        return {"content": "new"}

    def history(self, request):
        return request["contents"]

    def answer(self, number, tool, given):
        content = {"role": "model", "parts": [{"functionCall": {"name": tool, "args": given}}]}
        return stream({"candidates": [{"content": content, "finishReason": "STOP"}]})


class Model:
    """Keeps the program's request waiting until the test has a call for it to make."""

    def __init__(self, host):
        self.host, self.numbers, self.history = host, count(), []
        self.requests, self.answers = asyncio.Queue(), asyncio.Queue()

    async def serve(self, request):
        if not (body := await request.json()).get("tools") or "count" in request.path.lower():
            raise web.HTTPNotFound
        self.requests.put_nowait(body)
        return await self.answers.get()

    async def heard(self):
        known, self.history = self.history, self.host.history(await asyncio.wait_for(self.requests.get(), 90))
        print(news := json.dumps(self.history[len(known) :]) if known else "")
        return news

    def call(self, tool, given):
        """A task that gives what the model is then told."""
        self.answers.put_nowait(self.host.answer(next(self.numbers), tool, given))
        return asyncio.create_task(self.heard())

    def run(self, line):
        return self.call(*self.host.shell(line))


@asynccontextmanager
async def started(host, scene, home, project):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Run it as the top of this file says."
    model, app = Model(host), web.Application(client_max_size=2**24)
    app.router.add_post("/{path:.*}", model.serve)
    runner = web.AppRunner(app, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()

    printed = await scene.bot.cli("hook", host.name, "--wait", _WAIT_SECONDS, "--print-settings")
    settings = json.loads(printed.out)
    (home / host.settings_file).parent.mkdir(parents=True)
    environment = host.set_up(home, settings, f"http://127.0.0.1:{runner.addresses[0][1]}") | {
        "HOME": str(home),
        "TMPDIR": str(home.parent / "tmp"),
        "PATH": "/usr/local/bin:/usr/bin:/bin",
        "SHELL": "/bin/bash",
        "PYTHONPATH": str(ROOT),
        "RELAINE_URL": scene.url,
        "RELAINE_TOKEN": scene.agent.token,
    }
    Path(environment["TMPDIR"]).mkdir()
    (home / host.settings_file).write_text(json.dumps(settings))
    process = await asyncio.create_subprocess_exec(
        *("node", Path(os.environ[_PACKAGES], "node_modules", host.program), *host.arguments),
        cwd=project,
        env=environment,
        stdin=asyncio.subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        await model.heard()
        yield model
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
        await runner.cleanup()


@pytest.fixture
def config():
    return (ROOT / "examples/coding-agents/relaine.toml").read_text()


@pytest.mark.timeout(300)
@pytest.mark.parametrize("host", [Claude(), Codex(), Gemini()], ids=lambda host: host.name)
async def test_only_what_is_allowed_or_approved_runs(host, scene, tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "notes").write_text("seventeen herons")

    def written():
        return {file.name: file.read_text().strip() for file in project.glob("*.txt")}

    async def asked(told):
        waiting = asyncio.create_task(scene.waiting())
        await asyncio.wait((told, waiting), return_when=asyncio.FIRST_COMPLETED)
        assert not told.done(), f"Nobody was asked: {told.result()}"
        return waiting.result()[0]

    async with started(host, scene, tmp_path / "home", project) as model:
        assert "seventeen herons" in await model.run("cat notes | head -n 1")
        assert scene.count("proposals") == 1

        proposal = await asked(told := model.run("echo once >> approved.txt"))
        assert written() == {}
        await scene.click(proposal)
        await told
        assert scene.bot.status(proposal.id) == "succeeded"

        await scene.click(await asked(told := model.run("echo no > rejected.txt")), "Reject")
        assert "was rejected" in await told

        proposal = await asked(told := model.run("echo old > old.txt"))
        edited = await edit_and_approve(scene, proposal, {"command": "echo new > new.txt"})
        assert "A person edited this call" in await told
        assert scene.bot.status(edited.id) == "succeeded"

        proposal = await asked(told := model.call(*host.write(project / "file.txt")))
        edited = await edit_and_approve(scene, proposal, host.edited(proposal.params))
        await told
        assert scene.bot.status(edited.id) == "succeeded"

        proposal = await asked(told := model.run("echo once >> late.txt"))
        assert "still waiting" in await told
        await scene.click(proposal)
        await model.run("echo once >> late.txt")
        assert scene.bot.status(proposal.id) == "succeeded"

        proposal = await asked(told := model.run("false"))
        await scene.click(proposal)
        await told
        # Codex tells a hook nothing of a command's status.
        assert scene.bot.status(proposal.id) == ("succeeded" if host.name == "codex" else "failed")

        assert await scene.bot.faults() == []
        await scene.bot.stop()
        assert "did not answer" in await model.run("echo no > down.txt")

    assert written() == {"approved.txt": "once", "new.txt": "new", "file.txt": "new", "late.txt": "once"}


if __name__ == "__main__":
    folder, *options = sys.argv[1:] or sys.exit(__doc__)
    os.environ[_PACKAGES] = str(Path(folder).resolve())
    alone = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    os.execvp("unshare", [*alone, sys.executable, "-m", "pytest", __file__, *options])
