"""What the gate needs from anything that can be done: parameters, a preview, a way to run and to be shown."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal, Protocol

from relaine_bot.domain import ActionSpec, Audience, Money, Proposal, Runner, Snapshot, Viewer, shorten
from relaine_bot.domain.hidden import blanked
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import JsonObject
from relaine_bot.store.connection import Connection


class UnknownTarget(InvalidInput):
    """Worded alike for a thing that does not exist and one that the person may not see."""

    def __init__(self, label: str) -> None:
        super().__init__(f"There is no {label} that you can see.")


class PreviewFailed(InvalidInput):
    """The target could not be read, so there is nothing to approve. It holds no secret."""


@dataclass(frozen=True)
class Terms:
    """What a call costs, and where it goes. All of it is frozen in the snapshot."""

    destination: str | None = None
    agent: str | None = None
    timeout: timedelta | None = None
    cost: Money | None = None
    subject: str | None = None
    undeclared: bool = False


@dataclass(frozen=True)
class Target:
    """The stored thing that a call would change."""

    kind: str
    number: int
    name: str
    audience: Audience

    @property
    def label(self) -> str:
        return f"{self.kind} #{self.number}"


@dataclass(frozen=True)
class Preview:
    """The present values of what a call would change."""

    before: JsonObject = field(default_factory=dict)
    target: Target | None = None


@dataclass(frozen=True)
class Outcome:
    """`not_sent` is a proof that nothing happened. Whatever proves nothing is `unknown`.

    `stale` says that nothing was done since the preview had moved. Its output is the preview as it now is.
    """

    kind: Literal["succeeded", "failed", "not_sent", "stale", "unknown"]
    output: object = None
    reason: str | None = None
    # Of the thing that a built-in action made or changed.
    number: int | None = None


class Book(Protocol):
    """One moment of Relaine's database, for an action that keeps rows there."""

    connection: Connection

    async def proposal(self, proposal_id: str) -> Proposal:
        """Raises `BrokenLink` unless it verifies."""


class Action(ABC):
    spec: ActionSpec
    runner: Runner = "agent"
    # Whether a call in doubt may be sent again.
    is_idempotent = False
    # How many of its calls one process sends at a time. The others wait, unclaimed.
    at_once = 32

    @property
    @abstractmethod
    def definition(self) -> str:
        """A hash that changes when the same parameters would do something else."""

    @abstractmethod
    async def normalise(self, params: JsonObject) -> JsonObject:
        """Apply defaults and coercion, once, before the snapshot. Raises `InvalidParams`."""

    def terms(self, params: JsonObject) -> Terms:
        return Terms()

    def check_secrets(self) -> None:  # noqa: B027
        """Raises `SettingsError` where the environment lacks what a call would need."""

    def outgoing(self, params: JsonObject) -> str:
        """The request, statement or command line that `send` would make, with `${NAME}` for each secret."""
        return ""

    async def check(self) -> None:  # noqa: B027
        """For `relaine doctor`: try what can be tried with no effect. Raises `SettingsError`."""

    async def preview(self, params: JsonObject) -> JsonObject:
        """What its target holds at present, by label. It changes nothing. Raises `PreviewFailed`."""
        return {}

    async def stored(self, params: JsonObject, book: Book) -> Preview:
        """A built-in action's preview, which is read again in the claim. Raises `UnknownTarget`."""
        return Preview()

    async def send(self, snapshot: Snapshot) -> Outcome:
        """For an effect elsewhere. Called once for each claim, after that has committed."""
        raise NotImplementedError

    def keeps_receipt_of(self, snapshot: Snapshot) -> bool:
        """Whether its target records what came of this call, where `look_up` can read it."""
        return False

    def for_attempt(self, number: int) -> "Action":
        """Itself, as the claim of this number sends it. Only what keeps receipts needs to know."""
        return self

    async def look_up(self, snapshot: Snapshot) -> Outcome:
        """`not_sent` where there is no receipt, once this attempt and all before it can make none."""
        raise NotImplementedError

    async def write(self, snapshot: Snapshot, book: Book) -> Outcome:
        """For a built-in action, in the claim's transaction. Its rows are derived from this receipt."""
        raise NotImplementedError

    async def targets(self, viewer: Viewer, book: Book, *, limit: int, only_finished: bool) -> dict[int, str]:
        """The names of the newest things that it could change for this viewer, by number."""
        return {}

    def gist(self, snapshot: Snapshot) -> str:
        """One line of plain text, for a list. Nothing can be approved from it."""
        params = blanked(snapshot.params, snapshot.hidden)
        values = (
            f"{name} {shorten(json.dumps(params[name], ensure_ascii=False), 40)}"
            for name in self.spec.in_order(snapshot.params)[:4]
        )
        return f"{snapshot.action} {', '.join(values)}".rstrip()
