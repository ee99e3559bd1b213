"""Checks, beside the bot's work, what a start took on the word of its summary."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from relaine_bot.evidence import BrokenLog, Tip, check_next
from relaine_bot.ledger.ledger import Ledger
from relaine_bot.ledger.writer import insisting

# So short a history takes a blink, and is checked before anything runs.
_SHORT_HISTORY = 5000
_ROWS_PER_TURN = 100
# For each second of checking, the bot has this many to itself.
_PAUSE = 3.0


@asynccontextmanager
async def rechecking(ledger: Ledger) -> AsyncIterator[None]:
    """The history once. The purchases at the start, and again whenever a claim finds their table wrong."""
    doubted, is_short = asyncio.Event(), ledger.writer.resumed_at.position <= _SHORT_HISTORY

    async def watch_purchases() -> None:
        while True:
            await insisting(lambda: _check_purchases(ledger))
            await doubted.wait()
            doubted.clear()

    ledger.writer.watchers.append(lambda committed: doubted.set() if committed.doubts_purchases else None)
    if is_short:
        await _check_history(ledger, pause=0)
    tasks = [asyncio.create_task(insisting(watch_purchases))]
    if not is_short:
        tasks.append(asyncio.create_task(insisting(lambda: _check_history(ledger, pause=_PAUSE))))
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


async def _check_history(ledger: Ledger, *, pause: float) -> None:
    end, tip = ledger.writer.resumed_at, Tip(0, ledger.writer.log.trust.installation)
    try:
        while tip.position < end.position:
            began = time.thread_time()
            async with ledger.read() as tables:
                if tip.position == 0 and await tables.events.has_any_before_the_first():
                    raise BrokenLog(1, "something was put before it")
                page = await tables.events.after(tip.position, limit=_ROWS_PER_TURN)
            if not page:
                raise BrokenLog(tip.position + 1, "it is missing")
            for event, stored_hash in page:
                if tip.position < end.position:
                    check_next(tip, event, stored_hash)
                    tip = Tip(event.position, stored_hash)
            await asyncio.sleep(pause * (time.thread_time() - began))
        if tip != end:
            raise BrokenLog(end.position, "it is not the one that was written there")
    except BrokenLog as fault:
        await ledger.report(fault)


async def _check_purchases(ledger: Ledger) -> None:
    """Reading a proposal is what puts its row back, so a difference that a race explains does no harm."""
    last = ""
    while True:
        async with ledger.read() as tables:
            stored = await tables.purchases.after(last, limit=_ROWS_PER_TURN)
        signed = ledger.memory.purchases_after(last, limit=_ROWS_PER_TURN)
        ends = [str(page[-1].proposal_id) for page in (stored, signed) if len(page) == _ROWS_PER_TURN]
        differing = {str(item.proposal_id) for item in {it.hashed for it in stored} ^ set(signed)}
        await ledger.sound(sorted(name for name in differing if not ends or name <= min(ends)))
        if not ends:
            return
        last = min(ends)
