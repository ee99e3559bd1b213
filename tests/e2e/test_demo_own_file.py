"""`relaine demo --config FILE -- COMMAND`, and the commands that `--demo` points at it."""

import asyncio
import os
from pathlib import Path

import aiohttp
import pytest

from tests.support.bot import Finished
from tests.support.demo import running_demo
from tests.support.forks import run_command

MINE = """
[[rules]]
action = "ship"
approvers = ["@finanse"]

[actions.ship]
usage = "ship {item}"
command = ["true"]
params.properties.item = { type = "string", examples = ["blue mugs"] }

[actions.recall]
usage = "call off {item}"
command = ["true"]
params.properties.item = { type = "string" }
"""


@pytest.fixture
def cli(dead_address):
    async def run(*words):
        environment = os.environ | {"OLLAMA_HOST": dead_address, "RELAINE_PORT": "0"}
        return Finished(*await asyncio.to_thread(run_command, environment, list(words), ""))

    return run


async def test_other_commands_follow_the_demos_file_and_its_command_ends_with_it(cli, dead_address):
    assert "has not run here" in (await cli("doctor", "--demo")).err
    Path("mine.toml").write_text(MINE)
    beside = ("sh", "-c", "echo $$ > pid; exec sleep 100")

    async with running_demo(dead_address, "--config", "mine.toml", "--", *beside) as demo:
        async with (
            aiohttp.ClientSession() as session,
            session.ws_connect(demo.url.replace("/?", "/live?")) as page,
        ):
            assert (await page.receive_json())["examples"][:2] == ['ship "blue mugs"', "call off"]
        examined = await cli("doctor", "--demo")
        assert "mine.toml is valid" in examined.out and "Slack takes SLACK_APP_TOKEN" in examined.out
        assert "Did you mean @finance?" in examined.out
        exported = await cli("export", "task", "1", "--output", "task.jsonl", "--demo")
        assert "task #1" in exported.err
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("pid").read_text()), 0)

    ended = await cli("demo", "--port", "0", "--no-browser", "--", "sh", "-c", "exit 7")
    assert ended.code == 1 and "ended (exit 7)" in ended.err
    assert "demo/relaine.toml is valid" in (await cli("doctor", "--demo")).out


async def test_a_command_or_a_file_that_is_not_there_stops_the_start(cli):
    for words, told in ((["--", "./gone"], "cannot be started"), (["--config", "gone"], "cannot be read")):
        ended = await cli("demo", "--port", "0", "--no-browser", *words)
        assert ended.code == 2 and f"gone {told}" in ended.err
