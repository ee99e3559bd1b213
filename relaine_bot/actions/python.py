"""An action that is an operator's class. It runs in a process of its own, since nothing else can end a hang.

Relaine itself never imports the class, and each call loads the code as it then is.
"""

import asyncio
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from relaine_bot.actions.config import ActionConfig
from relaine_bot.actions.declared import DeclaredAction, Reader
from relaine_bot.actions.launching import AT_ONCE, READ_SECONDS, TIMEOUT, Launcher, parsed
from relaine_bot.actions.picking import pick
from relaine_bot.actions.processes import Ended
from relaine_bot.actions.protocol import Outcome, PreviewFailed, Terms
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
    at_once = AT_ONCE

    def __init__(self, name: str, config: ActionConfig, around: Surroundings, reader: Reader | None) -> None:
        super().__init__(name, config, reader)
        self._launcher = Launcher(name, config, around)

    def check_secrets(self) -> None:
        super().check_secrets()
        self._launcher.secrets()
        # So that a class which cannot be loaded stops the start or the reload. This thread may have a loop.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, self._load()).result()

    async def check(self) -> None:
        await super().check()
        await self._load()

    def terms(self, params: JsonObject) -> Terms:
        timeout = self._config.timeout or TIMEOUT
        return replace(super().terms(params), destination=self._config.python, timeout=timeout)

    def outgoing(self, params: JsonObject) -> str:
        return f"{self._config.python}().send({exact(params).decode()})"

    async def preview(self, params: JsonObject) -> JsonObject:
        if self.reader:
            return await super().preview(params)
        answer = self._answer(await self._launcher.read(_HOST, self._request("preview", params)))
        if answer.kind != "returned":
            raise PreviewFailed(f"The preview failed. {answer.text}")
        if not isinstance(values := parsed(answer.text), dict):
            raise PreviewFailed(
                "The preview failed. It must return a dict, from each label to a plain value."
            )
        return values

    async def send(self, snapshot: Snapshot) -> Outcome:
        seconds = snapshot.timeout_seconds or TIMEOUT.total_seconds()
        try:
            ended = await self._launcher.run(_HOST, self._request("send", snapshot.params), seconds)
        except OSError as error:
            return self._launcher.not_started(error)
        match self._answer(ended):
            case _Answer("returned", text):
                value, picks = parsed(text), self._config.result
                return Outcome(
                    "succeeded", {"value": value} | ({"result": pick(picks, value)} if picks else {})
                )
            case _Answer("not_kept", text):
                return Outcome("succeeded", {"value": text})
            case _Answer("not_loaded", text):
                return Outcome("not_sent", {"error": text}, "not_sent")
            case _Answer("failed", text):
                return Outcome("failed", {"error": text}, "class_failed")
            case _Answer("raised", text):
                return Outcome("unknown", {"error": text}, "raised")
        reason = "out_of_time" if ended.status is None else "killed"
        return Outcome("unknown", self._launcher.report(ended), reason)

    async def _load(self) -> None:
        key = f'actions.{self.spec.name}.python = "{self._config.python}"'
        try:
            answer = self._answer(await self._launcher.run(_HOST, self._request(None, {}), READ_SECONDS))
        except OSError as error:
            raise SettingsError(f"{key}: Python could not be started: {error.strerror}.") from error
        if answer.kind != "loaded":
            advice = f"It must be importable from {self._launcher.folder}."
            raise SettingsError(f"{key}: It cannot be loaded. {answer.text.rstrip('.')}. {advice}")
        if answer.previews and self.reader:
            raise SettingsError(f"{key}: The class has a preview, and so has the declaration. Remove one.")

    def _request(self, method: str | None, params: JsonObject) -> bytes:
        folder, path = self._launcher.folder.absolute(), [str(Path(it).absolute()) for it in sys.path]
        call = {"class": self._config.python, "method": method, "params": params}
        return json.dumps(call | {"folder": str(folder), "path": path}).encode()

    def _answer(self, ended: Ended) -> _Answer:
        """One that was given counts, whatever became of the process afterwards."""
        with suppress(ValueError, TypeError):
            answer = _Answer(**json.loads(ended.stdout.text))
            # A message may hold a lone surrogate, which no receipt can.
            return answer._replace(
                text=self._launcher.scrubbed(answer.text.encode(errors="replace").decode())
            )
        how = "It ran out of time." if ended.status is None else "Its process ended with no answer."
        return _Answer("none", how)
