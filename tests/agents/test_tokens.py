"""`relaine agent`, as real processes beside the bot."""

import json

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
