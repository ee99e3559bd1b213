"""A draft in the making. Both readers end here, so both ask the same questions and pass the same checks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from jsonschema import Draft202012Validator, ValidationError
from referencing import Registry
from referencing.exceptions import Unresolvable

from relaine_bot.domain.params import ActionSpec
from relaine_bot.domain.reading import Reader, Reading, Setback
from relaine_bot.domain.tasks import CREATE_TASK, UPDATE_TASK
from relaine_bot.evidence.canonical import JsonObject, Unrepresentable, canonical
from relaine_bot.reading.fact import ADDRESSEE, RECURRENCE, TIME, Fact, Value
from relaine_bot.reading.task_names import search_tasks

_QUESTIONS = {
    "title": 'The title is missing. Put it in quotes, as in add "Title" or rename #3 to "Title".',
    "task_id": "Which task? Give its number, as in #3.",
    "due": "Which day? Write it like Friday or 3 April.",
    "assignee": "Who should do it? Type @ and pick the person from Slack's list.",
    "priority": "Which priority: low, normal, high or urgent?",
}


def is_task_action(action: ActionSpec) -> bool:
    return action.name in (CREATE_TASK.name, UPDATE_TASK.name)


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
        question = _QUESTIONS.get(name) if is_task_action(self.action) else None
        self.ask(
            name, Setback.MISSING_PARAMETER, question or f"The {_spoken(name)} is missing. Say what it is."
        )

    def value_of(self, name: str, fact: Fact) -> Value:
        """The fact's value, with whatever it leaves to ask or to point out."""
        if fact.question:
            self.ask(name, Setback.AMBIGUOUS, fact.question)
        elif fact.note:
            self.notes.append(fact.note)
        return fact.value

    def task_named(self, name: str, words: str, tasks: Mapping[int, str]) -> int | None:
        search = search_tasks(words, tasks)
        if search.is_complete and len(search.choices) == 1:
            return search.choices[0]
        if search.choices:
            self.offer(name, search.choices)
        else:
            self.ask(
                name,
                Setback.UNKNOWN_TASK,
                "No task that you can see has that name. Give its number, as in #3.",
            )
        return None

    def offer(self, name: str, choices: Sequence[int]) -> None:
        self.task_choices = tuple(choices)
        numbers = " or ".join(f"#{number}" for number in choices)
        self.ask(name, Setback.AMBIGUOUS, f"Do you mean task {numbers}? Ask again with one number.")

    def keep_unheld(self, facts: Sequence[Fact]) -> None:
        """What a task has no parameter for goes in its description."""
        times = list(dict.fromkeys(fact.words for fact in facts if fact.kind in (TIME, RECURRENCE)))
        self._describe(times, "A task has no time of day and does not repeat")
        names = [fact.words for fact in facts if fact.kind == ADDRESSEE]
        self._describe(names, "Only a Slack mention can be given a task")

    def _describe(self, phrases: Sequence[str], limit: str) -> None:
        if not phrases:
            return
        said = ", ".join(phrases)
        description = self.params.get("description") or ""
        if self.action.name == UPDATE_TASK.name and not description:
            # Writing it there would erase the description that the task has.
            self.notes.append(f"{limit}, so “{said}” was left out.")
            return
        if absent := ", ".join(words for words in phrases if words not in str(description)):
            self.params["description"] = f"{description}\n{absent}".strip()
        self.notes.append(f"{limit}, so “{said}” is kept in the description.")

    def finish(self, read_by: Reader, rationale: str) -> Reading:
        self._check()
        if not self.questions:
            return Reading(
                outcome="draft",
                read_by=read_by,
                action=self.action.name,
                params=self.params,
                rationale=rationale,
                message=" ".join(dict.fromkeys(self.notes)),
            )
        return Reading(
            outcome="needs_input",
            read_by=read_by,
            action=self.action.name,
            params=self.params,
            setback=next(iter(self.questions.values()))[0],
            message=" ".join(question for _, question in self.questions.values()),
            task_choices=self.task_choices,
        )

    def _check(self) -> None:
        for name, value in list(self.params.items()):
            try:
                canonical({name: value})
            except Unrepresentable as error:
                del self.params[name]
                self.ask(name, Setback.INVALID_PARAMETER, f"The {error}")
        # With a registry of its own, the validator never fetches a `$ref`.
        validator = Draft202012Validator(
            self.action.schema, format_checker=Draft202012Validator.FORMAT_CHECKER, registry=Registry()
        )
        try:
            problems = list(validator.iter_errors(self.params))
        except (Unresolvable, RecursionError):
            problems = []
            broken = f"The schema of {self.action.name} has a $ref that leads nowhere, or only to itself."
            self.ask("", Setback.INVALID_PARAMETER, broken)
        for problem in problems:
            self._ask_about(problem)
        if self.action.name == UPDATE_TASK.name and set(self.params) == {"task_id"} and not self.questions:
            self.ask(
                "",
                Setback.MISSING_PARAMETER,
                f"Say what should change in task #{self.params['task_id']}: its status, day, assignee, "
                "priority, title or description.",
            )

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
            # The library's own message would quote the value, however long.
            rule = f"{error.validator}: {limit}" if isinstance(limit, str | int | float) else error.validator
            self.ask(
                name, Setback.INVALID_PARAMETER, f"The {_spoken(name)} is not valid ({rule}). Correct it."
            )


def _spoken(name: str) -> str:
    return name.replace("_", " ") or "set of parameters"
