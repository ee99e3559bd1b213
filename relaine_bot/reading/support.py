"""Holds a declared action's draft to the words of its request.

Each value needs words of its own, and whatever the request states that no value took is pointed out or
asked about. Code fills or corrects only what the words prove.
"""

from collections.abc import Sequence
from itertools import combinations, pairwise

from relaine_bot.reading.clues import (
    Run,
    is_akin,
    is_among,
    is_negative,
    meaning,
    topics,
    words_of,
    words_of_name,
)
from relaine_bot.reading.fact import Fact
from relaine_bot.reading.fields import NAMED, Field, Sheet
from relaine_bot.reading.figures import free_figures, settle_figures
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


def left_over(sheet: Sheet, facts: Sequence[Fact]) -> list[str]:
    """What the request states and no value took. Where a field could hold it, that is also a question."""
    clues = sheet.clues
    stated = [run for fact in facts if (run := sheet.run_of(fact)) and sheet.is_free(run)]
    names = sheet.loose_names()
    # "One" and "une" are seldom amounts.
    figures = [
        it.run for it in free_figures(sheet) if it.readings != (1,) or clues.words[it.run[0]].is_figure
    ]
    choices = [
        run
        for field in sheet.of_kind("choice")
        for choice, run in _stated_choices(sheet, field).items()
        if choice not in field.values and sheet.is_telling(run)
    ]
    wanted = [run for run in choices if not clues.negations_of(run, sheet.taken)]
    if sheet.of_kind("number"):
        spoken_for = clues.in_names.union(*stated)
        wanted += [run for run in figures if run[0] not in spoken_for]
    if any(field.value is None for field in sheet.of_kind("text")):
        # In "Lyon, France", the second name only places the first.
        wanted += [run for run in names if clues.words[run[0]].gap != ", " or run[0] - 1 not in sheet.taken]
    # A value that is missing is asked for by its name.
    if wanted and not any(field.is_required and field.value is None for field in sheet.fields):
        sheet.ask_about(wanted[0])
    counted = [run for field in sheet.of_kind("number") for run in field.runs]
    units = [
        range(at, at + 1) for run in counted for at in clues.units_of(run).values() if at not in sheet.taken
    ]
    negations = [clues.clause_from(run) for run in clues.negations if sheet.is_free(run)]
    told: list[Run] = []
    for run in sorted(
        [*stated, *names, *figures, *choices, *units, *negations], key=lambda it: (it[0], -len(it))
    ):
        if not told or run.stop > told[-1].stop:
            told.append(run)
    return [clues.typed(run) for run in told]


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
    foreign = {at for at in words if at not in sheet.taken and not sheet.is_expected(at)}
    # Another word stands where one of the name's should.
    has_rival = any(
        before in foreign and absent in missing and is_akin(words[at], stem)
        for absent, stem in pairwise(name)
        for before, at in pairwise(words)
    )
    if is_sure:
        return bool(signs) or (bool(shared) and not has_rival)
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


def _stated_choices(sheet: Sheet, field: Field) -> dict[object, Run]:
    clues = sheet.clues
    return {
        choice: max(runs, key=lambda run: (clues.typed(run) == choice, sheet.fit(field, run)))
        for choice in field.item.choices
        if (runs := list(filter(sheet.is_free, clues.find_choice(str(choice)))))
    }


def _settle_choice(sheet: Sheet, field: Field, *, may_fill: bool) -> None:
    stated = _stated_choices(sheet, field)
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
    # In `skip_tests` and `no_cache`, the negation is the name's own.
    is_on = bool(negations) == (name != words_of_name(field.name))
    field.fill([is_on])
    sheet.taken.update(named, *negations)
    if given not in (None, is_on) and not negations:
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
