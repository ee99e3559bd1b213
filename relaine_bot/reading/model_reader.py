"""The model reads what quick syntax passes on. It chooses the action and writes the prose; every number,
day and person comes from code."""

from collections.abc import Mapping
from functools import cached_property

from pydantic import ConfigDict

from relaine_bot.domain.limits import RATIONALE_MAX_LENGTH
from relaine_bot.domain.params import ActionSpec
from relaine_bot.domain.reading import Reader, Reading, Setback
from relaine_bot.domain.tasks import CREATE_TASK
from relaine_bot.evidence.canonical import JsonObject, Record
from relaine_bot.reading.grounding import Slot, slots_for
from relaine_bot.reading.intent import doubt, objection, ruled_out
from relaine_bot.reading.ollama_model import Answer, Message, ModelFailure, OllamaModel
from relaine_bot.reading.prompt import NO_ACTION, build_prompt
from relaine_bot.reading.request import Request
from relaine_bot.reading.schemas import shape_of
from relaine_bot.reading.settling import settle

_RATIONALE = {"type": "string", "minLength": 8, "maxLength": 240}
_MOST_ACTIONS_LISTED = 8


class Reply(Record):
    model_config = ConfigDict(strict=True, str_strip_whitespace=True)

    action: str
    params: JsonObject = {}  # noqa: RUF012 - pydantic copies defaults
    rationale: str = ""


class ModelReader:
    def __init__(self, actions: Mapping[str, ActionSpec], model: OllamaModel) -> None:
        self._actions = actions
        self._model = model

    @cached_property
    def prompt(self) -> list[Message]:
        return build_prompt(list(self._actions.values()))

    async def read(self, request: Request) -> Reading:
        slots = {name: slots_for(action, request) for name, action in self._actions.items()}
        schema = _reply_schema(slots, ruled_out(self._actions, request))
        try:
            answer = await self._model.answer(self.prompt, request.text.plain, schema, self._parse)
        except ModelFailure as failure:
            read_by = Reader(kind="model", name=self._model.name)
            return Reading(outcome="error", read_by=read_by, setback=failure.setback, message=str(failure))
        (reply, certainty), read_by = answer
        if reply.action == NO_ACTION:
            return self._unsupported(read_by, "That is not something Relaine can do.")
        action = self._actions[reply.action]
        if reason := objection(action, request):
            return self._unsupported(read_by, reason)
        draft = settle(action, slots[action.name], reply.params, request)
        if question := doubt(action, request, certainty):
            draft.ask("", Setback.AMBIGUOUS, question)
        return draft.finish(read_by, reply.rationale)

    def _parse(self, answer: Answer) -> tuple[Reply, float]:
        reply = Reply.model_validate_json(answer.content)
        if reply.action != NO_ACTION:
            self._check(reply)
        return reply, answer.certainty("action")

    def _check(self, reply: Reply) -> None:
        if reply.action not in self._actions:
            raise ValueError("The action is unknown.")
        if not reply.params.keys() <= shape_of(self._actions[reply.action].schema).members.keys():
            raise ValueError("A parameter is unknown.")
        if not 0 < len(reply.rationale) <= RATIONALE_MAX_LENGTH:
            raise ValueError("The rationale is missing or too long.")

    def _unsupported(self, read_by: Reader, reason: str) -> Reading:
        abilities = [action.description.rstrip(".") for action in self._actions.values()]
        listed = "; ".join(abilities[:_MOST_ACTIONS_LISTED]) + (
            "; …" if abilities[_MOST_ACTIONS_LISTED:] else "."
        )
        hint = ' If you meant a new task, write add "Title".' if CREATE_TASK.name in self._actions else ""
        message = f"{reason} You can ask for: {listed}{hint}"
        return Reading(outcome="unsupported", read_by=read_by, setback=Setback.UNSUPPORTED, message=message)


def _reply_schema(slots: Mapping[str, Slot], excluded: set[str]) -> JsonObject:
    """The action comes first, so the model decides what to do before it fills anything in."""
    forms: dict[str, JsonObject] = {
        name: {"action": {"const": name}, "params": slot.schema(), "rationale": _RATIONALE}
        for name, slot in slots.items()
    }
    forms[NO_ACTION] = {"action": {"const": NO_ACTION}}
    return {
        "anyOf": [
            {"type": "object", "properties": form, "required": list(form), "additionalProperties": False}
            for name, form in forms.items()
            if name not in excluded
        ]
    }
