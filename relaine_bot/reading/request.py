"""A request as the model's reader holds it: the words, with all that code can find in them."""

import regex

from relaine_bot.domain.reading import Context
from relaine_bot.reading.fact import Fact
from relaine_bot.reading.language import has_cue, stems, stems_of_name
from relaine_bot.reading.numbers import find_numbers
from relaine_bot.reading.text import Text, fold

# One sentence this short fits in a title.
_SHORT_REQUEST = 160
_CURRENCIES = {
    "EUR": r"€|\beuros?\b",
    "USD": r"\$|\bdollars?\b",
    "GBP": r"£|\bpounds?\b",
    "JPY": r"\byens?\b",
}


class Request:
    def __init__(self, text: Text, context: Context, facts: list[Fact]) -> None:
        self.text = text
        self.context = context
        self.folded = fold(text.plain)
        self.facts = facts
        self.numbers = find_numbers(text)
        self.is_short = text.is_one_sentence and len(text.plain) <= _SHORT_REQUEST

    @property
    def is_refusal(self) -> bool:
        """Whether it says only what not to do."""
        return self.text.is_one_sentence and self.has_cue("refusal") and "," not in self.text.masked

    def stated(self, kind: str) -> list[Fact]:
        return [fact for fact in self.facts if fact.kind == kind]

    def has_cue(self, name: str) -> bool:
        return has_cue(name, self.text.masked)

    def names(self, choice: object) -> bool:
        """Whether it states one of a parameter's fixed choices, in any form of its words."""
        if self.says(choice):
            return True
        if not isinstance(choice, str):
            return False
        if other_names := _CURRENCIES.get(choice.upper()):
            return bool(regex.search(other_names, self.folded))
        words = stems_of_name(choice)
        return bool(words) and words <= stems(self.text.plain)

    def says(self, value: object) -> bool:
        if isinstance(value, int | float) and not isinstance(value, bool):
            return value in self.numbers
        words = "[ _-]".join(map(regex.escape, regex.split(r"[ _-]", fold(str(value)))))
        return bool(regex.search(rf"(?<!\w){words}s?(?!\w)", self.folded))
