"""A hidden value, and the salted hash that stands for it in a snapshot."""

import secrets
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from relaine_bot.domain.scrubbing import BLANK, Scrubber
from relaine_bot.evidence import JsonObject, Label
from relaine_bot.evidence.exact import bytes_by_value, exact

# The names and positions that lead from a call's parameters to one value.
Place = tuple[str | int, ...]

MARK = "$hidden"


@dataclass(frozen=True, repr=False)
class Secret:
    value: Any
    # It is kept with the value and erased with it, so the hash alone lets nobody try guesses.
    salt: str = field(default_factory=lambda: secrets.token_hex(32))

    @property
    def marker(self) -> JsonObject:
        return {MARK: Label.HIDDEN.digest(exact([self.salt, self.value]))}


@dataclass(frozen=True, repr=False)
class Hidden:
    """The hidden values of one call."""

    secrets: Mapping[Place, Secret] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.secrets)

    @classmethod
    def of(cls, params: JsonObject, places: Iterable[Place]) -> Self:
        found = ((place, value_at(params, place)) for place in places)
        return cls({place: Secret(value) for place, value in found if value is not None})

    @classmethod
    def joined(cls, calls: Iterable["Hidden"]) -> Self:
        """Those of several calls, as if these were a list."""
        return cls({(n, *at): it for n, call in enumerate(calls) for at, it in call.secrets.items()})

    @property
    def places(self) -> tuple[Place, ...]:
        return tuple(self.secrets)

    def concealed(self, params: JsonObject) -> JsonObject:
        return replaced(params, {place: secret.marker for place, secret in self.secrets.items()})

    def revealed(self, params: JsonObject) -> JsonObject:
        return replaced(params, {place: secret.value for place, secret in self.secrets.items()})

    def apart_from(self, earlier: "Hidden") -> "Hidden":
        return Hidden({at: it for at, it in self.secrets.items() if it != earlier.secrets.get(at)})

    def fits(self, concealed: JsonObject) -> bool:
        return all(value_at(concealed, place) == secret.marker for place, secret in self.secrets.items())

    def includes(self, other: "Hidden") -> bool:
        """Whatever their salts."""
        mine, theirs = (
            {(at, bytes_by_value({"": it.value})) for at, it in one.secrets.items()} for one in (self, other)
        )
        return mine >= theirs

    @cached_property
    def scrubbed(self) -> Scrubber:
        return Scrubber(secret.value for secret in self.secrets.values())


NOTHING = Hidden()


def value_at(params: JsonObject, place: Place) -> Any:
    """None where there is no such place."""
    value: Any = params
    for step in place:
        if isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


def replaced(params: JsonObject, values: Mapping[Place, object]) -> JsonObject:
    """With each value in its place, where that place is taken. `params` is left as it is."""

    def put(holder: Any, place: Place, value: object) -> Any:
        copy = holder.copy()
        copy[place[0]] = put(holder[place[0]], place[1:], value) if place[1:] else value
        return copy

    for place, value in values.items():
        if value_at(params, place) is not None:
            params = put(params, place, value)
    return params


def blanked(params: JsonObject, places: Iterable[Place] | None) -> JsonObject:
    return replaced(params, dict.fromkeys(places or (), BLANK))


def parts(value: object) -> Iterable[tuple[str | int, Any]]:
    return value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()


def is_marker(value: object) -> bool:
    return isinstance(value, dict) and MARK in value


def markers(value: object, place: Place = ()) -> Iterator[Place]:
    if is_marker(value):
        yield place
    else:
        for step, part in parts(value):
            yield from markers(part, (*place, step))


def spelt(place: Place) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place).removeprefix(".")
