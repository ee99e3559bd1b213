"""A day, a priority or a person may describe what a new task is about: "the logs created before March 1",
"la sortie d'urgence". It then stays in the title. Where the words could be either, Relaine asks."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from relaine_bot.domain import DATE_FORMAT, PERSON_FORMAT
from relaine_bot.reading.dates import JUST_PAST
from relaine_bot.reading.fact import TIME, Fact, Role
from relaine_bot.reading.language import after, before, has_cue
from relaine_bot.reading.text import Text


def heed_objects(text: Text, details: Sequence[Fact], today: date) -> list[Fact]:
    starts = {fact.start for fact in details}
    weighed: list[Fact] = []
    for fact in details:
        last = weighed[-1] if weighed and weighed[-1].end + 1 >= fact.start else None
        noun = after("noun", text.masked, fact.end)
        is_before_noun = noun is not None and noun.start("noun") not in starts
        is_adjective = is_before_noun and not has_cue("adverb", text.masked[fact.start : fact.end])
        if fact.role is Role.ASIDE or fact.stays:
            weighed.append(fact)
        elif last and (last.kind, fact.kind) == (DATE_FORMAT, TIME) and (last.stays or not last.role):
            # In "the logs created before March 1 at 5pm", the two go together.
            weighed.append(replace(fact, role=last.role, stays=last.stays))
        elif last and last.role:
            weighed.append(fact)
        elif fact.kind in (DATE_FORMAT, TIME):
            weighed.append(_moment(text, fact, today, is_adjective=is_adjective))
        elif fact.kind == "priority":
            weighed.append(_priority(text, fact, is_adjective=is_adjective))
        else:
            weighed.append(_person(text, fact) if fact.kind == PERSON_FORMAT else fact)
    return weighed


def heed_new_title(text: Text, fact: Fact) -> Fact:
    is_apart = has_cue("own_change", text.masked[fact.start : fact.end])
    return _aside(fact) if before("renaming", text.masked, fact.start) and not is_apart else fact


def _moment(text: Text, fact: Fact, today: date, *, is_adjective: bool) -> Fact:
    masked, said = text.masked, text.masked[fact.start : fact.end]
    words_start = max(text.plain.find(fact.words, fact.start, fact.end), fact.start)
    if before("selects", masked, words_start):
        return _aside(fact)
    if before("planned", masked, fact.start) and not has_cue("only_deadline", said):
        # A reminder of "the visit planned for Friday" is wanted on Friday.
        return replace(fact, stays=True) if has_cue("personal", masked) else _aside(fact)
    if has_cue("only_deadline", said):
        return fact
    is_in_clause = before("clause", masked, fact.start) and not has_cue("limit", said)
    if is_in_clause and has_cue("personal", masked):
        return fact if fact.kind == TIME or has_cue("ahead", said) else replace(fact, stays=True)
    if before("participle", masked, fact.start) and (
        is_in_clause or not before("to_be_done", masked, fact.start)
    ):
        return _after_participle(text, fact)
    if is_adjective and words_start == fact.start > 0 and not before("reminder", masked, fact.start):
        return _aside(fact)
    if fact.kind == TIME or has_cue("personal", masked):
        return fact
    if is_in_clause:
        return replace(fact, stays=True) if has_cue("ahead", said) else _unsure(text, fact)
    if has_cue("bound", said) and _is_just_past(fact, today):
        return _unsure(text, fact)
    is_booked = has_cue("adds", masked) and before("booked", masked, words_start)
    return replace(fact, stays=True) if is_booked else fact


def _after_participle(text: Text, fact: Fact) -> Fact:
    masked, said = text.masked, text.masked[fact.start : fact.end]
    if has_cue("ahead", said):
        return fact
    if fact.kind == TIME or not has_cue("either_way", said):
        return _aside(fact)
    return fact if has_cue("limit", said) and before("did_it", masked, fact.start) else _unsure(text, fact)


def _is_just_past(fact: Fact, today: date) -> bool:
    """On 10 March, "clear the logs before 1 March" is hardly for next year."""
    if not isinstance(fact.value, str) or fact.value[:4] in fact.words:
        return False
    return (date.fromisoformat(fact.value) - today).days in JUST_PAST


def _priority(text: Text, fact: Fact, *, is_adjective: bool) -> Fact:
    masked, said = text.masked, text.masked[fact.start : fact.end]
    if before("labelled", masked, fact.start):
        return _aside(fact)
    if before("clause", masked, fact.start) and before("detail", masked, fact.start):
        return _aside(fact)
    if before("noun_then_adjective", masked, fact.start):
        if has_cue("adjective", said):
            return _aside(fact)
        if has_cue("adjective_or_tag", said):
            return _unsure(text, fact)
    is_first = not masked[: fact.start].strip() or masked[: fact.start].endswith((", ", ": "))
    return _aside(fact) if is_adjective and not is_first else fact


def _person(text: Text, fact: Fact) -> Fact:
    masked = text.masked
    if before("meant_for", masked, fact.start) and has_cue("either_way", masked[fact.start : fact.end]):
        return _aside(fact)
    is_added = before("adding", masked, fact.start) and after("added_to", masked, fact.end)
    if is_added or (fact.role is Role.POSSIBLE and before("lone_verb", masked, fact.start)):
        return _aside(fact)
    is_held = before("several", masked, fact.start) and has_cue("held", masked[fact.start : fact.end])
    return _unsure(text, fact) if is_held else fact


def _aside(fact: Fact) -> Fact:
    return replace(fact, role=Role.ASIDE)


def _unsure(text: Text, fact: Fact) -> Fact:
    said = text.plain[fact.start : fact.end]
    question = f'“{said}” could be part of the title. Put the title in quotes, as in add "Title".'
    return replace(fact, role=Role.FIRM, stays=True, question=question)
