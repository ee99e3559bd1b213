"""`relaine eval`: scores the configured model, with the quick syntax in front of it as in Slack."""

import json
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import track
from rich.table import Column, Table
from rich.text import Text

from relaine_bot.cli.reading import action_specs, as_row, open_model
from relaine_bot.domain.reading import Setback
from relaine_bot.domain.text import shorten, visible
from relaine_bot.errors import InvalidInput, SettingsError
from relaine_bot.evidence.canonical import JsonObject
from relaine_bot.settings import Settings
from relaine_bot.tasks import grammar
from relaine_bot.tasks.grammar.cases import Case, Result, Verdict, load_cases, summarise, try_case

_HEADINGS = {
    Verdict.RIGHT: "Right",
    Verdict.WRONG_DRAFT: "Wrong drafts",
    Verdict.QUESTION: "Questions",
    Verdict.DECLINED: "Declined",
    Verdict.ERROR: "Errors",
}
_SHOWN_LENGTH = 100


async def print_scores(file: Path | None, *, as_json: bool) -> None:
    settings = Settings.load()
    cases = load_cases(file) if file else load_cases()
    known = {spec.name for spec in action_specs(settings)}
    if unknown := sorted({case.action for case in cases if case.action} - known):
        raise InvalidInput(f"The cases name actions that are not declared: {', '.join(unknown)}.")
    results = await _try_all(cases, settings)
    summary = summarise(results)
    misses = [result for result in results if result.verdict is not Verdict.RIGHT]
    if as_json:
        print(json.dumps({"model": settings.model, **summary, "misses": list(map(_miss, misses))}))
        return
    for miss in misses:
        reading = miss.reading
        got = f"{reading.action} {json.dumps(reading.params, ensure_ascii=False)}"
        print(f"{miss.verdict:<11}  {visible(shorten(miss.case.text, _SHOWN_LENGTH))}")
        print(f"{'':<11}  {visible(got if reading.outcome == 'draft' else reading.message)}\n")
    Console().print(_table(settings.model, summary))


async def _try_all(cases: Sequence[Case], settings: Settings) -> list[Result]:
    results = []
    console = Console(stderr=True)
    async with open_model(settings) as model:
        readers = grammar.readers(action_specs(settings), model)
        with console.status("Loading the model"):
            await readers.warm()
        for case in track(cases, "Reading", console=console, transient=True, disable=not console.is_terminal):
            result = await try_case(readers, case)
            # A score with no model would say nothing about one.
            if result.reading.setback in (Setback.MODEL_UNREACHABLE, Setback.MODEL_MISSING):
                raise SettingsError(result.reading.message)
            results.append(result)
    return results


def _miss(result: Result) -> JsonObject:
    return {"verdict": result.verdict, "case": result.case.to_json(), "reading": as_row(result.reading)}


def _table(model: str, summary: JsonObject) -> Table:
    figures = (Column(heading, justify="right") for heading in ("Cases", *_HEADINGS.values(), "Median"))
    table = Table("", *figures, title=Text(visible(model)), box=None, pad_edge=False)
    for part in ({"all": summary["all"]}, summary["by_group"], summary["by_language"], summary["by_reader"]):
        for name, tally in part.items():
            shares = (f"{tally[verdict] / tally['cases']:.0%}" for verdict in _HEADINGS)
            table.add_row(Text(visible(name)), str(tally["cases"]), *shares, f"{tally['median_ms']:,.0f} ms")
    return table
