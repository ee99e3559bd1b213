"""What agents say of broken parcels. Unless it came in a call, each is only that agent's word."""

from datetime import timedelta
from typing import NamedTuple, Self

from relaine_bot.actions.webhooks import CUSTODY_FAULT
from relaine_bot.domain import Agent
from relaine_bot.domain.clock import is_within
from relaine_bot.evidence import Event
from relaine_bot.evidence.parcels import Flaw
from relaine_bot.ledger import EventKind, Transaction
from relaine_bot.store.outbox import AUDIT_CHANNEL, Letter, Topic

REPORTS_PER_HOUR = 10

_SETTING = "parcel"


class ReportedFault(NamedTuple):
    reported_by: str
    flaw: str
    link: int
    # The agent whom the broken link names.
    link_by: str | None
    # The hash of the link before it.
    last_verified: str | None
    # Of the call that brought the parcel, where Relaine found the fault itself.
    action: str | None = None

    @classmethod
    def of(cls, event: Event) -> Self:
        by = str(event.setting).partition(":")[2] or None
        agent = event.actor.removeprefix("agent:")
        return cls(agent, str(event.reason), event.link_position or 0, by, event.setting_hash, event.action)


async def record_fault(
    tx: Transaction,
    agent: Agent,
    flaw: Flaw,
    link: int,
    link_by: str | None,
    last_verified: str | None,
    action: str | None = None,
) -> bool:
    """False for one too many. The log does the counting, so a restart or a replica gives no more room."""
    # A name that no key was ever recorded for could be anybody's words.
    link_by = link_by if any(key.agent == link_by for key in tx.trust.agents) else None
    codes = [flaw.value for flaw in Flaw]
    latest = await tx.events.latest_by(
        str(agent.actor), EventKind.PARCEL_FAULT.value, codes, REPORTS_PER_HOUR
    )
    recent = [ReportedFault.of(it) for it in latest if is_within(timedelta(hours=1), it.at, tx.now)]
    if ReportedFault(agent.name, flaw, link, link_by, last_verified, action) in recent:
        return True
    if len(recent) >= REPORTS_PER_HOUR:
        return False
    await tx.record(
        EventKind.PARCEL_FAULT,
        agent.actor,
        action=action,
        reason=flaw.value,
        link_position=link,
        setting=f"{_SETTING}:{link_by}" if link_by else _SETTING,
        setting_hash=last_verified,
    )
    await tx.announce(CUSTODY_FAULT)
    await tx.send(Letter(str(tx.tip.position), Topic.PARCEL_FAULT, AUDIT_CHANNEL))
    return True
