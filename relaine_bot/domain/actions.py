"""What the gate needs from anything that can be done."""

from dataclasses import dataclass, field
from typing import Protocol

from relaine_bot.custody.canonical import JsonObject
from relaine_bot.domain.params import ActionSpec
from relaine_bot.domain.payloads import Snapshot
from relaine_bot.domain.tasks import Task, TaskBook
from relaine_bot.errors import InvalidInput


class UnknownTask(InvalidInput):
    """Worded alike for a task that does not exist and one that the person may not see."""

    def __init__(self, task_id: int) -> None:
        super().__init__(f"There is no task #{task_id} that you can see.")


@dataclass(frozen=True)
class Observation:
    """The present values of what an action would change, and the task that holds them."""

    before: JsonObject = field(default_factory=dict)
    task: Task | None = None


@dataclass(frozen=True)
class Effect:
    output: JsonObject
    task_id: int | None = None


class Action(Protocol):
    @property
    def spec(self) -> ActionSpec: ...

    @property
    def definition(self) -> str:
        """A hash that changes when the same parameters would do something else."""

    def normalise(self, params: JsonObject) -> JsonObject:
        """Apply defaults and coercion, once, before the snapshot. Raises `InvalidParams`."""

    async def observe(self, params: JsonObject, tasks: TaskBook) -> Observation:
        """Called when proposing and again in the claim. Raises `UnknownTask`."""

    async def run(self, snapshot: Snapshot, tasks: TaskBook) -> Effect:
        """Called in the transaction that stores the receipt."""
