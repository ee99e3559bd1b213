"""The model reads what quick syntax passes on. It chooses the action and writes the prose; every number,
day and person comes from code."""

from collections.abc import Mapping
from functools import cached_property

from pydantic import ConfigDict

from relaine_bot.custody.canonical import JsonObject, Record
from relaine_bot.domain.limits import RATIONALE_MAX_LENGTH
from relaine_bot.domain.params import TASK_FORMAT, ActionSpec
from relaine_bot.domain.reading import Reader, Reading, Setback
from relaine_bot.domain.tasks import CREATE_TASK, UPDATE_TASK
from relaine_bot.interpret.draft import is_task_action
from relaine_bot.interpret.fact import Role
from relaine_bot.interpret.grounding import Slot, slots_for
from relaine_bot.interpret.ollama_model import Message, ModelFailure, OllamaModel
from relaine_bot.interpret.prompt import NO_ACTION, build_prompt
from relaine_bot.interpret.request import Request
from relaine_bot.interpret.schemas import shape_of
from relaine_bot.interpret.settling import settle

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
        schema = _reply_schema(slots, request)
        try:
            reply, read_by = await self._model.answer(self.prompt, request.text.plain, schema, self._parse)
        except ModelFailure as failure:
            read_by = Reader(kind="model", name=self._model.name)
            return Reading(outcome="error", read_by=read_by, setback=failure.setback, message=str(failure))
        if reply.action == NO_ACTION:
            return self._unsupported(read_by, "That is not something Relaine can do.")
        action = self._actions[reply.action]
        if objection := _objection(action, request):
            return self._unsupported(read_by, objection)
        return settle(action, slots[action.name], reply.params, request).finish(read_by, reply.rationale)

    def _parse(self, content: str) -> Reply:
        reply = Reply.model_validate_json(content)
        if reply.action == NO_ACTION:
            return reply
        if reply.action not in self._actions:
            raise ValueError("The action is unknown.")
        if not reply.params.keys() <= shape_of(self._actions[reply.action].schema).members.keys():
            raise ValueError("A parameter is unknown.")
        if not 0 < len(reply.rationale) <= RATIONALE_MAX_LENGTH:
            raise ValueError("The rationale is missing or too long.")
        return reply

    def _unsupported(self, read_by: Reader, reason: str) -> Reading:
        abilities = [action.description.rstrip(".") for action in self._actions.values()]
        listed = "; ".join(abilities[:_MOST_ACTIONS_LISTED]) + (
            "; …" if abilities[_MOST_ACTIONS_LISTED:] else "."
        )
        hint = ' If you meant a new task, write add "Title".' if CREATE_TASK.name in self._actions else ""
        message = f"{reason} You can ask for: {listed}{hint}"
        return Reading(outcome="unsupported", read_by=read_by, setback=Setback.UNSUPPORTED, message=message)


def _reply_schema(slots: Mapping[str, Slot], request: Request) -> JsonObject:
    """The action comes first, so the model decides what to do before it fills anything in."""
    forms: dict[str, JsonObject] = {
        name: {"action": {"const": name}, "params": slot.schema(), "rationale": _RATIONALE}
        for name, slot in slots.items()
    }
    forms[NO_ACTION] = {"action": {"const": NO_ACTION}}
    ruled_out = _ruled_out(request) if {CREATE_TASK.name, UPDATE_TASK.name} <= slots.keys() else set()
    return {
        "anyOf": [
            {"type": "object", "properties": form, "required": list(form), "additionalProperties": False}
            for name, form in forms.items()
            if name not in ruled_out
        ]
    }


def _ruled_out(request: Request) -> set[str]:
    """What a short request plainly is not."""
    if not request.is_short or request.is_question or request.is_refusal:
        return set()
    is_numbered = bool(request.stated(TASK_FORMAT))
    no_action = set() if request.has_cue("negation") else {NO_ACTION}
    if request.has_cue("new_task"):
        return no_action if is_numbered else {*no_action, UPDATE_TASK.name}
    if is_numbered and any(fact.kind != TASK_FORMAT and fact.role > Role.ASIDE for fact in request.facts):
        return {*no_action, CREATE_TASK.name}
    if request.has_cue("progress") and "," not in request.text.masked:
        return {CREATE_TASK.name}
    return set()


def _objection(action: ActionSpec, request: Request) -> str | None:
    if request.is_refusal:
        return "That says what not to do, so nothing was drafted."
    # A question can be how another action is asked for, but it never changes a task.
    if is_task_action(action) and request.is_question:
        return "That reads as a question, so nothing was drafted."
    return None
