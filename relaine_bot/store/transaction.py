"""One write transaction: the tables, one reading of the clock, and the end of the audit log."""

from datetime import datetime
from enum import StrEnum

from relaine_bot.evidence.canonical import timestamp
from relaine_bot.evidence.links import Actor, HandOff
from relaine_bot.evidence.log import Event, Tip
from relaine_bot.store.connection import Connection
from relaine_bot.store.ledger import Ledger
from relaine_bot.store.outbox import Parcel, Topic
from relaine_bot.store.reading import Tables


class EventKind(StrEnum):
    """Events that have no link. The kind of any other is its link's step."""

    REFUSAL = "refusal"
    CUSTODY_FAULT = "custody_fault"
    REMINDER = "reminder"
    ESCALATION = "escalation"
    LATE_RESULT = "late_result"
    CONFIG = "config"
    TOKEN = "token"
    ROTATION = "rotation"
    RESTORATION = "restoration"


class Transaction(Tables):
    def __init__(
        self, connection: Connection, ledger: Ledger, now: datetime, tip: Tip, earlier: "list[Transaction]"
    ) -> None:
        """`earlier` are the transactions that will commit together with this one."""
        super().__init__(connection)
        self.now = now
        self.at = timestamp(now)
        self.tip = tip
        self.log_fault = ledger.fault
        self.recorded: list[tuple[Event, str]] = []
        self.mail: list[Parcel] = []
        self._follower = ledger.follower
        self._earlier = earlier

    async def record(
        self,
        kind: EventKind,
        actor: Actor,
        *,
        reason: str | None = None,
        proposal_id: str | None = None,
        task_id: int | None = None,
        link_position: int | None = None,
    ) -> None:
        event = self._next_event(kind, actor)
        await self._append(
            event._replace(
                proposal_id=proposal_id, task_id=task_id, reason=reason, link_position=link_position
            )
        )

    async def record_setting(
        self, kind: EventKind, actor: Actor, setting: str, new_hash: str, *, reason: str
    ) -> None:
        event = self._next_event(kind, actor)
        await self._append(event._replace(setting=setting, setting_hash=new_hash, reason=reason))

    async def record_link(self, hand_off: HandOff, *, action: str | None, task_id: int | None) -> None:
        link = hand_off.link
        await self._append(
            self._next_event(link.step, link.actor)._replace(
                proposal_id=link.proposal_id,
                action=action,
                task_id=task_id,
                status=link.status,
                reason=link.statement.get("reason") or link.statement.get("decision"),
                link_position=link.position,
                link_hash=hand_off.hash,
            )
        )

    def latest_link(self, proposal_id: str) -> str | None:
        """The hash at which this process knows the proposal to stand, or None unless it is open."""
        for transaction in (self, *reversed(self._earlier)):
            for event, _ in reversed(transaction.recorded):
                if event.proposal_id == proposal_id and event.link_hash:
                    return self._follower.link_if_open(event)
        return self._follower.latest_links.get(proposal_id)

    async def send(self, parcel: Parcel) -> None:
        await self.outbox.add(parcel, self.at)
        self.mail.append(parcel)

    async def settle(self, parcel: Parcel, revision: int) -> None:
        """That revision has been sent.

        If it is no longer the queued one, another replica may have drawn the card meanwhile and this
        older drawing landed on top. So the card is drawn once more.
        """
        if not await self.outbox.settle(parcel, revision) and parcel.topic == Topic.CARD:
            await self.send(parcel)

    @property
    def has_mail(self) -> bool:
        return bool(self.mail)

    def _next_event(self, kind: str, actor: Actor) -> Event:
        return Event(self.tip.position + 1, self.tip.hash, self.at, str(kind), str(actor))

    async def _append(self, event: Event) -> None:
        event_hash = event.digest()
        await self.events.add(event, event_hash)
        self.tip = Tip(event.position, event_hash)
        self.recorded.append((event, event_hash))
