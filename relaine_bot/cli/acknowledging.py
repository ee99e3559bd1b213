"""`relaine acknowledge`. It writes to the database itself, so it works whether or not the bot runs."""

from functools import partial

from relaine_bot.built_in import KEEPERS
from relaine_bot.cli.output import progress_bar
from relaine_bot.domain import parse_proposal_id, visible
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import OPERATOR, BrokenLog, CustodyFault, Role
from relaine_bot.evidence.faults import AFTER_A_BROKEN_LOG, Lasting
from relaine_bot.installation import open_existing
from relaine_bot.ledger import EventKind, Ledger, Transaction
from relaine_bot.operations.verification import Verification
from relaine_bot.policy.rulebook import Config, Rulebook
from relaine_bot.settings import Settings
from relaine_bot.store.outbox import AUDIT_CHANNEL, Letter, Topic


async def acknowledge(typed: list[str], *, demo: bool) -> None:
    """Each fault must be named, so that none is acknowledged unseen."""
    names, settings = list(dict.fromkeys(map(_name, typed))), Settings.load(demo=demo)
    async with open_existing(settings) as (writer, keyring):
        ledger = Ledger(writer, [keyring.signer(Role.AUDIT)], Rulebook(Config(), {}, {}), KEEPERS)
        lasting = await _lasting(Verification(ledger, keyring.trust, keyring.head_file, KEEPERS))
        if unknown := [name for name in names if name not in lasting]:
            advice = "`relaine verify` lists the faults. Nothing was acknowledged."
            raise InvalidInput(f"{unknown[0]} names no quarantine and no broken rulebook. {advice}")
        faults = [lasting[name] for name in names]
        await writer.write(partial(_record, faults))
    for fault in faults:
        print(visible(fault.told))
    left = [name for name, fault in lasting.items() if not fault.acknowledged_at]
    print(f"Not acknowledged: {visible(', '.join(left))}." if left else "Nothing is left to acknowledge.")


def _name(typed: str) -> str:
    if not (name := typed if typed.isdecimal() else parse_proposal_id(typed)):
        raise InvalidInput(f"{typed} is neither a proposal's id, as P-7K3QX9AB, nor an event's number.")
    return name


async def _lasting(verification: Verification) -> dict[str, Lasting]:
    """A check quarantines or mends what it finds, as the bot would. A second one shows what then remains."""
    with progress_bar("Verifying") as bar:
        faults = (await verification.verify(None, progress=bar)).faults
        if not all(isinstance(fault, Lasting) for fault in faults):
            faults = (await verification.verify(None, progress=bar)).faults
    if broken := next((fault for fault in faults if isinstance(fault, BrokenLog)), None):
        raise CustodyFault(f"{broken} That cannot be acknowledged. {AFTER_A_BROKEN_LOG}")
    return {fault.name: fault for fault in faults if isinstance(fault, Lasting)}


async def _record(faults: list[Lasting], tx: Transaction) -> None:
    if tx.log_fault:
        raise tx.log_fault
    for fault in faults:
        if not fault.acknowledged_at:
            await tx.record(EventKind.ACKNOWLEDGEMENT, OPERATOR, **fault.marks)
            fault.acknowledged_at = tx.tip.position
            await tx.send(Letter(fault.told, Topic.ACKNOWLEDGED, AUDIT_CHANNEL))
