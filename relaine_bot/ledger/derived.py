"""The unsigned rows, timers and notices that follow from a proposal's having moved. They commit with it."""

from collections.abc import Sequence
from typing import Protocol

from relaine_bot.domain import Proposal, Purchase, Status
from relaine_bot.evidence import timestamp
from relaine_bot.evidence.faults import BrokenRow
from relaine_bot.ledger.forgetting import RETENTION, owe_a_wipe, redraw_next_purchases, redraw_what_quotes
from relaine_bot.ledger.passkeys import enrol
from relaine_bot.ledger.steps import Moment
from relaine_bot.ledger.telling import tell_of_move
from relaine_bot.ledger.transaction import Transaction
from relaine_bot.policy.deciding import Deciders
from relaine_bot.store.proposals import ProposalRow
from relaine_bot.store.reading import Tables
from relaine_bot.store.timers import Timer, TimerKind


class Keeper(Protocol):
    """Keeps the rows of a built-in action, which are derived from its receipts."""

    async def keep(self, tx: Transaction, proposal: Proposal) -> None:
        """Called in the transaction that signs the receipt."""

    async def forget(self, tx: Transaction, erased: Proposal) -> None:
        """Called in the transaction that erases a proposal which made or would change one of its rows."""

    async def mend(self, tx: Transaction, fault: BrokenRow) -> None:
        """Put the row back as it was signed. Raises `BrokenLink` where the receipt does not verify."""

    async def faults(self, tables: Tables, proposals: Sequence[Proposal]) -> list[BrokenRow]:
        """The rows that differ from these proposals' receipts."""

    async def strays(self, tables: Tables) -> list[BrokenRow]:
        """The rows that no receipt accounts for."""


async def derive(
    tx: Transaction, before: Proposal | None, after: Proposal, at: Moment, keepers: Sequence[Keeper]
) -> None:
    if before:
        await tx.proposals.move(ProposalRow.of(before), ProposalRow.of(after))
    else:
        await tx.proposals.add(ProposalRow.of(after))
    await tx.proposals.name_people(after.id, after.people - before.people if before else after.people)
    if before and after.is_erased and not before.is_erased:
        await forget(tx, after, keepers)
        return
    if after.frozen is None:
        return
    if after.snapshot.hidden and not after.is_open:
        await tx.hidden.erase(after.id)
    if (purchase := Purchase.of(after)) != (before and Purchase.of(before)):
        await tx.purchases.put(after.id, purchase)
    if after.receipt_hash and not (before and before.receipt_hash):
        await tx.chains.add_receipt(after.id, after.receipt_hash)
        for keeper in keepers if after.snapshot.is_built_in else ():
            await keeper.keep(tx, after)
        if after.snapshot.is_enrolment:
            await enrol(tx, after)

    has_moved = not before or after.status is not before.status
    deciders = Deciders.of(after, at.rulebook, at.now) if has_moved and after.waits_for_a_person else None
    if deciders:
        await name_deciders(tx, deciders)
    if has_moved:
        await _set_timers(tx, after)
    await tell_of_move(tx, before, after, deciders, at)


async def forget(tx: Transaction, erased: Proposal, keepers: Sequence[Keeper]) -> None:
    """Clear what was derived from a proposal's words."""
    await tx.purchases.put(erased.id, purchase := Purchase.of(erased))
    for keeper in keepers if erased.task_id else ():
        await keeper.forget(tx, erased)
    await redraw_what_quotes(tx, erased)
    if purchase:
        await redraw_next_purchases(tx, purchase)
    await owe_a_wipe(tx, can_wait=erased.last.link.statement.get("reason") == RETENTION)


async def name_deciders(tx: Transaction, deciders: Deciders) -> None:
    """So that lookups find it for them, and that they are reminded and joined by others in time."""
    proposal, rule = deciders.proposal, deciders.rule
    await tx.proposals.name_approvers(proposal.id, set(deciders.names))
    waits = {TimerKind.REMIND: rule.remind_after, TimerKind.ESCALATE: rule.escalate_after} if rule else {}
    for kind, wait in waits.items():
        if wait and (due := proposal.proposed_at + wait) > tx.now:
            await tx.timers.set(Timer(proposal.id, kind), timestamp(due), tx.at)


async def _set_timers(tx: Transaction, proposal: Proposal) -> None:
    due = {}
    if proposal.status in (Status.PENDING, Status.APPROVED):
        due[TimerKind.EXPIRE] = proposal.snapshot.expires_at
    if proposal.status is Status.EXECUTING:
        due[TimerKind.DOUBT] = timestamp(tx.now + proposal.snapshot.time_allowed)
    if not proposal.is_open:
        await tx.timers.clear(proposal.id)
    for kind, moment in due.items():
        await tx.timers.set(Timer(proposal.id, kind), moment, tx.at)
