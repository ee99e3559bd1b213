"""Tasks: the list, one task's history, and what its assignee is told."""

from relaine_bot.domain.tasks import Task
from relaine_bot.evidence.canonical import JsonObject
from relaine_bot.slack.views.blocks import (
    Block,
    Button,
    Message,
    actions,
    button,
    code,
    context,
    day,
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
from relaine_bot.slack.views.outcome import who

_MARKS = {"open": "⬜", "in_progress": "🔄", "done": "✅", "cancelled": "🚫"}
_TITLE_LENGTH = 200


def task_details(task: Task) -> list[str]:
    return [
        *([task.status.replace("_", " ")] if task.status != "open" else []),
        *([f"{task.priority} priority"] if task.priority != "normal" else []),
        *([f"due {day(task.due)}"] if task.due else []),
    ]


def task_line(task: Task) -> JsonObject:
    return paragraph(
        words(f"{_MARKS.get(task.status, '⬜')} #{task.id} ", "bold"),
        words(task.title, limit=_TITLE_LENGTH),
        *(words(f"  ·  {detail}", "italic") for detail in task_details(task)),
        *([words("  ·  "), user(task.assignee)] if task.assignee else []),
    )


def task_history(task: Task, changes: list[Card]) -> Message:
    blocks = [_in_full(task), section("*Changes, newest first*")]
    for card in changes:
        proposal = card.proposal
        approvers = ", ".join(mention(vote.actor.id) for vote in proposal.approvals[-5:])
        decided = f"approved by {approvers}" if approvers else "allowed by a rule"
        blocks += [
            rich_text(paragraph(words(card.facts.gist, limit=_TITLE_LENGTH))),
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


def _with_done(text: str, task: Task) -> Message:
    offer = [] if task.is_finished else [actions(button("Done", Button.TASK_DONE, task.id))]
    return Message(text, [section(text), _in_full(task), *offer])


def _in_full(task: Task) -> Block:
    return rich_text(
        task_line(task),
        *([quote(words(task.description, keep_lines=True, limit=1500))] if task.description else []),
        *([paragraph(words("Made from "), link(task.source, "this message"))] if task.source else []),
    )
