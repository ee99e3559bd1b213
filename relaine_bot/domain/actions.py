"""What the gate needs from anything that can be done."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal, Protocol, runtime_checkable

from relaine_bot.domain.money import Money
from relaine_bot.domain.params import ActionSpec
from relaine_bot.domain.payloads import Runner, Snapshot
from relaine_bot.domain.tasks import Task, TaskBook
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence.canonical import JsonObject


class UnknownTask(InvalidInput):
    """Worded alike for a task that does not exist and one that the person may not see."""

    def __init__(self, task_id: int) -> None:
        super().__init__(f"There is no task #{task_id} that you can see.")


@dataclass(frozen=True)
class Terms:
    """Who runs a call, and what it costs. All of it goes into the snapshot."""

    runner: Runner = "task"
    destination: str | None = None
    agent: str | None = None
    timeout: timedelta | None = None
    cost: Money | None = None
    subject: str | None = None
    undeclared: bool = False


@dataclass(frozen=True)
class Observation:
    """The present values of what an action would change, and the task that holds them."""

    before: JsonObject = field(default_factory=dict)
    task: Task | None = None


@dataclass(frozen=True)
class Outcome:
    """`not_sent` is a proof that nothing happened. Whatever proves nothing is `unknown`."""

    kind: Literal["succeeded", "failed", "not_sent", "unknown"]
    output: object = None
    reason: str | None = None
    task_id: int | None = None


class Action(Protocol):
    @property
    def spec(self) -> ActionSpec: ...

    @property
    def definition(self) -> str:
        """A hash that changes when the same parameters would do something else."""

    def normalise(self, params: JsonObject) -> JsonObject:
        """Apply defaults and coercion, once, before the snapshot. Raises `InvalidParams`."""

    def terms(self, params: JsonObject) -> Terms: ...

    async def observe(self, params: JsonObject, tasks: TaskBook) -> Observation:
        """Called when proposing and again in the claim. Raises `UnknownTask`."""


@runtime_checkable
class Writes(Protocol):
    """An action whose effect is in Relaine's own database."""

    async def write(self, snapshot: Snapshot, tasks: TaskBook) -> Outcome:
        """Called in the transaction that stores the claim and the receipt."""


@runtime_checkable
class Sends(Protocol):
    """An action that Relaine carries out by calling a provider."""

    @property
    def is_idempotent(self) -> bool: ...

    async def send(self, snapshot: Snapshot) -> Outcome:
        """Called once the claim has committed, outside any transaction. Sends at most one request."""
