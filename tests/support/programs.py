"""For actions that are processes."""

import asyncio
import fcntl

RULES = """
[workspace]
approvals_channel = "#approvals"

[[rules]]
action = "free_*"
effect = "allow"

[[rules]]
action = "*"
approvers = ["@finance"]
"""


def takes(name):
    return f'params = {{ required = ["{name}"], properties = {{ {name} = {{ type = "string" }} }} }}'


async def ask(scene, action, **params):
    return await scene.agent.propose(action, params, rationale="It is needed")


async def came_of(scene, proposal):
    """Once a first try has been recorded, of whatever kind."""
    async with asyncio.timeout(30):
        while (now := await scene.agent.get(proposal.id)).result is None and now.status != "stale":
            await asyncio.sleep(0.02)
    return now


async def ran(scene, action, **params):
    return await came_of(scene, await ask(scene, action, **params))


def is_free(lock):
    """Every process that was given the lock has ended."""
    with lock.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True
