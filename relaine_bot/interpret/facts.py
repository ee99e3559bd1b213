"""Everything that a request states: days, times, people, task numbers, priorities and statuses."""

from collections.abc import Iterator
from dataclasses import replace

import regex

from relaine_bot.domain.params import DATE_FORMAT, PERSON_FORMAT, TASK_FORMAT
from relaine_bot.domain.reading import Context
from relaine_bot.interpret.date_phrases import find_days
from relaine_bot.interpret.fact import ADDRESSEE, RECURRENCE, TIME, Fact, Role, longest
from relaine_bot.interpret.language import Match, after, before, has_cue, languages
from relaine_bot.interpret.text import MENTION, Text

_MENTION = regex.compile(MENTION)
_TYPED_HANDLE = regex.compile(r"(?<![\w<])@[a-z][\w.-]*")
_PUNCTUATION = regex.compile(r"[,.;:!?\n]")
_WHO = "Who should do it? Type @ and pick the person from Slack's list."
# How far a "not" reaches.
_NEGATION_REACH = 60


def find_details(text: Text, context: Context) -> list[Fact]:
    """The facts that may stand anywhere in a command, in order of position."""
    days = find_days(text, context.now.date())
    times = [*_cued(text, TIME, TIME), *_cued(text, RECURRENCE, RECURRENCE)]
    priorities = [_weigh_priority(text, fact) for fact in _values(text, "priority")]
    addressees = _cued(text, ADDRESSEE, ADDRESSEE)
    details = longest([*days, *times, *_people(text, context), *priorities, *addressees])
    # "Tonight" is a day and a time at once.
    ends_of_days = {fact.end: fact for fact in details if fact.kind == DATE_FORMAT and fact.role}
    details += [
        time
        for time in longest(times)
        if time.end in ends_of_days and time.words == ends_of_days[time.end].words
    ]
    return sorted(details, key=lambda fact: fact.start)


def find_facts(text: Text, context: Context) -> list[Fact]:
    """The details, and what quick syntax leaves to its commands, less whatever the request negates."""
    changes = longest([*_values(text, "clear"), *_values(text, "status")])
    facts = [*find_details(text, context), *changes, *longest(_values(text, "rewrite"))]
    facts = [kept for fact in facts if (kept := _heed_negation(text, fact))]
    today = context.now.date().isoformat()
    has_deadline = any(
        fact.kind == DATE_FORMAT and fact.role is Role.FIRM and fact.value != today for fact in facts
    )
    if has_cue("condition", text.masked) and text.is_one_sentence:
        facts = [fact for fact in facts if fact.kind != "status"]
    elif has_deadline:
        # "Must be done by Friday" is not done.
        facts = [fact for fact in facts if fact.kind != "status" or fact.value in ("open", "cancelled")]
    return [*facts, *find_task_numbers(text)]


def find_task_numbers(text: Text) -> list[Fact]:
    return longest(
        Fact(TASK_FORMAT, *match.span(), f"#{match['number']}", int(match["number"]), Role.FIRM)
        for match in _matches(text, "task_number")
        if not before("other_number", text.masked, match.start())
    )


def _matches(text: Text, cue: str) -> Iterator[Match]:
    for language in languages():
        yield from language.cues[cue].finditer(text.masked)


def _cued(text: Text, cue: str, kind: str) -> Iterator[Fact]:
    for match in _matches(text, cue):
        yield Fact(kind, *match.span(), text.plain[match.start() : match.end()])


def _values(text: Text, kind: str) -> Iterator[Fact]:
    for language in languages():
        for value, pattern in language.values[kind].items():
            for match in pattern.finditer(text.masked):
                yield Fact(kind, *match.span(), text.plain[match.start() : match.end()], value)


def _weigh_priority(text: Text, fact: Fact) -> Fact:
    """A lone word before another may be an adjective, as in "urgent care"."""
    is_plain = " " in fact.words or after("stop", text.masked, fact.end)
    return replace(fact, role=Role.FIRM) if is_plain else fact


def _people(text: Text, context: Context) -> list[Fact]:
    is_personal = has_cue("personal", text.masked)
    cues = ("assigns",) if is_personal else ("assigns", "suggests")
    people = [_assignee(text, match, context) for cue in cues for match in _matches(text, cue)]
    for match in _matches(text, "unknown_person"):
        start, end = match.span("span")
        people.append(Fact(PERSON_FORMAT, start, end, text.plain[start:end], role=Role.FIRM, question=_WHO))
    for match in (*_MENTION.finditer(text.masked), *_TYPED_HANDLE.finditer(text.masked)):
        start, end = match.span()
        is_object = (
            is_personal or before("object", text.masked, start) or after("describes", text.masked, end)
        )
        words = text.plain[start:end]
        fact = Fact(PERSON_FORMAT, start, end, words, role=Role.ASIDE if is_object else Role.POSSIBLE)
        people.append(
            replace(fact, value=words[2:-1].upper()) if words[0] == "<" else replace(fact, question=_WHO)
        )
    return people


def _assignee(text: Text, match: Match, context: Context) -> Fact:
    parts = match.groupdict()
    start, end = match.span("span") if parts.get("span") else match.span()
    if mention := parts.get("person"):
        user = mention[2:-1].upper()
        return Fact(PERSON_FORMAT, start, end, f"<@{user}>", user, Role.FIRM)
    words = text.plain[slice(*match.span("me"))]
    return Fact(
        PERSON_FORMAT, start, end, words, context.requester, Role.FIRM, "" if context.requester else _WHO
    )


def _heed_negation(text: Text, fact: Fact) -> Fact | None:
    """A negated status or priority is no fact. A day or a person near a negation is the model's to judge."""
    clause = _PUNCTUATION.split(text.masked[max(fact.start - _NEGATION_REACH, 0) : fact.start])[-1]
    for language in languages():
        breaks = [match.end() for match in language.cues["clause_break"].finditer(clause)]
        clause = clause[max(breaks, default=0) :]
    if not has_cue("negation", clause) and not after("negation", text.masked, fact.end):
        return fact
    if fact.kind in (DATE_FORMAT, PERSON_FORMAT, TIME, RECURRENCE):
        return replace(fact, role=min(fact.role, Role.POSSIBLE))
    # "Ce n'est pas urgent" carries its own negation.
    return fact if has_cue("negation", text.masked[fact.start : fact.end]) else None
