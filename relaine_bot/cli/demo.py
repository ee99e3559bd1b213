"""`relaine demo`: the real bot, connected to the local workspace instead of Slack."""

import asyncio
import logging
import os
import shlex
import sys
import webbrowser
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import typer
from pydantic import SecretStr
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from relaine_bot.app import running
from relaine_bot.built_in import load_rulebook
from relaine_bot.cli.demo_words import CONTEXT, rename, write_own_config
from relaine_bot.cli.reading import model_availability, open_model
from relaine_bot.cli.serve import stop_signal
from relaine_bot.domain import ActionSpec
from relaine_bot.errors import RelaineError, SettingsError
from relaine_bot.logs import start_logging
from relaine_bot.policy.file import read_config
from relaine_bot.settings import DEMO_LINK, Settings
from relaine_bot.slack.manifest import manifest
from relaine_bot.wording import ENGLISH, N_, _, entries, languages, speaking
from relaine_bot.workspace import Workspace

STATE_FILE = "workspace.json"
_STOP_SECONDS = 5
# Ollama reports a size only once a download has begun.
_KNOWN_SIZES = {"gpt-oss:20b": N_("about 14 GB to download, and about 16 GB of memory to run")}
_UNKNOWN_SIZE = N_("its size shows as the download begins, and Ctrl-C cancels")
_QUICK_EXAMPLES = (
    N_('add "Renew the TLS certificate"'),
    N_('add "Pay the supplier" by Friday, urgent'),
    N_("move #1 to next Monday"),
    N_("done #1"),
)
_MODEL_EXAMPLES = (N_("We need to order new laptops by Friday"), "Il faut relancer le fournisseur demain")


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
    if availability == "unreachable":
        return _(
            "No model, so only the quick syntax is read. "
            "To add one, install Ollama from ollama.com and run: ollama pull {model}",
            model=settings.model,
        )
    return _(
        "No model, so only the quick syntax is read. To add one, run: ollama pull {model}",
        model=settings.model,
    )


def _wants_download(name: str) -> bool:
    size = _(_KNOWN_SIZES.get(name, _UNKNOWN_SIZE))
    question = _("Ollama does not have {model} ({size}). Download it now?", model=name, size=size)
    return sys.stdin.isatty() and typer.confirm(question)


async def _download(settings: Settings) -> None:
    with Progress(TextColumn(_("Downloading")), BarColumn(), DownloadColumn(), TimeRemainingColumn()) as bar:
        download = bar.add_task("", total=None)
        async with open_model(settings) as model:
            async for progress in model.pull():
                bar.update(download, completed=progress.completed, total=progress.total or None)


def run_demo(
    config: Path | None,
    beside: list[str],
    *,
    port: int,
    open_browser: bool,
    rate_limits: bool,
    language: str | None,
) -> None:
    if language not in (None, *languages()):
        raise SettingsError(f"Choose a --language that Relaine speaks: {', '.join(languages())}.")
    settings = Settings.load(demo=True)
    own = settings.data_dir / "relaine.toml"
    settings = settings.model_copy(update={"config": config or own})
    start_logging(logging.WARNING)
    try:
        settings.data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
        write_own_config(own, None if config else language)
    except OSError as error:
        raise SettingsError(f"The demo cannot set up {settings.data_dir}: {error.strerror}.") from error
    rulebook = load_rulebook(settings.config)
    of_cards = rulebook.config.workspace.language or ENGLISH
    language = language or of_cards
    # The bot runs outside this, since what it signs and tells agents is English.
    with speaking(language):
        no_model = prepare_model(settings)
        notices = [no_model or _("Requests in your own words are read by {model}.", model=settings.model)]
        if language != of_cards:
            notices.append(
                _(
                    "Cards in channels follow {file}. "
                    'To change their language, write language = "{code}" under [workspace].',
                    file=settings.config,
                    code=language,
                )
            )
        examples = _examples(rulebook.specs.values(), language, has_model=not no_model)
        app = manifest()
    workspace = Workspace(
        app,
        state_path=settings.data_dir / STATE_FILE,
        examples=examples,
        notice=no_model or "",
        rate_limits=rate_limits,
        language=language,
    )
    rename(workspace, language, read_config(settings.config))

    def greet(agents_port: int) -> None:
        with speaking(language):
            print(*notices, "", _("Open {url}", url=workspace.page_url), "", sep="\n")
            print(
                _(
                    "Agents use port {port}, with a token from `relaine agent add NAME --demo`.",
                    port=agents_port,
                )
            )
            print(_("The demo's data is in {folder}. Ctrl-C stops it.", folder=settings.data_dir), flush=True)
        if open_browser and _has_screen():
            asyncio.get_running_loop().run_in_executor(None, webbrowser.open, workspace.page_url)

    asyncio.run(_serve(workspace, settings, config, beside, port, greet))


def connected_to(workspace: Workspace, settings: Settings) -> Settings:
    connection = {
        "slack_api_url": workspace.api_url,
        "slack_bot_token": SecretStr(workspace.bot_token),
        "slack_app_token": SecretStr(workspace.app_token),
    }
    return settings.model_copy(update=connection)


async def _serve(
    workspace: Workspace,
    settings: Settings,
    chosen: Path | None,
    beside: list[str],
    port: int,
    greet: Callable[[int], None],
) -> None:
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
        greet(bot.port)
        await stopped.wait()


def _examples(specs: Iterable[ActionSpec], language: str, *, has_model: bool) -> tuple[str, ...]:
    tasks, *lookups = (entries(language, CONTEXT).get(it, it) for it in ("tasks", "audit", "help"))
    if declared := [_example(spec) for spec in specs if spec.usages]:
        return (*declared, *lookups)
    first, *others = map(_, _QUICK_EXAMPLES)
    return (first, *map(_, _MODEL_EXAMPLES if has_model else ()), *others, tasks, *lookups)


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
