"""Everything that a request states: days, times, people, task numbers, priorities and statuses."""

from collections.abc import Iterator
from dataclasses import replace

import regex

from relaine_bot.domain.params import DATE_FORMAT, PERSON_FORMAT, TASK_FORMAT
from relaine_bot.domain.reading import Context
from relaine_bot.reading.date_phrases import find_days
from relaine_bot.reading.fact import ADDRESSEE, RECURRENCE, TIME, Fact, Role, longest
from relaine_bot.reading.language import Match, after, before, has_cue, languages
from relaine_bot.reading.text import MENTION, Text, fold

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
    return _heed_reminder(text, sorted(details, key=lambda fact: fact.start))


def find_facts(text: Text, context: Context) -> list[Fact]:
    """The details, and what quick syntax leaves to its commands, less whatever the request negates."""
    changes = longest([*_values(text, "clear"), *_values(text, "status")])
    facts = [*find_details(text, context), *changes, *longest(_values(text, "rewrite"))]
    numbers = find_task_numbers(text)
    # The "not" of "not urgent" negates nothing else.
    masked = text.masked
    for fact in facts:
        if fact.kind == "priority":
            masked = masked[: fact.start] + " " * (fact.end - fact.start) + masked[fact.end :]
    facts = [kept for fact in facts if (kept := _heed_negation(masked, fact, is_change=bool(numbers)))]
    today = context.now.date().isoformat()
    has_deadline = any(
        fact.kind == DATE_FORMAT and fact.role is Role.FIRM and fact.value != today for fact in facts
    )
    if has_cue("condition", text.masked) and text.is_one_sentence:
        # In "cancel #3 unless @ana objects", nothing is cancelled and Ana is given nothing.
        facts = [fact for fact in facts if fact.kind != "status"]
        facts = [fact for fact in facts if fact.kind != PERSON_FORMAT or fact.role is not Role.POSSIBLE]
    elif has_deadline:
        # "Must be done by Friday" is not done.
        facts = [fact for fact in facts if fact.kind != "status" or fact.value in ("open", "cancelled")]
    return [*facts, *numbers]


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
    masked = text.masked
    if " " in fact.words or after("stop", masked, fact.end) or after("task", masked, fact.end):
        lead = before("priority", masked, fact.start) if after("stop", masked, fact.end) else None
        return replace(fact, role=Role.FIRM, start=lead[0].start() if lead else fact.start)
    return replace(fact, role=Role.ASIDE) if before("determiner", masked, fact.start) else fact


def _heed_reminder(text: Text, details: list[Fact]) -> list[Fact]:
    """In "remind me on Monday that the audit is on Friday", Friday is part of what to be reminded of."""
    moments: list[list[Fact]] = []
    for fact in details:
        if fact.kind in (DATE_FORMAT, TIME) and fact.role:
            link = before("detail", text.masked, fact.start)
            if moments and (link[0].start() if link else fact.start) <= moments[-1][-1].end + 1:
                moments[-1].append(fact)
            else:
                moments.append([fact])
    own = next((moment for moment in moments if before("reminder", text.masked, moment[0].start)), [])
    kinds = {fact.kind for fact in own}
    # A day is never given up for a time, since only a day has a parameter.
    others = [
        moment
        for moment in moments
        if moment is not own
        and (DATE_FORMAT if any(fact.kind == DATE_FORMAT for fact in moment) else TIME) in kinds
    ]
    roles = {fact: Role.ASIDE for moment in others for fact in moment} | dict.fromkeys(own, Role.FIRM)
    return [replace(fact, role=roles[fact]) if fact in roles else fact for fact in details]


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


def _heed_negation(masked: str, fact: Fact, *, is_change: bool) -> Fact | None:
    """A negated status or priority is no fact, and "#3 won't be done by Friday" moves nothing.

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
