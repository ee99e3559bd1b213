"""`relaine read`: how words would be read. It stores nothing."""

import json
import sys
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from datetime import datetime

from relaine_bot.built_in import load_rulebook
from relaine_bot.domain.limits import REQUEST_MAX_LENGTH
from relaine_bot.domain.params import ActionSpec
from relaine_bot.domain.reading import Context, Reading
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence.canonical import JsonObject
from relaine_bot.reading import OllamaModel, Readers
from relaine_bot.settings import Settings
from relaine_bot.slack.payloads import unescape
from relaine_bot.tasks import grammar
from relaine_bot.tasks.grammar.cases import REQUESTER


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
    return {
        "outcome": reading.outcome,
        "action": reading.action,
        "params": reading.params,
        "read_by": reading.read_by.kind,
        "message": reading.message,
    }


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
