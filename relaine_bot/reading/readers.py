"""The two readers behind one door: quick syntax first, then the model."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from relaine_bot.domain.params import ActionSpec
from relaine_bot.domain.reading import Context, Reading
from relaine_bot.reading import quick
from relaine_bot.reading.language import languages
from relaine_bot.reading.model_reader import ModelReader
from relaine_bot.reading.ollama_model import ModelFailure, OllamaModel
from relaine_bot.reading.request import Request
from relaine_bot.reading.text import Text


class Readers:
    """Implements `Interpreter`. A reading holds only what was stated: defaults are the action's business."""

    def __init__(self, actions: Sequence[ActionSpec], model: OllamaModel) -> None:
        self._actions = {action.name: action for action in actions}
        self._model = model
        self._model_reader = ModelReader(self._actions, model)

    def read_quickly(self, text: str, context: Context) -> Reading | None:
        return quick.read_quickly(Text(text), context, self._actions)

    async def ask_model(self, text: str, context: Context) -> Reading:
        # A long request takes tens of milliseconds to search, which the event loop should not wait for.
        request = await asyncio.to_thread(Request, Text(text), context)
        return await self._model_reader.read(request)

    async def read(self, text: str, context: Context) -> Reading:
        return self.read_quickly(text, context) or await self.ask_model(text, context)

    async def warm(self) -> None:
        """Do now what would slow the first request. A model that is away is reported when it is needed."""
        await asyncio.to_thread(languages)
        with suppress(ModelFailure):
            await self._model.warm(self._model_reader.prompt)
