"""`[privacy] keep_payloads`: erases what ended longer ago. It cannot be undone, so it errs by being late.

A period that is new, or shorter, erases nothing until servers have run with it for a day. Ages are judged by
a clock of its own, which follows the system's but gains at most two seconds for each that a server has run.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from relaine_bot.domain import OPEN, Proposal, UnknownProposal
from relaine_bot.domain.clock import horizon
from relaine_bot.evidence import RELAINE, BrokenLink, Event, Step, timestamp
from relaine_bot.ledger import Ledger, Transaction
from relaine_bot.ledger.erasing import erase
from relaine_bot.ledger.forgetting import RETENTION
from relaine_bot.ledger.verified import Book
from relaine_bot.logs import log
from relaine_bot.store.retention import Progress

# What is to be erased once this proposal is old. A built-in action may hold it back, or add others.
DueWith = Callable[[Book, Proposal], Awaitable[list[str]]]

_NOTICE = timedelta(days=1)
_CATCHING_UP = 2
_TICK_SECONDS = 60.0
_EVENTS_PER_TURN = 100
# For each second of erasing, the bot has this many to itself.
_PAUSE = 3.0


class Retention:
    def __init__(self, ledger: Ledger, due_with: DueWith) -> None:
        self._ledger = ledger
        self._due_with = due_with

    async def keep_up(self) -> None:
        last = time.monotonic()
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            ran, last = time.monotonic() - last, time.monotonic()
            try:
                await self.tick(timedelta(seconds=ran))
            except Exception as error:
                log.warning("will_retry", worker="retention", cause=type(error).__name__)

    async def tick(self, ran: timedelta) -> None:
        """`ran` is how long this process has run since its last tick."""
        async with self._ledger.read() as tables:
            if not (self._period or await tables.retention.get()):
                return
        async with self._ledger.writer.peers.lease("retention") as is_held:
            if is_held and (progress := await self._ledger.write(partial(self._advance, ran))):
                await self._sweep(progress)

    @property
    def _period(self) -> int:
        privacy = self._ledger.rulebook.config.privacy
        return int(privacy.keep_payloads.total_seconds()) if privacy and privacy.keep_payloads else 0

    def _is_in_force(self, tx: Transaction) -> bool:
        """A replica that holds other rules than the log's latest leaves it to the others."""
        return not tx.log_fault and tx.memory.rulebook_hash == self._ledger.rulebook.hash

    async def _advance(self, ran: timedelta, tx: Transaction) -> Progress | None:
        """None unless there may be something to erase."""
        if not self._is_in_force(tx):
            return None
        if not (period := self._period):
            await tx.retention.put(None)
            return None
        known = await tx.retention.get() or Progress(period + 1, 0, tx.at, tx.at)
        # Replicas run side by side, and the same minute must count once.
        ran = max(timedelta(), min(ran, tx.now - datetime.fromisoformat(known.ticked_at)))
        clock = datetime.fromisoformat(known.clock)
        clock = max(clock, min(tx.now, clock + _CATCHING_UP * ran))
        notice = _NOTICE if period < known.period_seconds else timedelta(seconds=known.notice_seconds) - ran
        progress = Progress(
            period, max(0, round(notice.total_seconds())), timestamp(clock), tx.at, known.position
        )
        await tx.retention.put(progress)
        was_behind = datetime.fromisoformat(known.ticked_at) - datetime.fromisoformat(known.clock) > _NOTICE
        if tx.now - clock > _NOTICE and not was_behind:
            log.warning("retention_behind", clock=progress.clock)
        return None if progress.notice_seconds else progress

    async def _sweep(self, progress: Progress) -> None:
        now = min(datetime.fromisoformat(progress.clock), self._ledger.clock())
        cutoff, position = timestamp(now - timedelta(seconds=progress.period_seconds)), progress.position
        while events := await self._old_events(position, cutoff):
            began, position = time.monotonic(), events[-1].position
            ended = (it for it in events if it.link_hash and it.status not in OPEN and it.kind != Step.ERASE)
            for name in dict.fromkeys(str(event.proposal_id) for event in ended):
                # One in quarantine is evidence of a fault, and stays as it is.
                with suppress(BrokenLink, UnknownProposal):
                    if not await self._ledger.write(partial(self._erase, name, progress.period_seconds)):
                        return
            await self._ledger.write(partial(_reach, position))
            await asyncio.sleep(_PAUSE * (time.monotonic() - began))

    async def _old_events(self, position: int, cutoff: str) -> list[Event]:
        """The next few. One that was stamped by a clock that ran ahead is as old as the next that was not."""
        events, old, ahead = list[Event](), 0, horizon(timestamp(self._ledger.clock()))
        while not old:
            async with self._ledger.read() as tables:
                page = await tables.events.after(position + len(events), limit=_EVENTS_PER_TURN)
            for event, _ in page:
                if cutoff < event.at <= ahead:
                    return events[:old]
                events.append(event)
                old = len(events) if event.at <= cutoff else old
            if not page:
                break
        return events[:old]

    async def _erase(self, proposal_id: str, period: int, tx: Transaction) -> bool:
        """False once the period has been changed."""
        if period != self._period or not self._is_in_force(tx):
            return False
        for name in await self._due_with(tx, await self._ledger.apply(proposal_id, within=tx)):
            await erase(self._ledger, name, RELAINE, RETENTION, within=tx)
        return True


async def _reach(position: int, tx: Transaction) -> None:
    await tx.retention.reach(position)
