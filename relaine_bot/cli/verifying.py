"""`relaine verify`, of the live store or of a file."""

import asyncio
import gc
import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from relaine_bot.built_in import KEEPERS
from relaine_bot.cli.output import progress_bar
from relaine_bot.domain import visible
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import BrokenLink, BrokenLog, CustodyFault, Head, JsonObject, Trust
from relaine_bot.evidence.faults import BrokenExport, BrokenRow
from relaine_bot.evidence.keyring import TRUST_FILE
from relaine_bot.evidence.log import parse_checkpoints
from relaine_bot.installation import open_for_reading
from relaine_bot.ledger import Records, Verified
from relaine_bot.operations.export_check import NO_WITNESS, check_export
from relaine_bot.operations.log_reading import Progress, last_position
from relaine_bot.operations.replay import Verdict
from relaine_bot.operations.signatures import workers_for
from relaine_bot.operations.verification import Verification
from relaine_bot.settings import Settings

_USUAL_LINE_BYTES = 1400


async def print_verdict(
    file: Path | None, trust_file: Path | None, pasted: Sequence[str], *, as_json: bool, demo: bool
) -> bool:
    # The check makes millions of short-lived objects and no cycles. Sweeping them takes a tenth of its time.
    gc.set_threshold(100_000)
    trusted = Trust.read(trust_file.expanduser()) if trust_file else None
    checkpoints = [checkpoint for text in pasted for checkpoint in parse_checkpoints(text)]
    if file:
        verdict = _of_file(file.expanduser(), trusted or _own_keys(demo), checkpoints)
    else:
        verdict = await _of_store(Settings.load(demo=demo), trusted, checkpoints)
    counts = {"events": verdict.events, "proposals": verdict.proposals, "links": verdict.links}
    if as_json:
        faults = list(map(_fault, verdict.faults))
        found = {"lost": verdict.lost, "faults": faults, "unchecked": verdict.unchecked}
        print(json.dumps({"ok": not faults, **counts, **found}))
    else:
        for fault in verdict.faults:
            print(visible(str(fault)))
        checked = ", ".join(f"{name}: {count:,}" for name, count in counts.items())
        print(f"{'Verification failed' if verdict.faults else 'Everything verifies'} ({checked}).")
        if verdict.lost:
            print(f"But history is missing: a restore lost {verdict.lost:,} events.")
        if verdict.unchecked:
            print("Not checked:", *map(visible, verdict.unchecked), sep="\n- ")
    return not verdict.faults


def _own_keys(demo: bool) -> Trust | None:
    path = Settings.load(demo=demo).keys_dir / TRUST_FILE
    return Trust.read(path) if path.exists() else None


def _of_file(path: Path, trusted: Trust | None, checkpoints: Sequence[Head]) -> Verdict:
    try:
        size = path.stat().st_size
        events = size // _USUAL_LINE_BYTES
        with path.open("rb") as file, workers_for(events) as workers, progress_bar("Verifying") as bar:
            return check_export(file, trusted, checkpoints, partial(_show, bar, size), workers)
    except OSError as error:
        is_id = path.name.upper().startswith("P-")
        hint = " In Slack, `/relaine verify ID` checks one proposal." if is_id else ""
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.{hint}") from error


def _show(bar: Progress, size: int, done: int) -> None:
    # Ctrl-C cancels the task, which a check that never awaits would not notice until its end.
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError
    bar(done, size)


async def _of_store(settings: Settings, trusted: Trust | None, checkpoints: Sequence[Head]) -> Verdict:
    async with open_for_reading(settings) as (database, keyring):
        trust = trusted.joined_with(keyring.trust) if trusted else keyring.trust
        if trust is None or len(trust.successions) > len(keyring.trust.successions):
            cause = "its keys do not follow from the trusted ones"
            fault = CustodyFault(f"Custody fault in {settings.keys_dir}: {cause}.")
            return Verdict(faults=[fault], unchecked=["The database."])
        verification = Verification(Records(database, Verified(trust)), trust, keyring.head_file, KEEPERS)
        async with database.read() as tables:
            events = await last_position(tables)
        with workers_for(events) as workers, progress_bar("Verifying") as bar:
            verdict = await verification.verify(None, checkpoints=checkpoints, progress=bar, workers=workers)
    if not checkpoints:
        verdict.unchecked.append(NO_WITNESS)
    return verdict


def _fault(fault: CustodyFault) -> JsonObject:
    place: JsonObject = {}
    match fault:
        case BrokenLink():
            place = {
                "proposal_id": fault.proposal_id,
                "link": fault.position,
                "defect": fault.defect,
                "last_verified_status": fault.last_verified_status,
            }
        case BrokenLog():
            place = {"event": fault.position}
        case BrokenExport():
            place = {"line": fault.line}
        case BrokenRow():
            place = dict(fault.place)
    return {"message": str(fault), **place}
