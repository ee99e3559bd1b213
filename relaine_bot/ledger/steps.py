"""A step is a pure function from a verified proposal, the time and the rulebook, to what should be recorded.

It refuses by raising. It can read nothing, sign nothing and write nothing.
"""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from types import MappingProxyType
from typing import Generic, NamedTuple, TypeVar

from relaine_bot.domain import Proposal, Status
from relaine_bot.domain.payloads import Ending
from relaine_bot.evidence import Actor, Move, Step
from relaine_bot.ledger.transaction import EventKind, Transaction
from relaine_bot.policy.rulebook import Rulebook
from relaine_bot.store.outbox import Letter

Facts = TypeVar("Facts")


class Moment(NamedTuple):
    now: datetime
    rulebook: Rulebook
    installation: str
    # By a grant's id: whether it has yet to be ended.
    has_grant: Callable[[str], bool] = lambda _: False
    # The log's, which say whose passkeys are enrolled, and which agents' keys are in force.
    settings: Mapping[str, str | None] = MappingProxyType({})


class Note(NamedTuple):
    """An audit event about the proposal that changes nothing."""

    kind: EventKind
    actor: Actor
    reason: str | None = None


class Alarm(NamedTuple):
    """A timer for the proposal, beyond those that follow from its state."""

    kind: str
    due: datetime


class Deposit(NamedTuple):
    """The proposal's hidden values, encrypted. They are kept until it ends."""

    sealed: str


Entries = Iterator[Move | Note | Letter | Alarm | Deposit]
PureStep = Callable[[Proposal, Moment], Entries]


@dataclass(frozen=True)
class WithFacts(Generic[Facts]):
    """A step that rests on rows which another click could change, so they are read under the same lock."""

    look: Callable[[Transaction, Proposal, Moment], Awaitable[Facts]]
    step: Callable[[Facts, Proposal, Moment], Entries]
    only_if: Callable[[Proposal], bool] = lambda _: True


def ending(step: Step, actor: Actor, status: Status, reason: str, **statement: str) -> Move:
    """A move that has nothing to hand on but its reason."""
    return Move(step, actor, status, Ending(reason=reason), {"reason": reason, **statement})
