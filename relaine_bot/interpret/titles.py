"""Titles from the model. A short request holds its own, so the model picks it out and cannot reword it by
mistake. For a long one the model writes freely, and only its edges are tidied."""

from collections.abc import Sequence

import regex

from relaine_bot.domain.params import DATE_FORMAT, PERSON_FORMAT
from relaine_bot.interpret.fact import RECURRENCE, TIME, Fact, Role
from relaine_bot.interpret.language import Match, has_cue, languages
from relaine_bot.interpret.request import Request
from relaine_bot.interpret.task_names import stems
from relaine_bot.interpret.text import HIDDEN, Text, fold

_EDGE = " ,.;:!?-"
_DETAILS = (DATE_FORMAT, PERSON_FORMAT, TIME, RECURRENCE, "priority")
_QUOTATION = regex.compile(f'"({HIDDEN}++)"')
_WORD_START = regex.compile(r"""(?<=^| |\b(?:\w|qu)')[\w"<#$]""")
_CLAUSE_END = regex.compile(r" ?[,;:.!?]+(?= |$)| - |$")


def title_wordings(request: Request, *, after: int = 0) -> tuple[str, ...]:
    """The stretches of a short request that could be a title: from a word to the end of a clause."""
    if not request.is_short:
        return ()
    masked = request.text.masked
    details = [fact for fact in request.facts if fact.kind in _DETAILS and fact.role > Role.ASIDE]
    preambles = [match for language in languages() for match in language.cues["preamble"].finditer(masked)]
    asides = [*((fact.start, fact.end) for fact in details), *(match.span() for match in preambles)]
    taken = {index for aside in asides for index in range(*aside)}
    stops = {*(match.start() for match in _CLAUSE_END.finditer(masked)), *(start for start, _ in asides)}
    ends = sorted({len(masked[:stop].rstrip(_EDGE)) for stop in stops})
    spans = [
        (start, end)
        for start in _starts(masked, taken, preambles)
        for end in ends
        if after <= start < end
        and end - 1 not in taken
        and not has_cue("dangling", masked[start:end])
        and not any(start < match.start() < end for match in preambles)
        and not _QUOTATION.fullmatch(masked, start, end)
    ]
    spans += [quotation.span(1) for quotation in _QUOTATION.finditer(masked, after)]
    wordings = (request.text.plain[start:end].strip() for start, end in spans)
    return tuple(dict.fromkeys(filter(stems, wordings)))


def _starts(masked: str, taken: set[int], preambles: Sequence[Match]) -> list[int]:
    words = (word.start() for word in _WORD_START.finditer(masked))
    starts = [start for start in words if start not in taken and not has_cue("linking", masked[start:])]
    for preamble in preambles:
        # After "remind me to", the title starts at once.
        if has_cue("linking", preamble[0].split()[-1]):
            clause_end = next(_CLAUSE_END.finditer(masked, preamble.end())).start()
            later = [start for start in starts if preamble.end() <= start < clause_end][1:]
            starts = [start for start in starts if start not in later]
    return starts


def tidy_title(title: str, used: Sequence[Fact], request: Request) -> str:
    """Drop "remind me to" from its start, and from its ends whatever has a parameter of its own."""
    is_quoted = fold(title) in request.folded and fold(title) not in request.text.masked
    if is_quoted:
        return title
    title = Text(title).plain
    phrases = {request.folded[fact.start : fact.end] for fact in used} | {fold(fact.words) for fact in used}
    while (shorter := _shortened(title, sorted(phrases, key=len, reverse=True))) not in ("", title):
        title = shorter
    return title


def _shortened(title: str, phrases: Sequence[str]) -> str:
    folded = fold(title)
    for language in languages():
        if preamble := language.cues["preamble"].match(folded):
            return title[preamble.end() :].lstrip(_EDGE)
    for phrase in phrases:
        if folded.endswith(f" {phrase}") and not has_cue("dangling", folded[: -len(phrase)].rstrip(_EDGE)):
            return title[: -len(phrase)].rstrip(_EDGE)
        if folded.startswith((f"{phrase},", f"{phrase}:")):
            return title[len(phrase) :].lstrip(_EDGE)
    return title
