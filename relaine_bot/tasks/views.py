"""Tasks: the list, one task's history, and what its assignee is told."""

from collections.abc import Mapping
from typing import NamedTuple

from relaine_bot.domain import Proposal
from relaine_bot.domain.erasure import ERASED_NAME
from relaine_bot.evidence import JsonObject
from relaine_bot.gate.lookups.deeds import Deed, effect_of
from relaine_bot.gate.lookups.history import Page
from relaine_bot.slack.views import blocks as ui
from relaine_bot.slack.views import deeds
from relaine_bot.slack.views.blocks import Block, Message, words
from relaine_bot.slack.views.facts import made_from
from relaine_bot.slack.views.lookups import fitted, limits, older
from relaine_bot.slack.views.notices import notice
from relaine_bot.tasks.types import Task
from relaine_bot.wording import _

DONE_BUTTON = "task_done"
SHOWN_ON_HOME = 15

_MARKS = {"open": "⬜", "in_progress": "🔄", "done": "✅", "cancelled": "🚫"}
_TITLE_LENGTH = 200


class Change(NamedTuple):
    proposal: Proposal
    # Its steps, after those of the edits and renewals that led to it.
    story: list[Deed]


def _details(task: Task) -> list[str]:
    return [
        *([_(task.status.replace("_", " "))] if task.status != "open" else []),
        *([_("{priority} priority", priority=_(task.priority))] if task.priority != "normal" else []),
        *([_("due {day}", day=ui.day(task.due))] if task.due else []),
    ]


def _title(task: Task) -> str:
    return _("[erased]") if task.title == ERASED_NAME else task.title


def _line(task: Task) -> JsonObject:
    return ui.paragraph(
        words(f"{_MARKS.get(task.status, '⬜')} #{task.id} ", "bold"),
        words(_title(task), limit=_TITLE_LENGTH),
        *(words(f"  ·  {detail}", "italic") for detail in _details(task)),
        *([words("  ·  "), ui.user(task.assignee)] if task.assignee else []),
    )


def listed(page: Page[Task]) -> Message:
    if not page.items:
        return notice(_("There are no tasks that you can see."))
    blocks = [ui.header(_("Tasks")), ui.rich_text(*map(_line, page.items))]
    return Message(_("Tasks"), [*blocks, *older(page.older, "tasks")])


def on_home(tasks: list[Task], finishing: Mapping[int | None, Proposal]) -> list[Block]:
    """One more than is shown says that there are others. `finishing` would each mark a task done."""
    lines = []
    for task in tasks[:SHOWN_ON_HOME]:
        text = "  ·  ".join([f"#{task.id} {_title(task)}", *_details(task)])
        button = ui.button(_("Done"), DONE_BUTTON, task.id)
        if asked := finishing.get(task.id):
            text += "  ·  " + _("done once it is approved")
            button = ui.button(_("Show"), ui.Button.OPEN, asked.reference)
        lines.append(ui.line(text, button))
    more = [ui.context(_("`/relaine tasks` lists the rest."))] if len(tasks) > SHOWN_ON_HOME else []
    return [
        ui.divider(),
        ui.header(_("Your tasks")),
        *(lines or [ui.section(_("You have no open tasks."))]),
        *more,
    ]


def task_history(task: Task, page: Page[Change], card_of: deeds.CardOf, *, is_everything: bool) -> Message:
    def drawn(changes: list[Change]) -> list[Block]:
        return [block for change in changes for block in _change(change, card_of)]

    shown = fitted(page, drawn, lambda change: change.proposal.latest_move.log_position, f"show #{task.id}")
    rest = ui.context(
        _("Newest change first"),
        _("`/relaine audit #{number}` also lists what did not take effect", number=task.id),
    )
    return Message(
        _("Task #{number}", number=task.id), [_in_full(task), *shown, rest, *limits(is_everything)]
    )


def _change(change: Change, card_of: deeds.CardOf) -> list[Block]:
    proposal, snapshot = change.proposal, change.proposal.snapshot
    values = {name: sides for name, sides in effect_of(snapshot).items() if name != "task_id"}
    at = ui.when(proposal.latest_move.at)
    heading = _("*Changed* on {when}", when=at) if snapshot.target else _("*Created* on {when}", when=at)
    return [
        ui.divider(),
        ui.section(heading),
        ui.prose(_("[erased]"), "italic")
        if proposal.is_erased
        else card_of(proposal).facts.changed(values, whole_in=_("/relaine show {id}", id=proposal.id)),
        *deeds.who_did_what(change.story, card_of),
    ]


def assigned(task: Task) -> Message:
    return _with_done(_("You have been given task #{number}.", number=task.id), task)


def due(task: Task) -> Message:
    return _with_done(_("⏰ Task #{number} is due.", number=task.id), task)


def put_back(task_id: int) -> Message:
    return notice(
        _(
            "🛑 *Custody fault in task #{number}.* Its row was not what its signed receipt says, "
            "and has been put back. Someone can write to Relaine's database.",
            number=task_id,
        )
    )


def _with_done(text: str, task: Task) -> Message:
    offer = [] if task.is_finished else [ui.actions(ui.button(_("Done"), DONE_BUTTON, task.id))]
    return Message(text, [ui.section(text), _in_full(task), *offer])


def _in_full(task: Task) -> Block:
    parts = [_line(task)]
    if task.description:
        parts.append(ui.quote(words(task.description, keep_lines=True, limit=1500)))
    if task.source:
        parts.append(made_from(task.source))
    return ui.rich_text(*parts)
