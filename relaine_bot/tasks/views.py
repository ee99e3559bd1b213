"""Tasks: the list, one task's history, and what its assignee is told."""

from relaine_bot.evidence.canonical import JsonObject
from relaine_bot.gate.lookups.history import Page
from relaine_bot.slack.views.blocks import (
    Block,
    Message,
    actions,
    button,
    code,
    context,
    day,
    divider,
    header,
    line,
    link,
    mention,
    paragraph,
    quote,
    rich_text,
    section,
    user,
    when,
    words,
)
from relaine_bot.slack.views.card import Card
from relaine_bot.slack.views.lookups import older
from relaine_bot.slack.views.notices import notice
from relaine_bot.slack.views.outcome import who
from relaine_bot.tasks.types import Task

DONE_BUTTON = "task_done"
SHOWN_ON_HOME = 15

_MARKS = {"open": "⬜", "in_progress": "🔄", "done": "✅", "cancelled": "🚫"}
_TITLE_LENGTH = 200


def _details(task: Task) -> list[str]:
    return [
        *([task.status.replace("_", " ")] if task.status != "open" else []),
        *([f"{task.priority} priority"] if task.priority != "normal" else []),
        *([f"due {day(task.due)}"] if task.due else []),
    ]


def _line(task: Task) -> JsonObject:
    return paragraph(
        words(f"{_MARKS.get(task.status, '⬜')} #{task.id} ", "bold"),
        words(task.title, limit=_TITLE_LENGTH),
        *(words(f"  ·  {detail}", "italic") for detail in _details(task)),
        *([words("  ·  "), user(task.assignee)] if task.assignee else []),
    )


def listed(page: Page[Task]) -> Message:
    if not page.items:
        return notice("There are no tasks that you can see.")
    return Message(
        "Tasks", [header("Tasks"), rich_text(*map(_line, page.items)), *older(page.older, "tasks")]
    )


def on_home(tasks: list[Task]) -> list[Block]:
    """One more than is shown says that there are others."""
    lines = [
        line(
            "  ·  ".join([f"#{task.id} {task.title}", *_details(task)]), button("Done", DONE_BUTTON, task.id)
        )
        for task in tasks[:SHOWN_ON_HOME]
    ]
    more = [context("`/relaine tasks` lists the rest.")] if len(tasks) > SHOWN_ON_HOME else []
    return [divider(), header("Your tasks"), *(lines or [section("You have no open tasks.")]), *more]


def task_history(task: Task, changes: list[Card]) -> Message:
    blocks = [_in_full(task), section("*Changes, newest first*")]
    for card in changes:
        proposal = card.proposal
        approvers = ", ".join(mention(vote.actor.id) for vote in proposal.approvals[-5:])
        decided = f"approved by {approvers}" if approvers else "allowed by a rule"
        blocks += [
            rich_text(paragraph(words(card.gist, limit=_TITLE_LENGTH))),
            context(
                when(proposal.latest_move.at),
                f"asked by {who(proposal.requester)}",
                decided,
                code(proposal.id),
            ),
        ]
    return Message(f"Task #{task.id}", [*blocks, context(f"`/relaine audit #{task.id}` lists every step.")])


def assigned(task: Task) -> Message:
    return _with_done(f"You have been given task #{task.id}.", task)


def due(task: Task) -> Message:
    return _with_done(f"⏰ Task #{task.id} is due.", task)


def put_back(task_id: int) -> Message:
    return notice(
        f"🛑 *Custody fault in task #{task_id}.* Its row was not what its signed receipt says, and has been "
        "put back. Someone can write to Relaine's database."
    )


def _with_done(text: str, task: Task) -> Message:
    offer = [] if task.is_finished else [actions(button("Done", DONE_BUTTON, task.id))]
    return Message(text, [section(text), _in_full(task), *offer])


def _in_full(task: Task) -> Block:
    return rich_text(
        _line(task),
        *([quote(words(task.description, keep_lines=True, limit=1500))] if task.description else []),
        *([paragraph(words("Made from "), link(task.source, "this message"))] if task.source else []),
    )
