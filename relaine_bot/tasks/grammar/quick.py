"""Quick syntax: everyday commands, read with no model. It is exact or it passes.

The details (day, time, person, priority) are taken out first, which lets them come in any order. What
remains must match one of a language's commands from end to end.
"""

from collections.abc import Mapping, Sequence

import regex

from relaine_bot.domain import DATE_FORMAT, PERSON_FORMAT, ActionSpec, Context, Reader, Reading
from relaine_bot.reading.draft import QUICK_RATIONALE
from relaine_bot.reading.fact import Fact, Role
from relaine_bot.reading.facts import Remainder
from relaine_bot.reading.language import Command, Match, has_cue, languages, stems
from relaine_bot.reading.text import HIDDEN, QUOTATION, Text
from relaine_bot.tasks.grammar.accounting import Span
from relaine_bot.tasks.grammar.facts import find_task_details, find_task_numbers
from relaine_bot.tasks.grammar.names import search_tasks, task_named, whole_titles
from relaine_bot.tasks.grammar.settling import TaskDraft
from relaine_bot.tasks.types import CREATE_TASK

READER = Reader(kind="quick")

PARAMETERS = {DATE_FORMAT: "due", PERSON_FORMAT: "assignee", "priority": "priority"}
_QUOTATION_MARK = regex.compile(r'["«»“”]')
_WORD_OR_MARK = regex.compile(rf"\w+|[^\s{HIDDEN}]")
# Outside quotes. More than this is a message for the model to sum up, and slow to search.
_MOST_WORDS = 150


class _Inexact(Exception):
    """The words could mean something else."""


def read_quickly(text: Text, context: Context, actions: Mapping[str, ActionSpec]) -> Reading | None:
    if len(_WORD_OR_MARK.findall(text.masked)) > _MOST_WORDS:
        return None
    # A task's exact title names it, whatever days or negations it holds.
    for start, end in whole_titles(text, context):
        if reading := _read(text.quoting(start, end), context, actions, name=text.plain[start:end]):
            return reading
    return _read(text, context, actions)


def _read(text: Text, context: Context, actions: Mapping[str, ActionSpec], name: str = "") -> Reading | None:
    """Given a `name`, only as a change to the task of that name."""
    is_question = "?" in text.masked and not has_cue("polite_order", text.masked)
    if is_question or not text.is_one_sentence or has_cue("negation", text.masked):
        return None
    details = [fact for fact in find_task_details(text, context) if fact.role is not Role.ASIDE]
    rest = Remainder(text, details)
    words = rest.masked.rstrip(" ?,")
    for language in languages():
        for command, pattern in language.commands:
            if command.action in actions and (match := pattern.fullmatch(words)):
                if name and name != _part(match, rest, "name"):
                    return None
                draft = TaskDraft(actions[command.action], text=text, context=context)
                draft.spent += _own_words(match, rest)
                try:
                    _fill_task(draft, command, match, rest)
                    _fill_title(draft, match, rest, text, details)
                    _fill_details(draft, command, details)
                except _Inexact:
                    return None
                return draft.finish(READER, QUICK_RATIONALE)
    return None


def _part(match: Match, rest: Remainder, name: str) -> str:
    return rest.typed(*match.span(name)) if match.groupdict().get(name) else ""


def _own_words(match: Match, rest: Remainder) -> list[Span]:
    """All that the command matched, but for the title that it was given. A name is looked up."""
    title = range(*match.span("title")) if match.groupdict().get("title") else ()
    return [rest.span(index, index + 1) for index in range(match.end()) if index not in title]


def _fill_task(draft: TaskDraft, command: Command, match: Match, rest: Remainder) -> None:
    parts = match.groupdict()
    if parts.get("number"):
        draft.params["task_id"] = int(parts["number"])
    elif parts.get("name"):
        name = _part(match, rest, "name")
        search = search_tasks(name, draft.context, reopens=command.sets.get("status") == "open")
        # Words that no title has may be a second command, or no task at all.
        is_doubtful = search.choices or parts.get("loosely") is not None
        if not search.is_complete and is_doubtful and parts.get("surely") is None:
            raise _Inexact
        if not stems(name):
            draft.ask_for("task_id")
        elif (number := task_named(draft, "task_id", search)) is not None:
            draft.params["task_id"] = number


def _fill_title(draft: TaskDraft, match: Match, rest: Remainder, text: Text, details: Sequence[Fact]) -> None:
    if not match.groupdict().get("title"):
        return
    start, end = match.span("title")
    if not QUOTATION.fullmatch(match["title"]):
        if draft.action.name != CREATE_TASK.name and details:
            raise _Inexact
        _check_unquoted(match["title"], text, *rest.span(start, end), [it for it in details if not it.stays])
        if not stems(match["title"]) or has_cue("no_title", match["title"]):
            return
    if title := rest.typed(start, end):
        draft.params["title"] = title


def _check_unquoted(title: str, text: Text, start: int, end: int, details: Sequence[Fact]) -> None:
    """Nothing marks where an unquoted title ends, so anything odd at its edges or inside it is a doubt."""
    if title.startswith(('"', ". ")) or _QUOTATION_MARK.search(QUOTATION.sub("", title)):
        raise _Inexact
    if any(start <= task.start < end for task in find_task_numbers(text)) or has_cue("not_a_title", title):
        raise _Inexact
    for fact in details:
        is_inside = start < fact.start < end
        # "Add urgent care visit", "add Friday drinks".
        is_first_word = text.masked[fact.end : start] == " " and text.masked[fact.start : fact.end].isalpha()
        is_cut_from = text.masked[end : fact.start] == " " and has_cue("dangling", title)
        if is_inside or is_first_word or is_cut_from:
            raise _Inexact


def _fill_details(draft: TaskDraft, command: Command, details: Sequence[Fact]) -> None:
    stated = [(PARAMETERS[fact.kind], fact) for fact in details if fact.kind in PARAMETERS]
    names = [name for name, _ in stated]
    if len(set(names)) < len(names) or not set(names).isdisjoint(command.refuses):
        raise _Inexact
    if "due" in command.refuses and len(details) > len(stated):
        raise _Inexact
    for name, fact in stated:
        if (value := draft.value_of(name, fact)) is not None:
            draft.params[name] = value
    draft.params.update(command.sets)
    if command.clears:
        draft.params[command.clears] = None
    if command.needs and command.needs not in draft.params:
        draft.ask_for(command.needs)
    draft.keep_unheld(details)
