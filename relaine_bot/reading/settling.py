"""From the model's parameters to a draft. What the request does not state is dropped, and what it states
is used, asked about or pointed out."""

from functools import cached_property
from typing import Any

from relaine_bot.domain import DATE_FORMAT, PERSON_FORMAT, Setback
from relaine_bot.evidence import JsonObject
from relaine_bot.reading.draft import Draft
from relaine_bot.reading.fact import Fact
from relaine_bot.reading.fields import Sheet
from relaine_bot.reading.grounding import CLEAR, Slot
from relaine_bot.reading.leftovers import left_over
from relaine_bot.reading.request import Request, find_numbers
from relaine_bot.reading.support import hold_to_the_words, is_about_the_action
from relaine_bot.reading.text import MENTION, Text, fold

# The probability above which a model is believed with little support from the words.
_SURE = 0.9


class Settlement:
    """One action, for one request. A grammar extends it for the actions that it knows more about."""

    # The kinds of fact that are pointed out when the draft leaves them out.
    _notable: tuple[str, ...] = (DATE_FORMAT, PERSON_FORMAT)
    # Whether text is prose that the grammar accounts for, rather than a value to be found in the request.
    _is_prose = False

    def __init__(self, draft: Draft, slots: Slot, request: Request) -> None:
        self.slots = slots
        self._draft = draft
        self._request = request
        self._used: list[Fact] = []
        self._written: list[str] = []

    @cached_property
    def _sheet(self) -> Sheet:
        return Sheet(self._draft, self.slots.shape, self._request)

    def objection(self) -> str | None:
        """Why there can be no draft, whatever the model says."""
        return "That says what not to do, so nothing was drafted." if self._request.is_refusal else None

    def settle(self, params: JsonObject, certainty: float) -> Draft:
        self._draft.params = self._members("", self.slots, params)
        self._check()
        if not self._is_prose:
            facts = [fact for fact in self._request.facts if fact.kind in self._notable]
            self._draft.point_out(left_over(self._sheet, facts))
        if question := self._doubt(is_sure=certainty >= _SURE):
            self._draft.ask("", Setback.AMBIGUOUS, question)
        return self._draft

    def _doubt(self, *, is_sure: bool) -> str | None:
        action = self._draft.action
        if is_about_the_action(self._sheet, is_sure=is_sure):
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
            elif (value := self._value(f"{path}{name}", member, value)) is not None:
                kept[name] = value
        return kept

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
        if not self._is_prose:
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
        hold_to_the_words(self._sheet)

    def _is_left_out(self, fact: Fact) -> bool:
        is_used = any(used.kind == fact.kind and used.value == fact.value for used in self._used)
        return not is_used and not any(fold(fact.words) in written for written in self._written)
