"""The way on when something in the keys folder is lost or damaged: new keys, and a record of the loss.

It signs nothing old again, and takes no key from the database, so a forgery stays one. Only the kept head
shows that the log's end was not cut off. Without it the log must reach every other witness, nothing that is
open may run, and each later check says what cannot be proved.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self, TypeVar

from relaine_bot.domain import Status
from relaine_bot.domain.pauses import Pause
from relaine_bot.errors import InvalidInput, SettingsError
from relaine_bot.evidence import BrokenLink, BrokenLog, CustodyFault, Defect, Head, Role, Signer, Tip, Trust
from relaine_bot.evidence.faults import Quarantined
from relaine_bot.evidence.keyring import HEAD_FILE, KEY_FILES, SUMMARY_FILE, TRUST_FILE, HeadFile, read_signer
from relaine_bot.ledger import Clock, Transaction
from relaine_bot.ledger.held_keys import revoke_again
from relaine_bot.ledger.summary import read_summary
from relaine_bot.operations.log_reading import Progress
from relaine_bot.operations.restoration import (
    Restored,
    check_backup,
    last_head,
    pause_again,
    resume_after,
    stop_what_is_open,
    working_tokens,
    writer_apart,
)
from relaine_bot.operations.rotation import Successors
from relaine_bot.store.migrate import migrate
from relaine_bot.store.reading import Connect, connected

Found = TypeVar("Found")

_LATER_TRUST = (
    "If the keys were ever rotated, give --trust the output of `relaine keys show` from after that."
)


@dataclass(frozen=True)
class Remains:
    """What is left of a keys folder."""

    folder: Path
    trust: Trust
    # It was worked out from the private keys, and so lacks any that came before them.
    is_trust_rebuilt: bool
    signers: list[Signer]
    # The names of the files that are missing, damaged or out of date.
    lost: list[str]
    # The furthest that the folder shows the log to have reached.
    reached: Tip

    @classmethod
    def of(cls, folder: Path, given: Trust | None, checkpoints: Sequence[Head]) -> Self:
        own = _surviving(lambda: Trust.parse((folder / TRUST_FILE).read_bytes()))
        head = _surviving(HeadFile(folder / HEAD_FILE).read)
        found = {role: _surviving(partial(read_signer, folder, role)) for role in Role}
        if given and own and given.installation != own.installation:
            raise InvalidInput(f"--trust has the keys of another installation than {folder / TRUST_FILE}.")
        if given and own and len(own.successions) > len(given.successions) and not given.joined_with(own):
            raise InvalidInput(f"{folder / TRUST_FILE} does not follow from --trust: {given.why_not(own)}.")
        known = max(filter(None, (given, own)), key=lambda trust: len(trust.successions), default=None)
        trust = known or _rebuilt(folder, head, list(filter(None, found.values())))
        signers = [signer for signer in found.values() if signer and trust.is_current(signer)]
        audit = trust.current[Role.AUDIT]
        head = head if head and head.is_signed(trust) else None
        summary = read_summary(folder / SUMMARY_FILE, audit)
        reached = max((it.tip for it in (head, summary) if it), default=Tip(0, trust.installation))
        # A head that the log is known to have passed is an old copy, which proves no more than a lost one.
        passed = max(audit.first_position, reached.position, *(it.position for it in checkpoints))
        is_sound = {TRUST_FILE: own == trust, HEAD_FILE: head is not None and head.position >= passed}
        is_sound |= {name: found[role] in signers for role, name in KEY_FILES.items()}
        lost = [name for name in sorted(is_sound) if not is_sound[name]]
        return cls(folder, trust, known is None, signers, lost, reached)


def _surviving(read: Callable[[], Found]) -> Found | None:
    """A file that this user may not read is not lost, so any other error is left to stop the recovery."""
    with suppress(FileNotFoundError, ValueError):
        return read()
    return None


def _rebuilt(folder: Path, head: Head | None, signers: list[Signer]) -> Trust:
    if head is None or len(signers) < len(Role):
        raise SettingsError(
            f"{folder / TRUST_FILE} is lost too. Give --trust a copy: an auditor's or an agent's file from "
            "`relaine keys show`, or the one in a backup of the keys. With no copy anywhere this history "
            "cannot be verified: set the data aside, and begin a new installation."
        )
    return Trust(installation=head.installation, keys=tuple(signer.public for signer in signers))


async def record_recovery(
    connect: Connect,
    remains: Remains,
    witnesses: Sequence[Head],
    clock: Clock,
    progress: Progress,
    *,
    is_backup: bool,
    paused: Sequence[Pause] = (),
    revoked: Collection[str] = (),
) -> tuple[Trust, Restored]:
    """Leaves the new keys in `keys/next/`. A backup may fall short of the witnesses, and the log says so."""
    trust, successors = remains.trust, Successors(remains.folder)
    last = await last_head(connect, trust, successors.signers[Role.AUDIT])
    reached = await _checked_reach(connect, remains, witnesses, last.tip, progress, is_backup=is_backup)
    async with connected(connect) as connection:
        await migrate(connection)

    async def record(tx: Transaction) -> tuple[Trust, Restored]:
        if tx.log_fault:
            raise tx.log_fault
        lost = await resume_after(tx, reached) if is_backup else range(0)
        tx.verified.trust = await successors.take_over(tx, trust, remains.signers, remains.lost)
        stopped: Counter[Status] = Counter()
        if is_backup or HEAD_FILE in remains.lost:
            reason = "restored" if is_backup else "head_lost"
            stopped = await stop_what_is_open(tx, writer, successors.signers.__getitem__, reason)
        await revoke_again(tx, revoked)
        pauses = await pause_again(tx, paused)
        head = successors.set_aside(tx.verified.trust, tx.tip)
        return tx.verified.trust, Restored(lost, stopped, await working_tokens(tx), head, pauses)

    remains.folder.mkdir(mode=0o700, exist_ok=True)
    with TemporaryDirectory(prefix=".draft-", dir=remains.folder) as scratch:
        audit = successors.signers[Role.AUDIT]
        async with writer_apart(connect, trust, audit, last, clock, Path(scratch)) as writer:
            return await writer.write(record)


async def _checked_reach(
    connect: Connect,
    remains: Remains,
    witnesses: Sequence[Head],
    last: Tip,
    progress: Progress,
    *,
    is_backup: bool,
) -> Tip:
    """How far the log is known to have got. Raises unless all that it holds is as the old keys signed it."""
    trust = remains.trust
    if not all(witness.is_signed(trust) for witness in witnesses):
        raise InvalidInput(f"A checkpoint was not signed by a key that is trusted here. {_LATER_TRUST}")
    rotations = (Tip(succession.position, succession.previous) for succession in trust.successions)
    reached = max(remains.reached, last, *rotations, *(witness.tip for witness in witnesses))
    kept = remains.reached if remains.reached.position <= last.position else None
    within = [witness for witness in witnesses if witness.position <= last.position]
    faults = (await check_backup(connect, trust, (), progress, kept, within)).faults
    if reached.position > last.position and not is_backup:
        cause = f"it is missing, and the log had reached event {reached.position}"
        faults.append(BrokenLog(last.position + 1, cause))
    for fault in faults:
        if isinstance(fault, BrokenLog) or (remains.is_trust_rebuilt and _needs_another_key(fault)):
            advice = "Put the true database back, or add --backup FILE to go on from a backup."
            raise CustodyFault(f"{fault}\nNothing was changed. {advice} {_LATER_TRUST}")
    return reached


def _needs_another_key(fault: CustodyFault) -> bool:
    is_untrusted = isinstance(fault, BrokenLink) and fault.defect is Defect.UNTRUSTED_KEY
    return is_untrusted and not isinstance(fault, Quarantined)
