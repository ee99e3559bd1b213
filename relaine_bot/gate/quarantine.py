"""What happens on a custody fault: stop the proposal, record it, turn its card, and tell people."""

import structlog

from relaine_bot.domain.ids import is_person_id
from relaine_bot.domain.payloads import Ending
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.purchases import Charge, Purchase
from relaine_bot.domain.states import Status
from relaine_bot.evidence.faults import BrokenLink, BrokenLog, BrokenTask, CustodyFault, Defect, Quarantined
from relaine_bot.evidence.interceptor import Interceptor, Move
from relaine_bot.evidence.keys import Trust
from relaine_bot.evidence.links import RELAINE, Step
from relaine_bot.gate.evidence import Stored
from relaine_bot.gate.task_book import signed_task
from relaine_bot.store.outbox import AUDIT_CHANNEL, Parcel, Topic
from relaine_bot.store.proposals import ProposalRow
from relaine_bot.store.transaction import EventKind, Transaction
from relaine_bot.store.writing import Store

log = structlog.get_logger()


class Quarantine:
    def __init__(self, store: Store, trust: Trust, interceptor: Interceptor) -> None:
        self._store = store
        self._trust = trust
        self._interceptor = interceptor
        self.knows_as_open = store.knows_as_open

    async def isolate(self, fault: CustodyFault) -> None:
        """Safe to repeat: a proposal is quarantined, and people are told, once."""
        if isinstance(fault, BrokenLink):
            await self._store.write(lambda tx: self._isolate(tx, fault))
        elif isinstance(fault, BrokenLog):
            await self._store.halt(fault)
        elif isinstance(fault, BrokenTask) and fault.cause:
            await self.isolate(fault.cause)
        elif isinstance(fault, BrokenTask):
            await self._store.write(lambda tx: self._put_task_back(tx, fault.task_id))

    async def _put_task_back(self, tx: Transaction, task_id: int) -> None:
        signed = await signed_task(tx, task_id, self._trust)
        if signed == await tx.tasks.get(task_id):
            return
        log.error("custody_fault", task=task_id)
        await tx.tasks.remove(task_id, made_by=signed.proposal_id if signed else "")
        if signed:
            await tx.tasks.save(signed)
        await tx.record(EventKind.CUSTODY_FAULT, RELAINE, reason=Defect.ROW_CHANGED, task_id=task_id)
        await tx.send(Parcel(str(task_id), Topic.TASK_FAULT, AUDIT_CHANNEL))

    async def _isolate(self, tx: Transaction, fault: BrokenLink) -> None:
        stored = await Stored.load(tx, fault.proposal_id)
        row = _trusted_row(fault, stored.row, tx)
        await tx.timers.clear(row.id)
        if self._is_quarantined(stored):
            if stored.row is None or stored.row.status != Status.QUARANTINED:
                await tx.proposals.overwrite(row._replace(status=Status.QUARANTINED))
                await self._record(tx, fault, Defect.ROW_CHANGED)
            return

        verified = Proposal.replay(fault.verified) if fault.verified.hand_offs else None
        bought = Purchase.of(verified) if verified else None
        if verified and _only_rows_are_wrong(fault, verified, stored):
            # It has ended and its chain is whole, so there is nothing to stop: the signed state goes back.
            if (stored.row, stored.purchase, await tx.proposals.people(row.id)) == (
                row,
                bought,
                verified.people,
            ):
                return
            await tx.proposals.forget_people(row.id)
            await tx.proposals.name_people(row.id, verified.people)
        else:
            row = row._replace(status=Status.QUARANTINED)
            await self._append_link(tx, fault)
            # Whatever may have been bought stays bought.
            if (bought := bought or stored.purchase) and bought.charge == Charge.RESERVED:
                bought = bought._replace(charge=Charge.SPENT)
        await tx.purchases.put(row.id, bought)
        log.error("custody_fault", proposal=row.id, fault=str(fault))
        await tx.proposals.overwrite(row)
        await self._record(tx, fault, fault.defect)
        await tx.send(Parcel(row.id, Topic.CARD))
        await tx.send(Parcel(row.id, Topic.FAULT, AUDIT_CHANNEL))
        if row.batch:
            await tx.send(Parcel(row.batch, Topic.CARD))
        for person in verified.requesting_people if verified else filter(is_person_id, [row.requester]):
            await tx.send(Parcel(row.id, Topic.FAULT, person))

    def _is_quarantined(self, stored: Stored) -> bool:
        try:
            stored.replay(self._trust)
        except BrokenLink as fault:
            return isinstance(fault, Quarantined)
        return False

    async def _append_link(self, tx: Transaction, fault: BrokenLink) -> None:
        """The link follows the last one that verified. The damaged rows stay, as evidence."""
        statement = {"reason": fault.defect} | ({"broken_step": fault.step} if fault.step else {})
        move = Move(Step.QUARANTINE, RELAINE, Status.QUARANTINED, Ending(reason=fault.defect), statement)
        hand_off, sealed = self._interceptor.hand_on(
            fault.verified, move, at=tx.at, log_position=tx.tip.position + 1
        )
        await tx.chains.append(fault.proposal_id, await tx.chains.free_position(fault.proposal_id), sealed)
        await tx.record_link(hand_off, action=None, task_id=None)

    async def _record(self, tx: Transaction, fault: BrokenLink, defect: Defect) -> None:
        await tx.record(
            EventKind.CUSTODY_FAULT,
            RELAINE,
            reason=defect,
            proposal_id=fault.proposal_id,
            link_position=fault.position,
        )


def _only_rows_are_wrong(fault: BrokenLink, verified: Proposal, stored: Stored) -> bool:
    return (
        fault.defect is Defect.ROW_CHANGED
        and not verified.is_open
        and stored.receipt == verified.receipt_hash
    )


def _trusted_row(fault: BrokenLink, stored: ProposalRow | None, tx: Transaction) -> ProposalRow:
    """From the links that verified. With none, the stored row is all that says who should be told."""
    if fault.verified.hand_offs:
        row = ProposalRow.of(Proposal.replay(fault.verified))
        if stored and fault.position <= 2:
            # Without its snapshot, only the row knows where the card went.
            row = row._replace(channel=stored.channel, runner=stored.runner)
        return row._replace(batch=stored.batch) if stored and fault.position <= 3 else row
    return stored or ProposalRow(fault.proposal_id, tx.tip.position, Status.QUARANTINED, "", "", tx.at)
