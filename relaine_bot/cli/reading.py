"""`relaine read` and `eval`: how words would be read, and how well. They store nothing."""

import json
import sys
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from pathlib import Path

from rich.console import Console
from rich.progress import track
from rich.table import Column, Table
from rich.text import Text

from relaine_bot.built_in import load_rulebook
from relaine_bot.domain import ActionSpec, Context, Reading, Setback, shorten, visible
from relaine_bot.domain.limits import REQUEST_MAX_LENGTH
from relaine_bot.errors import InvalidInput, SettingsError
from relaine_bot.evidence import JsonObject
from relaine_bot.reading import OllamaModel, Readers
from relaine_bot.settings import Settings
from relaine_bot.slack.payloads import unescape
from relaine_bot.tasks import grammar
from relaine_bot.tasks.grammar.cases import REQUESTER, Case, Result, Verdict, load_cases, summarise, try_case

_HEADINGS = {
    Verdict.RIGHT: "Right",
    Verdict.WRONG_DRAFT: "Wrong drafts",
    Verdict.QUESTION: "Questions",
    Verdict.DECLINED: "Declined",
    Verdict.ERROR: "Errors",
}
_SHOWN_LENGTH = 100


def action_specs(settings: Settings) -> Sequence[ActionSpec]:
    return list(load_rulebook(settings.config).specs.values())


@asynccontextmanager
async def open_model(settings: Settings) -> AsyncIterator[OllamaModel]:
    seconds = settings.model_timeout_seconds
    model = OllamaModel(host=settings.ollama_host, name=settings.model, timeout_seconds=seconds)
    try:
        yield model
    finally:
        await model.close()


async def model_availability(settings: Settings) -> str:
    async with open_model(settings) as model:
        return await model.availability()


async def print_readings(text: str, typed_now: str | None) -> None:
    context = Context(_moment(typed_now), REQUESTER)
    async with open_model(settings := Settings.load()) as model:
        readers = grammar.readers(action_specs(settings), model)
        for request in _lines() if text == "-" else [text]:
            print(json.dumps(await _read(readers, request, context)), flush=True)


def as_row(reading: Reading) -> JsonObject:
    read = {"outcome": reading.outcome, "action": reading.action, "params": reading.params}
    return read | {"read_by": reading.read_by.kind, "message": reading.message}


async def _read(readers: Readers, typed: str, context: Context) -> JsonObject:
    """Every line gets an answer, so that the answers line up with the requests."""
    text = unescape(typed).strip()
    if not text:
        return _unread("needs_input", "The request is empty.")
    if len(text) > REQUEST_MAX_LENGTH:
        limit = f"That request has {len(text):,} characters; the limit is {REQUEST_MAX_LENGTH:,}."
        return _unread("error", limit)
    # Python holds bytes that it could not decode as surrogates. UTF-16 decodes, with NULs.
    if any(character == "\0" or "\ud800" <= character <= "\udfff" for character in text):
        return _unread("error", "That request is not UTF-8 text. Save it again as UTF-8.")
    return as_row(await readers.read(text, context))


def _unread(outcome: str, message: str) -> JsonObject:
    return {"outcome": outcome, "action": None, "params": {}, "read_by": None, "message": message}


def _lines() -> Iterator[str]:
    with open(sys.stdin.fileno(), encoding="utf-8-sig", errors="surrogateescape", closefd=False) as lines:
        yield from lines


def _moment(typed: str | None) -> datetime:
    try:
        moment = datetime.fromisoformat(typed.strip().upper()) if typed else datetime.now().astimezone()
    except ValueError as error:
        raise InvalidInput(f"--now takes a time such as 2026-03-11T10:00+01:00, not {typed}.") from error
    if not 1900 <= moment.year < 2100:
        raise InvalidInput("--now takes a year from 1900 to 2099.")
    return moment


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
