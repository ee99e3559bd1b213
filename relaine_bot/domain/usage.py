"""A declared action's quick syntax, such as `refund {order} {amount}`."""

import unicodedata
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile


def folded(word: str) -> str:
    """Without letter case or accents, which people do not type reliably."""
    letters = unicodedata.normalize("NFKD", word.casefold().replace("’", "'"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


@dataclass(frozen=True)
class Part:
    """A word to type as it is, or the name of a parameter."""

    text: str
    is_value: bool


@dataclass(frozen=True)
class Usage:
    written: str

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        return tuple(
            Part(word[1:-1], True) if word[0] + word[-1] == "{}" else Part(word, False)
            for word in self.written.split()
        )

    @cached_property
    def head(self) -> tuple[str, ...]:
        """The words before the first value, folded. They say which action is meant."""
        return tuple(folded(part.text) for part in takewhile(lambda part: not part.is_value, self.parts))

    @property
    def names(self) -> list[str]:
        return [part.text for part in self.parts if part.is_value]

    def __str__(self) -> str:
        return " ".join(["/relaine", *(f"<{it.text}>" if it.is_value else it.text for it in self.parts)])
