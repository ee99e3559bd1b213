"""A request as the model's reader holds it: the words, with the numbers and all else found in them."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

import regex

from relaine_bot.domain import Context
from relaine_bot.reading.clues import Clues
from relaine_bot.reading.fact import Fact
from relaine_bot.reading.language import Match, has_cue, language_of
from relaine_bot.reading.text import MENTION, Text, fold

_LONGEST_NUMBER = 24
_NUMBERS = {
    mark: regex.compile(
        rf"(?:(?P<sign>(?<![\w)])-)[$€£]?)?"
        rf"(?P<whole>\d{{1,3}}(?:{groups}\d{{3}})++(?!\d)|\d++)(?:{marks}(?P<part>\d++))?"
        r"(?:e(?P<power>-?\d\d?)\b)? ?(?P<unit>%|[a-z]*+)"
    )
    # Where the comma is the decimal mark, people type a point too.
    for mark, groups, marks in ((".", ",", r"\."), (",", " ", "[.,]"))
}
# One sentence this short fits in a title.
_SHORT_REQUEST = 160


class Number(NamedTuple):
    value: int | float
    words: str
    start: int
    end: int


def find_numbers(text: Text) -> dict[int | float, str]:
    """Each value with its digits or its word, as first given."""
    found: dict[int | float, str] = {}
    for number in each_number(text):
        found.setdefault(number.value, number.words)
    return found


def each_number(text: Text) -> Iterator[Number]:
    """As often as it is stated. "5%" gives both 5 and 0.05; "2k" gives only 2000."""
    language = language_of(text)
    folded = MENTION.sub(_blank, fold(text.plain))
    for match in _NUMBERS[language.decimal_mark].finditer(folded):
        if match.start("unit") - match.start() > _LONGEST_NUMBER:
            continue
        whole = regex.sub(r"\D", "", match["whole"])
        value = Decimal(f"{match['sign'] or ''}{whole}.{match['part'] or 0}e{match['power'] or 0}")
        unit = match["unit"]
        for reading in [value / 100, value] if unit == "%" else [value * language.multipliers.get(unit, 1)]:
            number = int(reading) if reading == int(reading) else float(reading)
            words = folded[match.start() : match.start("unit")].strip()
            end = match.end() if unit in language.multipliers else match.start() + len(words)
            yield Number(number, words, match.start(), end)
    # The "two" of "two hundred" is not an amount.
    for match in language.number_words.finditer(language.cues["long_number"].sub(_blank, folded)):
        yield Number(language.number(match[0]), match[0], *match.span())


def _blank(match: Match) -> str:
    return " " * len(match[0])


class Request:
    def __init__(self, text: Text, context: Context, facts: list[Fact]) -> None:
        self.text = text
        self.context = context
        self.folded = fold(text.plain)
        self.facts = facts
        self.numbers = find_numbers(text)
        # A reminder holds its own title, whatever sentences stand around it, unless it says only "fix it".
        is_one_thing = text.is_one_sentence or (self.has_cue("reminds") and not self.has_cue("refers_back"))
        self.is_short = is_one_thing and len(text.plain) <= _SHORT_REQUEST

    @cached_property
    def clues(self) -> Clues:
        return Clues(self.text)

    @property
    def is_refusal(self) -> bool:
        """Whether it says only what not to do."""
        return self.text.is_one_sentence and self.has_cue("refusal") and "," not in self.text.masked

    def stated(self, kind: str) -> list[Fact]:
        return [fact for fact in self.facts if fact.kind == kind]

    def has_cue(self, name: str) -> bool:
        return has_cue(name, self.text.masked)

    def says(self, value: object) -> bool:
        if isinstance(value, int | float) and not isinstance(value, bool):
            return value in self.numbers
        words = "[ _-]".join(map(re.escape, re.split(r"[ _-]", fold(str(value)))))
        # Not `regex`, whose time to prepare a long literal that repeats itself is cubic.
        return bool(re.search(rf"(?<!\w){words}s?(?!\w)", self.folded))
