"""Finding a task from words of its title. This is done in code, so no stored title reaches the model."""

from collections.abc import Sequence
from dataclasses import dataclass

from relaine_bot.domain import Context, Setback
from relaine_bot.reading.draft import Draft
from relaine_bot.reading.language import find_cues, stems
from relaine_bot.reading.request import Request
from relaine_bot.reading.text import Text, fold

_MOST_CHOICES = 5
_MOST_TITLES = 2


@dataclass(frozen=True)
class TaskSearch:
    # The tasks that fit best. Those with the fewest other words come first, then the newest.
    choices: tuple[int, ...] = ()
    # Whether their titles hold every word of the name.
    is_complete: bool = False


def search_tasks(name: str, context: Context, *, reopens: bool = False) -> TaskSearch:
    """Of tasks that fit alike, a closed one is meant only by a request that reopens."""
    wanted, tasks = stems(name), context.tasks
    shared = {number: len(wanted & stems(title)) for number, title in tasks.items()}
    most = max(shared.values(), default=0)
    if not most:
        return TaskSearch()
    best = [number for number, count in shared.items() if count == most]
    best.sort(key=lambda number: (len(stems(tasks[number])), -number))
    likely = [number for number in best if (number in context.closed) == reopens] or best
    exact = [number for number in best if fold(tasks[number]) == fold(name)]
    choices = [number for number in exact if number in likely] or [*likely, *exact]
    return TaskSearch(tuple(choices[:_MOST_CHOICES]), is_complete=most == len(wanted))


def whole_titles(text: Text, context: Context) -> list[tuple[int, int]]:
    """Where the request spells out a task's title, the longest first."""
    folded = fold(text.plain)
    titles = {fold(title) for title in context.tasks.values()}
    spans = [(start, start + len(title)) for title in titles if (start := folded.rfind(title)) >= 0]
    return sorted(spans, key=lambda span: (span[0] - span[1], span))[:_MOST_TITLES]


def task_named(draft: Draft, name: str, search: TaskSearch) -> int | None:
    if search.is_complete and len(search.choices) == 1:
        return search.choices[0]
    if search.choices:
        offer(draft, name, search.choices)
    else:
        question = "No task that you can see has that name. Give its number, as in #3."
        draft.ask(name, Setback.UNKNOWN_TASK, question)
    return None


def offer(draft: Draft, name: str, choices: Sequence[int]) -> None:
    draft.task_choices = tuple(choices)
    numbers = " or ".join(f"#{number}" for number in choices)
    draft.ask(name, Setback.AMBIGUOUS, f"Do you mean task {numbers}? Ask again with one number.")


def search_request(name: str, request: Request) -> TaskSearch:
    reopens = any(fact.value == "open" for fact in request.stated("status"))
    return search_tasks(name, request.context, reopens=reopens)


def task_name(request: Request) -> str:
    """The words of "the certificate task", or else all those that do not say what to change."""
    named = next(find_cues("named_task", request.text.masked), None)
    return unused(named["name"] if named else request.text.plain, request)


def unused(words: str, request: Request) -> str:
    """Those of `words` that are in the request and in none of its facts."""
    usable = stems(request.text.plain).difference(*(stems(fact.words) for fact in request.facts))
    return " ".join(word for word in words.split() if stems(word) <= usable)
