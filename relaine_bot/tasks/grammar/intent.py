"""What a request's own words say about which action it wants. The model chooses within that."""

from collections.abc import Mapping

from relaine_bot.domain import DATE_FORMAT, PERSON_FORMAT, TASK_FORMAT, ActionSpec
from relaine_bot.reading.fact import Role
from relaine_bot.reading.facts import Remainder
from relaine_bot.reading.language import before, has_cue, languages, stems
from relaine_bot.reading.prompt import NO_ACTION
from relaine_bot.reading.request import Request
from relaine_bot.tasks.grammar.names import search_request, task_name
from relaine_bot.tasks.types import CREATE_TASK, TASK_ACTION_NAMES, UPDATE_TASK


def ruled_out(actions: Mapping[str, ActionSpec], request: Request) -> set[str]:
    """What a request plainly is not."""
    if is_question(request):
        return set(TASK_ACTION_NAMES)
    if not actions.keys() >= set(TASK_ACTION_NAMES) or not request.is_short or request.is_refusal:
        return set()
    numbers = request.stated(TASK_FORMAT)
    # The negation in "#3 is not urgent" has been read, as a priority.
    no_action = set() if has_cue("negation", Remainder(request.text, request.facts).masked) else {NO_ACTION}
    if request.has_cue("reminds") and not is_denial(request):
        no_action = {NO_ACTION}
    if request.has_cue("new_task") or request.has_cue("reminds"):
        return no_action if numbers else {*no_action, UPDATE_TASK.name}
    if numbers and any(fact.kind != TASK_FORMAT and fact.role > Role.ASIDE for fact in request.facts):
        return {*no_action, CREATE_TASK.name}
    others = [action for action in actions.values() if action.name not in TASK_ACTION_NAMES]
    if any(_opens_with_verb_of(action, request) for action in others):
        return {UPDATE_TASK.name} if request.has_cue("work") else set(TASK_ACTION_NAMES)
    # "Push #8 back" is about that task, where "call Acme about #8" may be a new one.
    is_subject = numbers and not before("object", request.text.masked, numbers[0].start)
    if (is_subject and not asks_for_work(request)) or changes_a_named_task(request):
        return {*no_action, CREATE_TASK.name}
    if request.has_cue("progress") and "," not in request.text.masked:
        return {CREATE_TASK.name}
    return set()


def is_question(request: Request) -> bool:
    """Whether it asks for an answer. "Could you close #3?" and "When you can, close #3" do not."""
    if not request.text.is_one_sentence or request.has_cue("new_task") or request.has_cue("reminds"):
        return False
    if request.text.masked.endswith("?"):
        return request.has_cue("question") or not request.has_cue("polite")
    return request.has_cue("question") and "," not in request.text.masked


def is_denial(request: Request) -> bool:
    """Whether it says only that something need not be done, or speaks of a reminder that exists."""
    if request.has_cue("old_reminder"):
        return True
    is_one_clause = request.text.is_one_sentence and "," not in request.text.masked
    return is_one_clause and request.has_cue("denial") and not request.has_cue("new_task")


def asks_for_work(request: Request) -> bool:
    masked = request.text.masked
    days = [day for day in request.stated(DATE_FORMAT) if day.role > Role.ASIDE]
    deadlines = [day for day in days if not has_cue("lasting", masked[day.start : day.end])]
    # "For me" is said of anything.
    people = [it for it in request.stated(PERSON_FORMAT) if not has_cue("for_me", masked[it.start : it.end])]
    return (
        request.has_cue("new_task")
        or request.has_cue("reminds")
        or request.has_cue("work")
        or (may_ask_for_work(request) and bool(days))
        or (request.has_cue("errand") and any(day.role is Role.FIRM for day in days))
        or any(fact.role is Role.FIRM for fact in (*people, *request.stated("priority")))
        or any(before("deadline", masked, day.end - len(day.words)) for day in deadlines)
    )


def may_ask_for_work(request: Request) -> bool:
    """Whether it reads as a piece of work, in words that are also said to a voice assistant."""
    return request.has_cue("chore")


def changes_a_named_task(request: Request) -> bool:
    """As "we no longer need the chairs" does, when a task has those words in its title."""
    if request.has_cue("named_task"):
        is_change = any(fact.role > Role.ASIDE for fact in request.facts)
    else:
        is_change = bool(request.stated("status")) and not asks_for_work(request)
    return is_change and search_request(task_name(request), request).is_complete


def _opens_with_verb_of(action: ActionSpec, request: Request) -> bool:
    """As "please refund order 12" does for "Refund an order"."""
    masked = request.text.masked
    start = max(opening.end() for language in languages() if (opening := language.opening.match(masked)))
    verb = stems(masked[start:].partition(" ")[0])
    return bool(verb & stems(action.description.partition(" ")[0]))
