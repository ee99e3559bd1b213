"""Something that a request states, found in code. Drafts are built from these alone."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import Protocol, TypeVar

Value = str | int | float | None

# Kinds, besides the formats in `domain.params` and those that a grammar adds.
TIME = "time"
RECURRENCE = "recurrence"


class Role(IntEnum):
    # Part of what is to be done: "the notes from Friday", "call @ana".
    ASIDE = 0
    # Perhaps a parameter. The model may judge that it is not.
    POSSIBLE = 1
    # Plainly a parameter: "by Friday", "assign to @ana".
    FIRM = 2


@dataclass(frozen=True)
class Fact:
    kind: str
    # The span includes the words that introduce it, such as "by".
    start: int
    end: int
    # As typed, without those words.
    words: str
    value: Value = None
    role: Role = Role.POSSIBLE
    # Set when the words have no value until the requester says more.
    question: str = ""
    # To point out if the fact is used.
    note: str = ""
    # Its words are not taken out of the title, whatever else is made of them.
    stays: bool = False


class _Span(Protocol):
    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...


Span = TypeVar("Span", bound=_Span)


def longest(spans: Iterable[Span]) -> list[Span]:
    """Where spans overlap, keep the longest, and of equals the first given. In order of position."""
    taken: set[int] = set()
    kept = []
    for span in sorted(spans, key=lambda span: span.start - span.end):
        if taken.isdisjoint(range(span.start, span.end)):
            taken.update(range(span.start, span.end))
            kept.append(span)
    return sorted(kept, key=lambda span: span.start)
