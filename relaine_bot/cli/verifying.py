"""`relaine verify`, of the live store or of a file."""

import asyncio
import gc
import json
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from relaine_bot.built_in import KEEPERS
from relaine_bot.cli.output import exit_status, progress_bar
from relaine_bot.domain import visible
from relaine_bot.errors import InvalidInput, SettingsError
from relaine_bot.evidence import BrokenLink, BrokenLog, CustodyFault, Head, JsonObject, Trust
from relaine_bot.evidence.faults import (
    AFTER_A_BROKEN_LOG,
    BrokenAgent,
    BrokenExport,
    BrokenRow,
    BrokenRulebook,
    Defect,
)
from relaine_bot.evidence.keyring import TRUST_FILE
from relaine_bot.evidence.log import parse_checkpoints
from relaine_bot.installation import open_for_reading
from relaine_bot.ledger import Records, Verified
from relaine_bot.ledger.held_keys import logged_trust
from relaine_bot.operations.checks.passkeys import Approval, Approvals
from relaine_bot.operations.export_check import NO_WITNESS, check_export
from relaine_bot.operations.log_reading import Progress, last_position
from relaine_bot.operations.replay import Verdict
from relaine_bot.operations.signatures import workers_for
from relaine_bot.operations.verification import Verification
from relaine_bot.settings import Settings
from relaine_bot.store.connection import StoreError

_USUAL_LINE_BYTES = 1400
_APPROVALS_LISTED = 20
_OUTCOMES = {0: "Everything verifies", 1: "Verification failed", 3: "All else verifies, and no fault is new"}
_WAYS_ON: dict[type[CustodyFault], str] = {
    BrokenLog: AFTER_A_BROKEN_LOG,
    BrokenLink: "Once you have looked into a proposal's fault, run `relaine acknowledge ID`.",
    BrokenRulebook: "Once you have looked into a rulebook's fault, run `relaine acknowledge EVENT`.",
    BrokenRow: "To put the signed rows back, run `relaine acknowledge` with no argument.",
    BrokenAgent: "Run `relaine agent revoke NAME`, and add that agent again.",
}
_OTHER_FILES = {
    b"<!doctype html": "a page for reading",
    b'"position","at"': "a table for reading",
    b"SQLite format": "a database or a backup, which `relaine backup` and `relaine restore` check",
    b'{"format":"relaine/parcel/': "a parcel, which the step that receives it checks",
    b'{\n  "installation"': "a file of trusted keys, which goes after --trust",
    **dict.fromkeys((BOM_UTF16_LE, BOM_UTF16_BE), "in UTF-16, and an export is in UTF-8"),
}


async def print_verdict(
    file: Path | None, trust_file: Path | None, pasted: Sequence[str], *, as_json: bool, demo: bool
) -> int:
    """Returns the exit status."""
    # The check makes millions of short-lived objects and no cycles. Sweeping them takes a tenth of its time.
    gc.set_threshold(100_000)
    trusted = Trust.read(trust_file.expanduser()) if trust_file else None
    checkpoints = [checkpoint for text in pasted for checkpoint in parse_checkpoints(text)]
    if file:
        verdict = _of_file(file.expanduser(), trusted or await _own_keys(demo), checkpoints)
    else:
        verdict = await _of_store(Settings.load(demo=demo), trusted, checkpoints)
    if not trusted:
        # The passkeys were then the server's own to name.
        seen = verdict.approvals
        verdict.approvals = Approvals(
            seen.total, unproved=sorted(seen.proved + seen.unproved, key=lambda it: it.event)
        )
    if as_json:
        faults = list(map(_fault, verdict.faults))
        found = {
            "lost": verdict.lost,
            "recovered": verdict.recovered,
            "erased": verdict.erased,
            **_approvals(verdict.approvals),
            "faults": faults,
        }
        print(json.dumps({"ok": not faults, **_counts(verdict), **found, "unchecked": verdict.unchecked}))
    else:
        _print(verdict, is_live=file is None, is_trusted=trusted is not None)
    return exit_status(verdict.faults)


def _counts(verdict: Verdict) -> dict[str, int]:
    return {"events": verdict.events, "proposals": verdict.proposals, "links": verdict.links}


def _print(verdict: Verdict, *, is_live: bool, is_trusted: bool) -> None:
    for fault in verdict.faults:
        print(visible(fault.told))
    checked = ", ".join(f"{name}: {count:,}" for name, count in _counts(verdict).items())
    print(f"{_OUTCOMES[exit_status(verdict.faults)]} ({checked}).")
    if is_trusted:
        _print_doubts(verdict.approvals)
        if any(isinstance(it, BrokenLink) and it.defect is Defect.UNTRUSTED_PATH for it in verdict.faults):
            print("If an agent got its key after the trusted file was printed, ask for a newer file.")
    if verdict.erased:
        print(f"Erased on the record: {len(verdict.erased):,} of the proposals.")
    if verdict.lost:
        print(f"But history is missing: a restore lost {verdict.lost:,} events.")
    for position in verdict.recovered:
        print(f"But the keys were replaced at event {position:,}, after a loss in their folder.")
    _print_approvals(verdict.approvals, is_trusted=is_trusted)
    if verdict.unchecked:
        print("Not checked:", *map(visible, verdict.unchecked), sep="\n- ")
    new = [fault for fault in verdict.faults if is_live and not fault.acknowledged_at]
    for kind, way_on in _WAYS_ON.items():
        if any(isinstance(fault, kind) for fault in new):
            print(way_on)
            if kind is BrokenLog:
                break


def _approvals(seen: Approvals) -> JsonObject:
    proved, unproved = ([it._asdict() for it in part] for part in (seen.proved, seen.unproved))
    found = {"total": seen.total, "proved": proved, "unproved": unproved}
    return {"approvals": found} if proved or unproved else {}


def _print_doubts(seen: Approvals) -> None:
    """A forged enrolment or rule verifies as a true one does, so only the auditor can tell them apart."""
    signed = sum(bool(it.passkey) for it in seen.unproved)
    if signed:
        advice = "Ask each person whether the code below is theirs."
        print(f"But approvals were signed by passkeys that the trusted file lacks: {signed:,}. {advice}")
    if clicked := len(seen.unproved) - signed:
        advice = "Check that the rules were meant to allow that."
        print(f"But people who had a passkey approved without one: {clicked:,}. {advice}")


def _print_approvals(seen: Approvals, *, is_trusted: bool) -> None:
    def listed(approvals: list[Approval], with_key: str) -> None:
        for it in approvals[-_APPROVALS_LISTED:]:
            how = with_key.format(it.passkey) if it.passkey else "with no passkey, though they had one"
            print(visible(f"- {it.proposal_id} by {it.person} at event {it.event:,}, {how}"))
        if (rest := len(approvals) - _APPROVALS_LISTED) > 0:
            print(f"- and {rest:,} earlier, which --json lists")

    if seen.proved or seen.unproved:
        print(
            f"Approvals proved by a passkey in the file given with --trust: {len(seen.proved):,}."
            if is_trusted
            else "No passkey counts as proof without --trust FILE, from `relaine keys show`."
        )
        listed(seen.proved, "with {}")
        print(f"Approvals that rest on the server's word: {seen.total - len(seen.proved):,}.")
        # Apart, so that everyday clicks never push a strange key off the list.
        listed([it for it in seen.unproved if it.passkey], "with {}, which only the server says is theirs")
        if clicks := seen.total - len(seen.proved) - len(seen.unproved):
            print(f"- {clicks:,} with no passkey, by people not known to have had one")
        listed([it for it in seen.unproved if not it.passkey], "")


async def _own_keys(demo: bool) -> Trust | None:
    settings = Settings.load(demo=demo)
    if not (path := settings.keys_dir / TRUST_FILE).exists():
        return None
    with suppress(SettingsError, StoreError, BrokenLog):
        async with open_for_reading(settings) as (database, keyring):
            return await logged_trust(database, keyring)
    return Trust.read(path)


def _of_file(path: Path, trusted: Trust | None, checkpoints: Sequence[Head]) -> Verdict:
    try:
        size = path.stat().st_size
        events = size // _USUAL_LINE_BYTES
        with path.open("rb") as file, workers_for(events) as workers, progress_bar("Verifying") as bar:
            _require_evidence(path, file.peek())
            return check_export(file, trusted, checkpoints, partial(_show, bar, size), workers)
    except OSError as error:
        is_id = path.name.upper().startswith("P-")
        hint = " In Slack, `/relaine verify ID` checks one proposal." if is_id else ""
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.{hint}") from error


def _require_evidence(path: Path, opening: bytes) -> None:
    """Whatever may be a damaged export is left to the check, for which it is a custody fault."""
    opening = opening.removeprefix(BOM_UTF8)
    kind = next((kind for start, kind in _OTHER_FILES.items() if opening.startswith(start)), None)
    if kind or (opening and not any(sign in opening for sign in (b"relaine/evidence/", b'{"event":'))):
        raise InvalidInput(
            f"{path} is the wrong file: it is {kind or 'not an export'}. Only the JSON Lines form "
            "can be checked, as `relaine export --output FILE.jsonl` writes it and Slack sends it."
        )


def _show(bar: Progress, size: int, done: int) -> None:
    # Ctrl-C cancels the task, which a check that never awaits would not notice until its end.
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError
    bar(done, size)


async def _of_store(settings: Settings, trusted: Trust | None, checkpoints: Sequence[Head]) -> Verdict:
    async with open_for_reading(settings) as (database, keyring):
        trust = trusted.joined_with(keyring.trust) if trusted else keyring.trust
        if trust is None or len(trust.successions) > len(keyring.trust.successions):
            cause = trusted.why_not(keyring.trust) if trusted and not trust else "its keys have been retired"
            fault = CustodyFault(f"Custody fault in {settings.keys_dir}: {cause}.")
            return Verdict(faults=[fault], unchecked=["The database."])
        async with database.read() as tables:
            events = await last_position(tables)
            logged = trust.with_held(await tables.events.unverified_keys())
        trust = (trusted.joined_with(logged) or trust) if trusted else logged
        verification = Verification(Records(database, Verified(trust)), trust, keyring.head_file, KEEPERS)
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
        case BrokenLog() | BrokenRulebook():
            place = {"event": fault.position}
        case BrokenExport():
            place = {"line": fault.line}
        case BrokenRow():
            place = dict(fault.place)
    if fault.acknowledged_at:
        place["acknowledged_at"] = fault.acknowledged_at
    return {"message": str(fault), **place}
