"""A draft's parameters as fields, each to be matched with the words of the request that support it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from relaine_bot.domain import DATE_FORMAT, Setback, shorten
from relaine_bot.evidence import JsonObject
from relaine_bot.reading.clues import (
    Label,
    Run,
    fit,
    is_among,
    kinds_of,
    label_of,
    meanings,
    units_among,
    words_of,
    words_of_name,
)
from relaine_bot.reading.draft import Draft
from relaine_bot.reading.fact import TIME, Fact
from relaine_bot.reading.request import Request
from relaine_bot.reading.schemas import Shape
from relaine_bot.reading.text import fold

Kind = Literal["fact", "number", "choice", "switch", "text"]

# A word of the parameter's name, with at most one other word between it and the value.
NAMED = 1.5


@dataclass(eq=False)
class Field:
    path: str
    name: str
    shape: Shape
    label: Label
    is_required: bool
    # The object of the draft that holds it.
    owner: JsonObject
    # One of a list of objects, whose fields all have the same names.
    is_repeated: bool
    # The words that it has taken.
    runs: list[Run]

    @property
    def value(self) -> Any:
        return self.owner.get(self.name)

    @property
    def values(self) -> list[Any]:
        return self.value if isinstance(self.value, list) else [] if self.value is None else [self.value]

    @property
    def item(self) -> Shape:
        """The shape of its value, or of each of its values."""
        return self.shape.items or self.shape

    @property
    def kind(self) -> Kind:
        """A fact is a day, a person or a task. Whatever has no closer kind counts as text."""
        if self.item.format:
            return "fact"
        if self.item.type in ("integer", "number"):
            return "number"
        return "choice" if self.item.choices else "switch" if self.shape.type == "boolean" else "text"

    @property
    def stems(self) -> set[str]:
        return meanings(words_of_name(self.name))

    def lists(self, words: str) -> bool:
        """Whether its description gives them as a possible value."""
        return f" {' '.join(words_of(words))} " in f" {' '.join(words_of(self.shape.description))} "

    def fill(self, values: list[Any]) -> None:
        if values:
            self.owner[self.name] = values if self.shape.items else values[0]
        else:
            self.drop()

    def replace(self, values: list[Any]) -> None:
        """As one value or as a list, whichever the model gave, since its schema may allow both."""
        if values and isinstance(self.value, list):
            self.owner[self.name] = values
        elif values:
            self.owner[self.name] = values[0]
        else:
            self.drop()

    def drop(self) -> None:
        self.owner.pop(self.name, None)


class Sheet:
    """The fields of one draft, and which words each has taken. No word is taken twice."""

    def __init__(self, draft: Draft, shape: Shape, request: Request) -> None:
        self.draft = draft
        self.request = request
        self.clues = request.clues
        self.own_stems = meanings(words_of_name(draft.action.name))
        self._holders: list[Field] = []
        self.fields = list(self._fields("", shape, draft.params, is_repeated=False))
        self.described = meanings(words_of(draft.action.description))
        self._vocabulary = self.own_stems.union(
            self.described,
            *(it.stems | meanings(words_of(it.shape.description)) for it in self.fields),
        )
        # By the place of the word.
        self.taken: set[int] = set()

    def of_kind(self, kind: Kind) -> list[Field]:
        return [field for field in self.fields if field.kind == kind]

    def take(self, field: Field, run: Run) -> None:
        field.runs.append(run)
        self.taken.update(run)

    def is_free(self, run: Run) -> bool:
        return self.taken.isdisjoint(run)

    def run_of(self, fact: Fact) -> Run:
        """Without the words that introduce it."""
        start = self.request.folded.rfind(fold(fact.words), fact.start, fact.end)
        return self.clues.run(*((fact.start, fact.end) if start < 0 else (start, start + len(fact.words))))

    @cached_property
    def in_days(self) -> set[int]:
        """The words of days and times."""
        return {at for it in self.request.facts if it.kind in (DATE_FORMAT, TIME) for at in self.run_of(it)}

    def is_own_word(self, at: int) -> bool:
        return self.clues.words[at].stem in self.own_stems | self.described

    def is_telling(self, run: Run) -> bool:
        """Whether it says more than "a", or than the action's own name."""
        word = self.clues.words[run[0]]
        return (
            bool(word.stem or units_among(kinds_of(word.folded)))
            and word.stem not in self.own_stems
            and word.gap != "'"
        )

    def is_expected(self, at: int) -> bool:
        """Whether the action's own texts have this word."""
        word = self.clues.words[at]
        return is_among(word.stem, self._vocabulary) or (len(word.folded) == 1 and not word.is_figure)

    def is_loose(self, at: int) -> bool:
        """Whether there is a word that means something, and that neither a value nor the action explains."""
        words = self.clues.words
        return at < len(words) and words[at].is_topic and at not in self.taken and not self.is_expected(at)

    def stated_choices(self, field: Field) -> dict[object, Run]:
        return {
            choice: max(runs, key=lambda run: (self.clues.typed(run) == choice, self.fit(field, run)))
            for choice in field.item.choices
            if (runs := list(filter(self.is_free, self.clues.find_choice(str(choice)))))
        }

    def loose_names(self) -> list[Run]:
        """Those that no value took, and that the action does not speak of."""
        free = [run for run in self.clues.names if self.is_free(run) and run[0] not in self.in_days]
        return [run for run in free if run in self.clues.quotations or not all(map(self.is_expected, run))]

    def fit(self, field: Field, run: Run) -> float:
        return fit(field.label, self.clues.beside(run, self.taken))

    def ask(self, field: Field, question: str) -> None:
        self.draft.ask(field.path, Setback.AMBIGUOUS, question)

    def doubt(self, field: Field) -> None:
        """The value stays, for the form to show."""
        self.ask(field, f"Your words do not settle the {field.path}. Check it.")

    def ask_about(self, run: Run) -> None:
        question = f"“{shorten(self.clues.typed(run), 60)}” is left over. Say what it is for."
        self.draft.ask("the rest", Setback.AMBIGUOUS, question)

    def prune(self) -> None:
        """An object that has lost all its values goes too."""
        for field in reversed(self._holders):
            if isinstance(field.value, list):
                field.fill([item for item in field.value if item])
            elif not field.value:
                field.drop()

    def _fields(self, path: str, shape: Shape, given: JsonObject, *, is_repeated: bool) -> Iterator[Field]:
        for name, member in shape.members.items():
            label = label_of(name, member.description, common=self.own_stems)
            field = Field(
                f"{path}{name}", name, member, label, name in shape.required, given, is_repeated, []
            )
            if not field.item.members:
                yield field
                continue
            self._holders.append(field)
            for inner in field.values:
                if isinstance(inner, dict):
                    yield from self._fields(
                        f"{field.path}.", field.item, inner, is_repeated=is_repeated or bool(member.items)
                    )
