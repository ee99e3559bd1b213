"""Makes a backup fit to run. Whatever was open in it may since have been decided, run or paid for.

The log resumes after the furthest position known to have been reached, so the head beside the keys still
only moves forward, and a checkpoint from the lost stretch can be told from a forgery.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path

from relaine_bot.domain import Proposal, Status
from relaine_bot.domain.pauses import Pause, Pauses, pauses_in
from relaine_bot.domain.states import after_restore
from relaine_bot.evidence import OPERATOR, BrokenLink, CustodyFault, Head, Role, Signer, Step, Tip, Trust
from relaine_bot.evidence.faults import Quarantined
from relaine_bot.evidence.keyring import HEAD_FILE, SUMMARY_FILE, HeadFile, Keyring
from relaine_bot.gate.pausing import record_change
from relaine_bot.ledger import Entries, EventKind, Ledger, Moment, Transaction, ending
from relaine_bot.ledger.derived import Keeper
from relaine_bot.ledger.following import FollowedLog
from relaine_bot.ledger.grants import end_grant
from relaine_bot.ledger.held_keys import revoke_again
from relaine_bot.ledger.summary import Summary
from relaine_bot.ledger.writer import Clock, Writer, open_writer
from relaine_bot.operations.log_reading import Progress
from relaine_bot.operations.replay import Verdict
from relaine_bot.operations.verification import StoreCheck
from relaine_bot.policy.rulebook import Config, Rulebook
from relaine_bot.store.events import Events
from relaine_bot.store.outbox import AUDIT_CHANNEL, Letter, Topic
from relaine_bot.store.peers import Peers
from relaine_bot.store.reading import Connect, connected, open_database
from relaine_bot.store.timers import UNDER_OLD_RULES


@dataclass(frozen=True)
class Restored:
    lost: range
    # How many proposals that were open now have each status.
    stopped: Counter[Status]
    # Those whose tokens work again, whether or not they were revoked since.
    agents: list[str]
    head: Head
    pauses: Pauses


async def check_backup(
    connect: Connect,
    trust: Trust,
    keepers: Sequence[Keeper],
    progress: Progress,
    kept: Tip | None = None,
    checkpoints: Sequence[Head] = (),
) -> Verdict:
    async with open_database(connect) as database, database.read() as tables:
        check = StoreCheck(tables, trust, keepers, kept=kept, checkpoints=checkpoints)
        return await check.everything(progress)


def unrecorded(verdict: Verdict) -> list[CustodyFault]:
    """What is quarantined or acknowledged is part of the history, and no reason to refuse a backup."""
    return [
        fault for fault in verdict.faults if not (isinstance(fault, Quarantined) or fault.acknowledged_at)
    ]


async def record_restore(
    connect: Connect,
    keyring: Keyring,
    reached: Tip,
    clock: Clock,
    scratch: Path,
    paused: Sequence[Pause] = (),
    revoked: Collection[str] = (),
) -> Restored:
    """`connect` opens a checked copy of the backup that is not in use yet, so the kept head stays put."""
    trust, audit = keyring.trust, keyring.signer(Role.AUDIT)

    async def record(tx: Transaction) -> Restored:
        if tx.log_fault:
            raise tx.log_fault
        lost = await resume_after(tx, reached)
        stopped = await stop_what_is_open(tx, writer, keyring.signer, "restored")
        await revoke_again(tx, revoked)
        pauses = await pause_again(tx, paused)
        return Restored(lost, stopped, await working_tokens(tx), writer.log.sign(tx.tip), pauses)

    last = await last_head(connect, trust, audit)
    async with writer_apart(connect, trust, audit, last, clock, scratch) as writer:
        return await writer.write(record)


async def last_head(connect: Connect, trust: Trust, audit: Signer) -> Head:
    async with connected(connect) as connection:
        stored = await Events(connection).head()
    return stored or Head.sign(Tip(0, trust.installation), trust.installation, audit)


def writer_apart(
    connect: Connect, trust: Trust, audit: Signer, last: Head, clock: Clock, scratch: Path
) -> AbstractAsyncContextManager[Writer]:
    """It holds the log to `last`, and leaves the keys folder's own head and summary as they are."""
    log = FollowedLog(trust, audit, HeadFile.create(scratch / HEAD_FILE, last))
    return open_writer(connect, log, clock, Peers(), Summary(scratch / SUMMARY_FILE, audit))


async def resume_after(tx: Transaction, reached: Tip) -> range:
    """Returns the positions that are given up."""
    lost = range(tx.tip.position + 1, max(tx.tip.position, reached.position) + 1)
    tx.tip = Tip(lost.stop - 1, tx.tip.hash)
    await tx.record(
        EventKind.RESTORATION, OPERATOR, setting="replaced", setting_hash=reached.hash, reason="restored"
    )
    await tx.send(Letter(f"{lost.start} {lost.stop}", Topic.RESTORED, AUDIT_CHANNEL))
    return lost


async def stop_what_is_open(
    tx: Transaction, writer: Writer, signer: Callable[[Role], Signer], reason: str
) -> Counter[Status]:
    """The log says which, so a proposal cannot sit this out with its rows hidden, and run afterwards."""

    def stop(proposal: Proposal, at: Moment) -> Entries:
        is_built_in = proposal.frozen is not None and proposal.frozen.is_built_in
        yield ending(Step.RESTORE, OPERATOR, after_restore(proposal.status, is_built_in=is_built_in), reason)

    ledger = Ledger(writer, [signer(Role.POLICY), signer(Role.AUDIT)], Rulebook(Config(), {}, {}))
    stopped: Counter[Status] = Counter()
    for proposal_id in tx.memory.open_proposals():
        await tx.timers.clear(proposal_id)
        try:
            stopped[(await ledger.apply(proposal_id, stop, within=tx)).status] += 1
        except BrokenLink as fault:
            await ledger.quarantine(fault, within=tx)
            if tx.memory.latest_link(proposal_id):
                raise
            stopped[Status.QUARANTINED] += 1
    # Any may since have been used up or revoked.
    for grant_id in tx.memory.grants():
        await end_grant(tx, grant_id, OPERATOR, reason)
    # No rules are read here, so the next start says who may settle these doubts.
    await tx.timers.set(UNDER_OLD_RULES, tx.at)
    return stopped


async def pause_again(tx: Transaction, paused: Sequence[Pause]) -> Pauses:
    """Those that came after the backup. Returns all that are then in force."""
    for pause in paused:
        if pause not in pauses_in(tx.memory.settings):
            await record_change(tx, EventKind.PAUSE, pause, OPERATOR)
    return pauses_in(tx.memory.settings)


async def working_tokens(tx: Transaction) -> list[str]:
    return [agent.name for agent in await tx.agents.all() if not agent.revoked_at]


def furthest(keyring: Keyring, stored: Head | None) -> Tip:
    """Another replica may have taken the database that is being replaced past this one's head."""
    kept = keyring.head_file.read().tip
    return max(kept, stored.tip) if stored and stored.is_signed(keyring.trust) else kept
