"""What happens on a custody fault: stop the proposal, record it, turn its card, and tell people."""

from relaine_bot.actions.webhooks import STATUS_TYPES
from relaine_bot.domain import Charge, Proposal, Purchase, Status, is_person_id
from relaine_bot.evidence import RELAINE, BrokenLink, Defect, Step
from relaine_bot.evidence.faults import Quarantined
from relaine_bot.evidence.interceptor import Interceptor
from relaine_bot.ledger.steps import ending
from relaine_bot.ledger.transaction import EventKind, Transaction
from relaine_bot.ledger.verified import are_derived_from
from relaine_bot.logs import log
from relaine_bot.store.outbox import AUDIT_CHANNEL, Letter, Topic
from relaine_bot.store.proposals import ProposalRow


async def isolate(tx: Transaction, fault: BrokenLink, for_audit: Interceptor) -> None:
    stored = await tx.derived_rows(fault.proposal_id)
    row = _trusted_row(fault, stored.row, tx)
    await tx.timers.clear(row.id)
    await tx.hidden.erase(row.id)
    if await _is_quarantined(tx, row.id):
        if stored.row is None or stored.row.status != Status.QUARANTINED:
            await tx.proposals.overwrite(row._replace(status=Status.QUARANTINED))
            await _record(tx, fault, Defect.ROW_CHANGED)
        return

    verified = Proposal.replay(fault.verified) if fault.verified.hand_offs else None
    bought = Purchase.of(verified) if verified else None
    has_ended_whole = verified and not verified.is_open and stored.receipt == verified.receipt_hash
    if verified and has_ended_whole and fault.defect is Defect.ROW_CHANGED:
        # There is nothing to stop, so the signed state goes back.
        if are_derived_from(verified, stored, is_upgraded=True):
            return
        await tx.proposals.forget_people(row.id)
        await tx.proposals.name_people(row.id, verified.people)
    else:
        row = row._replace(status=Status.QUARANTINED)
        await _append_link(tx, fault, for_audit)
        # Whatever may have been bought stays bought.
        if (bought := bought or stored.purchase) and bought.charge == Charge.RESERVED:
            bought = bought._replace(charge=Charge.SPENT)
    await tx.purchases.put(row.id, bought)
    log.error("custody_fault", proposal=row.id, fault=str(fault))
    await tx.proposals.overwrite(row)
    await _record(tx, fault, fault.defect)
    await tx.send(Letter(row.id, Topic.CARD))
    await tx.send(Letter(row.id, Topic.FAULT, AUDIT_CHANNEL))
    if row.batch:
        await tx.send(Letter(row.batch, Topic.CARD))
    for person in verified.requesting_people if verified else filter(is_person_id, [row.requester]):
        await tx.send(Letter(row.id, Topic.FAULT, person))


async def _is_quarantined(tx: Transaction, proposal_id: str) -> bool:
    try:
        tx.verified.replay(proposal_id, await tx.chains.load(proposal_id))
    except BrokenLink as fault:
        return isinstance(fault, Quarantined)
    return False


async def _append_link(tx: Transaction, fault: BrokenLink, for_audit: Interceptor) -> None:
    """The link follows the last one that verified. The damaged rows stay, as evidence."""
    broken = {"broken_step": fault.step} if fault.step else {}
    move = ending(Step.QUARANTINE, RELAINE, Status.QUARANTINED, fault.defect, **broken)
    hand_off = for_audit.hand_on(fault.verified, move, at=tx.at, log_position=tx.tip.position + 1)
    position = await tx.chains.free_position(fault.proposal_id)
    await tx.chains.append(fault.proposal_id, position, hand_off.sealed)
    await tx.record_link(hand_off)
    await tx.announce(STATUS_TYPES[Status.QUARANTINED], fault.proposal_id)


async def _record(tx: Transaction, fault: BrokenLink, defect: Defect) -> None:
    place = {"proposal_id": fault.proposal_id, "link_position": fault.position}
    await tx.record(EventKind.CUSTODY_FAULT, RELAINE, reason=defect, **place)


def _trusted_row(fault: BrokenLink, stored: ProposalRow | None, tx: Transaction) -> ProposalRow:
    """From the links that verified. With none, the stored row is all that says who should be told."""
    if fault.verified.hand_offs:
        row = ProposalRow.of(Proposal.replay(fault.verified))
        if stored and fault.position <= 2:
            # Without its snapshot, only the row knows where the card went.
            row = row._replace(channel=stored.channel, runner=stored.runner)
        return row._replace(batch=stored.batch) if stored and fault.position <= 3 else row
    return stored or ProposalRow(fault.proposal_id, tx.tip.position, Status.QUARANTINED, "", "", tx.at)
