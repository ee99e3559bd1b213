"""`relaine agent`, as real processes beside the bot."""

import json

import pytest

from relaine_bot.cli.tokens import add_agent
from relaine_bot.errors import InvalidInput
from relaine_bot.workspace import ADA
from tests.support.agents import Agent


async def test_a_token_made_before_the_first_start_works_until_it_is_revoked(idle_bot):
    bot = idle_bot
    added = await bot.cli("agent", "add", "Video", "--actions", "create_*, render_*", "--owner", ADA.lower())
    token = added.out.removesuffix("\n")
    assert (added.code, token.split()) == (0, [token])
    await bot.start()

    async with Agent(f"http://127.0.0.1:{bot.running.port}", token) as agent:
        assert await agent.proposals() == []
        assert (await bot.cli("agent", "revoke", "video")).code == 0
        assert (await agent.http.get("/v1/proposals")).status_code == 401

    [listed] = json.loads((await bot.cli("agent", "list", "--json")).out)
    assert (listed["name"], listed["status"], listed["owner"]) == ("video", "revoked", ADA)
    assert listed["actions"] == ["create_*", "render_*"] and "token_hash" not in listed
    assert [event["reason"] for event in bot.events("token")] == ["added", "revoked"]
    assert not any(token.encode() in path.read_bytes() for path in bot.data.glob("relaine.db*"))
    assert await bot.faults() == []


async def test_a_token_added_while_the_bot_runs_works_at_once_and_a_mistake_is_named(bot):
    added = json.loads((await bot.cli("agent", "add", "video", "--json")).out)
    async with Agent(f"http://127.0.0.1:{bot.running.port}", added["token"]) as agent:
        assert await agent.proposals() == []

    for name, actions, owner, cause in (
        ("two words", [], None, "An agent's name has"),
        ("new", [""], None, "--actions takes"),
        ("new", ["“render_*”"], None, "--actions takes"),
        ("new", [], "@ada", "Copy member ID"),
    ):
        with pytest.raises(InvalidInput, match=cause):
            await add_agent(name, actions, owner, as_json=False, demo=False)
    with pytest.raises(InvalidInput, match="revoke it first"):
        await bot.running.gate.tokens.add("video")
