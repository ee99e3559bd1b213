"""Quick syntax first, then the model. The model chooses the action and writes the prose; every number,
day and person comes from code."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

from pydantic import ConfigDict

from relaine_bot.domain import ActionSpec, Context, Reader, Reading, Setback
from relaine_bot.domain.limits import RATIONALE_MAX_LENGTH
from relaine_bot.evidence import JsonObject, Record
from relaine_bot.reading.draft import Draft
from relaine_bot.reading.grounding import closed_object
from relaine_bot.reading.language import languages
from relaine_bot.reading.ollama_model import Answer, Message, ModelFailure, OllamaModel
from relaine_bot.reading.prompt import NO_ACTION, build_prompt
from relaine_bot.reading.request import Request
from relaine_bot.reading.schemas import shape_of
from relaine_bot.reading.settling import Settlement
from relaine_bot.reading.text import Text
from relaine_bot.reading.usage import read_by_usage

_RATIONALE = {"type": "string", "minLength": 8, "maxLength": 240}
_MOST_ACTIONS_LISTED = 8


@dataclass(frozen=True)
class Grammar:
    """Where actions with words of their own plug in. The mappings hold every action on offer, by name."""

    # Reads with no model, or returns None to pass.
    read_quickly: Callable[[Text, Context, Mapping[str, ActionSpec]], Reading | None]
    # Finds what a request for the model states.
    search: Callable[[Text, Context], Request]
    # The actions that the model is not offered.
    ruled_out: Callable[[Mapping[str, ActionSpec], Request], set[str]]
    settlement: Callable[[ActionSpec, Request], Settlement]
    # What a form is filled with, where no reader understood the request.
    sketch: Callable[[Request, Mapping[str, ActionSpec]], Draft]
    # Ends the message about a request that no action fits.
    hint: str = ""


class Reply(Record):
    model_config = ConfigDict(strict=True, str_strip_whitespace=True)

    action: str
    params: JsonObject = {}  # noqa: RUF012 - pydantic copies defaults
    rationale: str = ""


class Readers:
    """Implements `Interpreter`. A reading holds only what was stated: defaults are the action's business."""

    def __init__(self, actions: Sequence[ActionSpec], model: OllamaModel, grammar: Grammar) -> None:
        self._actions = {action.name: action for action in actions}
        self._model = model
        self._grammar = grammar

    @cached_property
    def _prompt(self) -> list[Message]:
        return build_prompt(list(self._actions.values()))

    async def warm(self) -> None:
        """Do now what would slow the first request. A model that is away is reported when it is needed."""
        await asyncio.to_thread(languages)
        with suppress(ModelFailure):
            await self._model.warm(self._prompt)

    async def read(self, text: str, context: Context) -> Reading:
        return self.read_quickly(text, context) or await self.ask_model(text, context)

    def read_quickly(self, text: str, context: Context) -> Reading | None:
        by_usage = read_by_usage(text, self._actions.values(), context)
        return by_usage or self._grammar.read_quickly(Text(text), context, self._actions)

    async def ask_model(self, text: str, context: Context) -> Reading:
        # A long request takes tens of milliseconds to search, which the event loop should not wait for.
        request = await asyncio.to_thread(self._grammar.search, Text(text), context)
        options = {name: self._grammar.settlement(action, request) for name, action in self._actions.items()}
        ruled_out = self._grammar.ruled_out(self._actions, request)
        schema = _reply_schema(options, ruled_out)
        # Ollama does not always apply the schema. An action that has an objection is answered with that.
        barred = {name for name in ruled_out & options.keys() if not options[name].objection()}
        parse = partial(self._parse, barred)
        try:
            answer = await self._model.answer(self._prompt, request.text.plain, schema, parse)
        except ModelFailure as failure:
            read_by = Reader(kind="model", name=self._model.name)
            return Reading(outcome="error", read_by=read_by, setback=failure.setback, message=str(failure))
        (reply, certainty), read_by = answer
        if reply.action == NO_ACTION:
            return self._unsupported(read_by, "That is not something Relaine can do.")
        if reason := options[reply.action].objection():
            return self._unsupported(read_by, reason)
        return options[reply.action].settle(reply.params, certainty).finish(read_by, reply.rationale)

    async def sketch(self, text: str, context: Context) -> Reading:
        def search() -> Draft:
            named = self._actions.get(text.lower().partition(" ")[0])
            if named and not named.is_built_in:
                return Draft(named)
            return self._grammar.sketch(self._grammar.search(Text(text), context), self._actions)

        return (await asyncio.to_thread(search)).unfinished(Reader(kind="quick"))

    def _parse(self, barred: set[str], answer: Answer) -> tuple[Reply, float]:
        reply = Reply.model_validate_json(answer.content)
        if reply.action == NO_ACTION:
            return reply, answer.certainty("action")
        if reply.action not in self._actions.keys() - barred:
            raise ValueError("The action was not offered.")
        if not reply.params.keys() <= shape_of(self._actions[reply.action].schema).members.keys():
            raise ValueError("A parameter is unknown.")
        if not 0 < len(reply.rationale) <= RATIONALE_MAX_LENGTH:
            raise ValueError("The rationale is missing or too long.")
        return reply, answer.certainty("action")

    def _unsupported(self, read_by: Reader, reason: str) -> Reading:
        abilities = [action.description.rstrip(".") for action in self._actions.values()]
        listed = "; ".join(abilities[:_MOST_ACTIONS_LISTED])
        end = "; …" if abilities[_MOST_ACTIONS_LISTED:] else "."
        message = f"{reason} You can ask for: {listed}{end}{self._grammar.hint}"
        return Reading(outcome="unsupported", read_by=read_by, setback=Setback.UNSUPPORTED, message=message)


def _reply_schema(options: Mapping[str, Settlement], excluded: set[str]) -> JsonObject:
    """The action comes first, so the model decides what to do before it fills anything in."""
    forms: dict[str, JsonObject] = {
        name: {"action": {"const": name}, "params": option.slots.schema(), "rationale": _RATIONALE}
        for name, option in options.items()
    }
    forms[NO_ACTION] = {"action": {"const": NO_ACTION}}
    return {"anyOf": [closed_object(form) for name, form in forms.items() if name not in excluded]}
