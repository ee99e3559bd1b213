"""The examples in the manual, as they are printed there."""

import asyncio
import json
import re
import tomllib
from pathlib import Path

import pytest
from typer.main import get_command

from relaine_bot.built_in import load_rulebook
from relaine_bot.cli.root import app
from relaine_bot.client.tool_calls import action_name, checked_prefix
from relaine_bot.policy.rules import Question
from tests.support.deciding import fill_in

DOCS = Path(__file__).parents[2] / "docs/developers"
PENDING = "SELECT 1 FROM proposals WHERE status = 'pending'"


def run_as_a_script(source):
    with asyncio.Runner() as runner:  # The frameworks' blocking calls use the thread's loop.
        runner.get_loop()
        exec(compile(source, "example", "exec"), {"__name__": "example"})


@pytest.mark.parametrize(
    ("page", "place"),
    [("frameworks.md", 0), ("frameworks.md", 1), ("langgraph.md", 0)],
    ids=["pydantic-ai", "openai-agents", "langgraph"],
)
async def test_an_example_gives_the_reason_for_a_no_and_the_result_after_a_yes(scene, capsys, page, place):
    """Promise 1."""
    source = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[place]

    async def printed(decide):
        running = asyncio.create_task(asyncio.to_thread(run_as_a_script, source))
        # Importing a framework can take a while.
        await scene.ws.until(lambda: running.done() or scene.bot.rows(PENDING), timeout=90)
        assert not running.done(), running.result()
        [proposal] = await scene.waiting()
        assert (proposal.action, set(proposal.params)) == ("refund", {"order", "amount"})
        await decide(proposal)
        await running
        return capsys.readouterr().out

    rejected = await printed(lambda proposal: fill_in(scene, proposal, "Reject with a reason", "Too late."))
    assert "was rejected. Too late." in rejected and "Refunded" not in rejected
    assert "Refunded" in await printed(scene.click)
    assert [proposal.status for proposal in await scene.agent.proposals()] == ["succeeded", "rejected"]


def test_the_mcp_pages_rules_and_client_entries_fit_together(tmp_path):
    rules, as_json, as_toml = re.findall(
        r"```(?:json|toml)\n(.*?)```", (DOCS / "mcp.md").read_text(), re.DOTALL
    )
    entry = json.loads(as_json)["mcpServers"]["files"]
    assert tomllib.loads(as_toml)["mcp_servers"]["files"] == entry

    name, *arguments = entry["args"]
    given = get_command(app).commands[name].make_context(name, arguments).params
    assert given["command"][:2] == ["npx", "-y"]

    (tmp_path / "relaine.toml").write_text(rules)
    policy, prefix = load_rulebook(tmp_path / "relaine.toml"), checked_prefix(given["prefix"])
    asked = [Question(action_name(prefix, tool), {}, "editor") for tool in ("read_text_file", "write_file")]
    assert [policy.decide(question).effect for question in asked] == ["allow", "review"]
