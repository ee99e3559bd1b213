"""What a request for any action may state: days, times and people. And what is left without them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import regex

from relaine_bot.domain.params import DATE_FORMAT, PERSON_FORMAT
from relaine_bot.domain.reading import Context
from relaine_bot.reading.date_phrases import find_days
from relaine_bot.reading.fact import RECURRENCE, TIME, Fact, Role, longest
from relaine_bot.reading.language import Match, after, before, find_cues, has_cue, languages
from relaine_bot.reading.text import MENTION, QUOTATION, Text, fold

_TYPED_HANDLE = regex.compile(r"(?<![\w<])@[a-z][\w.-]*")
_PUNCTUATION = regex.compile(r"[,.;:!?\n]")
_EDGE = " ,.;:!-"
WHO = "Who should do it? Type @ and pick the person from Slack's list."
# How far a "not" reaches.
_NEGATION_REACH = 60


def find_details(text: Text, context: Context, own: Sequence[Fact] = ()) -> list[Fact]:
    """The facts that may stand anywhere in a command, a grammar's `own` among them, in order of position."""
    days = find_days(text, context.now.date())
    times = [*cued(text, TIME), *cued(text, RECURRENCE)]
    details = longest([*days, *times, *_people(text, context), *own])
    # "Tonight" is a day and a time at once.
    ends_of_days = {fact.end: fact for fact in details if fact.kind == DATE_FORMAT and fact.role}
    details += [
        time
        for time in longest(times)
        if time.end in ends_of_days and time.words == ends_of_days[time.end].words
    ]
    return sorted(details, key=lambda fact: fact.start)


def cued(text: Text, kind: str) -> Iterator[Fact]:
    for match in find_cues(kind, text.masked):
        yield Fact(kind, *match.span(), text.plain[match.start() : match.end()])


def _people(text: Text, context: Context) -> list[Fact]:
    is_personal = has_cue("personal", text.masked)
    cues = ("assigns",) if is_personal else ("assigns", "suggests")
    people = [_assignee(text, match, context) for cue in cues for match in find_cues(cue, text.masked)]
    for match in find_cues("unknown_person", text.masked):
        start, end = match.span("span")
        people.append(Fact(PERSON_FORMAT, start, end, text.plain[start:end], role=Role.FIRM, question=WHO))
    for match in (*MENTION.finditer(text.masked), *_TYPED_HANDLE.finditer(text.masked)):
        start, end = match.span()
        words, masked = text.plain[start:end], text.masked
        is_object = is_personal or before("object", masked, start) or after("describes", masked, end)
        role = Role.ASIDE if is_object else Role.POSSIBLE
        user, question = (words[2:-1].upper(), "") if words[0] == "<" else (None, WHO)
        people.append(Fact(PERSON_FORMAT, start, end, words, user, role, question))
    return people


def _assignee(text: Text, match: Match, context: Context) -> Fact:
    parts = match.groupdict()
    start, end = match.span("span") if parts.get("span") else match.span()
    if mention := parts.get("person"):
        user = mention[2:-1].upper()
        return Fact(PERSON_FORMAT, start, end, f"<@{user}>", user, Role.FIRM)
    words = text.plain[slice(*match.span("me"))]
    question = "" if context.requester else WHO
    return Fact(PERSON_FORMAT, start, end, words, context.requester, Role.FIRM, question)


def heed_negation(masked: str, fact: Fact, *, is_change: bool) -> Fact | None:
    """A negated choice is no fact, and in a change "it won't be done by Friday" moves nothing.

    Any other day or person near a negation is the model's to judge.
    """
    clause = _PUNCTUATION.split(masked[max(fact.start - _NEGATION_REACH, 0) : fact.start])[-1]
    for language in languages():
        breaks = [match.end() for match in language.cues["clause_break"].finditer(clause)]
        clause = clause[max(breaks, default=0) :]
    is_rejected = before("rejected", masked, fact.start)
    if not (is_rejected or has_cue("negation", clause) or after("negation", masked, fact.end)):
        return fact
    is_meant = before("not_before", masked, fact.end - len(fact.words))
    if fact.kind == DATE_FORMAT and (is_rejected or is_change) and not is_meant:
        return replace(fact, role=Role.ASIDE)
    if fact.kind in (DATE_FORMAT, PERSON_FORMAT, TIME, RECURRENCE):
        return replace(fact, role=min(fact.role, Role.POSSIBLE))
    # "Ce n'est pas urgent" carries its own negation.
    return fact if has_cue("negation", fold(fact.words)) else None


class Remainder:
    """A request without some of its facts, and the way back to what was typed."""

    def __init__(self, text: Text, facts: Sequence[Fact]) -> None:
        self._text = text
        removed = {index for fact in facts if not fact.stays for index in _with_brackets(text.masked, fact)}
        self._places: list[int] = []
        kept: list[str] = []
        for index, character in enumerate(text.masked):
            is_spare = character in " ," and (not kept or kept[-1] == " ")
            if index not in removed and not is_spare:
                self._places.append(index)
                kept.append(character)
        self.masked = "".join(kept).rstrip(_EDGE)

    def span(self, start: int, end: int) -> tuple[int, int]:
        return self._places[start], self._places[end - 1] + 1

    def typed(self, start: int, end: int) -> str:
        """As typed, without its quotation marks if it is one quotation."""
        words = "".join(self._text.plain[place] for place in self._places[start:end])
        return words[1:-1].strip() if QUOTATION.fullmatch(self.masked, start, end) else words


def _with_brackets(masked: str, fact: Fact) -> range:
    bracketed = masked[fact.start - 1 : fact.start] + masked[fact.end : fact.end + 1] in ("()", "[]")
    return range(fact.start - bracketed, fact.end + bracketed)
