"""The numbers that a request states. An amount in a draft must be one of them."""

from collections.abc import Iterator
from decimal import Decimal

import regex

from relaine_bot.reading.language import language_of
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


def find_numbers(text: Text) -> dict[int | float, str]:
    """Each value with its digits or its word, as first given."""
    found: dict[int | float, str] = {}
    for number, words in each_number(text):
        found.setdefault(number, words)
    return found


def each_number(text: Text) -> Iterator[tuple[int | float, str]]:
    """As often as it is stated. "5%" gives both 5 and 0.05; "2k" gives only 2000."""
    language = language_of(text)
    folded = MENTION.sub("", fold(text.plain))
    for match in _NUMBERS[language.decimal_mark].finditer(folded):
        if match.start("unit") - match.start() > _LONGEST_NUMBER:
            continue
        whole = regex.sub(r"\D", "", match["whole"])
        value = Decimal(f"{match['sign'] or ''}{whole}.{match['part'] or 0}e{match['power'] or 0}")
        unit = match["unit"]
        for reading in [value / 100, value] if unit == "%" else [value * language.multipliers.get(unit, 1)]:
            number = int(reading) if reading == int(reading) else float(reading)
            yield number, folded[match.start() : match.start("unit")].strip()
    # The "two" of "two hundred" is not an amount.
    for match in language.number_words.finditer(language.cues["long_number"].sub("", folded)):
        yield language.number(match[0]), match[0]
