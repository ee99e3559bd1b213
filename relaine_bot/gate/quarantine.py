"""What happens on a custody fault: stop the proposal, record it, turn its card, and tell people."""

import structlog

from relaine_bot.custody.faults import BrokenLink, BrokenLog, CustodyFault, Defect
from relaine_bot.custody.interceptor import Interceptor, Move
from relaine_bot.custody.keys import Trust
from relaine_bot.custody.links import RELAINE, Step
from relaine_bot.domain.payloads import Ending
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.states import OPEN, Status
from relaine_bot.gate.evidence import Quarantined, Stored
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

    async def isolate(self, fault: CustodyFault) -> None:
        """Safe to repeat: a proposal is quarantined, and people are told, once."""
        if isinstance(fault, BrokenLink):
            await self._store.write(lambda tx: self._isolate(tx, fault))
        elif isinstance(fault, BrokenLog):
            await self._store.halt(fault)

    async def _isolate(self, tx: Transaction, fault: BrokenLink) -> None:
        stored = await Stored.load(tx, fault.proposal_id)
        row = _trusted_row(fault, stored.row, tx)
        await tx.timers.clear(row.id)
        if self._is_quarantined(stored):
            if stored.row is None or stored.row.status != Status.QUARANTINED:
                await tx.proposals.overwrite(row._replace(status=Status.QUARANTINED))
                await self._record(tx, fault, Defect.ROW_CHANGED)
            return

        if _only_the_row_is_wrong(fault, stored):
            # It has ended and its chain is whole, so there is nothing to stop: the signed state goes back.
            if stored.row == row:
                return
        else:
            row = row._replace(status=Status.QUARANTINED)
            await self._append_link(tx, fault)
        log.error("custody_fault", proposal=row.id, fault=str(fault))
        await tx.proposals.overwrite(row)
        await self._record(tx, fault, fault.defect)
        await tx.send(Parcel(row.id, Topic.CARD))
        await tx.send(Parcel(row.id, Topic.FAULT, AUDIT_CHANNEL))
        if row.requester:
            await tx.send(Parcel(row.id, Topic.FAULT, row.requester))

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


def _only_the_row_is_wrong(fault: BrokenLink, stored: Stored) -> bool:
    receipt_is_right = (stored.receipt is not None) == (fault.last_verified_status == Status.SUCCEEDED)
    return fault.defect is Defect.ROW_CHANGED and fault.last_verified_status not in OPEN and receipt_is_right


def _trusted_row(fault: BrokenLink, stored: ProposalRow | None, tx: Transaction) -> ProposalRow:
    """From the links that verified. With none, the stored row is all that says who should be told."""
    if fault.verified.hand_offs:
        row = ProposalRow.of(Proposal.replay(fault.verified))
        # Without its snapshot, only the row knows which channel the card went to.
        return row._replace(channel=stored.channel) if stored and fault.position <= 2 else row
    return stored or ProposalRow(fault.proposal_id, tx.tip.position, Status.QUARANTINED, "", "", tx.at)
