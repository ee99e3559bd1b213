"""A task's draft: its own questions, and a place for what it has no parameter for."""

from collections.abc import Sequence

from relaine_bot.domain.reading import Setback
from relaine_bot.reading.draft import Draft
from relaine_bot.reading.fact import RECURRENCE, TIME, Fact
from relaine_bot.reading.facts import WHO
from relaine_bot.tasks.grammar.facts import ADDRESSEE
from relaine_bot.tasks.types import UPDATE_TASK

_QUESTIONS = {
    "title": 'The title is missing. Put it in quotes, as in add "Title" or rename #3 to "Title".',
    "task_id": "Which task? Give its number, as in #3.",
    "due": "Which day? Write it like Friday or 3 April.",
    "assignee": WHO,
    "priority": "Which priority: low, normal, high or urgent?",
}


class TaskDraft(Draft):
    def ask_for(self, name: str) -> None:
        if name in _QUESTIONS:
            self.ask(name, Setback.MISSING_PARAMETER, _QUESTIONS[name])
        else:
            super().ask_for(name)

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

    def _check(self) -> None:
        super()._check()
        if self.action.name == UPDATE_TASK.name and set(self.params) == {"task_id"} and not self.questions:
            changes = "its status, day, assignee, priority, title or description"
            question = f"Say what should change in task #{self.params['task_id']}: {changes}."
            self.ask("", Setback.MISSING_PARAMETER, question)
