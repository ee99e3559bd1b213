"""Makes a backup fit to run. Whatever was open in it may since have been decided, run or paid for.

The log resumes after the furthest position known to have been reached, so the head beside the keys still
only moves forward, and a checkpoint from the lost stretch can be told from a forgery.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from relaine_bot.domain import OPEN, Proposal, Status
from relaine_bot.domain.states import after_restore
from relaine_bot.evidence import OPERATOR, BrokenLog, CustodyFault, Head, Role, Step, Tip, Trust
from relaine_bot.evidence.faults import Quarantined
from relaine_bot.evidence.keyring import HEAD_FILE, SUMMARY_FILE, HeadFile, Keyring
from relaine_bot.ledger import Entries, EventKind, Ledger, Moment, Transaction, ending
from relaine_bot.ledger.derived import Keeper
from relaine_bot.ledger.following import FollowedLog
from relaine_bot.ledger.summary import Summary
from relaine_bot.ledger.writer import Clock, open_writer
from relaine_bot.operations.log_reading import Progress
from relaine_bot.operations.replay import Verdict
from relaine_bot.operations.verification import StoreCheck
from relaine_bot.policy.rulebook import Config, Rulebook
from relaine_bot.store.peers import Peers
from relaine_bot.store.reading import Connect, open_database
from relaine_bot.store.timers import UNDER_OLD_RULES


@dataclass(frozen=True)
class Restored:
    lost: range
    # How many proposals that were open now have each status.
    stopped: Counter[Status]
    # Those whose tokens work again, whether or not they were revoked since.
    agents: list[str]
    head: Head


async def check_backup(
    connect: Connect, trust: Trust, keepers: Sequence[Keeper], progress: Progress, kept: Tip | None = None
) -> Verdict:
    async with open_database(connect) as database, database.read() as tables:
        return await StoreCheck(tables, trust, keepers, kept=kept).everything(progress)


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
        await tx.record(
            EventKind.RESTORATION, OPERATOR, setting="replaced", setting_hash=reached.hash, reason="restored"
        )
        stopped: Counter[Status] = Counter()
        for proposal_id in [name for status in sorted(OPEN) for name in await tx.proposals.oldest(status)]:
            await tx.timers.clear(proposal_id)
            stopped[(await ledger.apply(proposal_id, _stop, within=tx)).status] += 1
        # A restore reads no rules, so the next start says who may settle these doubts.
        await tx.timers.set(UNDER_OLD_RULES, tx.at)
        return stopped, [agent.name for agent in await tx.agents.all() if not agent.revoked_at]

    log, summary = FollowedLog(trust, audit, head_file), Summary(scratch / SUMMARY_FILE, audit)
    async with open_writer(connect, log, clock, Peers(), summary) as writer:
        ledger = Ledger(writer, [keyring.signer(Role.POLICY)], Rulebook(Config(), {}, {}))
        stopped, agents = await writer.write(record)
    return Restored(range(last.position + 1, resumed.position + 1), stopped, agents, head_file.read())


def _stop(proposal: Proposal, at: Moment) -> Entries:
    is_built_in = proposal.frozen is not None and proposal.frozen.is_built_in
    yield ending(Step.RESTORE, OPERATOR, after_restore(proposal.status, is_built_in=is_built_in), "restored")


def furthest(keyring: Keyring, stored: Head | None) -> Tip:
    """Another replica may have taken the database that is being replaced past this one's head."""
    kept = keyring.head_file.read()
    try:
        (stored or kept).verify(keyring.trust)
    except BrokenLog:
        return kept.tip
    return max(kept.tip, (stored or kept).tip)
