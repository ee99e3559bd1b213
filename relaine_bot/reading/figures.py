"""Which number of a request is which parameter. The words beside them decide, and the model only confirms."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby

import regex

from relaine_bot.reading.clues import Run, fit, units_among, words_of_name
from relaine_bot.reading.fields import NAMED, Field, Sheet
from relaine_bot.reading.language import has_cue, languages
from relaine_bot.reading.request import each_number
from relaine_bot.reading.text import fold

# In a description, an example such as 0.05 or a range of 0 to 1.
_FRACTION = regex.compile(r"(?<![\d.])0\.\d|\b0 ?(-|to|and|à|et) ?1\b")
_PERCENT = ":share.percent"


@dataclass(frozen=True)
class Figure:
    run: Run
    # "5%" can be 0.05 or 5, in that order.
    readings: tuple[int | float, ...]


# One figure, or an enumeration of them.
Group = tuple[Figure, ...]
Fits = Mapping[tuple[Field, Group], float]


def free_figures(sheet: Sheet) -> list[Figure]:
    found = groupby(each_number(sheet.request.text), key=lambda it: sheet.clues.run(it.start, it.end))
    figures = [Figure(run, tuple(it.value for it in same)) for run, same in found]
    # The "two" of "merge two accounts" is the action's own word.
    free = [it for it in figures if sheet.is_free(it.run) and not sheet.is_own_word(it.run[0])]
    return sorted(free, key=lambda it: it.run.start)


def settle_figures(sheet: Sheet) -> None:
    fields = sheet.of_kind("number")
    for field in fields:
        if field.is_repeated:
            _find(sheet, field)
    fields = [field for field in fields if not field.is_repeated]
    single = [field for field in fields if not field.shape.items]
    if lists := [field for field in fields if field.shape.items]:
        _assign(sheet, lists, _enumerations(sheet, single))
    if single:
        _assign(sheet, single, [(figure,) for figure in free_figures(sheet)])


def _find(sheet: Sheet, field: Field) -> None:
    """In a list of objects, a number belongs with the text that it stands next to: "2 chairs, 3 desks"."""
    kin = [it for it in sheet.fields if it.owner is field.owner]
    edges = [at for it in kin if it.kind == "text" for run in it.runs for at in (run[0], run[-1])]

    def distance(figure: Figure) -> int:
        return min((abs(at - figure.run[0]) for at in edges), default=0)

    for value in field.values:
        figures = sorted(free_figures(sheet), key=distance)
        figure = next((it for it in figures if value in it.readings), None)
        nearer = [it for it in figures if figure and distance(it) < distance(figure)]
        if not figure or any(not any(_is_given(other, (it,)) for other in kin) for it in nearer):
            sheet.doubt(field)
        if figure:
            sheet.take(field, figure.run)


def _enumerations(sheet: Sheet, single: list[Field]) -> list[Group]:
    """Figures with nothing between them but commas, units and an "and", less those of `single` fields."""
    groups: list[Group] = []
    words = sheet.clues.words
    for figure in free_figures(sheet):
        if any(_is_given(it, (figure,)) and sheet.fit(it, figure.run) >= NAMED for it in single):
            continue
        last = groups[-1][-1].run if groups else figure.run
        units = {*sheet.clues.units_of(last).values(), *sheet.clues.units_of(figure.run).values()}
        between = [words[at] for at in range(last.stop, figure.run.start) if at not in units]
        gaps = "".join(word.gap for word in words[last.stop : figure.run.start + 1])
        is_joined = all(has_cue("clause_break", word.folded) for word in between)
        goes_on = groups and is_joined and not regex.search(r"[)\];]", gaps)
        groups.append((*groups.pop(), figure) if goes_on else (figure,))
    return groups


def _fits(sheet: Sheet, fields: list[Field], groups: list[Group]) -> Fits:
    near = {group: sheet.clues.beside(_run(group), sheet.taken) for group in groups}
    return {
        (field, group): score
        for field in fields
        for group in groups
        if _can_hold(field, group)
        and (score := fit(field.label, near[group]))
        and (score >= NAMED or _stands_alone(sheet, group))
    }


def _assign(sheet: Sheet, fields: list[Field], groups: list[Group]) -> None:
    """First by the words beside them. A number that has none can only be a required field's."""
    fits = _fits(sheet, fields, groups)
    pairs = _told_apart(fits)
    spare = [group for group in groups if group not in pairs.values() and _stands_alone(sheet, group)]
    rest = [field for field in fields if field not in pairs and field.is_required]
    if len(rest) == len(spare) > 1 and len({_series(field) for field in rest}) == 1:
        pairs |= dict(zip(rest, spare, strict=True))
        spare = []
    for field, placed in pairs.items():
        # The model has exchanged two numbers, one of which the words place.
        takers = [it for it in rest if it not in pairs and _is_given(it, placed)]
        if takers and fits.get((field, placed), 0) >= NAMED and any(_is_given(field, it) for it in spare):
            takers[0].fill(field.values)
            field.drop()
    for field in fields:
        chosen = next((group for group in spare if _is_given(field, group)), None)
        if group := pairs.get(field):
            lead = _lead(field, fits, pairs) if field not in rest else NAMED
            # A model that chose a number with no other use may have understood more than the words show.
            if _is_given(field, group) or (not chosen and lead >= (1 if field.is_required else NAMED)):
                _fill(sheet, field, group)
            elif field.is_required or chosen:
                sheet.doubt(field)
                _fill(sheet, field, chosen or group)
            else:
                field.drop()
        elif chosen and field.is_required:
            if len(rest) > 1 and len({group[0].readings for group in spare}) > 1:
                sheet.doubt(field)
            spare.remove(chosen)
            _fill(sheet, field, chosen)
        else:
            field.drop()


def _lead(field: Field, fits: Fits, pairs: Mapping[Field, Group]) -> float:
    """By how much the words favour its pair over the exchange that the model's choice would make."""
    own = pairs[field]
    for other, group in pairs.items():
        if other is not field and _is_given(field, group):
            exchanged = fits.get((field, group), 0) + fits.get((other, own), 0)
            return fits[field, own] + fits.get((other, group), 0) - exchanged
    return fits[field, own]


def _told_apart(fits: Fits) -> dict[Field, Group]:
    """The pairs that suit each other best, the strongest first. A tie that nothing breaks pairs nobody."""
    pairs: dict[Field, Group] = {}
    while fits:
        top = max(fits.values())
        best = [pair for pair, score in fits.items() if score == top]
        fields, groups = Counter(field for field, _ in best), Counter(group for _, group in best)
        # In "width 10 height 5", height could be either, but width can only be 10.
        forced = [(field, group) for field, group in best if fields[field] == 1 or groups[group] == 1]
        sure = [pair for pair in forced if sum(pair[0] is it[0] or pair[1] == it[1] for it in forced) == 1]
        if sure:
            pairs[sure[0][0]] = sure[0][1]
            fits = {it: fits[it] for it in fits if it[0] not in pairs and it[1] != sure[0][1]}
        else:
            fits = {it: score for it, score in fits.items() if score < top}
    return pairs


def _fill(sheet: Sheet, field: Field, group: Group) -> None:
    values = [_reading(sheet, field, figure) for figure in group]
    field.fill(values)
    sheet.take(field, _run(group))
    for figure in group:
        _check_unit(sheet, field, figure)


def _check_unit(sheet: Sheet, field: Field, figure: Figure) -> None:
    """Nothing is converted: 20 dollars are not an `amount_cents` of 20."""
    given, wanted = sheet.clues.units_of(figure.run), units_among(field.label)
    kinds = {unit.partition(".")[0] for unit in given} - {":share"}
    places = [*figure.run, *given.values()]
    typed = sheet.clues.typed(range(min(places), max(places) + 1))
    if wanted.isdisjoint(given) and any(unit.partition(".")[0] in kinds for unit in wanted):
        sheet.ask(field, f"The {field.path} is in another unit than “{typed}”. Convert it.")
        field.drop()
    elif typed[-1] in "kK" and regex.search(r"\b(in|en) k", fold(field.shape.description)):
        # Of a size in KB, "512K" may be 512 or 512,000.
        sheet.doubt(field)
    sheet.taken.update(at for unit, at in given.items() if unit in wanted or unit == _PERCENT)


def _reading(sheet: Sheet, field: Field, figure: Figure) -> int | float:
    """Only the schema can say whether 5% is written 5 or 0.05."""
    if len(figure.readings) == 1 or field.item.type == "integer":
        return figure.readings[-1]
    if (
        ":share.fraction" in field.label
        or field.item.maximum == 1
        or _FRACTION.search(field.shape.description)
    ):
        return figure.readings[0]
    if _PERCENT not in field.label:
        either = " or ".join(map(str, reversed(figure.readings)))
        sheet.ask(field, f"The {field.path} could be {either}. Write the one that you mean.")
    return figure.readings[-1]


def _stands_alone(sheet: Sheet, group: Group) -> bool:
    """The 17 of "A-17" and the 3 of "3 April" are amounts only if the words beside them say so."""
    run = _run(group)
    is_in_a_name = run[0] in sheet.clues.in_names and run[0] - 1 in sheet.clues.in_names
    return run[0] not in sheet.in_days and not is_in_a_name


def _can_hold(field: Field, group: Group) -> bool:
    values = [figure.readings[-1] for figure in group]
    return not field.item.choices or all(value in field.item.choices for value in values)


def _is_given(field: Field, group: Group) -> bool:
    """Whether the model chose it, or for a list any part of it."""
    return any(value in figure.readings for value in field.values for figure in group)


def _run(group: Group) -> Run:
    return range(group[0].run.start, group[-1].run.stop)


def _series(field: Field) -> tuple[str, ...]:
    """Its name without a rank. Such fields, as line1 and line2, are given in order."""
    ranks = {word for language in languages() for word in language.ordinals}
    return tuple(it for it in words_of_name(field.name) if it.isalpha() and len(it) > 1 and it not in ranks)
