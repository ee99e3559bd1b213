"""Whom each card of an agent has notified, and whom it has spared. None of it is evidence."""

from typing import NamedTuple

from relaine_bot.domain import Status
from relaine_bot.domain.clock import horizon
from relaine_bot.evidence import Step
from relaine_bot.store.connection import Table, marks


class Ping(NamedTuple):
    card_id: str
    # Cards, their copies, reminders and escalations are each a stream of their own.
    topic: str
    # A channel, or the reader of a direct message.
    place: str
    # The id of a person or a group that it mentions. Where the message itself notifies, the place.
    name: str
    agent: str
    proposal_id: str
    proposed_at: str
    # The card that did notify them, which may be this one, and when. Empty where none had to.
    leader: str = ""
    pinged_at: str = ""


_SELECT = f"SELECT {', '.join(Ping._fields)} FROM pings WHERE"
_WAS_WAITING = f"""COALESCE(
    (SELECT MIN(position) FROM audit_events WHERE proposal_id = pings.proposal_id
     AND kind IN ('{Step.REVIEW}', '{Step.ANSWER}', '{Step.RULE}')) > ?,
    (SELECT status FROM proposals WHERE id = pings.proposal_id) = '{Status.PENDING}')"""


class Pings(Table):
    async def add(self, ping: Ping) -> None:
        sql = f"""INSERT INTO pings ({", ".join(Ping._fields)}) VALUES ({marks(ping)})
                  ON CONFLICT (card_id, topic, place, name)
                  DO UPDATE SET leader = excluded.leader, pinged_at = excluded.pinged_at"""
        await self._db.execute(sql, *ping)

    async def neighbour(
        self, ping: Ping, position: int, *, near: tuple[str, str], since: str, now: str
    ) -> Ping | None:
        """Of a card that was proposed at a time `near`, and had no vote yet at this position of the log."""
        sql = f"""{_SELECT} agent = ? AND topic = ? AND place = ? AND name = ? AND proposed_at BETWEEN ? AND ?
                  AND pinged_at BETWEEN ? AND ? AND leader <> ? AND {_WAS_WAITING}
                  ORDER BY proposed_at DESC LIMIT 1"""
        stream = (ping.agent, ping.topic, ping.place, ping.name)
        rows = await self._db.seek(sql, *stream, *near, since, horizon(now), ping.card_id, position)
        return Ping(*rows[0]) if rows else None

    async def spared(self, card_id: str, place: str) -> set[str]:
        sql = "SELECT name FROM pings WHERE card_id = ? AND place = ? AND leader <> card_id"
        return {row[0] for row in await self._db.seek(sql, card_id, place)}

    async def stands_for_others(self, card_id: str, place: str) -> bool:
        """Whether messages were kept from this place because it had this card."""
        sql = (
            "SELECT 1 FROM pings WHERE leader = ? AND name = ? AND place = name AND card_id <> leader LIMIT 1"
        )
        return bool(await self._db.seek(sql, card_id, place))
