"""Holds a declared action's draft to the words of its request.

Each value needs words of its own, and code fills or corrects only what the words prove.
"""

from itertools import combinations, pairwise

from relaine_bot.reading.clues import (
    is_akin,
    is_among,
    is_negative,
    meaning,
    topics,
    words_of,
    words_of_name,
)
from relaine_bot.reading.fields import NAMED, Field, Sheet
from relaine_bot.reading.figures import settle_figures
from relaine_bot.reading.language import language_of
from relaine_bot.reading.text import Text
from relaine_bot.reading.texts import complete_texts, settle_texts


def hold_to_the_words(sheet: Sheet) -> None:
    """The surest values take their words first."""
    for field in sheet.of_kind("fact"):
        _take_facts(sheet, field)
    for field in sheet.of_kind("choice"):
        _settle_choice(sheet, field, may_fill=False)
    settle_texts(sheet)
    settle_figures(sheet)
    for field in sheet.of_kind("switch"):
        _settle_switch(sheet, field)
    complete_texts(sheet)
    for field in sheet.of_kind("choice"):
        if field.value is None:
            _settle_choice(sheet, field, may_fill=True)
    _uncross(sheet)
    for field in sheet.fields:
        _heed_negation(sheet, field)
    sheet.prune()


def is_about_the_action(sheet: Sheet, *, is_sure: bool) -> bool:
    """Values of the right types are not enough: "cancel order 12" is no refund."""
    action, clues = sheet.draft.action, sheet.clues
    words = {
        at: it.stem for at, it in enumerate(clues.words) if it.is_topic and at not in clues.in_quotations
    }
    said = set(words.values())
    name = topics(words_of_name(action.name))
    filled = {stem for field in sheet.fields if field.value is not None for stem in field.stems}
    missing = [stem for stem in name if not is_among(stem, said | filled)]
    shared = {stem for stem in (*name, *topics(words_of(action.description))) if is_among(stem, said)}
    if not missing and not shared.isdisjoint(name):
        return True
    # A parameter's name, such as "order", does not say what is to be done.
    signs = shared - filled
    if language_of(Text(action.description)) is not language_of(sheet.request.text):
        return is_sure or not signs.isdisjoint(name)
    foreign = {at for at in words if sheet.is_loose(at)}
    # Another word stands where one of the name's should.
    has_rival = any(
        before in foreign and absent in missing and is_akin(words[at], stem)
        for absent, stem in pairwise(name)
        for before, at in pairwise(words)
    )
    is_plausible = bool(shared) and not has_rival and not sheet.request.has_cue("question")
    if is_sure and (len(signs) > 1 or is_plausible):
        return True
    known = shared | {stem for stem in filled if is_among(stem, said)}
    is_named = not signs.isdisjoint(name) or (bool(signs) and len(shared) > 1)
    return is_named and not has_rival and len(foreign) <= len(known) + 1


def _take_facts(sheet: Sheet, field: Field) -> None:
    for value in field.values:
        runs = [sheet.run_of(it) for it in sheet.request.stated(field.item.format or "") if it.value == value]
        if free := next(filter(sheet.is_free, runs), None):
            sheet.take(field, free)
        elif runs:
            sheet.doubt(field)


def _settle_choice(sheet: Sheet, field: Field, *, may_fill: bool) -> None:
    stated = sheet.stated_choices(field)
    chosen = [it for it in field.values if any(it == one for one in stated) or field.item.choices == (it,)]
    if may_fill and len(stated) == 1 and not field.is_repeated:
        chosen = [it for it, run in stated.items() if sheet.is_telling(run)]
    for choice in filter(stated.__contains__, chosen):
        sheet.take(field, stated[choice])
    field.fill(chosen)


def _settle_switch(sheet: Sheet, field: Field) -> None:
    """On when the request names it, and off when it does so with a "not" or a "without"."""
    clues, given = sheet.clues, field.value
    name = [word for word in words_of_name(field.name) if not is_negative(word)]
    stems = {stem for word in name if (stem := meaning(word))}
    stems = stems - sheet.own_stems or stems
    named = {
        at: it.stem for at, it in enumerate(clues.words) if at not in sheet.taken and is_among(it.stem, stems)
    }
    field.drop()
    if not named or (given is None and not all(is_among(stem, named.values()) for stem in stems)):
        return
    negations = [
        it for at in named for it in clues.negations_of(range(at, at + 1), sheet.taken, is_switch=True)
    ]
    # "Don't skip" is on again. In `skip_tests` and `no_cache`, one negation is the name's own.
    is_off = len({run in clues.negations for run in negations}) == 1
    is_on = is_off == (name != words_of_name(field.name))
    field.fill([is_on])
    sheet.taken.update(named, *negations)
    if given not in (None, is_on) and not is_off:
        sheet.doubt(field)


def _uncross(sheet: Sheet) -> None:
    """Two values of one kind change places if the words beside each point at the other's field."""
    single = [
        it for it in sheet.fields if len(it.runs) == 1 and isinstance(it.value, str) and not it.is_repeated
    ]
    for one, other in combinations(single, 2):
        if (one.shape.format, one.shape.choices) != (other.shape.format, other.shape.choices):
            continue
        gains = [sheet.fit(a, b.runs[0]) - sheet.fit(a, a.runs[0]) for a, b in ((one, other), (other, one))]
        if min(gains) >= NAMED:
            one.owner[one.name], other.owner[other.name] = other.value, one.value
            one.runs, other.runs = other.runs, one.runs
        elif min(gains) > 0:
            sheet.doubt(one)
            sheet.doubt(other)


def _heed_negation(sheet: Sheet, field: Field) -> None:
    """In "anywhere but not production", production is no value, unless the field lists what to exclude."""
    negations = [it for run in field.runs for it in sheet.clues.negations_of(run, sheet.taken)]
    if negations and any(map(is_negative, words_of_name(field.name))):
        sheet.taken.update(*negations)
    elif negations:
        sheet.doubt(field)
        field.drop()
