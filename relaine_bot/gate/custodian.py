"""Every step on a proposal runs through here: verified on entry, signed on exit, in one transaction.

A custodian holds one role's key. A step's own code gets a `Case`, whose proposal has been verified and
matched with the log under the write lock, and says what happens next with a `Move`.
"""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from relaine_bot.domain.ids import new_proposal_id
from relaine_bot.domain.payloads import Ending
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.purchases import Purchase
from relaine_bot.domain.states import Status
from relaine_bot.evidence.faults import BrokenLink, BrokenTask, Defect
from relaine_bot.evidence.interceptor import Interceptor, Move
from relaine_bot.evidence.keys import Trust
from relaine_bot.evidence.links import Actor, Envelope, HandOff, Step
from relaine_bot.gate.evidence import Stored, UnknownProposal, verify_against_log
from relaine_bot.gate.follow_up import follow_up
from relaine_bot.gate.quarantine import Quarantine
from relaine_bot.gate.task_book import CheckedTasks
from relaine_bot.store.proposals import ProposalRow
from relaine_bot.store.transaction import Transaction
from relaine_bot.store.writing import Store

Result = TypeVar("Result")


class Case:
    def __init__(self, tx: Transaction, proposal: Proposal, interceptor: Interceptor, trust: Trust) -> None:
        self.tx = tx
        self.proposal = proposal
        self.tasks = CheckedTasks(tx, trust)
        self._interceptor = interceptor

    async def advance(self, move: Move) -> Proposal:
        """The link, the new state, the audit event and what people must be told commit together."""
        tx, before = self.tx, self.proposal
        hand_off = await _sign_and_store(tx, before.envelope, move, self._interceptor)
        try:
            after = self.proposal = before.after(hand_off)
        except BrokenLink as fault:
            raise RuntimeError(f"A {move.step} step made a move that is not allowed.") from fault
        await tx.proposals.move(ProposalRow.of(after), expected=before.status)
        await tx.proposals.name_people(after.id, after.people - before.people)
        await tx.record_link(
            hand_off, action=after.frozen.action if after.frozen else None, task_id=after.task_id
        )
        if after.receipt_hash == hand_off.hash:
            await tx.chains.add_receipt(hand_off)
        if (purchase := Purchase.of(after)) != Purchase.of(before):
            await tx.purchases.put(after.id, purchase)
        if after.frozen:
            await follow_up(tx, before, after)
        return after

    async def end(self, step: Step, actor: Actor, status: Status, reason: str, **statement: str) -> Proposal:
        """A move that has nothing to hand on but its reason."""
        return await self.advance(
            Move(step, actor, status, Ending(reason=reason), {"reason": reason, **statement})
        )


class Custodian:
    def __init__(self, store: Store, trust: Trust, interceptor: Interceptor, quarantine: Quarantine) -> None:
        self._store = store
        self._trust = trust
        self._interceptor = interceptor
        self._quarantine = quarantine

    async def handle(
        self, proposal_id: str, step: Callable[[Case], Awaitable[Result]], *, insist: bool = False
    ) -> Result:
        """Raises `UnknownProposal`, or `BrokenLink` once the proposal is quarantined."""

        async def work(tx: Transaction) -> Result:
            return await step(await self.open(tx, proposal_id))

        return await self.transact(work, insist=insist)

    async def transact(
        self, work: Callable[[Transaction], Awaitable[Result]], *, insist: bool = False
    ) -> Result:
        """For a step that opens or begins several proposals at once."""
        while True:
            try:
                return await (self._store.insist if insist else self._store.write)(work)
            except BrokenTask as fault:
                # The task has been put back as it was signed, so the step can now go ahead.
                await self._quarantine.isolate(fault)
            except BrokenLink as fault:
                await self._quarantine.isolate(fault)
                raise

    async def open(self, tx: Transaction, proposal_id: str) -> Case:
        stored, latest = await Stored.load(tx, proposal_id), tx.latest_link(proposal_id)
        if stored.is_empty and latest is None:
            raise UnknownProposal(proposal_id)
        proposal = stored.replay(self._trust)
        if proposal.is_open and tx.log_fault:
            raise BrokenLink(proposal.envelope, Defect.LOG_BROKEN)
        # A chain that has lost its end still verifies. This is what notices.
        if not tx.log_fault and latest != (proposal.last.hash if proposal.is_open else None):
            raise BrokenLink(proposal.envelope, Defect.MISSING)
        if not proposal.is_open:
            # Memory holds only open proposals, and a remark can still be added to this one.
            verify_against_log(stored, await tx.events.link_hashes(proposal_id), self._trust)
        stored.check_rows(proposal)
        return self.take_over(tx, proposal)

    def take_over(self, tx: Transaction, verified: Proposal) -> Case:
        """Continue with this role's key, in the transaction in which another role verified the proposal."""
        return Case(tx, verified, self._interceptor, self._trust)

    async def begin(self, tx: Transaction, request: Move) -> Case:
        """Start a new proposal's chain."""
        if request.step is not Step.REQUEST or request.status != Status.RECEIVED:
            raise RuntimeError("A chain begins with a request.")
        while await tx.proposals.get(proposal_id := new_proposal_id()):
            continue
        hand_off = await _sign_and_store(tx, Envelope(proposal_id), request, self._interceptor)
        proposal = Proposal.replay(Envelope(proposal_id, (hand_off,)))
        await tx.proposals.add(ProposalRow.of(proposal))
        await tx.proposals.name_people(proposal_id, proposal.people)
        await tx.record_link(hand_off, action=None, task_id=None)
        return self.take_over(tx, proposal)


async def _sign_and_store(
    tx: Transaction, verified: Envelope, move: Move, interceptor: Interceptor
) -> HandOff:
    if tx.log_fault:
        raise tx.log_fault
    hand_off, sealed = interceptor.hand_on(verified, move, at=tx.at, log_position=tx.tip.position + 1)
    await tx.chains.append(verified.proposal_id, hand_off.link.position, sealed)
    return hand_off
