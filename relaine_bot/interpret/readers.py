"""Quick syntax first, then the model."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

from relaine_bot.custody.canonical import JsonObject
from relaine_bot.domain.params import ActionSpec
from relaine_bot.domain.reading import Context, Reader, Reading, Setback
from relaine_bot.interpret.ollama_model import ModelFailure, OllamaModel

_QUICK = Reader(kind="quick")
_PROMPT = [
    {"role": "system", "content": "Turn the request into a task, with a title and a rationale, as JSON."}
]
_SCHEMA = {
    "type": "object",
    "properties": {
        "title": {"type": "string", "maxLength": 80},
        "rationale": {"type": "string", "maxLength": 80},
    },
    "required": ["title", "rationale"],
}


class Readers:
    def __init__(self, actions: Sequence[ActionSpec], model: OllamaModel) -> None:
        self._model = model

    def read_quickly(self, text: str, context: Context) -> Reading | None:
        params: JsonObject
        if match := re.fullmatch(r'add "(.+)"', text):
            action, params = "create_task", {"title": match[1]}
        elif match := re.fullmatch(r"done #(\d+)", text):
            action, params = "update_task", {"task_id": int(match[1]), "status": "done"}
        elif match := re.fullmatch(r'rename #(\d+) to "(.+)"', text):
            action, params = "update_task", {"task_id": int(match[1]), "title": match[2]}
        elif re.fullmatch(r"add|rename #\d+", text):
            return Reading(
                outcome="needs_input",
                read_by=_QUICK,
                setback=Setback.MISSING_PARAMETER,
                message="The title is missing.",
            )
        else:
            return None
        rationale = "Read word for word from the request, with no model."
        return Reading(outcome="draft", read_by=_QUICK, action=action, params=params, rationale=rationale)

    async def ask_model(self, text: str, context: Context) -> Reading:
        try:
            reply, reader = await self._model.answer(
                [*_PROMPT, {"role": "user", "content": text}], _SCHEMA, json.loads
            )
        except ModelFailure as failure:
            reader = Reader(kind="model", name=self._model.name)
            return Reading(outcome="error", read_by=reader, setback=failure.setback, message=str(failure))
        if "title" not in reply:
            return Reading(
                outcome="unsupported",
                read_by=reader,
                setback=Setback.UNSUPPORTED,
                message="That is not a task.",
            )
        params = {"title": reply["title"]}
        return Reading(
            outcome="draft", read_by=reader, action="create_task", params=params, rationale=reply["rationale"]
        )

    async def read(self, text: str, context: Context) -> Reading:
        return self.read_quickly(text, context) or await self.ask_model(text, context)

    async def warm(self) -> None:
        with suppress(ModelFailure):
            await self._model.warm(_PROMPT)
