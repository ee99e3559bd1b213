"""Finds out whether the demo has a model, and offers to download one that Ollama lacks."""

import asyncio
import sys

import typer
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from relaine_bot.cli.reading import model_availability, open_model
from relaine_bot.errors import RelaineError
from relaine_bot.settings import Settings

# Ollama reports a size only once a download has begun.
_KNOWN_SIZES = {"gpt-oss:20b": "about 14 GB to download, and about 16 GB of memory to run"}
_UNKNOWN_SIZE = "its size shows as the download begins, and Ctrl-C cancels"


def prepare_model(settings: Settings) -> str | None:
    """Returns None when the model is ready, and otherwise one line on how to add it."""
    availability = asyncio.run(model_availability(settings))
    if availability == "missing" and _wants_download(settings.model):
        try:
            asyncio.run(_download(settings))
            return None
        except RelaineError as error:
            print(error, file=sys.stderr)
    if availability == "ready":
        return None
    install = "install Ollama from ollama.com and " if availability == "unreachable" else ""
    advice = f"To add one, {install}run: ollama pull {settings.model}"
    return f"No model, so only the quick syntax is read. {advice}"


def _wants_download(name: str) -> bool:
    size = _KNOWN_SIZES.get(name, _UNKNOWN_SIZE)
    return sys.stdin.isatty() and typer.confirm(f"Ollama does not have {name} ({size}). Download it now?")


async def _download(settings: Settings) -> None:
    with Progress(TextColumn("Downloading"), BarColumn(), DownloadColumn(), TimeRemainingColumn()) as bar:
        download = bar.add_task("", total=None)
        async with open_model(settings) as model:
            async for progress in model.pull():
                bar.update(download, completed=progress.completed, total=progress.total or None)
