"""A request with its details taken out, which lets them stand anywhere among the other words."""

from collections.abc import Sequence

from relaine_bot.reading.fact import Fact
from relaine_bot.reading.text import QUOTATION, Text

_EDGE = " ,.;:!-"


class Remainder:
    """A request without some of its facts, and the way back to what was typed."""

    def __init__(self, text: Text, facts: Sequence[Fact]) -> None:
        self._text = text
        removed = {index for fact in facts for index in _with_brackets(text.masked, fact)}
        self._places: list[int] = []
        kept: list[str] = []
        for index, character in enumerate(text.masked):
            is_spare = character in " ," and (not kept or kept[-1] == " ")
            if index not in removed and not is_spare:
                self._places.append(index)
                kept.append(character)
        self.masked = "".join(kept).rstrip(_EDGE)

    def span(self, start: int, end: int) -> tuple[int, int]:
        return self._places[start], self._places[end - 1] + 1

    def typed(self, start: int, end: int) -> str:
        """As typed, without its quotation marks if it is one quotation."""
        words = "".join(self._text.plain[place] for place in self._places[start:end])
        return words[1:-1].strip() if QUOTATION.fullmatch(self.masked, start, end) else words


def _with_brackets(masked: str, fact: Fact) -> range:
    bracketed = masked[fact.start - 1 : fact.start] + masked[fact.end : fact.end + 1] in ("()", "[]")
    return range(fact.start - bracketed, fact.end + bracketed)
