"""What code alone makes of a request that no reader could. It only fills a form, which a person checks."""

from collections.abc import Mapping

from relaine_bot.domain import TASK_FORMAT, ActionSpec
from relaine_bot.domain.limits import DESCRIPTION_MAX_LENGTH
from relaine_bot.reading.draft import Draft
from relaine_bot.reading.fact import Role
from relaine_bot.reading.request import Request
from relaine_bot.tasks.grammar.accounting import unaccounted
from relaine_bot.tasks.grammar.facts import UNHELD
from relaine_bot.tasks.grammar.intent import changes_a_named_task
from relaine_bot.tasks.grammar.names import search_request, task_name
from relaine_bot.tasks.grammar.quick import PARAMETERS
from relaine_bot.tasks.grammar.settling import TaskDraft
from relaine_bot.tasks.grammar.titles import asking_words, own_title, title_wordings
from relaine_bot.tasks.types import CREATE_TASK, UPDATE_TASK

_OF_A_CHANGE = PARAMETERS | {TASK_FORMAT: "task_id", "status": "status"}


def sketch(request: Request, actions: Mapping[str, ActionSpec]) -> Draft:
    is_numbered = bool(request.stated(TASK_FORMAT))
    is_named = request.has_cue("named_task") or request.has_cue("says_done") or changes_a_named_task(request)
    is_change = (is_numbered or is_named) and not request.has_cue("new_task")
    action = actions[UPDATE_TASK.name if is_change else CREATE_TASK.name]
    draft = TaskDraft(action, text=request.text, context=request.context)
    for kind, name in (_OF_A_CHANGE if is_change else PARAMETERS).items():
        stated = [fact for fact in request.stated(kind) if fact.role]
        # A long message names people and days in passing.
        firm = [fact for fact in stated if fact.role is Role.FIRM]
        facts = stated if request.is_short and not firm else firm
        # Of two days or two people, neither is chosen.
        if len({fact.value for fact in facts}) == 1 and (value := draft.value_of(name, facts[0])) is not None:
            draft.params[name] = value
    if not is_change:
        draft.params |= _words(draft, request)
    elif not is_numbered:
        search = search_request(task_name(request), request)
        if search.is_complete and len(search.choices) == 1:
            draft.params["task_id"] = search.choices[0]
    draft.keep_unheld([fact for fact in request.facts if fact.kind in UNHELD and fact.role])
    return draft


def _words(draft: TaskDraft, request: Request) -> dict[str, str]:
    """Nothing is dropped: a title is cut from a short request only where the details are all the rest."""
    text = request.text.plain
    if request.is_short:
        unheld = [(fact.start, fact.end) for fact in request.facts if fact.kind in UNHELD and fact.role]
        spent = [*draft.spent, *unheld, *asking_words(request, is_new=True)]
        whole = (title for title in title_wordings(request) if not unaccounted(request.text, spent, [title]))
        return {"title": next(whole, text)}
    title = own_title(request)
    return {"description": text[:DESCRIPTION_MAX_LENGTH]} | ({"title": title} if title else {})
