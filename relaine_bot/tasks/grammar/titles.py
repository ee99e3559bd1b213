"""Titles from the model. A short request holds its own, so the model picks it out and cannot reword it by
mistake. For a long one the model writes freely, and the requester's words replace what strays."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import regex

from relaine_bot.domain import DATE_FORMAT, PERSON_FORMAT
from relaine_bot.evidence import JsonObject
from relaine_bot.reading.fact import Fact, longest
from relaine_bot.reading.facts import Remainder
from relaine_bot.reading.language import after, before, find_cues, has_cue, language_of, languages, stems
from relaine_bot.reading.request import Request, find_numbers
from relaine_bot.reading.text import QUOTATION, Text, fold
from relaine_bot.tasks.grammar.accounting import Span, sentences
from relaine_bot.tasks.grammar.facts import UNHELD, search

_EDGE = " ,.;:!?-"
_DETAILS = (DATE_FORMAT, PERSON_FORMAT, "priority", *UNHELD)
_WORD_START = regex.compile(r"""(?<=^| |\b(?:\w|qu)')[\w"<#$]""")
_CLAUSE_END = regex.compile(r" ?[,;.!?]+(?= |$)|(?<!\d ?) ?:(?= |$)| - |$")
_SENTENCE_END = regex.compile(r"(?<!\b(?:\w|dr|mr|mrs|ms|mme|st|vs|etc) ?)\.(?= |$)|[;!?](?= |$)|\n|$")
# The share of its words that a faithful summary has from the message.
_LEAST_SHARED = 0.5


class _Ask(NamedTuple):
    """The words that ask for a reminder."""

    start: int
    end: int


def title_wordings(request: Request, *, beyond: int = 0) -> tuple[str, ...]:
    """The stretches of a short request that could be a title: from a word to the end of a clause."""
    if not request.is_short:
        return ()
    masked = request.text.masked
    if not beyond and (span := _reminded_of(request)) and not QUOTATION.match(masked, *span):
        return (request.text.plain[slice(*span)],)
    details, preambles, taken = _surroundings(request)
    ends = _ends(masked, taken, details, preambles)
    spans = [
        (start, end)
        for start in _starts(masked, taken, preambles, beyond)
        for end in ends
        if start < end
        and not any(start < preamble < end for preamble, _ in preambles)
        and not QUOTATION.match(masked, start, end)
    ]
    spans += [quotation.span(1) for quotation in QUOTATION.finditer(masked, beyond)]
    wordings = (request.text.plain[start:end].strip() for start, end in spans)
    return tuple(dict.fromkeys(filter(stems, wordings)))


def asking_words(request: Request, *, is_new: bool) -> list[Span]:
    """Where the request only asks, or is polite."""
    rest = Remainder(request.text, _details(request))
    cues = ("preamble", "politeness", *(("reminds", "adds") if is_new else ("changes",)))
    matches = (match for cue in cues for match in find_cues(cue, rest.masked))
    return [rest.span(index, index + 1) for match in matches for index in range(*match.span())]


def _reminded_of(request: Request) -> Span | None:
    """What follows "remind me to", to the end of its sentence. Failing that, what was said beside it."""
    masked = request.text.masked
    details = _details(request)
    rest = Remainder(request.text, details)
    asks = longest(_Ask(*rest.span(*match.span())) for match in find_cues("reminds", rest.masked))
    spans = [*asks, *((fact.start, fact.end) for fact in details)]
    taken = {index for span in spans for index in range(*span)}
    breaks = (match.start() for match in _SENTENCE_END.finditer(masked))
    stops = [*(at for at in breaks if at not in taken), *(ask.start for ask in asks)]

    def stretch(start: int, trimmed: set[int]) -> Span | None:
        end = min(stop for stop in stops if stop >= start)
        while start < end and (start in taken or masked[start] in _EDGE):
            start += 1
        end = closing[0].start() if (closing := before("closing", masked, end)) else end
        short = max(_trimmed(masked, end, trimmed), start)
        # In "pack tonight for the trip next week", the last day is the trip's.
        days = [fact.start for fact in details if fact.kind == DATE_FORMAT and start < fact.start < end]
        end = _trimmed(masked, end, set()) if days and days[0] < short < days[-1] else short
        if has_cue("dangling", masked[start:end]) and masked[end:].strip(_EDGE):
            end = max((it.end for it in details if it.start == end + 1), default=end)
        is_title = stems(request.text.plain[start:end]) and not has_cue("no_title", masked[start:end])
        return (start, end) if is_title else None

    told = (stretch(ask.end, taken) for ask in asks)
    # In "the audit is on Friday at 3, remind me", the moment is part of what was said.
    starts = [0, *(stop + 1 for stop in stops if masked[stop : stop + 1] in set(_EDGE))] if asks else []
    led = [lead.end() for start in starts if (lead := after("statement", masked, start))]
    beside = (stretch(start, set()) for start in (*led, *starts))
    return next(filter(None, chain(told, beside)), None)


def _details(request: Request) -> list[Fact]:
    return [fact for fact in request.facts if fact.kind in _DETAILS and fact.role and not fact.stays]


def _surroundings(request: Request) -> tuple[list[Fact], list[Span], set[int]]:
    """The details, the words that ask, and every position that either takes up."""
    details = _details(request)
    rest = Remainder(request.text, details)
    preambles = [rest.span(*match.span()) for match in find_cues("preamble", rest.masked)]
    spans = [*((fact.start, fact.end) for fact in details), *preambles]
    return details, preambles, {index for span in spans for index in range(*span)}


def _starts(masked: str, taken: set[int], preambles: Sequence[Span], beyond: int) -> list[int]:
    """After "remind me to", a title starts at once. Any other clause is taken from its first word."""
    words = [word.start() for word in _WORD_START.finditer(masked, beyond) if word.start() not in taken]
    starts = [start for start in words if not has_cue("linking", masked[start:])]
    if beyond:
        return starts
    breaks = [0, *(match.end() for match in _CLAUSE_END.finditer(masked))]
    leads = [end for start, end in preambles if not has_cue("courtesy", masked[start:end])]
    firsts = set()
    for clause in pairwise(breaks):
        inside = [start for start in starts if start in range(*clause)]
        led = {at for end in leads if end > clause[0] for at in [s for s in inside if s >= end][:1]}
        firsts |= led or set(inside[:1])
    return sorted(firsts)


def _ends(masked: str, taken: set[int], details: Sequence[Fact], preambles: Sequence[Span]) -> list[int]:
    stops = {match.start() for match in _CLAUSE_END.finditer(masked)} | {start for start, _ in preambles}
    stops |= {match.start() for match in find_cues("reason", masked)}
    stops |= {fact.end for fact in details if fact.end + 1 not in taken and not _goes_on(masked, fact)}
    ends = {_trimmed(masked, stop, taken) for stop in stops}
    return sorted(end for end in ends if not has_cue("dangling", masked[:end]))


def _goes_on(masked: str, fact: Fact) -> bool:
    """A title runs past the day in "answer Karen tomorrow about the car", but not past a deadline."""
    is_deadline = before("deadline", masked, fact.end - len(fact.words))
    return bool(after("continues", masked, fact.end)) and not is_deadline


def _trimmed(masked: str, end: int, taken: set[int]) -> int:
    """Step back over details, and over the words that only lead to them."""
    while True:
        stop = end
        while end and (end - 1 in taken or masked[end - 1] in _EDGE):
            end -= 1
        if taken.isdisjoint(range(end, stop)) or not (lead := before("detail", masked, end)):
            return end
        end = lead[0].start()


def tidy_title(title: str, used: Sequence[Fact], request: Request) -> str:
    """Drop "remind me to" from its start, and from its ends whatever has a parameter of its own."""
    is_quoted = fold(title) in request.folded and fold(title) not in request.text.masked
    if is_quoted:
        return title
    title = Text(title).plain
    used = [fact for fact in used if not fact.stays]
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


def faithful(params: JsonObject, request: Request) -> JsonObject:
    kept = dict(params)
    title, description = params.get("title"), params.get("description")
    if isinstance(description, str) and _strays(description, request):
        kept["description"] = request.text.plain
    if isinstance(title, str) and _strays(title, request) and (own := own_title(request)):
        kept |= {"title": own, "description": request.text.plain}
    return kept


def _strays(prose: str, request: Request) -> bool:
    """Whether it is in another language, has a figure of its own, or is mostly new words."""
    text = Text(prose)
    language = language_of(text)
    is_plainly_in_it = not language.common_words.isdisjoint(fold(prose).split())
    if is_plainly_in_it and language is not language_of(request.text):
        return True
    figures = (number for number, said in find_numbers(text).items() if said[0].isdigit())
    if any(number not in request.numbers for number in figures):
        return True
    return len(stems(prose) & stems(request.text.plain)) < _LEAST_SHARED * len(stems(prose))


def own_title(request: Request) -> str | None:
    """From the first sentence that asks for work."""
    for words in sentences(request.text):
        sentence = search(Text(words), request.context)
        asks = sentence.has_cue("new_task") or sentence.has_cue("work")
        if asks and (wordings := title_wordings(sentence)):
            return wordings[0]
    return None
