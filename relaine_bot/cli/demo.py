"""`relaine demo`: the real bot, connected to the local workspace instead of Slack."""

import asyncio
import logging
import os
import shlex
import sys
import webbrowser
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from importlib.resources import files
from pathlib import Path

import typer
from pydantic import SecretStr
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from relaine_bot.app import running
from relaine_bot.built_in import load_rulebook
from relaine_bot.cli.reading import model_availability, open_model
from relaine_bot.cli.serve import stop_signal
from relaine_bot.domain import ActionSpec
from relaine_bot.errors import RelaineError, SettingsError
from relaine_bot.logs import start_logging
from relaine_bot.settings import DEMO_LINK, Settings
from relaine_bot.slack.manifest import manifest
from relaine_bot.workspace import Workspace

STATE_FILE = "workspace.json"
_STOP_SECONDS = 5
# Ollama reports a size only once a download has begun.
_KNOWN_SIZES = {"gpt-oss:20b": "about 14 GB to download, and about 16 GB of memory to run"}
_UNKNOWN_SIZE = "its size shows as the download begins, and Ctrl-C cancels"
_QUICK_EXAMPLES = (
    'add "Renew the TLS certificate"',
    'add "Pay the supplier" by Friday, urgent',
    "move #1 to next Monday",
    "done #1",
    "tasks",
    "audit",
    "help",
)
_MODEL_EXAMPLES = ("We need to order new laptops by Friday", "Il faut relancer le fournisseur demain")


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


def run_demo(
    config: Path | None, beside: list[str], *, port: int, open_browser: bool, rate_limits: bool
) -> None:
    settings = Settings.load(demo=True)
    own = settings.data_dir / "relaine.toml"
    settings = settings.model_copy(update={"config": config or own})
    start_logging(logging.WARNING)
    try:
        settings.data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
        if not own.exists():
            own.write_bytes((files(__package__) / "demo.toml").read_bytes())
    except OSError as error:
        raise SettingsError(f"The demo cannot set up {settings.data_dir}: {error.strerror}.") from error
    no_model = prepare_model(settings)
    asyncio.run(
        _serve(settings, config, beside, no_model, port, open_browser=open_browser, limited=rate_limits)
    )


def connected_to(workspace: Workspace, settings: Settings) -> Settings:
    connection = {
        "slack_api_url": workspace.api_url,
        "slack_bot_token": SecretStr(workspace.bot_token),
        "slack_app_token": SecretStr(workspace.app_token),
    }
    return settings.model_copy(update=connection)


async def _serve(
    settings: Settings,
    chosen: Path | None,
    beside: list[str],
    no_model: str | None,
    port: int,
    *,
    open_browser: bool,
    limited: bool,
) -> None:
    examples = _examples(load_rulebook(settings.config).specs.values(), has_model=not no_model)
    state_path = settings.data_dir / STATE_FILE
    workspace = Workspace(
        manifest(), state_path=state_path, examples=examples, notice=no_model or "", rate_limits=limited
    )
    async with AsyncExitStack() as stack:
        try:
            await workspace.start(port=port)
        except OSError as error:
            advice = "Is the demo running? --port chooses another."
            raise SettingsError(f"Port {port} is taken. {advice}") from error
        stack.push_async_callback(workspace.stop)
        stopped = stop_signal()
        if beside:
            await stack.enter_async_context(_running_beside(beside, stopped))
        bot = await stack.enter_async_context(running(connected_to(workspace, settings)))
        _remember(chosen, settings.data_dir / DEMO_LINK)
        if stopped.is_set():
            return
        print(no_model or f"Requests in your own words are read by {settings.model}.")
        print(f"\nOpen {workspace.page_url}\n")
        print(f"Agents use port {bot.port}, with a token from `relaine agent add NAME --demo`.")
        print(f"The demo's data is in {settings.data_dir}. Ctrl-C stops it.", flush=True)
        if open_browser and _has_screen():
            asyncio.get_running_loop().run_in_executor(None, webbrowser.open, workspace.page_url)
        await stopped.wait()


def _examples(specs: Iterable[ActionSpec], *, has_model: bool) -> tuple[str, ...]:
    if declared := [_example(spec) for spec in specs if spec.usages]:
        return (*declared, "audit", "help")
    first, *others = _QUICK_EXAMPLES
    return (first, *_MODEL_EXAMPLES, *others) if has_model else _QUICK_EXAMPLES


def _example(spec: ActionSpec) -> str:
    """Its usage, filled from its schema's `examples`. Where one is lacking, the words that open its form."""
    usage = spec.usages[0]
    try:
        values = {name: spec.properties[name]["examples"][0] for name in usage.names}
    except LookupError:
        return " ".join(usage.head)
    words = (str(values[part.text]) if part.is_value else part.text for part in usage.parts)
    return " ".join(f'"{word}"' if " " in word else word for word in words)


def _remember(chosen: Path | None, link: Path) -> None:
    """So that `--demo` gives other commands the same file."""
    link.unlink(missing_ok=True)
    if chosen:
        link.symlink_to(chosen.absolute())


@asynccontextmanager
async def _running_beside(command: list[str], stopped: asyncio.Event) -> AsyncIterator[None]:
    """Each ends with the other. They share a process group, so closing the terminal ends both too."""
    try:
        process = await asyncio.create_subprocess_exec(*command, stdin=asyncio.subprocess.DEVNULL)
    except OSError as error:
        raise SettingsError(f"{command[0]} cannot be started: {error.strerror}.") from error

    async def ends_first() -> bool:
        await process.wait()
        is_first = not stopped.is_set()
        stopped.set()
        return is_first

    ending = asyncio.create_task(ends_first())
    try:
        yield
    finally:
        stopped.set()
        for stop in (process.terminate, process.kill):
            with suppress(ProcessLookupError):
                stop()
            await asyncio.wait([ending], timeout=_STOP_SECONDS)
    if await ending:
        raise RelaineError(
            f"The demo stopped because {shlex.join(command)} ended (exit {process.returncode})."
        )


def _has_screen() -> bool:
    """Without one, `webbrowser` would start a text browser over the terminal."""
    return sys.platform == "darwin" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
