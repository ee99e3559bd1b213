"""Says again, in the reader's language, what Relaine first said in English.

Errors, reasons and notes are made in English, since they are signed, or also go to agents and the terminal.
The catalogue lists them under the context "retold". A text is retold only if all of it is recognised, and
what fills a `{hole}` is carried over as it is, bar our own terms, numbers and days (see `_HOLES`).
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache

from relaine_bot.wording import ENGLISH, entries, formats, language

CONTEXT = "retold"
# Matching never backtracks, so these bound its time. Beyond them a text stays in English.
_LONGEST = 4000
_MOST_ATTEMPTS = 200
_BREAK = re.compile(r"(?<=[.?])\s+")


def retold(english: str) -> str:
    """Give it only a text that Relaine made, before it is escaped or shortened."""
    if language() == ENGLISH or len(english) > _LONGEST:
        return english
    return _Retelling().sentences(english) or english


@dataclass(frozen=True)
class _Template:
    # One more of these than of holes, which stand between them.
    fixed: list[str]
    holes: list[str]
    translation: str

    def values_in(self, text: str) -> dict[str, str] | None:
        first, last = self.fixed[0], self.fixed[-1]
        if not (text.startswith(first) and text.endswith(last)):
            return None
        rest, values = text[len(first) : len(text) - len(last)], []
        for between in self.fixed[1:-1]:
            value, found, rest = rest.partition(between)
            if not found:
                return None
            values.append(value)
        return dict(zip(self.holes, [*values, rest], strict=True))


@cache
def _known(code: str) -> tuple[dict[str, str], list[_Template]]:
    """Those with no hole, and the others, the most particular first."""
    whole, templates = {}, []
    for english, translation in entries(code, CONTEXT).items():
        parts = re.split(r"\{(\w+)\}", english)
        if parts[1:]:
            templates.append(_Template(parts[::2], parts[1::2], translation))
        else:
            whole[english] = translation
    return whole, sorted(templates, key=lambda template: -len("".join(template.fixed)))


class _Retelling:
    def __init__(self) -> None:
        self._whole, self._templates = _known(language())
        self._attempts = 0

    def sentences(self, text: str) -> str | None:
        """The longest match comes first, so that words which a sentence quotes are never taken for ours."""
        told = ""
        while text:
            cuts = [*(it.span() for it in _BREAK.finditer(text)), (len(text), len(text))]
            for end, following in reversed(cuts):
                if said := self._one(text[:end]):
                    told, text = told + said + text[end:following], text[following:]
                    break
            else:
                return None
        return told

    def _one(self, text: str) -> str | None:
        self._attempts += 1
        if self._attempts > _MOST_ATTEMPTS:
            return None
        if text in self._whole:
            return self._whole[text]
        for template in self._templates:
            if values := template.values_in(text):
                filled = {name: self._filled(name.rstrip("0123456789"), it) for name, it in values.items()}
                if None not in filled.values():
                    return template.translation.format(**filled)
        return None

    def _filled(self, hole: str, value: str) -> str | None:
        """None where the value shows that this is not the sentence."""
        return self._one(value) if hole == "ours" else _HOLES.get(hole, _name)(value)


def _name(value: str) -> str | None:
    return None if _BREAK.search(value) else value


def _term(value: str) -> str | None:
    return _name(value) and _known(language())[0].get(value, value)


def _number(value: str) -> str | None:
    is_whole = re.fullmatch(r"[0-9][0-9,]{0,20}", value)
    return formats.number(int(value.replace(",", ""))) if is_whole else None


def _day(value: str) -> str | None:
    with suppress(ValueError):
        return formats.full_date(datetime.strptime(value, "%A %d %B %Y").replace(tzinfo=UTC).date())
    with suppress(ValueError):
        return formats.day_and_month(
            datetime.strptime(f"{value} 2000", "%d %B %Y").replace(tzinfo=UTC).date()
        )
    return None


# A digit after the name tells two of a kind apart. `{ours}` is a further entry of the catalogue.
_HOLES: dict[str, Callable[[str], str | None]] = {
    "words": lambda value: value,
    "quoted": lambda value: None if "”" in value else value,
    "quotes": lambda value: value if re.fullmatch("“[^”]*”(, “[^”]*”)*", value) else None,
    "term": _term,
    "terms": lambda value: ", ".join(_term(it) or it for it in value.split("; ")),
    "either": lambda value: _name(value) and formats.one_of(_term(it) or it for it in value.split(" or ")),
    "number": _number,
    "day": _day,
}
