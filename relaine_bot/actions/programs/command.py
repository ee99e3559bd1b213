"""An action that is a program, and a preview that is one. No shell comes between."""

import re
import shutil
from collections.abc import Sequence

from relaine_bot.actions.config import ActionConfig
from relaine_bot.actions.declared import DeclaredAction, Reader
from relaine_bot.actions.picking import pick, pick_result
from relaine_bot.actions.programs.arguments import arguments, command_line
from relaine_bot.actions.programs.launching import AT_ONCE, TIMEOUT, Launcher, parsed
from relaine_bot.actions.programs.processes import OUTPUT_MAX_BYTES, NotStarted
from relaine_bot.actions.protocol import Outcome, PreviewFailed
from relaine_bot.actions.surroundings import VARIABLE, Surroundings
from relaine_bot.actions.templates import fill
from relaine_bot.domain import Snapshot
from relaine_bot.errors import SettingsError
from relaine_bot.evidence import JsonObject, Label
from relaine_bot.evidence.exact import exact

_SETTING = re.compile(r"(\w[\w.-]*)=(.*)")


class CommandAction(DeclaredAction):
    runner = "command"
    default_timeout = TIMEOUT
    at_once = AT_ONCE

    def __init__(self, name: str, config: ActionConfig, around: Surroundings, reader: Reader | None) -> None:
        super().__init__(name, config, reader)
        self._command = config.command or ()
        self._launcher = Launcher(name, config, around)

    def check_secrets(self) -> None:
        super().check_secrets()
        self._launcher.secrets()

    async def check(self) -> None:
        await super().check()
        _check_program(self._command, self._launcher, f"actions.{self.spec.name}.command")

    @property
    def definition(self) -> str:
        """A variable in an argument is part of what runs. One in `env` can be renewed freely."""
        variables = [self._launcher.expanded(it[0]) for it in VARIABLE.finditer(" ".join(self._command))]
        return Label.ACTION.of({"declared": super().definition, "variables": variables})

    def destination(self, params: JsonObject) -> str:
        return self.outgoing(params)

    def outgoing(self, params: JsonObject) -> str:
        return command_line(self._command, params)

    async def send(self, snapshot: Snapshot) -> Outcome:
        launcher, seconds = self._launcher, self.seconds_for(snapshot)
        words = arguments(self._command, snapshot.params, launcher.expanded)
        try:
            ended = await launcher.run(words, exact(snapshot.params) + b"\n", seconds)
        except NotStarted as error:
            return launcher.not_started(error)
        output = launcher.report(ended)
        if output["exit"] is None:
            return Outcome("unknown", output, "out_of_time" if ended.status is None else "killed")
        if ended.status != 0:
            return Outcome("failed", output, "command_failed")
        if self._config.result and not ended.stdout.is_cut:
            output["result"] = pick_result(self._config.result, _values(launcher.scrubbed(ended.stdout.text)))
        return Outcome("succeeded", output)


class CommandPreview:
    def __init__(self, name: str, config: ActionConfig, around: Surroundings) -> None:
        assert config.preview and config.preview.command
        self._name, self._command, self._show = name, config.preview.command, config.preview.show
        self._launcher = Launcher(name, config, around)

    def check_secrets(self) -> None:
        self._launcher.secrets()

    async def check(self) -> None:
        _check_program(self._command, self._launcher, f"actions.{self._name}.preview.command")

    def outgoing(self, params: JsonObject) -> str:
        return command_line(self._command, params)

    async def read(self, params: JsonObject) -> JsonObject:
        launcher = self._launcher
        ended = await launcher.read(
            arguments(self._command, params, launcher.expanded), exact(params) + b"\n"
        )
        if ended.status != 0:
            report = launcher.report(ended)
            how = "was killed" if report["exit"] is None else f"ended with status {ended.status}"
            said = f": {report['lines'][-1]}" if report["lines"] else "."
            raise PreviewFailed(f"Relaine could not look that up, as the command {how}{said}")
        if ended.stdout.is_cut:
            raise PreviewFailed(f"The preview's command printed more than {OUTPUT_MAX_BYTES // 1024} KB.")
        values = _values(launcher.scrubbed(ended.stdout.text))
        if self._show and isinstance(values, str):
            raise PreviewFailed("The preview's command printed neither JSON nor NAME=value lines to show.")
        if self._show:
            return pick(self._show, values)
        return values if isinstance(values, dict) and values else {"Output": values}


def _values(printed: str) -> object:
    """JSON, or lines of `NAME=value` as `systemctl show` prints them, or else the text."""
    text = printed.strip("\r\n")
    lines = text.splitlines()
    settings = {found[1]: found[2] for found in map(_SETTING.fullmatch, lines) if found}
    if settings and len(settings) == len(lines):
        return settings
    # A version such as 1.10 is no number.
    return parsed(text) if text.lstrip().startswith(("{", "[")) else text


def _check_program(command: Sequence[str], launcher: Launcher, key: str) -> None:
    program, folder = fill(command[0], {}, expand=launcher.expanded), launcher.folder
    path = ":".join(str(folder / entry) for entry in launcher.environment["PATH"].split(":"))
    if not shutil.which(folder / program if "/" in program else program, path=path):
        advice = "Give its path from the folder of relaine.toml, as in ./restart.sh, and make it executable."
        raise SettingsError(f"{key}: there is no program {command[0]} that can be run. {advice}")
