"""A draft in the making. Both readers end here, so both ask the same questions and pass the same checks."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from jsonschema import Draft202012Validator, ValidationError
from referencing import Registry
from referencing.exceptions import Unresolvable

from relaine_bot.actions.validation import IN_PLACE_SECONDS, OutOfTime, in_plain_words, within
from relaine_bot.domain import ActionSpec, Reader, Reading, Setback, shorten
from relaine_bot.evidence import JsonObject, Unrepresentable
from relaine_bot.evidence.exact import exact
from relaine_bot.reading.fact import Fact, Value

QUICK_RATIONALE = "Read word for word from the request, with no model."
MOST_POINTED_OUT = 6
_LONGEST_POINTED_OUT = 80


@dataclass
class Draft:
    action: ActionSpec
    params: JsonObject = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # By parameter, so that each is asked about once. The first gives the reading its setback.
    questions: dict[str, tuple[Setback, str]] = field(default_factory=dict)
    task_choices: tuple[int, ...] = ()

    def ask(self, name: str, setback: Setback, question: str) -> None:
        self.questions.setdefault(name, (setback, question))

    def ask_for(self, name: str) -> None:
        self.ask(name, Setback.MISSING_PARAMETER, f"The {_spoken(name)} is missing. Say what it is.")

    def value_of(self, name: str, fact: Fact) -> Value:
        """The fact's value, with whatever it leaves to ask or to point out."""
        if fact.question:
            self.ask(name, Setback.AMBIGUOUS, fact.question)
        elif fact.note:
            self.notes.append(fact.note)
        return fact.value

    def point_out(self, stretches: Iterable[str]) -> None:
        """Tell the requester which of their words the draft lacks."""
        if lost := [shorten(words, _LONGEST_POINTED_OUT) for words in dict.fromkeys(stretches)]:
            more = " and more" if len(lost) > MOST_POINTED_OUT else ""
            listed = ", ".join(f"“{words}”" for words in lost[:MOST_POINTED_OUT])
            self.notes.append(f"In the request but not in this draft: {listed}{more}.")

    def finish(self, read_by: Reader, rationale: str) -> Reading:
        self._check()
        reading = self.unfinished(read_by)
        if self.questions:
            return reading
        draft = {"outcome": "draft", "rationale": rationale, "message": reading.note, "note": ""}
        return reading.model_copy(update=draft)

    def unfinished(self, read_by: Reader) -> Reading:
        return Reading(
            outcome="needs_input",
            read_by=read_by,
            action=self.action.name,
            params=self.params,
            setback=next((setback for setback, _ in self.questions.values()), None),
            message=" ".join(question for _, question in self.questions.values()),
            note=" ".join(dict.fromkeys(self.notes)),
            # Choosing a task proposes the rest as it is, so nothing else may be in question.
            task_choices=self.task_choices if len(self.questions) == 1 else (),
        )

    def _check(self) -> None:
        for name, value in list(self.params.items()):
            try:
                exact({name: value})
            except Unrepresentable as error:
                del self.params[name]
                self.ask(name, Setback.INVALID_PARAMETER, f"The {error}")
        # With a registry of its own, the validator never fetches a `$ref`.
        validator = Draft202012Validator(
            self.action.schema, format_checker=Draft202012Validator.FORMAT_CHECKER, registry=Registry()
        )
        try:
            problems = within(IN_PLACE_SECONDS, lambda: list(validator.iter_errors(self.params)))
        except OutOfTime:
            # The action checks them again before anything is frozen, and has longer.
            problems = []
        except (Unresolvable, RecursionError):
            problems = []
            broken = f"The schema of {self.action.name} has a $ref that leads nowhere, or only to itself."
            self.ask("", Setback.INVALID_PARAMETER, broken)
        for problem in problems:
            self._ask_about(problem)

    def _ask_about(self, error: ValidationError) -> None:
        # An optional parameter is "this or null", and the first of those says what is wrong.
        while error.context:
            error = error.context[0]
        path = [str(step) for step in error.absolute_path]
        name, limit = ".".join(path), error.validator_value
        if error.validator == "required" and isinstance(limit, list) and isinstance(error.instance, dict):
            for absent in limit:
                if absent not in error.instance:
                    self.ask_for(".".join([*path, absent]))
        elif error.validator == "maxLength":
            size = len(str(error.instance))
            question = f"The {_spoken(name)} has {size:,} characters; the limit is {limit:,}. Shorten it."
            self.ask(name, Setback.INVALID_PARAMETER, question)
        else:
            question = f"The {_spoken(name)} is not valid: {in_plain_words(error)}."
            self.ask(name, Setback.INVALID_PARAMETER, question)


def _spoken(name: str) -> str:
    return name.replace("_", " ") or "set of parameters"
