"""From the model's parameters to a draft. What the request does not state is dropped, and what it states
is used, asked about or pointed out."""

from collections import Counter
from collections.abc import Container
from typing import Any

import regex

from relaine_bot.domain.params import DATE_FORMAT, PERSON_FORMAT, TASK_FORMAT, ActionSpec
from relaine_bot.domain.reading import Setback
from relaine_bot.domain.tasks import CREATE_TASK
from relaine_bot.evidence.canonical import JsonObject
from relaine_bot.reading.draft import Draft, is_task_action
from relaine_bot.reading.fact import UNHELD, Fact
from relaine_bot.reading.grounding import CLEAR, Slot
from relaine_bot.reading.numbers import each_number, find_numbers
from relaine_bot.reading.prose import faithful
from relaine_bot.reading.request import Request
from relaine_bot.reading.task_names import stems
from relaine_bot.reading.text import MENTION, Text, fold
from relaine_bot.reading.titles import tidy_title, words_beside

_MENTION = regex.compile(MENTION)
_MOST_POINTED_OUT = 6


def settle(action: ActionSpec, slots: Slot, params: JsonObject, request: Request) -> Draft:
    return _Settlement(action, request).run(slots, params)


def _numbers_in(value: Any, grounded: Container[Any]) -> list[int | float]:
    if isinstance(value, list | dict):
        items = value.values() if isinstance(value, dict) else value
        return [number for item in items for number in _numbers_in(item, grounded)]
    if isinstance(value, str):
        return [] if value in grounded else [number for number, _ in each_number(Text(value))]
    return [value] if type(value) in (int, float) else []


class _Settlement:
    def __init__(self, action: ActionSpec, request: Request) -> None:
        self._draft = Draft(action)
        self._request = request
        self._used: list[Fact] = []
        self._written: list[str] = []

    def run(self, slots: Slot, params: JsonObject) -> Draft:
        draft, request = self._draft, self._request
        if draft.action.name == CREATE_TASK.name and not request.is_short:
            params = faithful(params, request)
        draft.params = self._members("", slots, params)
        if is_task_action(draft.action):
            unheld = [fact for fact in request.facts if fact.kind in UNHELD and fact.role]
            self._check_title([*self._used, *unheld])
            self._check_one_task()
            if request.is_short or draft.action.name == CREATE_TASK.name:
                draft.keep_unheld(unheld)
                self._used += unheld
        else:
            self._check_numbers_used_once(slots)
        self._point_out_the_rest()
        return draft

    def _members(self, path: str, slot: Slot, given: JsonObject) -> JsonObject:
        kept: JsonObject = {}
        for name, member in (slot.members or {}).items():
            value = member.settled_label
            if value is None:
                value = given.get(name, member.only_wording)
            if value == CLEAR and CLEAR in (member.offers or ()):
                kept[name] = None
            elif self._is_invented(member, value):
                # Left in, for the requester to confirm: "GBP" may be just what "sterling" meant.
                if name in slot.shape.required:
                    kept[name] = value
                    question = f"The model's {path}{name} is not in your words. Check it."
                    self._draft.ask(f"{path}{name}", Setback.AMBIGUOUS, question)
            elif (value := self._value(f"{path}{name}", member, value)) is not None:
                kept[name] = value
        return kept

    def _is_invented(self, slot: Slot, value: Any) -> bool:
        """Text for a declared action may be reworded, but must have something of the request."""
        if is_task_action(self._draft.action) or slot.offers or slot.shape.format:
            return False
        if isinstance(value, list) and slot.items:
            return any(self._is_invented(slot.items, item) for item in value)
        if not isinstance(value, str) or not value.strip() or self._is_stated_day(value):
            return False
        return not self._request.names(value) and not stems(value) & stems(self._request.text.plain)

    def _is_stated_day(self, value: Any) -> bool:
        return any(fact.value == value for fact in self._request.stated(DATE_FORMAT))

    def _value(self, name: str, slot: Slot, value: Any) -> Any:
        if slot.offers is not None:
            return self._offered(name, slot, slot.offers, value)
        if slot.members is not None:
            return (self._members(f"{name}.", slot, value) or None) if isinstance(value, dict) else None
        if slot.items is not None and isinstance(value, list):
            items = [self._value(name, slot.items, item) for item in value]
            items = [item for item in items if item is not None]
            return (list(dict.fromkeys(items)) if slot.items.shape.choices else items) or None
        if slot.shape.format == TASK_FORMAT:
            return self._task_named(name, value) if isinstance(value, str) else None
        return self._free(name, value)

    def _task_named(self, name: str, words: str) -> int | None:
        """Only the requester's own words may pick a task, and not those that say what to change."""
        request = self._request
        own = request.task_name if request.is_short else ""
        names = (
            (own, request.unused(words)) if request.has_cue("named_task") else (request.unused(words), own)
        )
        named = next(filter(stems, names), None)
        return self._draft.task_named(name, named, request.context.tasks) if named else None

    def _offered(self, name: str, slot: Slot, offers: dict[Any, Fact], value: Any) -> Any:
        # A model that ignores the schema may write the value where the words were asked for.
        chosen = [
            fact
            for label, fact in offers.items()
            if value is not None and (value in (label, fact.value) or fold(str(value)) == fold(str(label)))
        ]
        if isinstance(value, str) and value in offers:
            chosen = [offers[value]]
        if not chosen:
            if slot.is_firm:
                self._draft.ask_for(name)
            return None
        self._used.append(chosen[0])
        return self._draft.value_of(name, chosen[0])

    def _free(self, name: str, value: Any) -> Any:
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, str) and not (value := value.strip()):
            return None
        if not is_task_action(self._draft.action) and self._is_stated_day(value):
            self._used += [fact for fact in self._request.stated(DATE_FORMAT) if fact.value == value]
            return value
        written = Text(str(value))
        people = set(_MENTION.findall(fold(written.plain)))
        is_stated = all(mention in self._request.folded for mention in people) and all(
            words[0].isalpha() or number in self._request.numbers or self._request.says(words)
            for number, words in find_numbers(written).items()
        )
        if not is_stated:
            question = (
                f"The model's {name} held a number or a person that you did not give. Say what it should be."
            )
            self._draft.ask(name, Setback.INVALID_PARAMETER, question)
            return None
        self._written.append(fold(written.plain))
        return value

    def _check_title(self, used: list[Fact]) -> None:
        params = self._draft.params
        title = params.get("title")
        if not isinstance(title, str):
            return
        if self._draft.action.name == CREATE_TASK.name:
            title = params["title"] = tidy_title(title, used, self._request)
        # A title may be reworded, but one that shares no word with the request is about something else.
        if not stems(title) & stems(self._request.text.plain) and not self._request.says(title):
            del params["title"]
            self._draft.ask_for("title")

    def _check_one_task(self) -> None:
        """Changing the first task of "close #3 and #4" would look like doing what was asked."""
        numbers: list[Any] = [
            fact.value for fact in self._request.stated(TASK_FORMAT) if self._is_left_out(fact)
        ]
        if numbers and "task_id" in self._draft.params:
            choices = [self._draft.params.pop("task_id"), *numbers]
            self._draft.offer("task_id", list(dict.fromkeys(choices))[:_MOST_POINTED_OUT])

    def _check_numbers_used_once(self, slots: Slot) -> None:
        """In "refund order 8841", one number cannot be both the order and the amount."""
        params, required = self._draft.params, slots.shape.required
        grounded = {fact.value for fact in self._used if fact.kind in (DATE_FORMAT, PERSON_FORMAT)}
        stated = Counter(number for number, _ in each_number(self._request.text))
        # What is optional gives way first. What is required and then missing is asked for.
        for is_required in (False, True):
            used = Counter(number for value in params.values() for number in _numbers_in(value, grounded))
            for name, value in list(params.items()):
                is_spent = type(value) in (int, float) and 0 < stated[value] < used[value]
                if is_spent and (name in required) == is_required:
                    del params[name]
                    self._draft.notes.append(f"The {name} was left out: {value} has another use.")

    def _is_left_out(self, fact: Fact) -> bool:
        is_used = any(used.kind == fact.kind and used.value == fact.value for used in self._used)
        return not is_used and not any(fold(fact.words) in written for written in self._written)

    def _point_out_the_rest(self) -> None:
        request = self._request
        kinds = (DATE_FORMAT, PERSON_FORMAT, TASK_FORMAT, "priority")
        facts = [fact for fact in request.facts if fact.kind in kinds]
        left_out = [fact.words for fact in facts if self._is_left_out(fact)]
        accounted = " ".join([*self._written, *(fold(fact.words) for fact in (*facts, *self._used))])
        figures = set(find_numbers(Text(accounted)).values()) | {fact.words for fact in self._used}
        left_out += [
            words for words in request.numbers.values() if not words[0].isalpha() and words not in figures
        ]
        title = self._draft.params.get("title")
        if self._draft.action.name == CREATE_TASK.name and isinstance(title, str):
            beside = words_beside(title, self._draft.params.get("description", ""), request)
            left_out = [*beside, *(words for words in left_out if all(words not in more for more in beside))]
        if left_out := list(dict.fromkeys(left_out)):
            more = " and more" if len(left_out) > _MOST_POINTED_OUT else ""
            listed = ", ".join(f"“{words}”" for words in left_out[:_MOST_POINTED_OUT])
            self._draft.notes.append(f"In the request but not in this draft: {listed}{more}.")
