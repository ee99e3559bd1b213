import asyncio

from relaine_bot.evidence.links import RELAINE
from relaine_bot.ledger import EventKind


def note(reason):
    return lambda tx: tx.record(EventKind.REFUSAL, RELAINE, reason=reason)


async def until(condition, seconds=10):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.01)
