"""The routes that a supervisor reads."""

import asyncio

import aiohttp
from prometheus_client.parser import text_string_to_metric_families


async def readiness(bot):
    async with aiohttp.request("GET", f"http://127.0.0.1:{bot.running.port}/readyz") as reply:
        told = await reply.json()
        assert (reply.status, told.pop("status")) in ((200, "ready"), (503, "not_ready"))
        troubles = {part: state for part, state in told.items() if state != "ok"}
        assert reply.ok == (troubles.keys() <= {"rules", "approvals_channel"})
        return troubles


async def until_troubles(bot, troubles):
    async with asyncio.timeout(10):
        while await readiness(bot) != troubles:
            await asyncio.sleep(0.02)


async def metrics(bot):
    """By name and label values, as in `relaine_open_proposals pending`."""
    async with aiohttp.request("GET", f"http://127.0.0.1:{bot.running.port}/metrics") as reply:
        assert reply.content_type == "text/plain"
        families = text_string_to_metric_families(await reply.text())
    samples = (sample for family in families for sample in family.samples)
    return {" ".join([sample.name, *sample.labels.values()]): sample.value for sample in samples}
