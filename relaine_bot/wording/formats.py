"""Dates, numbers, money and lists, as the language being spoken writes them."""

import re
from collections.abc import Iterable
from datetime import date
from decimal import Decimal

from babel.dates import format_date, format_skeleton
from babel.lists import format_list
from babel.numbers import format_decimal

from relaine_bot.wording import ENGLISH, language


def _locale() -> str:
    # Our English puts the day before its month, and no comma before "and".
    return "en_GB" if language() == ENGLISH else language()


def number(value: int | Decimal) -> str:
    return format_decimal(value, locale=_locale(), decimal_quantization=False)


def money(amounts: object) -> str:
    """A `Money`, or a `total` of several. Every digit and the code stay: "$" could be any of many."""
    return " + ".join(map(_amount, filter(None, str(amounts).split(" + "))))


def _amount(text: str) -> str:
    amount, currency = text.split()
    pattern = "0." + "0" * len(amount.partition(".")[2])
    return f"{format_decimal(amount, pattern, locale=_locale())} {currency}"


def full_date(day: date) -> str:
    """As in "Friday 1 January 2027"."""
    pattern = "EEEE d MMMM y" if language() == ENGLISH else "full"
    return _with_ordinal(format_date(day, pattern, locale=_locale()))


def day_and_month(day: date) -> str:
    return _with_ordinal(format_skeleton("MMMMd", day, locale=_locale()))


def _with_ordinal(written: str) -> str:
    """French writes "1er janvier", which Babel's patterns cannot."""
    return re.sub(r"\b1\b", "1er", written) if language() == "fr" else written


def all_of(items: Iterable[str]) -> str:
    """As in "a, b and c"."""
    return format_list(list(items), locale=_locale())


def one_of(items: Iterable[str]) -> str:
    """As in "a, b or c"."""
    return format_list(list(items), "or", locale=_locale())
