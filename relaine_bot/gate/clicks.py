"""What every act in Slack has in common: it is checked in time, and if it is refused, that is recorded."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime

from relaine_bot.domain import Proposal, Reference, Refusal, Refused, Status, UnknownProposal
from relaine_bot.domain.people import DirectoryUnavailable
from relaine_bot.evidence import Actor, BrokenLink, BrokenLog
from relaine_bot.gate.access import Access
from relaine_bot.ledger import AnyStep, Bundle, EventKind, Ledger, Transaction
from relaine_bot.store.outbox import Letter, Place, Topic

# Slack wants a click acknowledged within three seconds, and it is decided or refused before that.
ELIGIBILITY_SECONDS = 2.0
_OF_AN_OUTDATED_CARD = (Refusal.QUARANTINED, Refusal.NOT_PENDING, Refusal.NOT_IN_DOUBT, Refusal.ERASED)


@dataclass(frozen=True)
class Click:
    """An act that Slack authenticated. `reference` is None where it names no proposal."""

    actor: Actor
    reference: Reference | None = None
    # The message that was clicked, unless it was a view or seen by this person alone.
    card: Place | None = None
    began: float = field(default_factory=time.monotonic)

    @property
    def channel(self) -> str | None:
        return self.card.channel if self.card else None

    @asynccontextmanager
    async def in_time(self) -> AsyncIterator[None]:
        """For questions to the directory. All of one click's share the same two seconds."""
        try:
            async with asyncio.timeout(self.began + ELIGIBILITY_SECONDS - time.monotonic()):
                yield
        except (TimeoutError, DirectoryUnavailable) as error:
            raise Refused(Refusal.ELIGIBILITY_UNKNOWN) from error


class Clicks:
    def __init__(self, ledger: Ledger, access: Access) -> None:
        self._ledger = ledger
        self._access = access

    @asynccontextmanager
    async def recorded(self, click: Click) -> AsyncIterator[None]:
        """Whatever refuses the click leaves as `Refused`, and is an audit event by then."""
        try:
            try:
                yield
            except UnknownProposal as error:
                raise Refused(Refusal.UNKNOWN_PROPOSAL) from error
            except BrokenLink as fault:
                raise Refused(Refusal.QUARANTINED, str(fault)) from fault
            except BrokenLog as fault:
                raise Refused(Refusal.HALTED, str(fault)) from fault
        except Refused as refused:
            reason = refused.reason
            await self._ledger.write(lambda tx: _record_refusal(tx, click, reason))
            raise

    @asynccontextmanager
    async def admitted(self, click: Click, *, only_looks: bool = False) -> AsyncIterator[Proposal]:
        """Yields the proposal as a full member saw it."""
        async with self.recorded(click):
            proposal = await self.seen(click)
            if not only_looks:
                require_words(proposal)
            yield proposal

    async def seen(self, click: Click) -> Proposal:
        """For what must change nothing: a refusal is not recorded."""
        reference = _named(click)
        proposal = await self._ledger.get(reference.id)
        await self._admit(click, [proposal])
        if reference.fingerprint != proposal.fingerprint:
            raise Refused(Refusal.WRONG_FINGERPRINT)
        return proposal

    @asynccontextmanager
    async def admitted_to_batch(self, click: Click) -> AsyncIterator[Bundle]:
        async with self.recorded(click):
            bundle = await self._ledger.batch(_named(click).id)
            await self._admit(click, bundle.members)
            if click.reference != bundle.reference:
                raise Refused(Refusal.WRONG_FINGERPRINT)
            yield bundle

    async def require_decider(self, click: Click, proposal: Proposal) -> None:
        async with click.in_time():
            if refusal := await self._access.refusal(click.actor.id, proposal):
                raise Refused(refusal)

    async def apply(self, click: Click, *steps: AnyStep) -> Proposal:
        """To the proposal that an admitted click names."""

        async def record(tx: Transaction) -> Proposal:
            await adopt_card(tx, click)
            return await self._ledger.apply(_named(click).id, *steps, within=tx)

        return await self._ledger.write(record)

    async def _admit(self, click: Click, on_the_card: list[Proposal]) -> None:
        async with click.in_time():
            await self._access.member(click.actor)
            if not await self._access.member_sees_all(click.actor.id, on_the_card, click.channel):
                raise Refused(Refusal.UNKNOWN_PROPOSAL)


def require_pending(proposal: Proposal, now: datetime | None = None) -> None:
    if proposal.status is not Status.PENDING or (now and proposal.has_expired(now)):
        raise Refused(Refusal.NOT_PENDING, proposal=proposal)


def require_words(proposal: Proposal) -> None:
    if proposal.is_erased:
        raise Refused(Refusal.ERASED, proposal=proposal)


def require_call(proposal: Proposal) -> None:
    if proposal.is_question:
        raise Refused(Refusal.INVALID, "That is a question. It can only be answered, declined or withdrawn.")


async def record_refusal(ledger: Ledger, actor: Actor, reason: Refusal, about: str | None = None) -> None:
    click = Click(actor, Reference(about, "") if about else None)
    await ledger.write(lambda tx: _record_refusal(tx, click, reason))


async def adopt_card(tx: Transaction, click: Click) -> None:
    """A card that Slack posted without confirming it is unknown until it is clicked. Then it is kept true."""
    if click.card and click.reference and await tx.cards.add(click.reference.id, click.card):
        await tx.send(Letter(click.reference.id, Topic.CARD))


def _named(click: Click) -> Reference:
    if click.reference is None:
        raise Refused(Refusal.UNREADABLE)
    return click.reference


async def _record_refusal(tx: Transaction, click: Click, reason: Refusal) -> None:
    name = click.reference.id if click.reference else ""
    row = await tx.proposals.get(name) or next(iter(await tx.proposals.in_batch(name)), None)
    await tx.record(EventKind.REFUSAL, click.actor, reason=reason, proposal_id=row.id if row else None)
    if row and click.card and (click.card.channel == row.channel or reason in _OF_AN_OUTDATED_CARD):
        await adopt_card(tx, click)
    if row and reason in (Refusal.NOT_PENDING, Refusal.ERASED) and click.actor.kind == "person":
        # The click may have come from a card that Slack would not update at the time.
        await tx.send(Letter(name, Topic.CARD))
