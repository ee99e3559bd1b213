"""What the model may say about a task, and what is kept of what it said."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from relaine_bot.domain import DATE_FORMAT, PERSON_FORMAT, TASK_FORMAT, ActionSpec, Context, Setback
from relaine_bot.domain.limits import DESCRIPTION_MAX_LENGTH
from relaine_bot.evidence import JsonObject
from relaine_bot.reading.draft import MOST_POINTED_OUT, Draft
from relaine_bot.reading.fact import Fact, Role, Value
from relaine_bot.reading.facts import WHO
from relaine_bot.reading.grounding import CLEAR, Slot, holding, offering, slot_for, slots_for
from relaine_bot.reading.language import stems
from relaine_bot.reading.request import Request
from relaine_bot.reading.schemas import Shape, shape_of
from relaine_bot.reading.settling import Settlement
from relaine_bot.reading.text import Text
from relaine_bot.tasks.grammar.accounting import Span, sentences, unaccounted
from relaine_bot.tasks.grammar.facts import ADDRESSEE, UNHELD
from relaine_bot.tasks.grammar.intent import asks_for_work, is_denial, is_question, may_ask_for_work
from relaine_bot.tasks.grammar.names import offer, search_request, task_name, task_named, unused
from relaine_bot.tasks.grammar.titles import asking_words, faithful, tidy_title, title_wordings
from relaine_bot.tasks.types import CREATE_TASK, TASK_ACTION_NAMES, UPDATE_TASK

_QUESTIONS = {
    "title": 'The title is missing. Put it in quotes, as in add "Title" or rename #3 to "Title".',
    "task_id": "Which task? Give its number, as in #3.",
    "due": "Which day? Write it like Friday or 3 April.",
    "assignee": WHO,
    "priority": "Which priority: low, normal, high or urgent?",
}


@dataclass(kw_only=True)
class TaskDraft(Draft):
    """It knows which words of the request it has spent, and points out the rest when it is finished."""

    text: Text
    context: Context
    spent: list[Span] = field(default_factory=list)

    def ask_for(self, name: str) -> None:
        if name in _QUESTIONS:
            self.ask(name, Setback.MISSING_PARAMETER, _QUESTIONS[name])
        else:
            super().ask_for(name)

    def value_of(self, name: str, fact: Fact) -> Value:
        self.spent.append((fact.start, fact.end))
        return super().value_of(name, fact)

    def keep_unheld(self, facts: Sequence[Fact]) -> None:
        """What a task has no parameter for goes in its description."""
        facts = [fact for fact in facts if fact.kind in UNHELD]
        self.spent += [(fact.start, fact.end) for fact in facts if not fact.stays]
        self.notes += [fact.note for fact in facts if fact.note]
        facts = [fact for fact in facts if not fact.stays]
        times = list(dict.fromkeys(fact.words for fact in facts if fact.kind != ADDRESSEE))
        self._describe(times, "A task has no time of day and does not repeat")
        names = [fact.words for fact in facts if fact.kind == ADDRESSEE]
        self._describe(names, "Only a Slack mention can be given a task")

    def left_out(self) -> list[str]:
        number = self.params.get("task_id")
        names = [self.context.tasks.get(task) for task in (number, *self.task_choices) if type(task) is int]
        kept = [self.params.get("title"), self.params.get("description"), *names]
        return unaccounted(self.text, self.spent, [words for words in kept if isinstance(words, str)])

    def keep_sentences(self) -> None:
        """A summary drops words. Each sentence that lost some follows it in the description."""
        lost = self.left_out()
        whole = [sentence for sentence in sentences(self.text) if any(words in sentence for words in lost)]
        description = f"{self.params.get('description') or ''}\n\n{' '.join(whole)}".strip()
        if whole and len(description) <= DESCRIPTION_MAX_LENGTH:
            self.params["description"] = description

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
        self.point_out(self.left_out())


def settlement(action: ActionSpec, request: Request) -> Settlement:
    if action.name in TASK_ACTION_NAMES:
        return _TaskSettlement(action, request)
    return _TaskAwareSettlement(Draft(action), slots_for(action, request), request)


class _TaskAwareSettlement(Settlement):
    """Any action may have a task for a parameter."""

    _notable = (DATE_FORMAT, PERSON_FORMAT, TASK_FORMAT, "priority")

    def _value(self, name: str, slot: Slot, value: Any) -> Any:
        if slot.offers is None and slot.shape.format == TASK_FORMAT:
            return self._task_named(name, value) if isinstance(value, str) else None
        return super()._value(name, slot, value)

    def _task_named(self, name: str, words: str) -> int | None:
        """Only the requester's own words may pick a task, and not those that say what to change."""
        request = self._request
        own, given = task_name(request) if request.is_short else "", unused(words, request)
        named = next(filter(stems, (own, given) if request.has_cue("named_task") else (given, own)), None)
        return task_named(self._draft, name, search_request(named, request)) if named else None


class _TaskSettlement(_TaskAwareSettlement):
    _draft: TaskDraft
    _is_prose = True

    def __init__(self, action: ActionSpec, request: Request) -> None:
        draft = TaskDraft(action, text=request.text, context=request.context)
        super().__init__(draft, _task_slots(action, request), request)
        self._is_new = action.name == CREATE_TASK.name

    def objection(self) -> str | None:
        # A question can be how another action is asked for, but it never changes a task.
        question = "That reads as a question, so nothing was drafted."
        return super().objection() or (question if is_question(self._request) else None)

    def settle(self, params: JsonObject, certainty: float) -> Draft:
        is_summary = self._is_new and not self._request.is_short
        return super().settle(faithful(params, self._request) if is_summary else params, certainty)

    def _doubt(self, *, is_sure: bool) -> str | None:
        """Almost any words make a title, and a model may be sure of anything. The words must ask for one."""
        request = self._request
        is_asked = asks_for_work(request) or (is_sure and may_ask_for_work(request))
        if self._is_new and (is_denial(request) or not is_asked):
            return 'Do you want a new task? If so, write add "Title".'
        return None

    def _check(self) -> None:
        unheld = [fact for fact in self._request.facts if fact.kind in UNHELD and fact.role]
        self._check_title([*self._used, *unheld])
        self._check_one_task()
        # What is stated twice is spent twice.
        used = [fact for fact in self._request.facts if self._is_used(fact)]
        self._draft.spent += [(fact.start, fact.end) for fact in used]
        self._draft.spent += asking_words(self._request, is_new=self._is_new)
        if self._is_new and not self._request.is_short:
            self._draft.keep_sentences()
        if self._request.is_short or self._is_new:
            self._draft.keep_unheld(unheld)

    def _is_used(self, fact: Fact) -> bool:
        if fact.kind == "clear":
            return self._draft.params.get(str(fact.value), "") is None
        return any((used.kind, used.value) == (fact.kind, fact.value) for used in self._used)

    def _check_title(self, used: list[Fact]) -> None:
        params = self._draft.params
        title = params.get("title")
        if not isinstance(title, str):
            return
        if self._is_new and title not in title_wordings(self._request):
            title = params["title"] = tidy_title(title, used, self._request)
        # A title may be reworded, but one that shares no word with the request is about something else.
        if not stems(title) & stems(self._request.text.plain) and not self._request.says(title):
            del params["title"]
            self._draft.ask_for("title")

    def _check_one_task(self) -> None:
        """Changing the first task of "close #3 and #4" would look like doing what was asked."""
        tasks = self._request.stated(TASK_FORMAT)
        numbers: list[Any] = [fact.value for fact in tasks if self._is_left_out(fact)]
        if numbers and "task_id" in self._draft.params:
            choices = [self._draft.params.pop("task_id"), *numbers]
            offer(self._draft, "task_id", list(dict.fromkeys(choices))[:MOST_POINTED_OUT])


def _task_slots(action: ActionSpec, request: Request) -> Slot:
    shape = shape_of(action.schema)
    slot = _new_task_slot if action.name == CREATE_TASK.name else _task_change_slot
    return holding(shape, lambda name: slot(name, shape.members[name], request))


def _new_task_slot(name: str, shape: Shape, request: Request) -> Slot | None:
    if shape.choices:
        return _worded_choice(name, shape, request)
    if shape.format:
        least = Role.POSSIBLE if request.is_short else Role.ASIDE
        return slot_for(shape, request, may_insist=True, least=least)
    if name == "title":
        return Slot(shape, is_firm=True, wordings=title_wordings(request))
    return Slot(shape) if request.says(name) or not request.is_short else None


def _task_change_slot(name: str, shape: Shape, request: Request) -> Slot | None:
    if clears := [fact for fact in request.stated("clear") if fact.value == name]:
        return Slot(shape, {CLEAR: clears[0]}, is_firm=request.is_short)
    if shape.choices:
        return _worded_choice(name, shape, request)
    if not shape.format:
        if not any(fact.value == name for fact in request.stated("rewrite")):
            return None
        # New text comes after the task's number, and so is never the old one.
        numbers = request.stated(TASK_FORMAT)
        wordings = title_wordings(request, beyond=numbers[0].end) if numbers else ()
        return Slot(shape, wordings=wordings)
    # "@ana finished #3 today" says who and when, and changes neither.
    is_ending = any(fact.value in ("done", "cancelled") for fact in request.stated("status"))
    if request.is_short and shape.format == DATE_FORMAT:
        return None if is_ending else slot_for(shape, request, may_insist=True, least=Role.POSSIBLE)
    least = Role.FIRM if request.is_short and is_ending else Role.ASIDE
    return slot_for(shape, request, may_insist=True, least=least)


def _worded_choice(name: str, shape: Shape, request: Request) -> Slot | None:
    """A priority or a status, which the languages' tables give words for."""
    facts = [fact for fact in request.stated(name) if fact.role > Role.ASIDE or not request.is_short]
    # In a long message, only its last words are beyond doubt: "… It's urgent."
    plain = [fact for fact in facts if request.is_short or not request.text.masked[fact.end :].strip(" .!")]
    is_firm = request.is_short if name == "status" else any(fact.role is Role.FIRM for fact in plain)
    return offering(shape, {fact.value: fact for fact in facts}, is_firm=is_firm)
