"""An action that is an operator's class. It runs in a process of its own, since nothing else can end a hang.

Relaine itself never imports the class, and each call loads the code as it then is.
"""

import asyncio
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from relaine_bot.actions.config import ActionConfig
from relaine_bot.actions.declared import DeclaredAction, Reader
from relaine_bot.actions.picking import pick_result
from relaine_bot.actions.programs.launching import AT_ONCE, READ_SECONDS, TIMEOUT, Launcher, parsed
from relaine_bot.actions.programs.processes import Ended, NotStarted
from relaine_bot.actions.protocol import Outcome, PreviewFailed
from relaine_bot.actions.surroundings import Surroundings
from relaine_bot.domain import Snapshot
from relaine_bot.errors import SettingsError
from relaine_bot.evidence import JsonObject
from relaine_bot.evidence.exact import exact

# With no bytecode kept, an edit is never missed for having the same size and second as the last.
_HOST = (sys.executable, "-PBu", str(Path(__file__).with_name("hosting.py")))


class _Answer(NamedTuple):
    kind: str
    text: str = ""
    previews: bool = False


class PythonRunner(DeclaredAction):
    runner = "python"
    default_timeout = TIMEOUT
    at_once = AT_ONCE

    def __init__(self, name: str, config: ActionConfig, around: Surroundings, reader: Reader | None) -> None:
        super().__init__(name, config, reader)
        self._launcher = Launcher(name, config, around)
        self._class = _HostedClass(config.python or "", self._launcher)

    def check_secrets(self) -> None:
        """Only what makes calls comes here, so this is also where the class is first loaded."""
        super().check_secrets()
        self._launcher.secrets()
        # At a start, this thread has an event loop already.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, self._load()).result()

    def destination(self, params: JsonObject) -> str | None:
        return self._config.python

    def outgoing(self, params: JsonObject) -> str:
        return self._class.written("send", params)

    async def send(self, snapshot: Snapshot) -> Outcome:
        seconds = self.seconds_for(snapshot)
        try:
            ended = await self._launcher.run(_HOST, self._class.request("send", snapshot.params), seconds)
        except NotStarted as error:
            return self._launcher.not_started(error)
        match self._class.answer(ended):
            case _Answer("returned", text):
                output = {"value": parsed(text)}
                if self._config.result:
                    output["result"] = pick_result(self._config.result, output["value"])
                return Outcome("succeeded", output)
            case _Answer("not_kept", text):
                return Outcome("succeeded", {"value": None, "error": text})
            case _Answer("not_loaded", text):
                return Outcome("not_sent", {"error": text}, "not_sent")
            case _Answer("failed", text):
                return Outcome("failed", {"error": text}, "class_failed")
            case _Answer("raised", text):
                return Outcome("unknown", {"error": text}, "raised")
        reason = "out_of_time" if ended.status is None else "killed"
        return Outcome("unknown", {"lines": self._launcher.report(ended)["lines"]}, reason)

    async def _load(self) -> None:
        key = f'actions.{self.spec.name}.python = "{self._config.python}"'
        try:
            ended = await self._launcher.run(_HOST, self._class.request(None, {}), READ_SECONDS)
        except NotStarted as error:
            raise SettingsError(f"{key}: Python could not be started: {error}.") from error
        answer = self._class.answer(ended)
        if answer.kind != "loaded":
            why = answer.text.rstrip(".")
            raise SettingsError(f"{key}: It cannot be loaded from {self._launcher.folder}. {why}.")
        if answer.previews and self._config.preview:
            raise SettingsError(f"{key}: The class has a preview, and so has the declaration. Remove one.")
        if answer.previews:
            self.reader = self._class


class _HostedClass:
    """This side of `hosting.py`, and the reader of a class that has a preview."""

    def __init__(self, name: str, launcher: Launcher) -> None:
        self._name, self._launcher = name, launcher

    def check_secrets(self) -> None:
        self._launcher.secrets()

    async def check(self) -> None:
        """Its action loads it."""

    def outgoing(self, params: JsonObject) -> str:
        return self.written("preview", params)

    async def read(self, params: JsonObject) -> JsonObject:
        answer = self.answer(await self._launcher.read(_HOST, self.request("preview", params)))
        if answer.kind != "returned":
            raise PreviewFailed(f"Relaine could not look that up: {answer.text}")
        if not isinstance(values := parsed(answer.text), dict):
            raise PreviewFailed("The class's preview must return a dict, from labels to plain values.")
        return values

    def written(self, method: str, params: JsonObject) -> str:
        return f"{self._name}().{method}({exact(params).decode()})"

    def request(self, method: str | None, params: JsonObject) -> bytes:
        """With no method, the class is only loaded."""
        folder, path = self._launcher.folder.absolute(), [str(Path(it).absolute()) for it in sys.path]
        call = {"class": self._name, "method": method, "params": params}
        return json.dumps(call | {"folder": str(folder), "path": path}).encode()

    def answer(self, ended: Ended) -> _Answer:
        """One that was given counts, whatever became of the process afterwards."""
        with suppress(ValueError, TypeError):
            answer = _Answer(**json.loads(ended.stdout.text))
            # A message may hold a lone surrogate, which no receipt can.
            text = answer.text.encode(errors="replace").decode()
            return answer._replace(text=self._launcher.scrubbed(text))
        how = "It ran out of time." if ended.status is None else "Its process ended with no answer."
        return _Answer("none", how)
