"""Checks an export with public keys alone: no database, network or private key.

1. The header's keys are the trusted ones, or follow from them by signed successions.
2. Each event has its hash and follows the one before it.
3. Each link is signed by its step's role and is the one that its event records.
4. Each proposal's steps could have happened in that order, on enough approvals, used once.
   A grant is within its rule, and each use within its grant.
5. The ending's checkpoint covers the last event. For a part of the log, its seal covers them all.
"""

from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from itertools import chain, pairwise
from typing import IO

from relaine_bot.evidence import Head, Label, Trust, export_format
from relaine_bot.evidence.export_format import LINE_MAX_BYTES, V1, V2, Ending, Entry, Header, Selection
from relaine_bot.evidence.faults import BrokenExport
from relaine_bot.evidence.keys import ASK
from relaine_bot.evidence.walk import LogWalk
from relaine_bot.operations.replay import Replay, Story, Verdict
from relaine_bot.operations.signatures import signers

FAULTS_MAX = 1000
NO_WITNESS = "Whether the log was rolled back together with its keys. Only a checkpoint would show that."

_LINES_PER_REPORT = 1000
_BYTES_PER_PAGE = 2**20
_Lines = Iterator[tuple[int, bytes]]
_Page = list[tuple[int, Entry | Ending | BrokenExport]]


class ExportCheck:
    """Fed an export's entries and then its ending, whether they come from a file or from the database."""

    def __init__(self, header: Header, trust: Trust, checkpoints: Sequence[Head] = ()) -> None:
        self.verdict = Verdict()
        self.replay = Replay(trust, has_rulebooks=header.format != V1, is_whole=header.scope.is_whole)
        self._scope = header.scope
        self._trust = trust
        self._has_witness = bool(checkpoints)
        self._walk = LogWalk(trust, checkpoints)
        self._selection = Selection()

    def take(self, entry: Entry, signed_by: str | None = None) -> Story | None:
        self._walk.take(entry.event, entry.hash, is_next=self._scope.has_no_gap_before(entry.event.position))
        self._selection.add(entry)
        if story := self.replay.take(entry, signed_by):
            self.verdict.count(story)
        return story

    def end(self, ending: Ending, line: int = 0) -> list[Story]:
        """Returns the proposals that are still open."""
        head, rest = ending.checkpoint, self.replay.rest()
        for story in rest:
            self.verdict.count(story)
        unmet = self._walk.end(head, is_whole=self._scope.is_whole)
        self.verdict.close(self._walk, self.replay)
        if (ending.seal or not self._scope.is_whole) and not self._is_sealed(ending):
            cause = "its seal does not cover these events, so some were changed, added or left out"
            self.verdict.faults.append(BrokenExport(line, cause))
        self.verdict.unchecked += self._left_open(head, unmet)
        return rest

    def give_up(self, fault: BrokenExport) -> None:
        self.verdict.close(self._walk, self.replay)
        self.verdict.faults.append(fault)
        self.verdict.unchecked.append(f"Line {fault.line:,} and all that follows it.")

    def _is_sealed(self, ending: Ending) -> bool:
        key = self._trust.by_id.get(ending.checkpoint.key_id)
        statement = self._selection.statement(self._scope, ending.checkpoint)
        return bool(key and key.signed(Label.SEAL, statement, ending.seal or ""))

    def _left_open(self, head: Head, unmet: list[Head]) -> Iterator[str]:
        scope, key = self._scope, self._trust.by_id.get(head.key_id)
        if not scope.is_whole:
            named = ", ".join(scope.proposal_ids or ()) or scope.proposal_id
            part = f"every event of {named}" if named else "the whole period"
            yield f"The rest of the log. That this is {part} rests on the audit key's seal."
        yield f"Whatever happened after event {head.position if scope.last is None else scope.last:,}."
        if not self._has_witness:
            yield NO_WITNESS
        if not self.verdict.faults:
            for missed in unmet:
                yield f"The checkpoint at event {missed.position:,}, which this part leaves out."
        if key and key.last_position is not None:
            yield "Whether it was made before its keys were retired. Whoever kept them could make it today."


def check_export(
    file: IO[bytes],
    trusted: Trust | None,
    checkpoints: Sequence[Head] = (),
    bytes_read: Callable[[int], None] = lambda _: None,
    workers: Executor | None = None,
) -> Verdict:
    """Without `trusted` it checks what it can against the file's own keys, and fails whatever it finds."""
    lines = _lines(file, bytes_read)
    try:
        header = _header(lines)
        trust = _vouched_for(header.trust, trusted) if trusted else header.trust
    except BrokenExport as fault:
        return Verdict(faults=[fault], unchecked=["Everything else in the file."])
    check = ExportCheck(header, trust, checkpoints)
    try:
        _check_pages(_pages(lines), check, trust, workers)
    except BrokenExport as fault:
        check.give_up(fault)
    if trusted is None:
        cause = f"nothing but the file itself says whose keys these are. {ASK}"
        check.verdict.faults.append(BrokenExport(1, cause))
    return check.verdict


def _check_pages(pages: Iterator[_Page], check: ExportCheck, trust: Trust, workers: Executor | None) -> None:
    asked = (
        zip(page, signers([getattr(read, "sealed", None) for _, read in page], trust, workers), strict=False)
        for page in chain(pages, [[]])
    )
    # Taken in pairs, so that the next page's signatures are under way while this one is checked.
    for page, _ in pairwise(asked):
        for (number, read), signed_by in page:
            if isinstance(read, BrokenExport):
                raise read
            if isinstance(read, Ending):
                check.end(read, number)
                return
            story = check.take(read, signed_by) or check.replay.story(read.event.proposal_id)
            if story and story.fault and (cause := export_format.reformatting_in(read, number)):
                check.verdict.faults.append(cause)
            if len(check.verdict.faults) >= FAULTS_MAX:
                raise BrokenExport(number + 1, f"the check stopped there, after {FAULTS_MAX:,} faults")


def _pages(lines: _Lines) -> Iterator[_Page]:
    """The last closes with the ending, or with a fault, which must wait for the lines before it."""
    page: _Page = []
    number, size = 1, 0
    try:
        for number, line in lines:
            if line.startswith(b'{"checkpoint"'):
                ending = export_format.read_record(Ending, line, number)
                if extra := next(lines, None):
                    raise BrokenExport(extra[0], "it comes after the checkpoint, so nothing vouches for it")
                yield [*page, (number, ending)]
                return
            page.append((number, export_format.read_entry(line, number)))
            if (size := size + len(line)) >= _BYTES_PER_PAGE:
                yield page
                page, size = [], 0
        raise BrokenExport(number + 1, "the file ends without its checkpoint, so it was cut short")
    except BrokenExport as fault:
        yield [*page, (fault.line, fault)]


def _lines(file: IO[bytes], bytes_read: Callable[[int], None]) -> _Lines:
    done = 0
    for number, raw in enumerate(iter(lambda: file.readline(LINE_MAX_BYTES + 1), b""), start=1):
        done += len(raw)
        if number % _LINES_PER_REPORT == 0:
            bytes_read(done)
        if len(raw) > LINE_MAX_BYTES:
            raise BrokenExport(number, "it is longer than any line that Relaine writes")
        if line := raw.removeprefix(BOM_UTF8).strip():
            yield number, line


def _header(lines: _Lines) -> Header:
    number, line = next(lines, (1, b""))
    if not line.startswith(b'{"format"') or not (V1.encode() in line or V2.encode() in line):
        raise BrokenExport(
            number,
            f"it is not the header of a {V2} or v1 export. Only the JSON Lines form can be checked, "
            "in UTF-8 and as Relaine wrote it",
        )
    return export_format.read_record(Header, line, number)


def _vouched_for(claimed: Trust, trusted: Trust) -> Trust:
    if not (joined := trusted.joined_with(claimed)):
        raise BrokenExport(1, trusted.why_not(claimed))
    return joined
