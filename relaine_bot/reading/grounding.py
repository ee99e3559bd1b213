"""What the model may say about one request, and what is kept of what it said.

The schema sent to Ollama offers only values that the request states. A model can ignore that schema, so
the reply is held to the same offers afterwards. Patterns and most bounds are left out of it, since some
crash Ollama's runner; the action's own schema checks them at the end.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from relaine_bot.domain import DATE_FORMAT, PERSON_FORMAT, TASK_FORMAT, ActionSpec
from relaine_bot.evidence import JsonObject
from relaine_bot.reading.fact import Fact, Role
from relaine_bot.reading.language import stems, stems_of_name
from relaine_bot.reading.request import Request
from relaine_bot.reading.schemas import ANY, Shape, shape_of

# How the model empties a parameter, since null means that the request says nothing of it.
CLEAR = "(clear)"


@dataclass(frozen=True)
class Slot:
    """One value that the model may fill in."""

    shape: Shape
    # What the model may write, with the fact that each stands for. None leaves it free.
    offers: dict[Any, Fact] | None = None
    # The request plainly states it, so the model cannot leave it out.
    is_firm: bool = False
    # For free text: the ways to put it in the request's own words. Other words are still accepted.
    wordings: tuple[str, ...] = ()
    members: "dict[str, Slot] | None" = None
    items: "Slot | None" = None

    @property
    def settled_label(self) -> Any:
        """The only thing that the model could write, if so."""
        offers = self.offers or {}
        is_settled = self.is_firm and len({(fact.value, fact.question) for fact in offers.values()}) == 1
        return next(iter(offers)) if is_settled else None

    @property
    def only_wording(self) -> str | None:
        return self.wordings[0] if self.is_firm and len(self.wordings) == 1 else None

    @property
    def goes_without_saying(self) -> bool:
        """A title, a day or a person is slow to write, so the model is not asked for one that code knows."""
        is_slow = self.shape.format in (DATE_FORMAT, PERSON_FORMAT)
        return bool(self.only_wording) or (is_slow and self.settled_label is not None)

    def schema(self) -> JsonObject:
        if choices := self.offers or self.wordings:
            return {"enum": list(choices)}
        if self.members is not None:
            properties = {
                name: slot.schema() if slot.is_firm else {"anyOf": [slot.schema(), {"type": "null"}]}
                for name, slot in self.members.items()
                if not slot.goes_without_saying
            }
            return closed_object(properties)
        if self.items is not None:
            # Unbounded, a small model repeats a choice until it is cut off.
            most = {"maxItems": len(self.items.offers or ())} if self.items.shape.choices else {}
            return {"type": "array", "items": self.items.schema(), **most}
        if self.shape.type == ANY:
            return {"anyOf": [{"type": kind} for kind in ("string", "number", "boolean")]}
        return {"type": "string" if self.shape.format == TASK_FORMAT else self.shape.type}


def closed_object(members: JsonObject) -> JsonObject:
    return {"type": "object", "properties": members, "required": list(members), "additionalProperties": False}


def slots_for(action: ActionSpec, request: Request) -> Slot:
    """The action's parameters, less those for which the request has nothing."""
    shape = shape_of(action.schema)
    kinds = [member.format for member in shape.members.values()]
    # With two dates to fill, one that is stated could belong to either.
    alone = {name for name, member in shape.members.items() if kinds.count(member.format) == 1}
    return holding(shape, lambda name: _member_slot(name, shape, request, may_insist=name in alone))


def _member_slot(name: str, owner: Shape, request: Request, *, may_insist: bool) -> Slot | None:
    shape = owner.members[name]
    is_option = shape.type == "boolean" and name not in owner.required
    # A switch that the request does not speak of keeps its default.
    if is_option and not stems_of_name(name) & stems(request.text.plain):
        return None
    return slot_for(shape, request, may_insist=may_insist)


def slot_for(shape: Shape, request: Request, *, may_insist: bool, least: Role = Role.ASIDE) -> Slot | None:
    if shape.format:
        facts = [fact for fact in request.stated(shape.format) if fact.role >= least]
        firm = [fact for fact in facts if fact.role is Role.FIRM and may_insist]
        if not facts and shape.format == TASK_FORMAT:
            # The model then gives the words that name the task.
            return Slot(shape, is_firm=True)
        offers = {fact.value if shape.format == TASK_FORMAT else fact.words: fact for fact in firm or facts}
        return offering(shape, offers, is_firm=bool(firm))
    if shape.choices:
        stated = [it for it in shape.choices if len(shape.choices) == 1 or _is_named(it, request)]
        return offering(shape, {choice: Fact("choice", 0, 0, str(choice), choice) for choice in stated})
    if shape.type in ("integer", "number"):
        numbers = [number for number in request.numbers if shape.type == "number" or isinstance(number, int)]
        offers = {number: Fact("number", 0, 0, request.numbers[number], number) for number in numbers}
        return offering(shape, offers)
    if shape.members:
        return holding(shape, lambda name: _member_slot(name, shape, request, may_insist=False))
    if shape.items:
        items = slot_for(shape.items, request, may_insist=False)
        return Slot(shape, items=items) if items else None
    # Left free, it would let a model nest objects until it is cut off.
    return None if shape.is_cut else Slot(shape)


def _is_named(choice: Any, request: Request) -> bool:
    return bool(request.clues.find_choice(choice)) if isinstance(choice, str) else choice in request.numbers


def holding(shape: Shape, slot_named: Callable[[str], Slot | None]) -> Slot:
    return Slot(shape, members={name: slot for name in shape.members if (slot := slot_named(name))})


def offering(shape: Shape, offers: dict[Any, Fact], *, is_firm: bool = False) -> Slot | None:
    # An empty enum makes Ollama write broken JSON.
    return Slot(shape, offers, is_firm) if offers else None
