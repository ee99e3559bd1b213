"""The answers to `help`, `tasks`, `pending`, `audit` and `verify`."""

from relaine_bot.custody.canonical import JsonObject
from relaine_bot.custody.log import Event
from relaine_bot.domain.tasks import Task
from relaine_bot.gate.history import Page
from relaine_bot.gate.verification import Verdict
from relaine_bot.slack.views.blocks import (
    Block,
    Button,
    Message,
    actions,
    button,
    channel_link,
    code,
    context,
    day,
    header,
    mention,
    paragraph,
    rich_text,
    section,
    sections,
    user,
    when,
    words,
)
from relaine_bot.slack.views.card import Card
from relaine_bot.slack.views.notices import notice
from relaine_bot.slack.views.outcome import who

_TITLE_LENGTH = 200
_FAULTS_SHOWN = 10
_TASK_MARKS = {"open": "⬜", "in_progress": "🔄", "done": "✅", "cancelled": "🚫"}

_HELP = """\
*Ask for something.* Relaine posts a card, and nothing happens until a person approves it.
`/relaine add "Renew the certificate"`
`/relaine done #3`
`/relaine rename #3 to "Renew the TLS certificate"`
Or say it in your own words, in English or French, and a model drafts the card.

*Look things up.* Only you see the answer.
`/relaine tasks`  the tasks that you can see
`/relaine pending`  what is waiting for a decision
`/relaine show P-7K3QX9AB`  a proposal and its chain of custody
`/relaine audit`  what happened, for everything or for one id
`/relaine verify`  check the signatures, for everything or for one id"""


def help_message() -> Message:
    return Message("How to use Relaine", [section(_HELP)])


def tasks(page: Page[Task], lookup: str) -> Message:
    if not page.items:
        return notice('There are no tasks that you can see. Try `/relaine add "My first task"`.')
    return Message(
        "Tasks", [header("Tasks"), rich_text(*map(_task, page.items)), *_older(page.older, lookup)]
    )


def _task(task: Task) -> JsonObject:
    details = [
        *([task.status.replace("_", " ")] if task.status != "open" else []),
        *([f"{task.priority} priority"] if task.priority != "normal" else []),
        *([f"due {day(task.due)}"] if task.due else []),
    ]
    return paragraph(
        words(f"{_TASK_MARKS[task.status]} #{task.id} ", "bold"),
        words(task.title, limit=_TITLE_LENGTH),
        *(words(f"  ·  {detail}", "italic") for detail in details),
        *([words("  ·  "), user(task.assignee)] if task.assignee else []),
    )


def pending(page: Page[Card], lookup: str) -> Message:
    if not page.items:
        return notice("Nothing that you can see is waiting for a decision.")
    blocks = [header("Waiting for a decision")]
    for card in page.items:
        proposal, snapshot = card.proposal, card.proposal.snapshot
        subject = snapshot.target or str(snapshot.params.get("title", proposal.id))
        blocks += [
            rich_text(
                paragraph(words(f"{card.facts.heading}: ", "bold"), words(subject, limit=_TITLE_LENGTH))
            ),
            section(
                f"{code(proposal.id)}, asked by {who(proposal.requester)} in {channel_link(proposal.channel)}"
            )
            | {"accessory": card.open_button()},
        ]
    return Message("Waiting for a decision", [*blocks, *_older(page.older, lookup)])


def audit(page: Page[Event], lookup: str) -> Message:
    if not page.items:
        return notice("There are no audit events that you can see.")
    blocks = [header("Audit log, newest first"), *sections(map(_event, page.items))]
    return Message("Audit log", [*blocks, *_older(page.older, lookup)])


def _event(event: Event) -> str:
    kind, _, name = event.actor.partition(":")
    parts = [
        when(event.at),
        *([code(event.proposal_id)] if event.proposal_id else []),
        f"{code(event.kind)} by {mention(name) if kind == 'person' else code(name)}",
        *([f"→ {code(event.status)}"] if event.status else []),
        *([f"({code(event.reason)})"] if event.reason else []),
        *([f"task #{int(event.task_id)}"] if event.task_id else []),
    ]
    return "  ".join(parts)


def verdict(found: Verdict) -> Message:
    checked = (
        f"Audit events: {found.events:,}. Proposals: {found.proposals:,}. Signed links: {found.links:,}."
    )
    if not found.faults:
        return Message("Everything verifies.", [section("🔒 *Everything verifies.*"), context(checked)])
    faults = [paragraph(words(str(fault), limit=400)) for fault in found.faults[:_FAULTS_SHOWN]]
    heading = section(f"🛑 *Verification failed.* Faults found: {len(found.faults):,}.")
    return Message("Verification failed.", [heading, rich_text(*faults), context(checked)])


def _older(before: int | None, lookup: str) -> list[Block]:
    return [actions(button("Older", Button.OLDER, f"{before} {lookup}"))] if before else []
