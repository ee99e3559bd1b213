"""Has the log's signed head posted: hourly when it has moved, and daily regardless.

A copy outside the data folder is the only thing that reveals a rollback of the whole folder.
"""

from datetime import datetime, timedelta

from relaine_bot.evidence.canonical import timestamp
from relaine_bot.ledger import Transaction
from relaine_bot.store.outbox import AUDIT_CHANNEL, Parcel, Topic
from relaine_bot.store.timers import Timer, TimerKind

_HOURLY, _DAILY = Timer("hourly", TimerKind.CHECKPOINT), Timer("daily", TimerKind.CHECKPOINT)
_EVERY = {_HOURLY: timedelta(hours=1), _DAILY: timedelta(days=1)}


async def schedule_checkpoints(tx: Transaction) -> None:
    for timer in _EVERY:
        if await tx.timers.due_at(timer) is None:
            await _rewind(tx, timer)


async def post_checkpoint_if_due(tx: Transaction) -> None:
    hourly, daily = await tx.timers.due_at(_HOURLY), await tx.timers.due_at(_DAILY)
    if hourly and daily and tx.at < min(hourly, daily):
        return
    if not (hourly and daily) or daily <= tx.at or await _has_moved(tx, datetime.fromisoformat(hourly)):
        await tx.send(Parcel("", Topic.CHECKPOINT, AUDIT_CHANNEL))
        await _rewind(tx, _DAILY)
    await _rewind(tx, _HOURLY)


async def _has_moved(tx: Transaction, hourly_due: datetime) -> bool:
    looked_at = timestamp(hourly_due - _EVERY[_HOURLY])
    return any(event.at >= looked_at for event, _ in await tx.events.after(tx.tip.position - 1, limit=1))


async def _rewind(tx: Transaction, timer: Timer) -> None:
    await tx.timers.set(timer, timestamp(tx.now + _EVERY[timer]))
