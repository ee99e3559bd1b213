"""What the programs of one action share: their folder, their environment and the secrets in it."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cached_property

from relaine_bot.actions.config import ActionConfig
from relaine_bot.actions.programs import processes
from relaine_bot.actions.programs.processes import Ended, NotStarted, Output
from relaine_bot.actions.protocol import Outcome, PreviewFailed
from relaine_bot.actions.surroundings import Surroundings, scrubber_of
from relaine_bot.domain.scrubbing import Scrubber
from relaine_bot.evidence import JsonObject, Unrepresentable
from relaine_bot.evidence.exact import exact

TIMEOUT = timedelta(seconds=60)
# Each call is a process, which costs more than a connection.
AT_ONCE = 4
READ_SECONDS = 10.0

_LAST_LINES, _LINE_MAX_LENGTH = 10, 300


class Launcher:
    def __init__(self, name: str, config: ActionConfig, around: Surroundings) -> None:
        self.folder = around.folder
        self._name, self._around, self._env = name, around, config.env or {}
        previewing = config.preview and config.preview.command
        self._templates = [*self._env.values(), *(config.command or ()), *(previewing or ())]

    @property
    def environment(self) -> dict[str, str]:
        path = self._around.environment.get("PATH", os.defpath)
        return {"PATH": path} | {name: self.expanded(value) for name, value in self._env.items()}

    def expanded(self, template: str) -> str:
        return self._around.expanded(template, self._name)

    def secrets(self) -> set[str]:
        """Raises `SettingsError` for one that is not set."""
        named = (name for name in self._env if re.search("(?i)auth|key|token|secret|passw", name))
        written = {self.expanded(self._env[name]) for name in named}
        return written | self._around.secrets_in(self._templates, self._name)

    async def run(self, arguments: Sequence[str], stdin: bytes, seconds: float) -> Ended:
        """Raises `NotStarted`."""
        return await processes.run(arguments, stdin, self.environment, self.folder, seconds)

    async def read(self, arguments: Sequence[str], stdin: bytes) -> Ended:
        """As `run`, for a preview. Raises `PreviewFailed` unless the program came to its own end."""
        try:
            ended = await self.run(arguments, stdin, READ_SECONDS)
        except NotStarted as error:
            why = self.scrubbed(str(error))
            raise PreviewFailed(f"Relaine could not look that up, as no program started: {why}.") from None
        if ended.status is None:
            raise PreviewFailed(f"Relaine could not look that up within {READ_SECONDS:g} seconds.")
        return ended

    def not_started(self, error: NotStarted) -> Outcome:
        return Outcome("not_sent", {"error": self.scrubbed(str(error))}, "not_sent")

    @cached_property
    def scrubbed(self) -> Scrubber:
        return scrubber_of(self.secrets())

    def report(self, ended: Ended) -> JsonObject:
        """Standard error has lines of its own, so that neither stream's chatter hides the other's end."""
        has_exited = ended.status is not None and ended.status >= 0
        lines = [*self._last_lines(ended.stdout), *self._last_lines(ended.stderr)]
        return {"exit": ended.status if has_exited else None, "lines": lines}

    def _last_lines(self, output: Output) -> list[str]:
        text = self.scrubbed(output.text)
        if output.is_cut:
            # What is left of a secret that the cut went through would not be known for one.
            text = text[max(map(len, self.secrets()), default=0) :]
        lines = [line.rstrip() for line in text.splitlines() if line.strip()][-_LAST_LINES:]
        return [line if len(line) <= _LINE_MAX_LENGTH else f"{line[:_LINE_MAX_LENGTH]}…" for line in lines]


def parsed(text: str) -> object:
    """What a receipt cannot hold as JSON stays text."""
    with suppress(ValueError, RecursionError, Unrepresentable):
        exact(value := json.loads(text), deepest=16)
        return value
    return text
