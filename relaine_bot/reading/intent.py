"""What a request's own words say about which action it wants. The model chooses within that."""

from collections.abc import Mapping

from relaine_bot.domain.params import DATE_FORMAT, PERSON_FORMAT, TASK_FORMAT, ActionSpec
from relaine_bot.domain.tasks import CREATE_TASK, UPDATE_TASK
from relaine_bot.reading.draft import is_task_action
from relaine_bot.reading.fact import Role
from relaine_bot.reading.language import before, has_cue, languages
from relaine_bot.reading.prompt import NO_ACTION
from relaine_bot.reading.remainder import Remainder
from relaine_bot.reading.request import Request
from relaine_bot.reading.task_names import search_tasks, stems, stems_of_name

_TASK_ACTIONS = frozenset({CREATE_TASK.name, UPDATE_TASK.name})
# The probability above which a model is believed with no support from the words.
_SURE = 0.9
_NEW_TASK_QUESTION = 'Do you want a new task? If so, write add "Title".'


def ruled_out(actions: Mapping[str, ActionSpec], request: Request) -> set[str]:
    """What a request plainly is not."""
    if request.is_question:
        return set(_TASK_ACTIONS)
    if not actions.keys() >= _TASK_ACTIONS or not request.is_short or request.is_refusal:
        return set()
    numbers = request.stated(TASK_FORMAT)
    # The negation in "#3 is not urgent" has been read, as a priority.
    no_action = set() if has_cue("negation", Remainder(request.text, request.facts).masked) else {NO_ACTION}
    if request.has_cue("new_task"):
        return no_action if numbers else {*no_action, UPDATE_TASK.name}
    if numbers and any(fact.kind != TASK_FORMAT and fact.role > Role.ASIDE for fact in request.facts):
        return {*no_action, CREATE_TASK.name}
    if any(_opens_with_verb_of(action, request) for action in actions.values() if not is_task_action(action)):
        return {UPDATE_TASK.name} if request.has_cue("work") else set(_TASK_ACTIONS)
    # "Push #8 back" is about that task, where "call Acme about #8" may be a new one.
    if (
        numbers
        and not before("object", request.text.masked, numbers[0].start)
        and not _asks_for_work(request)
    ):
        return {*no_action, CREATE_TASK.name}
    if _changes_a_named_task(request):
        return {*no_action, CREATE_TASK.name}
    if request.has_cue("progress") and "," not in request.text.masked:
        return {CREATE_TASK.name}
    return set()


def objection(action: ActionSpec, request: Request) -> str | None:
    """Why there can be no draft, whatever the model says."""
    if request.is_refusal:
        return "That says what not to do, so nothing was drafted."
    # A question can be how another action is asked for, but it never changes a task.
    if is_task_action(action) and request.is_question:
        return "That reads as a question, so nothing was drafted."
    return None


def doubt(action: ActionSpec, request: Request, certainty: float) -> str | None:
    """Almost any words make a title, so a draft needs a sign in the words, or else a model that is sure."""
    if action.name == CREATE_TASK.name and request.is_denial:
        return _NEW_TASK_QUESTION
    if certainty >= _SURE or action.name == UPDATE_TASK.name:
        return None
    if action.name == CREATE_TASK.name:
        return None if _asks_for_work(request) else _NEW_TASK_QUESTION
    words = stems(request.text.plain)
    if words & stems_of_name(action.name) or len(words & stems(action.description)) > 1:
        return None
    return f"Do you mean {action.name} ({action.description.rstrip('.')})? If so, name it."


def _asks_for_work(request: Request) -> bool:
    masked = request.text.masked
    days = [day for day in request.stated(DATE_FORMAT) if day.role > Role.ASIDE]
    return (
        request.has_cue("new_task")
        or request.has_cue("work")
        or (request.has_cue("errand") and any(day.role is Role.FIRM for day in days))
        or any(
            fact.role is Role.FIRM for fact in (*request.stated(PERSON_FORMAT), *request.stated("priority"))
        )
        or any(before("deadline", masked, day.end - len(day.words)) for day in days)
    )


def _changes_a_named_task(request: Request) -> bool:
    """As "we no longer need the chairs" does, when a task has those words in its title."""
    if request.has_cue("named_task"):
        is_change = any(fact.role > Role.ASIDE for fact in request.facts)
    else:
        is_change = bool(request.stated("status")) and not _asks_for_work(request)
    return is_change and search_tasks(request.task_name, request.context.tasks).is_complete


def _opens_with_verb_of(action: ActionSpec, request: Request) -> bool:
    """As "please refund order 12" does for "Refund an order"."""
    masked = request.text.masked
    start = max(opening.end() for language in languages() if (opening := language.opening.match(masked)))
    verb = stems(masked[start:].partition(" ")[0])
    return bool(verb & stems(action.description.partition(" ")[0]))
