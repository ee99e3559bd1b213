"""What a request states about tasks: their numbers, priorities and statuses, and whom to remind when."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from relaine_bot.domain import DATE_FORMAT, PERSON_FORMAT, TASK_FORMAT, Context
from relaine_bot.reading.fact import RECURRENCE, TIME, Fact, Role, longest
from relaine_bot.reading.facts import WHO, cued, find_details, heed_negation
from relaine_bot.reading.language import after, before, find_cues, has_cue, languages, stems
from relaine_bot.reading.request import Request
from relaine_bot.reading.text import Text, fold
from relaine_bot.tasks.grammar.objects import heed_new_title, heed_objects

# Someone to remind, named with no mention.
ADDRESSEE = "addressee"
# A task has no parameter for these.
UNHELD = (TIME, RECURRENCE, ADDRESSEE)


def find_task_details(text: Text, context: Context) -> list[Fact]:
    priorities = [_weigh_priority(text, fact) for fact in _values(text, "priority")]
    details = find_details(text, context, [*priorities, *cued(text, ADDRESSEE)])
    # A change to a numbered task has no object to describe, unless in its new title.
    if find_task_numbers(text):
        details = [heed_new_title(text, fact) for fact in details]
    else:
        details = heed_objects(text, details, context.now.date())
    details = [_keep_due(text, fact) for fact in details]
    taken = {index for fact in details for index in range(fact.start, fact.end)}
    occasions = [replace(fact, kind=TIME) for fact in cued(text, "occasion")]
    rest = longest([*occasions, *_typed_names(text, details)])
    details += [fact for fact in rest if taken.isdisjoint(range(fact.start, fact.end))]
    return _heed_reminder(text, sorted(details, key=lambda fact: fact.start))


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
    heeded = (
        it if it.kind == ADDRESSEE else heed_negation(masked, it, is_change=bool(numbers)) for it in facts
    )
    facts = [fact for fact in heeded if fact]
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


def _keep_due(text: Text, fact: Fact) -> Fact:
    """The title of "the rent is due on Friday" is not "the rent is"."""
    due = after("due", text.masked, fact.start) if fact.kind == DATE_FORMAT else None
    return replace(fact, start=due.end()) if due and before("falls", text.masked, fact.start) else fact


def _typed_names(text: Text, details: Sequence[Fact]) -> Iterator[Fact]:
    """The "for Ben" of a task that is given to nobody. Relaine cannot tell him from a namesake."""
    masked, stated = text.masked, [fact for fact in details if fact.role and not fact.stays]
    if has_cue("personal", masked) or any(fact.kind == PERSON_FORMAT for fact in stated):
        return
    starts, ends = {fact.start for fact in stated}, {fact.end for fact in stated}
    is_command = has_cue("adds", masked)
    for match in find_cues("for_name", masked):
        start = match.start()
        end = next((end for end in match.ends("name") if end + 1 in starts or _ends_clause(masked, end)), 0)
        said, is_name = text.plain[start:end], text.plain[match.starts("name")[0]].isupper()
        if not end or not stems(said):
            continue
        if start - 1 in ends or masked[:start].endswith(('" ', ", ")):
            if is_name or is_command:
                question = f"{WHO} If “{said}” is part of the title, put the title in quotes."
                yield Fact(PERSON_FORMAT, start, end, said, role=Role.FIRM, question=question)
        elif is_name and is_command and not before("meant_for", masked, start):
            note = (
                f"“{said}” is in the title. To give someone the task, type @ and pick them from Slack's list."
            )
            yield Fact(ADDRESSEE, start, end, said, note=note, stays=True)


def _ends_clause(masked: str, position: int) -> bool:
    return masked[position:].lstrip()[:1] in ",.;!?"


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
    leads = {fact.end + 1 for fact in details if fact.kind == ADDRESSEE}
    own = [
        fact
        for moment in moments
        if moment[0].start in leads or before("reminder", text.masked, moment[0].start)
        for fact in moment
    ]
    # "An hour before" means nothing without the moment that it is counted from.
    early = [fact for fact in details if fact.kind == TIME and has_cue("early", fold(fact.words))]
    kinds = {fact.kind for fact in (*own, *early)}
    changed = {fact: replace(fact, role=Role.FIRM) for fact in own}
    for moment in moments:
        others = [fact for fact in moment if fact not in own and fact not in early]
        # A day is never given up for a time, since only a day has a parameter.
        is_only_day = DATE_FORMAT not in kinds and any(fact.kind == DATE_FORMAT for fact in others)
        if early and is_only_day:
            changed |= {fact: replace(fact, stays=True) for fact in others}
        elif (TIME in kinds and not is_only_day) or DATE_FORMAT in kinds & {fact.kind for fact in others}:
            changed |= {fact: replace(fact, role=Role.ASIDE) for fact in others}
    return [changed.get(fact, fact) for fact in details]
