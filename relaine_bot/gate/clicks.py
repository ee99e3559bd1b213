"""What every click on a proposal has in common: it is checked, and if it is refused, that is recorded."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from relaine_bot.custody.faults import BrokenLink, BrokenLog
from relaine_bot.custody.links import Actor
from relaine_bot.domain.ids import Reference
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.refusals import Refusal, Refused
from relaine_bot.gate.access import Access
from relaine_bot.gate.evidence import UnknownProposal
from relaine_bot.gate.records import Records
from relaine_bot.store.outbox import Parcel, Place, Topic
from relaine_bot.store.transaction import EventKind, Transaction
from relaine_bot.store.writing import Store


@dataclass(frozen=True)
class Click:
    """An act that Slack authenticated. `reference` is None where the button's value was not one of ours."""

    actor: Actor
    reference: Reference | None
    # The card that was clicked, if it was a card and not a view or a private message.
    card: Place | None = None


class Clicks:
    def __init__(self, store: Store, records: Records, access: Access) -> None:
        self._store = store
        self._records = records
        self._access = access

    @asynccontextmanager
    async def admitted(self, click: Click) -> AsyncIterator[Proposal]:
        """Yields the proposal as the person saw it. Whatever refuses the click leaves as `Refused`."""
        try:
            try:
                yield await self._admit(click)
            except UnknownProposal as error:
                raise Refused(Refusal.UNKNOWN_PROPOSAL) from error
            except BrokenLink as fault:
                raise Refused(Refusal.QUARANTINED, str(fault)) from fault
            except BrokenLog as fault:
                raise Refused(Refusal.HALTED, str(fault)) from fault
        except Refused as refused:
            reason = refused.reason
            await self._store.write(lambda tx: _record_refusal(tx, click, reason))
            raise

    async def _admit(self, click: Click) -> Proposal:
        if click.reference is None:
            raise Refused(Refusal.UNREADABLE)
        proposal = await self._records.get(click.reference.proposal_id)
        await self._access.admit(click.actor, proposal, acting_in=click.card.channel if click.card else None)
        if click.reference.fingerprint != proposal.fingerprint:
            raise Refused(Refusal.WRONG_FINGERPRINT)
        return proposal


async def adopt_card(tx: Transaction, click: Click, proposal_id: str) -> None:
    """A card that Slack posted without confirming it is unknown until it is clicked. Then it is kept true."""
    if click.card and await tx.cards.add(proposal_id, click.card):
        await tx.send(Parcel(proposal_id, Topic.CARD))


async def _record_refusal(tx: Transaction, click: Click, reason: Refusal) -> None:
    row = await tx.proposals.get(click.reference.proposal_id) if click.reference else None
    await tx.record(EventKind.REFUSAL, click.actor, reason=reason, proposal_id=row.id if row else None)
    if row and click.card and click.card.channel == row.channel:
        await adopt_card(tx, click, row.id)
