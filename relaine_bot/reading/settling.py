"""From the model's parameters to a draft. What the request does not state is dropped, and what it states
is used, asked about or pointed out."""

from collections import Counter
from collections.abc import Container
from typing import Any

from relaine_bot.domain import DATE_FORMAT, PERSON_FORMAT, Setback
from relaine_bot.evidence import JsonObject
from relaine_bot.reading.draft import Draft
from relaine_bot.reading.fact import Fact
from relaine_bot.reading.grounding import CLEAR, Slot
from relaine_bot.reading.language import stems, stems_of_name
from relaine_bot.reading.request import Request, each_number, find_numbers
from relaine_bot.reading.text import MENTION, Text, fold

MOST_POINTED_OUT = 6
# The probability above which a model is believed with no support from the words.
_SURE = 0.9


def _numbers_in(value: Any, grounded: Container[Any]) -> list[int | float]:
    if isinstance(value, list | dict):
        items = value.values() if isinstance(value, dict) else value
        return [number for item in items for number in _numbers_in(item, grounded)]
    if isinstance(value, str):
        return [] if value in grounded else [number for number, _ in each_number(Text(value))]
    return [value] if type(value) in (int, float) else []


class Settlement:
    """One action, for one request. A grammar extends it for the actions that it knows more about."""

    # The kinds of fact that are pointed out when the draft leaves them out.
    _notable: tuple[str, ...] = (DATE_FORMAT, PERSON_FORMAT)
    # Whether text is prose that `_check` judges, rather than a value to be found in the request.
    _is_prose = False

    def __init__(self, draft: Draft, slots: Slot, request: Request) -> None:
        self.slots = slots
        self._draft = draft
        self._request = request
        self._used: list[Fact] = []
        self._written: list[str] = []

    def objection(self) -> str | None:
        """Why there can be no draft, whatever the model says."""
        return "That says what not to do, so nothing was drafted." if self._request.is_refusal else None

    def settle(self, params: JsonObject, certainty: float) -> Draft:
        self._draft.params = self._members("", self.slots, params)
        self._check()
        if left_out := list(dict.fromkeys(self._left_out())):
            more = " and more" if len(left_out) > MOST_POINTED_OUT else ""
            listed = ", ".join(f"“{words}”" for words in left_out[:MOST_POINTED_OUT])
            self._draft.notes.append(f"In the request but not in this draft: {listed}{more}.")
        if question := self._doubt(is_sure=certainty >= _SURE):
            self._draft.ask("", Setback.AMBIGUOUS, question)
        return self._draft

    def _doubt(self, *, is_sure: bool) -> str | None:
        """A draft needs a sign of its action in the words, or else a model that is sure."""
        action, words = self._draft.action, stems(self._request.text.plain)
        if is_sure or words & stems_of_name(action.name) or len(words & stems(action.description)) > 1:
            return None
        return f"Do you mean {action.name} ({action.description.rstrip('.')})? If so, name it."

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
        """Text may be reworded, but must have something of the request."""
        if self._is_prose or slot.offers or slot.shape.format:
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
        return self._free(name, value)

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
        if not self._is_prose and self._is_stated_day(value):
            self._used += [fact for fact in self._request.stated(DATE_FORMAT) if fact.value == value]
            return value
        written = Text(str(value))
        people = set(MENTION.findall(fold(written.plain)))
        is_stated = all(mention in self._request.folded for mention in people) and all(
            words[0].isalpha() or number in self._request.numbers or self._request.says(words)
            for number, words in find_numbers(written).items()
        )
        if not is_stated:
            cause = f"The model's {name} held a number or a person that you did not give."
            self._draft.ask(name, Setback.INVALID_PARAMETER, f"{cause} Say what it should be.")
            return None
        self._written.append(fold(written.plain))
        return value

    def _check(self) -> None:
        """In "refund order 8841", one number cannot be both the order and the amount."""
        params, required = self._draft.params, self.slots.shape.required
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

    def _left_out(self) -> list[str]:
        request = self._request
        facts = [fact for fact in request.facts if fact.kind in self._notable]
        left_out = [fact.words for fact in facts if self._is_left_out(fact)]
        accounted = " ".join([*self._written, *(fold(fact.words) for fact in (*facts, *self._used))])
        figures = set(find_numbers(Text(accounted)).values()) | {fact.words for fact in self._used}
        unused = [words for words in request.numbers.values() if words not in figures]
        return [*left_out, *(words for words in unused if not words[0].isalpha())]
