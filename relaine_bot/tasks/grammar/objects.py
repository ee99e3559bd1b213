"""A day, a priority or a person may describe what a new task is about: "the logs created before March 1",
"la sortie d'urgence". It then stays in the title. Where the words could be either, Relaine asks."""

from collections.abc import Sequence
from dataclasses import replace

from relaine_bot.domain import DATE_FORMAT, PERSON_FORMAT
from relaine_bot.reading.fact import TIME, Fact, Role
from relaine_bot.reading.language import after, before, has_cue
from relaine_bot.reading.text import Text


def heed_objects(text: Text, details: Sequence[Fact]) -> list[Fact]:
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
            weighed.append(_moment(text, fact, is_adjective=is_adjective))
        elif fact.kind == "priority":
            weighed.append(_priority(text, fact, is_adjective=is_adjective))
        else:
            weighed.append(_person(text, fact) if fact.kind == PERSON_FORMAT else fact)
    return weighed


def _moment(text: Text, fact: Fact, *, is_adjective: bool) -> Fact:
    masked, said = text.masked, text.masked[fact.start : fact.end]
    words_start = max(text.plain.find(fact.words, fact.start, fact.end), fact.start)
    if before("selects", masked, words_start):
        return _aside(fact)
    if before("planned", masked, fact.start) and not has_cue("only_deadline", said):
        # A reminder of "the visit planned for Friday" is wanted on Friday.
        return replace(fact, stays=True) if has_cue("personal", masked) else _aside(fact)
    if before("participle", masked, fact.start) and not before("to_be_done", masked, fact.start):
        if has_cue("only_deadline", said) or has_cue("ahead", said):
            return fact
        return _unsure(text, fact) if has_cue("either_way", said) and fact.kind != TIME else _aside(fact)
    if is_adjective and words_start == fact.start > 0 and not before("reminder", masked, fact.start):
        return _aside(fact)
    return fact


def _priority(text: Text, fact: Fact, *, is_adjective: bool) -> Fact:
    masked, said = text.masked, text.masked[fact.start : fact.end]
    if before("labelled", masked, fact.start):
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
    is_held = before("several", masked, fact.start) and has_cue("held", masked[fact.start : fact.end])
    return _unsure(text, fact) if is_held else fact


def _aside(fact: Fact) -> Fact:
    return replace(fact, role=Role.ASIDE)


def _unsure(text: Text, fact: Fact) -> Fact:
    said = text.plain[fact.start : fact.end]
    question = f'“{said}” could be part of the title. Put the title in quotes, as in add "Title".'
    return replace(fact, role=Role.FIRM, stays=True, question=question)
