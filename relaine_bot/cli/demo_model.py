"""Finds out whether the demo has a model, and offers to download one that Ollama lacks."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from typing import TypeVar

import typer
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from relaine_bot.errors import RelaineError
from relaine_bot.reading import OllamaModel
from relaine_bot.settings import Settings

Result = TypeVar("Result")

# Ollama reports a size only once a download has begun.
_KNOWN_SIZES = {"gpt-oss:20b": "about 14 GB to download, and about 16 GB of memory to run"}
_UNKNOWN_SIZE = "its size shows as the download begins, and Ctrl-C cancels"


def prepare_model(settings: Settings) -> str | None:
    """Returns None when the model is ready, and otherwise one line on how to add it."""
    availability = _with_model(settings, OllamaModel.availability)
    if availability == "missing" and _wants_download(settings.model):
        try:
            _with_model(settings, _download)
        except RelaineError as error:
            print(error, file=sys.stderr)
        else:
            return None
    if availability == "ready":
        return None
    install = "install Ollama from ollama.com and " if availability == "unreachable" else ""
    return (
        f"No model, so only the quick syntax is read. To add one, {install}run: ollama pull {settings.model}"
    )


def _wants_download(name: str) -> bool:
    size = _KNOWN_SIZES.get(name, _UNKNOWN_SIZE)
    return sys.stdin.isatty() and typer.confirm(f"Ollama does not have {name} ({size}). Download it now?")


async def _download(model: OllamaModel) -> None:
    with Progress(TextColumn("Downloading"), BarColumn(), DownloadColumn(), TimeRemainingColumn()) as bar:
        download = bar.add_task("", total=None)
        async for progress in model.pull():
            bar.update(download, completed=progress.completed, total=progress.total or None)


def _with_model(settings: Settings, use: Callable[[OllamaModel], Awaitable[Result]]) -> Result:
    async def run() -> Result:
        model = OllamaModel(host=settings.ollama_host, name=settings.model)
        try:
            return await use(model)
        finally:
            await model.close()

    return asyncio.run(run())
