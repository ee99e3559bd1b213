"""Who is told of a task: its assignee when given it, and someone on the morning of its due day."""

from datetime import UTC, date, datetime, time, timedelta
from enum import StrEnum

from relaine_bot.domain import Directory, Snapshot, is_person_id
from relaine_bot.evidence import timestamp
from relaine_bot.ledger import Ledger, Transaction
from relaine_bot.store.outbox import Letter
from relaine_bot.store.timers import Timer
from relaine_bot.tasks.rows import TaskRows
from relaine_bot.tasks.types import Task

DUE_TIMER = "task_due"

_MORNING = time(9)
# No time zone is further ahead. The timer looks up the person's own when it first fires.
_EARLIEST_ZONE = timedelta(hours=14)


class TaskTopic(StrEnum):
    ASSIGNED = "assigned"
    DUE = "due"
    FAULT = "task_fault"


async def follow_up(tx: Transaction, change: Snapshot, task: Task) -> None:
    changed = {name for name, value in change.params.items() if value != change.before.get(name)}
    if task.assignee and "assignee" in changed:
        await tx.send(Letter(str(task.id), TaskTopic.ASSIGNED, task.assignee))
    timer = Timer(str(task.id), DUE_TIMER)
    is_reopened = change.before.get("status") in ("done", "cancelled")
    if task.is_finished or not task.due:
        await tx.timers.take(timer)
    elif changed & {"due", "assignee"} or is_reopened:
        earliest = datetime.combine(date.fromisoformat(task.due), _MORNING, UTC)
        await tx.timers.set(timer, timestamp(max(earliest, tx.now) - _EARLIEST_ZONE), tx.at)


async def remind_if_due(ledger: Ledger, directory: Directory, timer: Timer) -> None:
    async with ledger.read() as tables:
        task = await TaskRows(tables.connection).get(int(timer.about))
        person = (task.assignee or task.requester) if task else ""
        if agent := None if is_person_id(person) else await tables.agents.named(person):
            person = agent.owner or ""
    morning = None
    if task and task.due and is_person_id(person):
        zone = (await directory.person(person)).zone
        morning = datetime.combine(date.fromisoformat(task.due), _MORNING, zone)

    async def remind(tx: Transaction) -> None:
        # If the task has just changed, its timer is looked at afresh.
        is_same = await TaskRows(tx.connection).get(int(timer.about)) == task
        if not (is_same and await tx.timers.take_if_due(timer, tx.at) and morning):
            return
        if tx.now < morning:
            await tx.timers.set(timer, timestamp(morning), tx.at)
        else:
            await tx.send(Letter(timer.about, TaskTopic.DUE, person))

    await ledger.write(remind)
