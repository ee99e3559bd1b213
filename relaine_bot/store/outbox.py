"""What people and webhooks still have to be told, and where the cards are.

A row says only who should hear about what. The wording is drawn from current state when it is sent.
"""

import re
import secrets
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple, Self

from relaine_bot.domain.clock import horizon
from relaine_bot.store.connection import Table


class Topic(StrEnum):
    CARD = "card"
    # One copy of a card.
    PLACE = "place"
    # A card that its channel would not take.
    HELD = "held"
    # Look for cards that Slack posted without confirming it.
    STRAYS = "strays"
    # Work out who must be sent a card of their own, and send it.
    APPROVERS = "approvers"
    REMIND = "remind"
    ESCALATE = "escalate"
    COPY = "copy"
    REMINDER = "reminder"
    ESCALATION = "escalation"
    # The message that keeps a grant's tally.
    GRANT = "grant"
    # One notice whose words are to go.
    BLANK = "blank"
    OUTCOME = "outcome"
    CONTRADICTED = "contradicted"
    DECLINED = "declined"
    MOVED = "moved"
    UNDELIVERABLE = "undeliverable"
    OUT_OF_REACH = "out_of_reach"
    WITHIN_REACH = "within_reach"
    FAULT = "fault"
    PARCEL_FAULT = "parcel_fault"
    LOG_FAULT = "log_fault"
    CHECKPOINT = "checkpoint"
    PAUSE_TOLD = "pause_told"
    # Queue the cards that a pause covers.
    PAUSE_REDRAWN = "pause_redrawn"
    RULES_CHANGED = "rules_changed"
    RULES_REFUSED = "rules_refused"
    RULES_MENDED = "rules_mended"
    RULE_FAILING = "rule_failing"
    KEYS_REPLACED = "keys_replaced"
    PASSKEY_ENROLLED = "passkey_enrolled"
    PASSKEY_REMOVED = "passkey_removed"
    RESTORED = "restored"
    ACKNOWLEDGED = "acknowledged"


AUDIT_CHANNEL = "audit_channel"


class Letter(NamedTuple):
    """`recipient` is a user, a channel or `AUDIT_CHANNEL`. It is empty for a card, which knows its places."""

    # The id of a proposal or a batch, or whatever else its topic is about.
    about: str
    topic: str
    recipient: str = ""

    @classmethod
    def for_place(cls, card_id: str, place: "Place") -> Self:
        return cls(card_id, Topic.PLACE, f"{place.channel} {place.ts}")


class Occasion(NamedTuple):
    """What a webhook's letter is about. Its topic is the event's type, and its recipient the endpoint."""

    at: str
    # In the audit log.
    position: int
    proposal_id: str

    def __str__(self) -> str:
        """Text order is the order in which they happened."""
        return f"{self.at} {self.position:015} {self.proposal_id}"

    @classmethod
    def read(cls, about: str) -> Self | None:
        found = re.fullmatch(r"([-0-9T:.]{23}Z) ([0-9]{15}) (\S*)", about)
        return cls(found[1], int(found[2]), found[3]) if found else None


class Place(NamedTuple):
    channel: str
    ts: str
    # The one person who reads this copy, where it is a direct message.
    reader: str = ""


def notices_about(about: str) -> str:
    """The name under which their places are kept, beside those of the cards."""
    return f"notice:{about}"


class Urgency(StrEnum):
    # An update of a card that no longer waits, and so offers what it should not.
    NEWS = "1"
    # Any other update, and those of copies in direct messages.
    REFRESH = "2"
    POST = "3"
    # From here on the lanes are not Slack's, and an endpoint stands for the channel.
    WEBHOOK = "4"
    WEBHOOK_AGAIN = "5"


class Lane(NamedTuple):
    """What a letter is likely to do, and where. Stored as its two parts joined."""

    urgency: str
    channel: str


# It takes turns with the refreshes of each channel, so a great erasure keeps no other update waiting.
_UNHURRIED = Urgency.REFRESH + "~"
_LETTER = "about = ? AND topic = ? AND recipient = ?"
_LANE_OF_A_CARD = f"""(
    SELECT CASE WHEN NOT EXISTS (SELECT 1 FROM cards WHERE about = ?) THEN '{Urgency.POST}' || channel
                WHEN ? <> '{Topic.CARD}' THEN NULL
                WHEN status = 'pending' THEN '{Urgency.REFRESH}' || channel
                ELSE '{Urgency.NEWS}' || channel END
    FROM proposals WHERE id = ? OR batch = ? LIMIT 1)"""
_LANE_OF_A_PLACE = f"""(
    SELECT '{Urgency.NEWS}' || channel FROM proposals
    WHERE (id = ? OR batch = ?) AND channel = ? AND status <> 'pending' LIMIT 1)"""
# It steps from lane to lane in the index, so a long backlog costs no more than a short one.
_LANES = """
    WITH RECURSIVE lanes (name) AS (
        SELECT MIN(lane) FROM outbox WHERE lane >= '{}'
        UNION ALL SELECT (SELECT MIN(lane) FROM outbox WHERE lane > name) FROM lanes WHERE name < '{}')"""
_WEBHOOK_LANES = f"{_LANES.format(Urgency.WEBHOOK, '~')} SELECT name FROM lanes WHERE name IS NOT NULL"
_HEADS = f"""{_LANES.format("", Urgency.WEBHOOK)},
    heads AS MATERIALIZED (
        SELECT name, (SELECT queued_at FROM outbox WHERE lane = name ORDER BY queued_at LIMIT 1 OFFSET ?)
        AS until FROM lanes WHERE name < '{Urgency.WEBHOOK}')
    SELECT about, topic, recipient, lane FROM heads CROSS JOIN outbox
    WHERE lane = name AND queued_at <= COALESCE(until, '~') ORDER BY queued_at"""


class Outbox(Table):
    async def add(self, letter: Letter, now: str, urgency: Urgency = Urgency.POST) -> None:
        about, topic, recipient = letter
        channel = recipient.partition(" ")[0]
        lane = (Urgency.REFRESH if topic in (Topic.PLACE, Topic.GRANT) else urgency) + channel
        found, keys = "NULL", list[str]()
        if topic in (Topic.CARD, Topic.APPROVERS):
            found, keys = _LANE_OF_A_CARD, [about, topic, about, about]
        elif topic == Topic.PLACE:
            found, keys = _LANE_OF_A_PLACE, [about, about, channel]
        sql = f"""INSERT INTO outbox (about, topic, recipient, revision, queued_at, lane)
                  VALUES (?, ?, ?, ?, ?, COALESCE({found}, ?)) ON CONFLICT (about, topic, recipient)
                  DO UPDATE SET revision = excluded.revision, lane = excluded.lane"""
        # The revision is random, so that a row queued after the last was settled is never taken for it.
        await self._db.execute(sql, *letter, secrets.randbits(62) + 1, now, *keys, lane)

    async def put_aside(self, letter: Letter) -> None:
        await self._db.execute(f"UPDATE outbox SET lane = ? WHERE {_LETTER}", _UNHURRIED, *letter)

    async def count_aside(self) -> int:
        [[count]] = await self._db.fetch("SELECT COUNT(*) FROM outbox WHERE lane = ?", _UNHURRIED)
        return int(count)

    async def forget(self, about: str) -> None:
        await self._db.execute("DELETE FROM outbox WHERE about = ?", about)

    async def heads(self, *, limit: int) -> dict[Letter, Lane]:
        """The oldest of each of Slack's lanes, and any that were queued together with them. Oldest first."""
        rows = await self._db.seek(_HEADS, limit - 1)
        return {Letter(*letter): Lane(lane[:1], lane[1:]) for *letter, lane in rows}

    async def webhook_lanes(self) -> list[Lane]:
        return [Lane(name[:1], name[1:]) for [name] in await self._db.seek(_WEBHOOK_LANES)]

    async def first_in(self, lane: Lane, *, limit: int) -> list[Letter]:
        sql = "SELECT about, topic, recipient FROM outbox WHERE lane = ? ORDER BY queued_at, about LIMIT ?"
        return [Letter(*row) for row in await self._db.seek(sql, "".join(lane), limit)]

    async def put_back(self, letter: Letter, now: str) -> None:
        """Behind all else that its endpoint has failed to take."""
        sql = f"UPDATE outbox SET lane = ?, queued_at = ? WHERE {_LETTER}"
        await self._db.execute(sql, Urgency.WEBHOOK_AGAIN + letter.recipient, now, *letter)

    async def restamp(self, now: str) -> None:
        """What was queued by a clock that has since been put back would wait behind every later letter."""
        await self._db.execute("UPDATE outbox SET queued_at = ? WHERE queued_at > ?", now, horizon(now))

    async def remove(self, letters: Iterable[Letter]) -> None:
        for letter in letters:
            await self._db.execute(f"DELETE FROM outbox WHERE {_LETTER}", *letter)

    async def revision(self, letter: Letter) -> int | None:
        rows = await self._db.seek(f"SELECT revision FROM outbox WHERE {_LETTER}", *letter)
        return rows[0][0] if rows else None

    async def settle(self, letter: Letter, revision: int) -> bool:
        """The row stays if it was queued again while this revision was being sent."""
        sql = f"DELETE FROM outbox WHERE {_LETTER} AND revision = ?"
        return await self._db.execute(sql, *letter, revision) == 1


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
