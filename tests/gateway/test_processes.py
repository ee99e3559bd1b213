"""`relaine mcp` as a real process, in front of real servers."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client

from relaine_bot.workspace import APPROVALS
from tests.support.gateway import behind_gateway, started_by, text_of

SAMPLE = (sys.executable, str(Path(__file__).with_name("sample_server.py")))


async def tools_of(command):
    async with Client(started_by(*command)) as direct:
        return await direct.list_tools()


async def decided(scene, client, label, tool, arguments, has_happened):
    call = asyncio.create_task(client.call_tool(tool, arguments))
    [proposal] = await scene.waiting()
    await scene.card(proposal)
    assert (proposal.params, call.done(), has_happened()) == (arguments, False, False)
    await scene.click(proposal, label)
    return await call


async def test_the_git_server(scene, tmp_path):
    """Promises 1 and 2."""
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    repository = tmp_path / "repository"

    def git(*arguments):
        return subprocess.check_output(["git", "-C", repository, *arguments], text=True)

    repository.mkdir()
    git("init", "--quiet")
    (repository / "a.txt").write_text("a")
    command = (sys.executable, "-m", "mcp_server_git", "--repository", repository)
    where = {"repo_path": str(repository)}
    add = ("git_add", where | {"files": ["a.txt"]}, lambda: bool(git("ls-files")))

    expected = asyncio.create_task(tools_of(command))
    async with Client(behind_gateway(*command)) as client:
        assert await client.list_tools() == await expected and len((await expected).tools) > 5
        assert "a.txt" in text_of(await client.call_tool("git_status", where))

        rejected = await decided(scene, client, "Reject", *add)
        assert rejected.is_error and "was rejected" in text_of(rejected) and git("ls-files") == ""
        approved = await decided(scene, client, "Approve", *add)
        assert not approved.is_error and git("ls-files") == "a.txt\n"
    assert await scene.bot.faults() == []


async def test_the_filesystem_server(scene, tmp_path):
    """Promises 1 and 2."""
    if not (program := os.environ.get("RELAINE_TEST_MCP_FILESYSTEM")):
        pytest.skip("RELAINE_TEST_MCP_FILESYSTEM is not set: .ci/install-mcp-servers prints its value")
    folder = tmp_path / "files"
    folder.mkdir()
    large, new = folder / "large.txt", folder / "new.txt"
    large.write_bytes("é\u2028\r\n".encode() * 200_000)
    write = ("write_file", {"path": str(new), "content": "Written."}, new.exists)

    expected = asyncio.create_task(tools_of((program, folder)))
    async with Client(behind_gateway(program, folder, options=["--prefix", "files"])) as client:
        assert await client.list_tools() == await expected and len((await expected).tools) > 5
        read = await client.call_tool("read_text_file", {"path": str(large)})
        assert text_of(read).encode() == large.read_bytes()

        rejected = await decided(scene, client, "Reject", *write)
        assert rejected.is_error and list(folder.iterdir()) == [large]
        approved = await decided(scene, client, "Approve", *write)
        assert not approved.is_error and new.read_text() == "Written."

        edit = {"path": str(new), "edits": [{"oldText": "Written.", "newText": "Edited."}]}
        await decided(scene, client, "Approve", "edit_file", edit, lambda: new.read_text() == "Edited.")
        assert any("-│ Written.\n+│ Edited." in card.text for card in scene.ws.messages(APPROVALS))
        assert new.read_text() == "Edited."
    assert [(proposal.action, proposal.status) for proposal in await scene.agent.proposals()] == [
        ("files.edit_file", "succeeded"),
        ("files.write_file", "succeeded"),
        ("files.write_file", "rejected"),
        ("files.read_text_file", "succeeded"),
    ]


async def test_the_servers_environment_and_its_death_in_the_middle_of_a_call(scene):
    """Promise 3."""
    hidden = dict.fromkeys(
        ["RELAINE_DATABASE_URL", "relaine_token", "SLACK_APP_TOKEN", "SLACK_SIGNING_SECRET"], "x"
    )
    passed = {"GITHUB_TOKEN": "its own", "SLACK_TEAM_ID": "T1", "SLACK_BOT_TOKEN": "asked for"}
    gateway = behind_gateway(*SAMPLE, options=["--pass-env", "slack_bot_token"], **hidden, **passed)

    async with Client(gateway) as client:
        seen = (await client.call_tool("read_environment")).structured_content
        assert seen.items() >= passed.items()
        assert not seen.keys() & {*hidden, "RELAINE_TOKEN", "RELAINE_URL"}

        waiting = asyncio.create_task(client.call_tool("send", {"to": "ada"}))
        await scene.waiting()
        died = await client.call_tool("read_and_die")
        assert died.is_error and "is in doubt. The MCP server stopped" in text_of(died)
        assert "stopped before it was forwarded" in text_of(await waiting)

    assert Path("effect").exists()
    assert [proposal.status for proposal in await scene.agent.proposals()] == [
        "in_doubt",
        "pending",
        "succeeded",
    ]


async def test_a_gateway_that_is_told_to_stop_records_the_doubt_and_ends_its_server(scene):
    """Promise 3."""
    gateway = await scene.bot.spawn("mcp", *SAMPLE)
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }

    def call(number, tool):
        message = {
            "jsonrpc": "2.0",
            "id": number,
            "method": "tools/call",
            "params": {"name": tool, "_meta": meta},
        }
        gateway.stdin.write(json.dumps(message).encode() + b"\r\n")

    gateway.stdin.write(b"not JSON\n\xff\n\n")
    call(1, "read_pid")
    server = json.loads(await gateway.stdout.readline())["result"]["structuredContent"]["result"]
    call(2, "read_for_ever")
    await scene.ws.until(Path("effect").exists)
    gateway.send_signal(signal.SIGTERM)

    assert await gateway.wait() == 0
    assert [proposal.status for proposal in await scene.agent.proposals()] == ["in_doubt", "succeeded"]
    with pytest.raises(ProcessLookupError):
        os.kill(server, 0)


async def test_what_stops_it_from_serving_is_one_line(idle_bot, dead_address, monkeypatch):
    monkeypatch.setenv("RELAINE_TOKEN", "token")

    async def ends(*arguments, **options):
        process = await idle_bot.spawn("mcp", *arguments, url=dead_address, **options)
        # Its input stays open, as a client's would.
        out, err = await asyncio.gather(process.stdout.read(), process.stderr.read())
        assert out == b""
        return await process.wait(), err.decode().strip()

    without_sdk = (
        "-c",
        "import sys; sys.modules['mcp_types'] = None; from relaine_bot.cli import main; main()",
    )
    assert await asyncio.gather(
        ends("--", "./missing"), ends(sys.executable, "-c", "pass"), ends("--", "server", program=without_sdk)
    ) == [
        (2, "relaine: The MCP server ./missing cannot be started: No such file or directory."),
        (1, f"relaine: The MCP server {sys.executable} stopped."),
        (2, 'relaine: The mcp extra is not installed. Run: pip install "relaine[mcp]"'),
    ]
