"""The route that proposes and claims at once."""

import asyncio


async def ask(agent, action):
    proposal, is_claimed = await agent.propose_and_claim(action, {}, note="A test.", timeout_seconds=60)
    return proposal.status, is_claimed


async def test_only_a_new_call_that_a_rule_allows_is_claimed_and_only_once(scene):
    """Promises 1 and 3."""
    answers = await asyncio.gather(*(ask(scene.agent, "read_it") for _ in range(5)))
    assert sorted(answers) == [("executing", False)] * 4 + [("executing", True)]
    assert await ask(scene.agent, "drop_it") == ("denied", False)
    assert await ask(scene.agent, "send") == ("pending", False)

    await scene.approved((await scene.waiting())[0])
    assert await ask(scene.agent, "send") == ("approved", False)
    assert scene.count("proposals") == 3 and await scene.bot.faults() == []


async def test_a_tokens_limits_hold(scene):
    limited = await scene.add_agent("limited", ["send"])
    response = await limited.post("claims", {"action": "read_it", "nonce": "0" * 32})
    assert (response.status_code, scene.count("proposals")) == (403, 0)
