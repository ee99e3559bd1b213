"""What a request states about tasks: their numbers, priorities and statuses, and whom to remind when."""

from collections.abc import Iterator
from dataclasses import replace

from relaine_bot.domain import DATE_FORMAT, PERSON_FORMAT, TASK_FORMAT, Context
from relaine_bot.reading.fact import RECURRENCE, TIME, Fact, Role, longest
from relaine_bot.reading.facts import cued, find_details, heed_negation
from relaine_bot.reading.language import after, before, find_cues, has_cue, languages
from relaine_bot.reading.request import Request
from relaine_bot.reading.text import Text

# Someone to remind, named with no mention.
ADDRESSEE = "addressee"
# A task has no parameter for these.
UNHELD = (TIME, RECURRENCE, ADDRESSEE)


def find_task_details(text: Text, context: Context) -> list[Fact]:
    priorities = [_weigh_priority(text, fact) for fact in _values(text, "priority")]
    return _heed_reminder(text, find_details(text, context, [*priorities, *cued(text, ADDRESSEE)]))


def search(text: Text, context: Context) -> Request:
    """The details, and what quick syntax leaves to its commands, less whatever the request negates."""
    changes = longest([*_values(text, "clear"), *_values(text, "status")])
    facts = [*find_task_details(text, context), *changes, *longest(_values(text, "rewrite"))]
    numbers = find_task_numbers(text)
    # The "not" of "not urgent" negates nothing else.
    masked = text.masked
    for fact in facts:
        if fact.kind == "priority":
            masked = masked[: fact.start] + " " * (fact.end - fact.start) + masked[fact.end :]
    facts = [kept for fact in facts if (kept := heed_negation(masked, fact, is_change=bool(numbers)))]
    today = context.now.date().isoformat()
    firm_days = (fact.value for fact in facts if fact.kind == DATE_FORMAT and fact.role is Role.FIRM)
    has_deadline = any(day != today for day in firm_days)
    if has_cue("condition", text.masked) and text.is_one_sentence:
        # In "cancel #3 unless @ana objects", nothing is cancelled and Ana is given nothing.
        facts = [fact for fact in facts if fact.kind != "status"]
        facts = [fact for fact in facts if fact.kind != PERSON_FORMAT or fact.role is not Role.POSSIBLE]
    elif has_deadline:
        # "Must be done by Friday" is not done.
        facts = [fact for fact in facts if fact.kind != "status" or fact.value in ("open", "cancelled")]
    return Request(text, context, [*facts, *numbers])


def find_task_numbers(text: Text) -> list[Fact]:
    return longest(
        Fact(TASK_FORMAT, *match.span(), f"#{match['number']}", int(match["number"]), Role.FIRM)
        for match in find_cues("task_number", text.masked)
        if not before("other_number", text.masked, match.start())
    )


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
