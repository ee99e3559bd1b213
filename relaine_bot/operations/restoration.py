"""Makes a backup fit to run. Whatever was open in it may since have been decided, run or paid for.

The log resumes after the furthest position known to have been reached, so the head beside the keys still
only moves forward, and a checkpoint from the lost stretch can be told from a forgery.
"""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from relaine_bot.domain.states import OPEN, Status, after_restore
from relaine_bot.evidence.faults import BrokenLog, CustodyFault, Quarantined
from relaine_bot.evidence.interceptor import Interceptor
from relaine_bot.evidence.keyring import HEAD_FILE, HeadFile, Keyring
from relaine_bot.evidence.keys import Role, Trust
from relaine_bot.evidence.links import Step
from relaine_bot.evidence.log import Head, Tip
from relaine_bot.gate.configuration import OPERATOR
from relaine_bot.gate.custodian import Custodian
from relaine_bot.gate.quarantine import Quarantine
from relaine_bot.operations.log_reading import Progress
from relaine_bot.operations.replay import Verdict
from relaine_bot.operations.verification import StoreCheck
from relaine_bot.store.ledger import Ledger
from relaine_bot.store.reading import Connect, open_database
from relaine_bot.store.transaction import EventKind, Transaction
from relaine_bot.store.writing import Clock, open_store

_EVERY = 2**31 - 1


@dataclass(frozen=True)
class Restored:
    lost: range
    # How many proposals that were open now have each status.
    stopped: Counter[Status]
    # Those whose tokens work again, whether or not they were revoked since.
    agents: list[str]
    head: Head


async def check_backup(
    connect: Connect, trust: Trust, progress: Progress, kept: Tip | None = None
) -> Verdict:
    async with open_database(connect) as database, database.read() as tables:
        return await StoreCheck(tables, trust, kept=kept).everything(progress)


def unrecorded(verdict: Verdict) -> list[CustodyFault]:
    """A quarantine is part of the history, and no reason to refuse a backup."""
    return [fault for fault in verdict.faults if not isinstance(fault, Quarantined)]


async def record_restore(
    connect: Connect, keyring: Keyring, reached: Tip, clock: Clock, scratch: Path
) -> Restored:
    """`connect` opens a checked copy of the backup that is not in use yet, so the kept head stays put."""
    trust, audit, start = keyring.trust, keyring.signer(Role.AUDIT), keyring.trust.installation
    async with open_database(connect) as database, database.read() as tables:
        last = await tables.events.head() or Head.sign(Tip(0, start), start, audit)
    head_file = HeadFile.create(scratch / HEAD_FILE, last)
    resumed = max(last.tip, reached)

    async def record(tx: Transaction) -> tuple[Counter[Status], list[str]]:
        if tx.log_fault:
            raise tx.log_fault
        tx.tip = Tip(resumed.position, last.hash)
        await tx.record_setting(EventKind.RESTORATION, OPERATOR, "replaced", reached.hash, reason="restored")
        stopped: Counter[Status] = Counter()
        waiting = [
            name for status in sorted(OPEN) for name in await tx.proposals.oldest(status, limit=_EVERY)
        ]
        for proposal_id in waiting:
            case = await custodian.open(tx, proposal_id)
            frozen = case.proposal.frozen
            status = after_restore(case.proposal.status, is_task=bool(frozen and frozen.runner == "task"))
            await tx.timers.clear(proposal_id)
            await case.end(Step.RESTORE, OPERATOR, status, "restored")
            stopped[status] += 1
        return stopped, [agent.name for agent in await tx.agents.all() if not agent.revoked_at]

    async with open_store(connect, Ledger(trust, audit, head_file), clock) as store:
        quarantine = Quarantine(store, trust, Interceptor(audit))
        custodian = Custodian(store, trust, Interceptor(keyring.signer(Role.POLICY)), quarantine)
        stopped, agents = await store.write(record)
    return Restored(range(last.position + 1, resumed.position + 1), stopped, agents, head_file.read())


def furthest(keyring: Keyring, stored: Head | None) -> Tip:
    """Another replica may have taken the database that is being replaced past this one's head."""
    kept = keyring.head_file.read()
    try:
        (stored or kept).verify(keyring.trust)
    except BrokenLog:
        return kept.tip
    return max(kept.tip, (stored or kept).tip)
