"""An export's lines: a header, an entry for each event, and an ending. See docs/auditors/format.md.

An entry is the signed bytes themselves, set side by side. Reading one cuts it apart again and never
re-encodes it, so what a person sees in the file is what the signatures cover.
"""

import hashlib
import json
import re
from contextlib import suppress
from typing import Literal, NamedTuple, Self, TypeVar

from pydantic import TypeAdapter
from pydantic_core import from_json

from relaine_bot.errors import InvalidInput
from relaine_bot.evidence.canonical import Label, Record, canonical
from relaine_bot.evidence.exact import bytes_by_value, exact
from relaine_bot.evidence.faults import BrokenExport
from relaine_bot.evidence.keys import Name, Position, Signer, Trust
from relaine_bot.evidence.links import Sealed
from relaine_bot.evidence.log import Event, Head

Line = TypeVar("Line", bound=Record)

Format = Literal["relaine/evidence/v1", "relaine/evidence/v2"]

V1: Format = "relaine/evidence/v1"
# As v1, with the rulebooks that its decisions name, and with payloads that RFC 8785 would change.
V2: Format = "relaine/evidence/v2"
LINE_MAX_BYTES = 16 * 2**20

_EVENT = TypeAdapter(Event)
_AFTER_EVENT = re.compile(rb'([^"]*)"(,"more":true)?(,"link":|\}\Z)')
_NAMED_RULEBOOK = re.compile(rb'"rulebook":"([0-9a-f]{64})"')
_WITH_RULEBOOK = b'{"rulebook":'
_WITH_ERASURE = b'{"erasure":{"link":'
_REWRITTEN = "it is not as Relaine wrote it. A file that was reformatted no longer verifies"


class Scope(Record):
    """What an export claims to hold: a proposal, a task, a period with its positions, or the whole log."""

    proposal_id: str | None = None
    task_id: int | None = None
    # All that it holds, for a task and for a proposal that has edits or renewals.
    proposal_ids: tuple[str, ...] | None = None
    since: str | None = None
    until: str | None = None
    first: Position | None = None
    last: Position | None = None

    @property
    def is_whole(self) -> bool:
        return not self.to_json()

    @property
    def about(self) -> str | None:
        return f"task #{self.task_id}" if self.task_id else self.proposal_id

    def has_no_gap_before(self, position: int) -> bool:
        return self.about is None and position > (self.first or 0)


class Header(Record):
    format: Format = V2
    scope: Scope
    trust: Trust


class Entry(NamedTuple):
    event: Event
    hash: str
    sealed: Sealed | None = None
    # The proposal has ended, yet has later entries. It lets a reader forget all others, and proves nothing.
    more: bool = False
    # What the rulebook that it names meant, unless an earlier entry has given that.
    rulebook: bytes | None = None
    # With an erased proposal's first link, its `erase` link, which a reader needs before it comes to that.
    erasure: Sealed | None = None

    @property
    def rulebook_hash(self) -> str | None:
        if self.sealed and (named := _NAMED_RULEBOOK.search(self.sealed.body)):
            return named[1].decode()
        return self.event.setting_hash if self.event.kind == "config" else None


class Selection:
    """The running hash of the events in an export, which a seal signs."""

    def __init__(self) -> None:
        self._hash = hashlib.sha256()

    def add(self, entry: Entry) -> None:
        self._hash.update(entry.hash.encode())

    def statement(self, scope: Scope, checkpoint: Head) -> bytes:
        events = self._hash.hexdigest()
        return canonical({"checkpoint": checkpoint.to_json(), "events": events, "scope": scope.to_json()})


class Ending(Record):
    checkpoint: Head
    # A part of the log cannot show that nothing was left out of it, so the audit key says so.
    seal: Name | None = None

    @classmethod
    def sealing(cls, selection: Selection, scope: Scope, checkpoint: Head, signer: Signer) -> Self:
        seal = signer.sign(Label.SEAL, selection.statement(scope, checkpoint))
        return cls(checkpoint=checkpoint, seal=seal)


def record_line(record: Header | Ending) -> bytes:
    return canonical(record.to_json()) + b"\n"


def entry_line(entry: Entry) -> bytes:
    line = _WITH_RULEBOOK + _embedded(entry.rulebook) + b"," if entry.rulebook else b"{"
    if entry.erasure:
        line += b'"erasure":{%b},' % _hand_off(entry.erasure)
    line += b'"event":%b,"hash":%b' % (entry.event.body(), _quoted(entry.hash))
    if entry.more:
        line += b',"more":true'
    if entry.sealed:
        line += b"," + _hand_off(entry.sealed)
    return line + b"}\n"


def _hand_off(sealed: Sealed) -> bytes:
    parts = (_embedded(sealed.body), _embedded(sealed.payload), _quoted(sealed.signature))
    return b'"link":%b,"payload":%b,"signature":%b' % parts


def read_record(kind: type[Line], line: bytes, number: int) -> Line:
    try:
        record = kind.model_validate_json(line)
    except ValueError as error:
        raise BrokenExport(number, _REWRITTEN) from error
    if canonical(record.to_json()) != line:
        raise BrokenExport(number, _REWRITTEN)
    return record


def read_entry(line: bytes, number: int) -> Entry:
    """A quote inside a JSON string is escaped, so the names that it is cut at cannot be part of one."""
    if line.startswith(_WITH_RULEBOOK):
        return _read_with_rulebook(line.removeprefix(_WITH_RULEBOOK), number)
    if line.startswith(_WITH_ERASURE):
        erasure, _, rest = line.removeprefix(_WITH_ERASURE).partition(b',"event":')
        return read_entry(b'{"event":' + rest, number)._replace(erasure=_read_hand_off(erasure, number))
    start, _, rest = line.partition(b',"hash":"')
    body = start.removeprefix(b'{"event":')
    if body == start or not (middle := _AFTER_EVENT.match(rest)):
        raise BrokenExport(number, _REWRITTEN)
    try:
        event, digest = _EVENT.validate_json(body), middle[1].decode(errors="replace")
    except ValueError as error:
        raise BrokenExport(number, "its event cannot be read") from error
    # Where these bytes have that hash, the check of the log will show whether they are the event's own.
    if Label.EVENT.digest(body) != digest and body != event.body():
        raise BrokenExport(number, _REWRITTEN)
    sealed = _read_hand_off(rest[middle.end() :], number) if middle[3] != b"}" else None
    return Entry(event, digest, sealed, bool(middle[2]))


def _read_hand_off(text: bytes, number: int) -> Sealed:
    """From the link to the closing brace."""
    link, _, rest = text.partition(b',"payload":')
    payload, _, signature = rest.rpartition(b',"signature":"')
    if not (payload and signature.endswith(b'"}')):
        raise BrokenExport(number, _REWRITTEN)
    return Sealed(link, signature[:-2].decode(errors="replace"), None if payload == b"null" else payload)


def _read_with_rulebook(line: bytes, number: int) -> Entry:
    try:
        text = line.decode()
        rulebook = text[: json.JSONDecoder().raw_decode(text)[1]].encode()
    except (ValueError, RecursionError) as error:
        raise BrokenExport(number, _REWRITTEN) from error
    if not line.startswith(b',"event":', len(rulebook)):
        raise BrokenExport(number, _REWRITTEN)
    return read_entry(b"{" + line[len(rulebook) + 1 :], number)._replace(rulebook=rulebook)


def reformatting_in(entry: Entry, number: int) -> BrokenExport | None:
    """Too slow for every line. It tells a file that some tool saved again from one that was forged."""
    for part in (entry.sealed.body, entry.sealed.payload or b"") if entry.sealed else ():
        with suppress(ValueError, InvalidInput):
            if isinstance(value := from_json(part), dict) and part not in (
                exact(value),
                bytes_by_value(value),
            ):
                return BrokenExport(number, _REWRITTEN)
    return None


def _quoted(value: object) -> bytes:
    return json.dumps(str(value)).encode()


def _embedded(stored: bytes | None) -> bytes:
    """A damaged row goes in as a string, so that it spoils its own proposal and not the whole file."""
    if stored is None:
        return b"null"
    try:
        from_json(stored, allow_inf_nan=False)
    except ValueError:
        return _quoted(stored.decode())
    return _quoted(stored.decode()) if b"\n" in stored or b"\r" in stored else stored
