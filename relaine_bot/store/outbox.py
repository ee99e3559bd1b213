"""What people still have to be shown, and where the cards are.

A row says only who should hear about what. The wording is drawn from current state when it is sent.
"""

import secrets
from enum import StrEnum
from typing import NamedTuple

from relaine_bot.store.connection import Table


class Topic(StrEnum):
    CARD = "card"
    # Work out who must be sent a card of their own, and send it.
    APPROVERS = "approvers"
    REMIND = "remind"
    ESCALATE = "escalate"
    COPY = "copy"
    REMINDER = "reminder"
    ESCALATION = "escalation"
    OUTCOME = "outcome"
    DECLINED = "declined"
    MOVED = "moved"
    UNDELIVERABLE = "undeliverable"
    FAULT = "fault"
    LOG_FAULT = "log_fault"
    CHECKPOINT = "checkpoint"
    RULES_CHANGED = "rules_changed"
    RULES_REFUSED = "rules_refused"
    RULES_MENDED = "rules_mended"
    KEYS_REPLACED = "keys_replaced"
    RESTORED = "restored"
    ACKNOWLEDGED = "acknowledged"


AUDIT_CHANNEL = "audit_channel"


class Parcel(NamedTuple):
    """`recipient` is a user id or `AUDIT_CHANNEL`. It is empty for a card, which knows its own places."""

    # The id of a proposal or a batch, or whatever else its topic is about.
    about: str
    topic: str
    recipient: str = ""


class Place(NamedTuple):
    channel: str
    ts: str
    # The one person who reads this copy, where it is a direct message.
    reader: str = ""


_PARCEL = "about = ? AND topic = ? AND recipient = ?"


class Outbox(Table):
    async def add(self, parcel: Parcel, now: str) -> None:
        sql = """INSERT INTO outbox (about, topic, recipient, revision, queued_at) VALUES (?, ?, ?, ?, ?)
                 ON CONFLICT (about, topic, recipient) DO UPDATE SET revision = excluded.revision"""
        # The revision is random, so that a row queued after the last was settled is never taken for it.
        await self._db.execute(sql, *parcel, secrets.randbits(62) + 1, now)

    async def forget(self, about: str) -> None:
        await self._db.execute("DELETE FROM outbox WHERE about = ?", about)

    async def waiting(self, *, limit: int) -> list[Parcel]:
        sql = "SELECT about, topic, recipient FROM outbox ORDER BY queued_at LIMIT ?"
        return [Parcel(*row) for row in await self._db.seek(sql, limit)]

    async def revision(self, parcel: Parcel) -> int | None:
        rows = await self._db.seek(f"SELECT revision FROM outbox WHERE {_PARCEL}", *parcel)
        return rows[0][0] if rows else None

    async def settle(self, parcel: Parcel, revision: int) -> bool:
        """The row stays if it was queued again while this revision was being sent."""
        sql = f"DELETE FROM outbox WHERE {_PARCEL} AND revision = ?"
        return await self._db.execute(sql, *parcel, revision) == 1


class Cards(Table):
    async def add(self, about: str, place: Place) -> bool:
        """False if the card was already known."""
        sql = "INSERT INTO cards (about, channel, ts, reader) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
        return await self._db.execute(sql, about, *place) == 1

    async def remove(self, about: str, place: Place) -> None:
        sql = "DELETE FROM cards WHERE about = ? AND channel = ? AND ts = ?"
        await self._db.execute(sql, about, place.channel, place.ts)

    async def places(self, about: str) -> list[Place]:
        sql = "SELECT channel, ts, reader FROM cards WHERE about = ? ORDER BY ts"
        return [Place(*row) for row in await self._db.seek(sql, about)]
