"""One write transaction: the tables, one reading of the clock, and the end of the audit log."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from relaine_bot.actions.webhooks import CUSTODY_FAULT
from relaine_bot.domain import Proposal, Purchase
from relaine_bot.domain.grants import ENDED, GIVEN
from relaine_bot.domain.purchases import Period
from relaine_bot.evidence import Actor, Event, HandOff, Tip, Trust, timestamp
from relaine_bot.ledger.following import FollowedLog, read_prices
from relaine_bot.ledger.verified import Book, Verified
from relaine_bot.store.outbox import Letter, Occasion, Topic, Urgency
from relaine_bot.store.purchases import Spending
from relaine_bot.store.reading import Tables


class EventKind(StrEnum):
    """Events that have no link. The kind of any other is its link's step."""

    REFUSAL = "refusal"
    CUSTODY_FAULT = "custody_fault"
    PARCEL_FAULT = "parcel_fault"
    REMINDER = "reminder"
    ESCALATION = "escalation"
    LATE_RESULT = "late_result"
    CONFIG = "config"
    TOKEN = "token"
    KEY = "key"
    ROTATION = "rotation"
    RESTORATION = "restoration"
    RECOVERY = "recovery"
    ACKNOWLEDGEMENT = "acknowledgement"
    PAUSE = "pause"
    RESUME = "resume"
    GRANT = GIVEN
    GRANT_END = ENDED


class Transaction(Book):
    def __init__(self, tables: Tables, verified: Verified, log: FollowedLog, now: datetime, tip: Tip) -> None:
        super().__init__(tables, verified)
        self.now = now
        self.at = timestamp(now)
        self.tip = tip
        self.log_fault = log.fault
        self.memory = log.memory
        self.recorded: list[tuple[Event, str]] = []
        self.mail: list[Letter] = []
        self.announced_to: set[str] = set()
        self._subscribers = log.subscribers
        # The proposals that the ledger has checked under this lock, as they now stand.
        self.opened: dict[str, Proposal] = {}
        # The table of purchases was seen to differ from what the log says was bought.
        self.doubts_purchases = False

    @property
    def trust(self) -> Trust:
        """With the keys that others hold, as the signed log has them at this point."""
        return self.verified.trust.with_held(self.memory.settings)

    async def record(self, kind: str, actor: Actor, **about: Any) -> None:
        """`about` are the other fields of an `Event`."""
        event = Event(self.tip.position + 1, self.tip.hash, self.at, str(kind), str(actor), **about)
        event_hash = event.digest()
        await self.events.add(event, event_hash)
        self.memory.accept(event, event_hash)
        self.tip = Tip(event.position, event_hash)
        self.recorded.append((event, event_hash))
        if kind == EventKind.CUSTODY_FAULT:
            await self.announce(CUSTODY_FAULT, event.proposal_id or "")

    async def record_link(self, hand_off: HandOff, **about: Any) -> None:
        link = hand_off.link
        await self.record(
            link.step,
            link.actor,
            proposal_id=link.proposal_id,
            status=link.status,
            reason=link.statement.get("reason") or link.statement.get("decision"),
            link_position=link.position,
            link_hash=hand_off.hash,
            **about,
        )

    async def bought(self, subject: str) -> list[Purchase]:
        """As signed, oldest first."""
        await read_prices(self.memory.unread(), self.memory, self)
        signed = self.memory.bought(subject)
        self.doubts_purchases |= signed != [it.hashed for it in await self.purchases.of_subject(subject)]
        return signed

    async def spending(self, period: Period) -> list[Spending]:
        """As signed."""
        await read_prices(self.memory.unread(), self.memory, self)
        signed = self.memory.spending(period)
        self.doubts_purchases |= signed != await self.purchases.spending(period)
        return signed

    async def send(self, letter: Letter, *, unhurried: bool = False) -> None:
        await self.outbox.add(letter, self.at)
        if unhurried:
            await self.outbox.put_aside(letter)
        self.mail.append(letter)

    async def subscribers(self, kind: str | None = None) -> set[str]:
        return await self._subscribers.of(kind, self.rulebooks, self.memory.rulebook_hash)

    async def announce(self, kind: str, proposal_id: str = "") -> None:
        """Queue an event, as of the log's present end, for each webhook that wants its type."""
        for name in await self.subscribers(kind):
            about = str(Occasion(self.at, self.tip.position, proposal_id))
            await self.outbox.add(Letter(about, kind, name), self.at, Urgency.WEBHOOK)
            self.announced_to.add(name)

    async def settle(self, letter: Letter, revision: int) -> None:
        """That revision has been sent.

        If it is no longer the queued one, another replica may have drawn the card meanwhile and this
        older drawing landed on top. So the card is drawn once more.
        """
        if not await self.outbox.settle(letter, revision) and letter.topic in (Topic.CARD, Topic.PLACE):
            await self.send(letter)
