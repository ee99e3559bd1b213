"""What a request states and no value of a declared action's draft took."""

from collections.abc import Iterator, Sequence

from relaine_bot.reading.clues import Run
from relaine_bot.reading.fact import TIME, Fact
from relaine_bot.reading.fields import Sheet
from relaine_bot.reading.figures import free_figures


def left_over(sheet: Sheet, facts: Sequence[Fact]) -> list[str]:
    """To be pointed out. Where a field could hold one of them, that is also a question."""
    clues = sheet.clues
    stated = [sheet.run_of(fact) for fact in (*facts, *sheet.request.stated(TIME))]
    stated = [run for run in stated if run and sheet.is_free(run)]
    names, amounts, choices = sheet.loose_names(), list(_amounts(sheet)), list(_choices(sheet))

    spoken_for = clues.in_names.union(*stated)
    wanted = [run for run in choices if not clues.negations_of(run, sheet.taken)]
    wanted += [run for run in amounts if run[0] not in spoken_for and _could_be_a_value(sheet, run)]
    if any(field.value is None for field in sheet.of_kind("text")):
        wanted += names
    # A value that is missing is asked for by its name.
    if wanted and not any(field.is_required and field.value is None for field in sheet.fields):
        sheet.ask_about(wanted[0])

    told: list[Run] = []
    for run in sorted(
        [*stated, *names, *amounts, *choices, *_provisos(sheet)], key=lambda it: (it[0], -len(it))
    ):
        if not told or run.stop > told[-1].stop:
            told.append(run)
    return [clues.typed(run) for run in told]


def _amounts(sheet: Sheet) -> Iterator[Run]:
    clues = sheet.clues
    # "One" and "une" are seldom amounts.
    yield from (
        it.run for it in free_figures(sheet) if it.readings != (1,) or clues.words[it.run[0]].is_figure
    )
    yield from filter(sheet.is_free, [*clues.cued("long_number"), *clues.of_kind(":arithmetic")])


def _could_be_a_value(sheet: Sheet, run: Run) -> bool:
    """The "3 weeks" of "they waited 3 weeks" could not, once every number has its own."""
    fields = sheet.of_kind("number")
    if sheet.is_loose(run.stop):
        return any(field.value is None or sheet.fit(field, run) for field in fields)
    return bool(fields)


def _choices(sheet: Sheet) -> Iterator[Run]:
    for field in sheet.of_kind("choice"):
        stated = sheet.stated_choices(field).items()
        yield from (run for choice, run in stated if choice not in field.values and sheet.is_telling(run))


def _provisos(sheet: Sheet) -> Iterator[Run]:
    """What narrows the request or a value: a negation, a condition, a unit, the "old" of "the old site"."""
    clues = sheet.clues
    yield from map(clues.clause_from, filter(sheet.is_free, [*clues.negations, *clues.cued("condition")]))
    places = [at for it in sheet.of_kind("number") for run in it.runs for at in clues.units_of(run).values()]
    texts = [run[0] for field in sheet.of_kind("text") for run in field.runs if run[0] not in clues.in_names]
    places += [at - 1 for at in texts if at > 1 and clues.words[at].gap == " " and sheet.is_loose(at - 1)]
    yield from (range(at, at + 1) for at in places if at not in sheet.taken)
