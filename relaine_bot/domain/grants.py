"""A grant is an approval that also covers like calls, for a time and a count.

Its record is the `grant` in its giver's signed vote. That holds no value: a call is like the one that was
voted on, whose snapshot has them. Each use is a `rule` link whose actor is the grant.
"""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import Self

from pydantic import StrictInt, ValidationError, field_validator

from relaine_bot.domain.clock import is_ahead
from relaine_bot.domain.hidden import markers
from relaine_bot.domain.ids import grant_id_of
from relaine_bot.domain.payloads import Snapshot
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.states import Status
from relaine_bot.evidence import JsonObject, Link, Record, Step, timestamp
from relaine_bot.evidence.exact import is_same

# The kinds of the two events that have no link. Both name the proposal that was voted on.
GIVEN, ENDED = "grant", "grant_end"
# In a `propose` link: no grant may approve this call once it waits.
OWN_VOTE = "own_vote"


class End(StrEnum):
    """The reason of an `ENDED` event. A restore gives its own. To be used up is no event."""

    REVOKED = "revoked"
    EXPIRED = "expired"
    RULE_CHANGED = "rule_changed"
    GIVER_UNFIT = "giver_unfit"
    # With its first call went the values that it compares other calls with.
    ERASED = "erased"


class Bounds(Record):
    calls: StrictInt
    until: str
    same: tuple[str, ...]

    @field_validator("until")
    @classmethod
    def _can_be_compared_as_text(cls, until: str) -> str:
        if not until.endswith("Z") or timestamp(datetime.fromisoformat(until)) != until:
            raise ValueError("not a timestamp")
        return until


@dataclass(frozen=True)
class Grant:
    origin: Proposal
    vote: Link
    bounds: Bounds

    @classmethod
    def of(cls, origin: Proposal) -> Self | None:
        """None unless its deciding vote gave one."""
        for vote in origin.votes:
            if vote.status == Status.APPROVED and "grant" in vote.statement:
                try:
                    return cls(origin, vote, Bounds.model_validate(vote.statement["grant"]))
                except ValidationError:
                    return None
        return None

    @property
    def id(self) -> str:
        return grant_id_of(self.origin.id)

    @property
    def giver(self) -> str:
        return self.vote.actor.id

    @property
    def rule(self) -> str:
        """Its hash."""
        return str(self.vote.statement.get("rule"))

    @cached_property
    def values(self) -> JsonObject:
        return {name: self.origin.snapshot.params.get(name) for name in self.bounds.same}

    def is_in_time(self, at: str) -> bool:
        is_put_back = is_ahead(datetime.fromisoformat(self.vote.at), datetime.fromisoformat(at))
        return at < self.bounds.until and not is_put_back

    def covers(self, call: Snapshot, *, by_values: bool = True) -> bool:
        """All but its rule, time and count."""
        same = self.bounds.same if by_values else ()
        is_barred = self.giver in call.askers and not self.vote.statement.get("self_approval")
        return are_alike(self.origin.snapshot, call, same) and not is_barred

    def naming(self, use: int) -> JsonObject:
        """What the link of its nth use says of it."""
        return {"grant": self.id, "giver": self.giver, "until": self.bounds.until, "use": use}

    def admits(self, use: Link, call: Proposal) -> bool:
        """All that can be told without the other uses, and without knowing whether it had been ended."""
        said, number = use.statement, use.statement.get("use")
        return (
            isinstance(number, int)
            and 1 <= number <= self.bounds.calls
            and (self.naming(number) | {"rule": self.rule}).items() <= said.items()
            and use.actor.id == self.id
            and use.log_position > self.vote.log_position
            and self.is_in_time(use.at)
            and self.covers(call.snapshot, by_values=not (call.is_erased or self.origin.is_erased))
            and not needs_own_vote(call)
        )


def needs_own_vote(call: Proposal) -> bool:
    return bool(call.links_of(Step.PROPOSE)[0].statement.get(OWN_VOTE))


def is_grantable(call: Snapshot, same: tuple[str, ...]) -> bool:
    """A value that is absent or hidden is equal to no other, so a misspelt name cannot widen a grant."""
    are_shown = all(name in call.params and not any(markers(call.params[name], (name,))) for name in same)
    return call.requester.kind == "agent" and not call.needs_person and are_shown


def are_alike(one: Snapshot, other: Snapshot, same: tuple[str, ...]) -> bool:
    """Values must be spelt alike too, since a tool may tell `1` from `1.0` and from `true`."""
    fixed = ("requester", "action", "definition", "channel")
    return (
        is_grantable(one, same)
        and is_grantable(other, same)
        and all(getattr(one, name) == getattr(other, name) for name in fixed)
        and all(is_same(one.params[name], other.params[name]) for name in same)
    )
