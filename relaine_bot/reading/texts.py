"""Where each text value stands in the request, so that none is invented, cut short or run on."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from typing import Any

import regex

from relaine_bot.domain import DATE_FORMAT
from relaine_bot.domain.params import MOMENT_FORMAT
from relaine_bot.reading.clues import Run, is_among, is_negative, kinds_of, meanings, units_among, words_of
from relaine_bot.reading.fact import TIME
from relaine_bot.reading.fields import NAMED, Field, Sheet
from relaine_bot.reading.text import fold
from relaine_bot.reading.values import Unreadable, read_value

# Up to this many words are a name or a term, and are copied. More are prose, which may be reworded.
_LONGEST_TERM = 4
_PARTS_OF_A_DAY = {"%Y": "yyyy|aaaa|year", "%m": "mm|month", "%d": "dd|jj|day"}
_PART = "|".join(_PARTS_OF_A_DAY.values())
_LAYOUT = regex.compile(rf"\b({_PART})([-/.])({_PART})\2({_PART})\b")
_NEVER_REWORDED = regex.compile(r"<@\w+>|\d+(?:[.,]\d+)*")


def settle_texts(sheet: Sheet) -> None:
    """The short values choose first, so that one which runs on cannot take the words of another."""
    for field in sorted(sheet.of_kind("text"), key=lambda it: (not it.is_required, len(str(it.value)))):
        if field.shape.is_moment and field.value and not sheet.clues.find(str(field.value)):
            _moment(sheet, field)
        elif all(isinstance(value, str) for value in field.values):
            placed = [_place(sheet, field, value) for value in dict.fromkeys(field.values)]
            field.replace([value for value in placed if value])
        elif not all(_take_words(sheet, field, str(atom)) for atom in _atoms(field.value)):
            field.drop()


def complete_texts(sheet: Sheet) -> None:
    """Once every value has its words, those that are left show which were cut short or left out."""
    for field in sheet.of_kind("text"):
        if len(field.values) == len(field.runs) and all(isinstance(it, str) for it in field.values):
            field.replace([_whole(sheet, field, place, value) for place, value in enumerate(field.values)])
    for field in sheet.of_kind("text"):
        if field.value is None and field.shape.type == "string" and not field.is_repeated:
            # As Acme is in "for customer Acme".
            named = [run for run in sheet.loose_names() if sheet.fit(field, run) >= 2 * NAMED]
            if len(named) == 1:
                field.fill([sheet.clues.typed(named[0])])
                sheet.take(field, named[0])
    for field in sheet.of_kind("text"):
        if field.shape.type == "string" and field.runs and field.runs[0][-1] in sheet.clues.in_names:
            _qualify(sheet, field, field.runs[0])


def _qualify(sheet: Sheet, field: Field, run: Run) -> None:
    """The France of "Lyon, France" is part of the value. The Ben of "Ana, Ben is away" is not."""
    clues = sheet.clues
    for name in sheet.loose_names():
        is_beside = name.start == run.stop and clues.words[name.start].gap == ", "
        if is_beside and clues.in_quotations.isdisjoint((run[0], name[0])) and clues.ends_a_phrase(name):
            field.fill([clues.typed(range(run.start, name.stop))])
            sheet.taken.update(name)


def _place(sheet: Sheet, field: Field, value: str) -> str | None:
    """The value as the request supports it, with its words taken."""
    clues, words = sheet.clues, words_of(value)
    if not words:
        return value if value in sheet.request.text.plain.split() else None
    if day := _day(sheet, field, words):
        return day
    if len(words) > _LONGEST_TERM and not clues.find(value):
        return _reworded(sheet, field, value)
    # "Acme Ltd" for "Acme": what the model added goes, if that is at most half or follows a comma.
    parts = value.split()
    beginnings = [" ".join(parts[:stop]) for stop in range(len(parts), (len(parts) - 1) // 2, -1)]
    if not (runs := next(filter(None, map(clues.find, [*beginnings, value.partition(",")[0]])), None)):
        return None
    run = max(runs, key=lambda it: (sheet.is_free(it), it[0] in clues.in_names, sheet.fit(field, it)))
    bare = _without_label(sheet, field, run)
    if not bare or not (field.is_required or _is_called_for(sheet, field, run)):
        return None
    if not sheet.is_free(bare):
        sheet.doubt(field)
    sheet.take(field, bare)
    return _spelling(sheet, field, value, run) if len(bare) == len(words) else clues.typed(bare)


def _reworded(sheet: Sheet, field: Field, prose: str) -> str | None:
    """Its words may come in another order or form, but each must be the request's."""
    clues, words = sheet.clues, words_of(prose)
    stems, said = meanings(words), {word.stem for word in clues.words}
    if not stems & said - sheet.own_stems:
        return None
    is_exact = all(_take_words(sheet, field, part) for part in _NEVER_REWORDED.findall(prose))
    if stems - said or not is_exact or (any(map(is_negative, words)) and not clues.negations):
        sheet.doubt(field)
    field.runs.clear()
    sheet.taken.update(at for at, word in enumerate(clues.words) if word.stem in stems)
    return prose


def _is_called_for(sheet: Sheet, field: Field, run: Run) -> bool:
    """An optional text needs words of its own, and not just one that the action's description has too."""
    if not sheet.is_free(run):
        return len(run) > _LONGEST_TERM
    stands_out = len(run) > 1 or run[0] in sheet.clues.in_names or not sheet.is_expected(run[0])
    return stands_out or field.lists(sheet.clues.typed(run)) or sheet.fit(field, run) > 0


def _without_label(sheet: Sheet, field: Field, run: Run) -> Run:
    """The order of "order A-17" is "A-17". Words that only name the action or the field are no value."""
    clues = sheet.clues

    def is_label(at: int, stems: set[str]) -> bool:
        is_plain_word = range(at, at + 1) in clues.tokens and at not in clues.in_names
        return is_plain_word and is_among(clues.words[at].stem, stems)

    if len(run) > _LONGEST_TERM or field.lists(clues.typed(run)):
        return run
    if all(is_label(at, field.stems | sheet.own_stems) for at in run):
        return range(0)
    if is_label(run[0], field.stems) and (
        run[1] in clues.in_names or not clues.words[run[1]].folded.isalpha()
    ):
        return run[1:]
    return run[:-1] if is_label(run[-1], field.stems) else run


def _spelling(sheet: Sheet, field: Field, value: str, run: Run) -> str:
    """The requester's, unless the model's is a unit's name or is listed by the description."""
    clues, typed = sheet.clues, sheet.clues.typed(run)
    if run in clues.quotations:
        return typed
    if field.lists(value) or _is_unit(value):
        return value
    # The model may have seen that a mark belongs to it, as the last point of "S.A." does.
    start = sheet.request.folded.find(fold(value))
    is_longer = start >= 0 and len(value) > len(typed)
    return sheet.request.text.plain[start : start + len(value)] if is_longer else typed


def _is_unit(value: str) -> bool:
    return bool(units_among(kinds_of(fold(value))))


def _whole(sheet: Sheet, field: Field, place: int, value: str) -> str:
    """A part of a name, a code or a quotation stands for all of it."""
    clues, run = sheet.clues, field.runs[place]
    # A value that the description lists is whole, unless the request makes a longer name of it.
    if field.lists(value) and run[0] not in clues.in_names:
        return value
    wholes = [it for it in (*clues.names, *clues.tokens) if it.start < run.stop and run.start < it.stop]
    whole = range(min(it.start for it in wholes), max(it.stop for it in wholes))
    rest = [at for at in whole if at not in sheet.taken]
    # The "Customer" of "Customer Acme" says what it is, and is no part of it.
    is_labelled = whole not in (*clues.quotations, *clues.tokens) and all(map(sheet.is_expected, rest))
    is_cut = rest and not is_labelled and run[0] not in sheet.in_days
    if is_cut and len(rest) + len(run) == len(whole):
        field.runs[place] = whole
        sheet.taken.update(whole)
        return value if _is_unit(value) else clues.typed(whole)
    if is_cut or _goes_on(sheet, run):
        sheet.doubt(field)
    return value


def _goes_on(sheet: Sheet, run: Run) -> bool:
    """As "wet" does in "wet parcel" and "web" in "web and api", when nothing else accounts for the rest."""
    clues, at = sheet.clues, run.stop
    if at == len(clues.words) or run[-1] in clues.in_names or at in sheet.in_days:
        return False
    word = clues.words[at]
    if word.gap == " " and word.opens_clause:
        is_spare = any(it.stem for it in clues.words[at + 1 : at + 2]) and at + 1 not in sheet.taken
        return is_spare and not sheet.is_expected(at + 1) and clues.ends_a_phrase(range(at, at + 2))
    return word.gap == " " and sheet.is_loose(at) and not is_negative(word.folded)


def _moment(sheet: Sheet, field: Field) -> None:
    """From the request's one day and one time, since a model knows neither the date nor the zone."""
    field.drop()
    facts = [it for kind in (DATE_FORMAT, TIME) for it in sheet.request.stated(kind)]
    if [fact.kind for fact in facts] == [DATE_FORMAT, TIME] and sheet.is_free(sheet.run_of(facts[0])):
        typed = f"{facts[0].value} {facts[1].words}"
        with suppress(Unreadable):
            field.fill(
                [read_value(typed, {"type": "string", "format": MOMENT_FORMAT}, sheet.request.context)]
            )
            sheet.draft.value_of(field.path, facts[0])
            sheet.taken.update(*map(sheet.run_of, facts))


def _day(sheet: Sheet, field: Field, words: list[str]) -> str | None:
    """A stated day, in the layout that the description shows, such as DD/MM/YYYY."""
    layout = shown[0] if (shown := _LAYOUT.search(fold(field.shape.description))) else ""
    for code, names in _PARTS_OF_A_DAY.items():
        layout = regex.sub(rf"\b({names})\b", code, layout)
    for fact in sheet.request.stated(DATE_FORMAT):
        is_copied = words == words_of(fact.words)
        is_meant = bool(layout) if is_copied else sorted(words) == sorted(words_of(str(fact.value)))
        if fact.value and is_meant and sheet.is_free(run := sheet.run_of(fact)):
            sheet.take(field, run)
            day = date.fromisoformat(str(sheet.draft.value_of(field.path, fact)))
            return day.strftime(layout) if layout else day.isoformat()
    return None


def _take_words(sheet: Sheet, field: Field, words: str) -> bool:
    runs = sheet.clues.find(words)
    if runs:
        sheet.take(field, next(filter(sheet.is_free, runs), runs[0]))
    return bool(runs)


def _atoms(value: Any) -> Iterator[Any]:
    """The values inside one whose schema says nothing of its form."""
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _atoms(item)
    elif value is not None:
        yield value
