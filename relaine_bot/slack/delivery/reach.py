"""Holds the cards that a channel will not take, and lets them go again once Relaine is back in it.

They are kept apart from the outbox, which would try each for ever. Only the oldest is tried, and each that
gets through sends the next.
"""

import asyncio

from relaine_bot.gate.assembly import Gate
from relaine_bot.ledger import Transaction
from relaine_bot.logs import log
from relaine_bot.store.outbox import AUDIT_CHANNEL, Letter, Topic

# Between tries at a channel that Relaine is in and that still refuses it, such as a read-only one.
_TRY_SECONDS = 10.0


class Reach:
    def __init__(self, gate: Gate) -> None:
        self._ledger = gate.ledger
        self._access = gate.access

    async def hold(self, card_id: str, channel: str, cause: str) -> None:
        async def hold(tx: Transaction) -> bool:
            if is_first := await tx.held.oldest(channel) is None:
                await tx.send(Letter(f"{channel} {cause}", Topic.OUT_OF_REACH, AUDIT_CHANNEL))
            await tx.held.add(card_id, channel, tx.at)
            return is_first

        if await self._ledger.write(hold):
            log.error("channel_out_of_reach", channel=channel, cause=cause)

    async def holds(self, card_id: str) -> bool:
        async with self._ledger.read() as tables:
            return await tables.held.has(card_id)

    async def release(self, card_id: str, channel: str) -> None:
        async def release(tx: Transaction) -> bool:
            if is_last := await tx.held.remove(card_id, channel) and not await _send_oldest(tx, channel):
                await tx.send(Letter(channel, Topic.WITHIN_REACH, AUDIT_CHANNEL))
            return is_last

        if await self._ledger.write(release):
            log.info("channel_within_reach", channel=channel)

    async def has_lost_approvals_channel(self) -> bool:
        return any([await self._access.is_card_channel(channel) for channel in await self._channels()])

    async def worth_trying(self, limit: int) -> list[str]:
        if channels := await self._channels():
            await self._access.find_card_channels()
        return [name for name in channels if await self._access.directory.channel_id(name)]

    async def try_again(self, channel: str) -> None:
        await self._ledger.write(lambda tx: _send_oldest(tx, channel))
        await asyncio.sleep(_TRY_SECONDS)

    async def _channels(self) -> list[str]:
        async with self._ledger.read() as tables:
            return await tables.held.channels()


async def _send_oldest(tx: Transaction, channel: str) -> bool:
    if card_id := await tx.held.oldest(channel):
        await tx.send(Letter(card_id, Topic.HELD, channel))
    return card_id is not None
