"""Pays the wipe that erasures owe. Its timer is taken afterwards, so one that is cut off is done again."""

from contextlib import nullcontext

from relaine_bot.evidence import timestamp
from relaine_bot.ledger.forgetting import WIPE_AGAIN
from relaine_bot.ledger.transaction import Transaction
from relaine_bot.ledger.writer import Writer
from relaine_bot.logs import log
from relaine_bot.store.connection import StoreError
from relaine_bot.store.reading import Connect, connected
from relaine_bot.store.timers import Timer, TimerKind
from relaine_bot.store.wiping import BeingWiped, wipe_deleted


async def wipe(writer: Writer, connect: Connect) -> bool:
    """False where none was owed. Raises `StoreError` where it still is."""

    async def settle(tx: Transaction) -> None:
        for timer in owed:
            await tx.timers.take(timer)

    async with writer.peers.lease("wipe") as is_held:
        async with writer.read() as tables:
            owed = await tables.timers.of_kind(TimerKind.WIPE)
        if not owed:
            return False
        if not is_held:
            raise BeingWiped
        async with (
            connected(connect) as connection,
            # This process's own writes then wait their turn, where they would give up on the lock.
            writer.standing_by() if connection.dialect == "sqlite" else nullcontext(),
        ):
            await wipe_deleted(connection)
        await writer.write(settle)
    return True


async def wipe_when_due(writer: Writer, connect: Connect, timer: Timer) -> None:
    async def put_off(tx: Transaction) -> bool:
        is_due = await tx.timers.take_if_due(timer, tx.at)
        if is_due:
            await tx.timers.set(timer, timestamp(tx.now + WIPE_AGAIN), tx.at)
        return is_due

    try:
        if await writer.write(put_off) and await wipe(writer, connect):
            log.info("erased_bytes_wiped")
    except StoreError as error:
        log.warning("erased_bytes_remain", cause=str(error))
