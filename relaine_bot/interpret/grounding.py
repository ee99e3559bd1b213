"""What the model may say about one request, and what is kept of what it said.

The schema sent to Ollama offers only values that the request states. A model can ignore that schema, so
the reply is held to the same offers afterwards. Patterns and most bounds are left out of it, since some
crash Ollama's runner; the action's own schema checks them at the end.
"""

from dataclasses import dataclass
from typing import Any

import regex

from relaine_bot.custody.canonical import JsonObject
from relaine_bot.domain.params import DATE_FORMAT, PERSON_FORMAT, TASK_FORMAT, ActionSpec
from relaine_bot.domain.reading import Context
from relaine_bot.domain.tasks import CREATE_TASK, UPDATE_TASK
from relaine_bot.interpret.draft import is_task_action
from relaine_bot.interpret.fact import Fact, Role
from relaine_bot.interpret.facts import find_facts
from relaine_bot.interpret.numbers import find_numbers
from relaine_bot.interpret.schemas import Shape, shape_of
from relaine_bot.interpret.text import Text, fold

# How the model empties a parameter, since null means that the request says nothing of it.
CLEAR = "(clear)"
_FORMATS = (DATE_FORMAT, PERSON_FORMAT, TASK_FORMAT)
# One sentence this short fits in a title.
_SHORT_REQUEST = 160


class Request:
    """The words, with all that code can find in them."""

    def __init__(self, text: Text, context: Context) -> None:
        self.text = text
        self.context = context
        self.folded = fold(text.plain)
        self.facts = find_facts(text, context)
        self.numbers = find_numbers(text)
        self.is_short = text.is_one_sentence and len(text.plain) <= _SHORT_REQUEST

    def stated(self, kind: str) -> list[Fact]:
        return [fact for fact in self.facts if fact.kind == kind]

    def says(self, value: object) -> bool:
        if isinstance(value, int | float) and not isinstance(value, bool):
            return value in self.numbers
        words = "[ _-]".join(map(regex.escape, regex.split(r"[ _-]", fold(str(value)))))
        return bool(regex.search(rf"(?<!\w){words}s?(?!\w)", self.folded))


@dataclass(frozen=True)
class Slot:
    """One value that the model may fill in."""

    shape: Shape
    # What the model may write, with the fact that each stands for. None leaves it free.
    offers: dict[Any, Fact] | None = None
    # The request plainly states it, so the model cannot leave it out.
    is_firm: bool = False
    members: "dict[str, Slot] | None" = None
    items: "Slot | None" = None

    def schema(self) -> JsonObject:
        if self.offers is not None:
            return {"enum": list(self.offers)}
        if self.members is not None:
            properties = {
                name: slot.schema() if slot.is_firm else {"anyOf": [slot.schema(), {"type": "null"}]}
                for name, slot in self.members.items()
            }
            return {
                "type": "object",
                "properties": properties,
                "required": list(properties),
                "additionalProperties": False,
            }
        if self.items is not None:
            return {"type": "array", "items": self.items.schema()}
        return {"type": "string" if self.shape.format == TASK_FORMAT else self.shape.type}


def slots_for(action: ActionSpec, request: Request) -> Slot:
    """The action's parameters, less those for which the request has nothing."""
    shape = shape_of(action.schema)
    kinds = [member.format for member in shape.members.values()]
    members = {}
    for name, member in shape.members.items():
        # With two dates to fill, one that is stated could belong to either.
        is_only = member.format is None or kinds.count(member.format) == 1
        if slot := _parameter(action, name, member, request, is_only=is_only):
            members[name] = slot
    return Slot(shape, members=members)


def _parameter(
    action: ActionSpec, name: str, shape: Shape, request: Request, *, is_only: bool
) -> Slot | None:
    if not is_task_action(action):
        return _slot(shape, request, may_insist=is_only)
    is_update = action.name == UPDATE_TASK.name
    if is_update and (clears := [fact for fact in request.stated("clear") if fact.value == name]):
        others = _slot(shape, request, may_insist=False) if shape.format else None
        offers = {**((others and others.offers) or {}), CLEAR: clears[0]}
        return Slot(shape, offers, is_firm=True)
    if shape.choices:
        facts = request.stated(name)
        # A status is what an update is about when it says nothing else.
        is_firm = any(fact.role is Role.FIRM for fact in facts) or (name == "status" and request.is_short)
        return Slot(shape, {fact.value: fact for fact in facts}, is_firm) if facts else None
    if shape.format:
        is_plain = action.name == CREATE_TASK.name and request.is_short
        return _slot(shape, request, may_insist=True, least=Role.POSSIBLE if is_plain else Role.ASIDE)
    is_asked_for = any(fact.value == name for fact in request.stated("rewrite"))
    if is_update:
        return Slot(shape) if is_asked_for else None
    return Slot(shape) if name == "title" or is_asked_for or not request.is_short else None


def _slot(shape: Shape, request: Request, *, may_insist: bool, least: Role = Role.ASIDE) -> Slot | None:
    if shape.format in _FORMATS:
        facts = [fact for fact in request.stated(shape.format) if fact.role >= least]
        firm = [fact for fact in facts if fact.role is Role.FIRM and may_insist]
        if not facts and shape.format == TASK_FORMAT:
            # The model then gives the words that name the task.
            return Slot(shape)
        offers = {fact.value if shape.format == TASK_FORMAT else fact.words: fact for fact in firm or facts}
        return _offering(shape, offers, is_firm=bool(firm))
    if shape.choices:
        stated = [choice for choice in shape.choices if len(shape.choices) == 1 or request.says(choice)]
        return _offering(shape, {choice: Fact("choice", 0, 0, str(choice), choice) for choice in stated})
    if shape.type in ("integer", "number"):
        numbers = [number for number in request.numbers if shape.type == "number" or isinstance(number, int)]
        return _offering(
            shape, {number: Fact("number", 0, 0, request.numbers[number], number) for number in numbers}
        )
    if shape.members:
        members = {name: _slot(member, request, may_insist=False) for name, member in shape.members.items()}
        return Slot(shape, members={name: slot for name, slot in members.items() if slot})
    if shape.items:
        items = _slot(shape.items, request, may_insist=False)
        return Slot(shape, items=items) if items else None
    return Slot(shape)


def _offering(shape: Shape, offers: dict[Any, Fact], *, is_firm: bool = False) -> Slot | None:
    # An empty enum makes Ollama write broken JSON.
    return Slot(shape, offers, is_firm) if offers else None
