"""`Ledger.apply` is the only way in which a proposal changes.

Under the write lock it compares the stored proposal with the verified one, runs the steps, signs each move
with the key of its role, and appends it to the chain and the log. The derived rows, the timers and the
outbox are then written once, and all of it commits together or not at all.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, TypeVar

from relaine_bot.actions.webhooks import STATUS_TYPES
from relaine_bot.domain import Proposal, Purchase, Snapshot, UnknownProposal
from relaine_bot.domain.formats import salted, salted_request
from relaine_bot.domain.hidden import NOTHING, Hidden
from relaine_bot.domain.ids import new_proposal_id
from relaine_bot.evidence import Envelope, Link, Move, Role, Signer, Step, parcels, timestamp
from relaine_bot.evidence.faults import BrokenLink, BrokenLog, BrokenRow, CustodyFault, Defect
from relaine_bot.evidence.interceptor import Interceptor
from relaine_bot.ledger.derived import Keeper, derive
from relaine_bot.ledger.quarantine import isolate
from relaine_bot.ledger.steps import Alarm, Deposit, Moment, Note, PureStep, WithFacts
from relaine_bot.ledger.transaction import Transaction
from relaine_bot.ledger.vault import Vault
from relaine_bot.ledger.verified import Records
from relaine_bot.ledger.writer import Work, Writer
from relaine_bot.policy.rulebook import Rulebook
from relaine_bot.store.timers import Timer

Result = TypeVar("Result")
AnyStep = PureStep | WithFacts[Any]


class Ledger(Records):
    def __init__(
        self, writer: Writer, signers: Iterable[Signer], rulebook: Rulebook, keepers: Sequence[Keeper] = ()
    ) -> None:
        super().__init__(writer.database, writer.verified)
        self.writer = writer
        self.clock = writer.clock
        self.memory = writer.log.memory
        self.rulebook = rulebook
        self._signers = {signer.role: signer for signer in signers}
        self._interceptors = {role: Interceptor(signer) for role, signer in self._signers.items()}
        self._keepers = keepers

    @cached_property
    def vault(self) -> Vault:
        return Vault(self._signers[Role.EXECUTION])

    async def apply(self, proposal_id: str, *steps: AnyStep, within: Transaction | None = None) -> Proposal:
        """Raises what a step raises, `UnknownProposal`, or `BrokenLink` once the proposal is quarantined.

        A transaction may go on after its first step has refused, but after no other error.
        """
        if within is None:
            return await self.write(lambda tx: self.apply(proposal_id, *steps, within=tx))
        proposal = within.opened.get(proposal_id) or await self._open(within, proposal_id)
        return await self._advance(within, proposal, proposal, steps)

    async def begin(
        self, request: Move, *steps: AnyStep, within: Transaction, in_v1: bool = False
    ) -> Proposal:
        """As `apply`, for a new proposal. `in_v1` is for one that the first client may have to read."""
        while await within.proposals.get(proposal_id := new_proposal_id()):
            continue
        requested = await self._append(
            within, proposal_id, None, request if in_v1 else salted_request(request)
        )
        return await self._advance(within, None, requested, steps)

    def sign_review(
        self, parcel: parcels.Verified, payload: str, review: parcels.Review, vote: Link, statement: str
    ) -> parcels.Verified:
        """A link of the parcel, as the voter's. The key that signed the vote signs it."""
        signer, installation = self._signers[Role.REVIEW], self.writer.log.trust.installation
        said = {"by": vote.actor.id, "at": vote.at, "statement": statement}
        return parcels.hand_on([parcel], payload, signer, installation=installation, review=review, **said)

    async def write(self, work: Work[Result]) -> Result:
        """One transaction, for a use case that applies steps to several proposals or reads first."""
        return await self._minding_faults(lambda: self.writer.write(work))

    async def get(self, proposal_id: str) -> Proposal:
        is_known = self.memory.latest_link(proposal_id)
        try:
            return await super().get(proposal_id)
        except UnknownProposal:
            if not is_known:
                raise
        # Under the lock it is certain whether its rows were removed.
        return await self.apply(proposal_id)

    async def hidden_values(
        self, call: Snapshot | None, *, within: Transaction | None = None
    ) -> Hidden | None:
        """None where they are gone, or are not those whose hashes were signed."""
        if not (call and call.hidden):
            return NOTHING
        if within:
            return await self.vault.open(within, call)
        async with self.read() as tables:
            return await self.vault.open(tables, call)

    async def report(self, fault: CustodyFault) -> bool:
        """Safe to repeat: a proposal is quarantined, and people are told, once."""
        match fault:
            case BrokenLink():
                await self.writer.write(lambda tx: self.quarantine(fault, within=tx))
            case BrokenLog():
                await self.writer.halt(fault)
            case BrokenRow():
                for keeper in self._keepers:
                    await self._mend(keeper, fault)
        return True

    async def quarantine(self, fault: BrokenLink, *, within: Transaction) -> None:
        await isolate(within, fault, self._interceptors[Role.AUDIT])

    async def _mend(self, keeper: Keeper, fault: BrokenRow) -> None:
        try:
            await self.writer.write(lambda tx: keeper.mend(tx, fault))
        except BrokenLink as cause:
            await self.report(cause)

    async def _open(self, tx: Transaction, proposal_id: str) -> Proposal:
        latest = tx.memory.latest_link(proposal_id)
        try:
            proposal = await tx.replay(proposal_id)
        except UnknownProposal:
            if latest:
                raise BrokenLink(Envelope(proposal_id), Defect.MISSING) from None
            raise
        if proposal.is_open and tx.log_fault:
            raise BrokenLink(proposal.envelope, Defect.LOG_BROKEN)
        # A chain that has lost its end still verifies. This is what notices.
        if not tx.log_fault and latest != (proposal.last.hash if proposal.is_open else None):
            raise BrokenLink(proposal.envelope, Defect.MISSING)
        await tx.check(proposal)
        return proposal

    async def _advance(
        self, tx: Transaction, before: Proposal | None, proposal: Proposal, steps: Sequence[AnyStep]
    ) -> Proposal:
        at = Moment(
            tx.now, self.rulebook, tx.verified.trust.installation, tx.memory.has_grant, tx.memory.settings
        )
        name = proposal.id
        for step in steps:
            if not isinstance(step, WithFacts):
                entries = step(proposal, at)
            elif step.only_if(proposal):
                entries = step.step(await step.look(tx, proposal, at), proposal, at)
            else:
                continue
            for entry in list(entries):
                match entry:
                    case Move():
                        proposal = await self._append(tx, name, proposal, salted(entry, proposal))
                    case Note():
                        await tx.record(entry.kind, entry.actor, reason=entry.reason, proposal_id=name)
                    case Alarm():
                        await tx.timers.set(Timer(name, entry.kind), timestamp(entry.due), tx.at)
                    case Deposit():
                        await tx.hidden.put(name, entry.sealed)
                    case _:
                        await tx.send(entry)
        tx.opened[name] = proposal
        if proposal is not before:
            tx.verified.remember(proposal)
            await derive(tx, before, proposal, at, self._keepers)
        return proposal

    async def _append(
        self, tx: Transaction, proposal_id: str, before: Proposal | None, move: Move
    ) -> Proposal:
        if tx.log_fault:
            raise tx.log_fault
        envelope = before.envelope if before else Envelope(proposal_id)
        interceptor = self._interceptors[move.step.role]
        hand_off = interceptor.hand_on(envelope, move, at=tx.at, log_position=tx.tip.position + 1)
        try:
            if move.step is Step.ERASE:
                after = Proposal.replay(envelope.erased_by(hand_off))
            else:
                after = before.after(hand_off) if before else Proposal.replay(envelope.plus(hand_off))
        except BrokenLink as fault:
            raise RuntimeError(f"A {move.step} step made a move that is not allowed.") from fault
        if move.step is Step.PROPOSE and after.snapshot.cost:
            tx.memory.price(proposal_id, Purchase.offered_by(after.snapshot))
        await tx.chains.append(proposal_id, hand_off.link.position, hand_off.sealed)
        # In the event itself, where no lost row and no erasure can take them from the log's memory.
        path = after.snapshot.path if move.step is Step.PROPOSE else None
        action, marks = after.frozen and after.frozen.action, path and " ".join(path.marks)
        await tx.record_link(hand_off, action=action, task_id=after.task_id, setting_hash=marks)
        if move.step is Step.ERASE:
            await tx.chains.erase(proposal_id, before=hand_off.link.position)
        if not before or after.status is not before.status:
            await tx.announce(STATUS_TYPES[after.status], proposal_id)
        return after
