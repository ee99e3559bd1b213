"""A link is the signed record of one hand-off. An envelope is a payload with the links that led to it.

Links hold ids, hashes and fixed wording. People's words live only in payloads.
"""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Literal

from relaine_bot.evidence.canonical import JsonObject, Label, Record
from relaine_bot.evidence.keys import Role


class Step(StrEnum):
    REQUEST = "request"
    PROPOSE = "propose"
    DECLINE = "decline"
    BATCH = "batch"
    REVIEW = "review"
    EXPLAIN = "explain"
    ANSWER = "answer"
    RULE = "rule"
    CLAIM = "claim"
    EXECUTE = "execute"
    INSPECT = "inspect"
    EXPIRE = "expire"
    WITHDRAW = "withdraw"
    SUPERSEDE = "supersede"
    RESOLVE = "resolve"
    RESTORE = "restore"
    QUARANTINE = "quarantine"
    ERASE = "erase"

    @property
    def role(self) -> Role:
        return _SIGNED_BY[self]

    def hash_payload(self, payload: bytes) -> str:
        """The hash of a snapshot, or of a batch, is its fingerprint."""
        return _HASHED_AS.get(self, Label.PAYLOAD).digest(payload)


_HASHED_AS = {Step.PROPOSE: Label.SNAPSHOT, Step.BATCH: Label.BATCH}
_ASKING = (Step.REQUEST, Step.PROPOSE, Step.DECLINE, Step.BATCH)
_MAY_SIGN = {
    Role.INTAKE: (*_ASKING, Step.INSPECT, Step.WITHDRAW, Step.SUPERSEDE),
    Role.REVIEW: (Step.REVIEW, Step.EXPLAIN, Step.ANSWER, Step.RESOLVE),
    Role.POLICY: (Step.RULE, Step.EXPIRE, Step.RESTORE),
    Role.EXECUTION: (Step.CLAIM, Step.EXECUTE),
    Role.AUDIT: (Step.QUARANTINE, Step.ERASE),
}
_SIGNED_BY = {step: role for role, steps in _MAY_SIGN.items() for step in steps}


class Actor(Record):
    kind: Literal["person", "agent", "model", "quick", "form", "rule", "system"]
    id: str
    team: str | None = None
    digest: str | None = None

    def __str__(self) -> str:
        return f"{self.kind}:{self.id}"


RELAINE = Actor(kind="system", id="relaine")
OPERATOR = Actor(kind="system", id="operator")


class Link(Record):
    """The signed part of a hand-off. Positions count from 1."""

    proposal_id: str
    position: int
    log_position: int
    step: Step
    actor: Actor
    at: str
    input_hash: str | None = None
    output_hash: str
    status: str
    statement: JsonObject
    previous: str | None = None
    key_id: str


@dataclass(frozen=True)
class Move:
    """What a step's own code returns: who did what, the state that results, and the new payload."""

    step: Step
    actor: Actor
    status: str
    payload: Record
    statement: JsonObject = field(default_factory=dict)


@dataclass(frozen=True)
class Sealed:
    """A hand-off as stored or sent: bytes that nobody has checked yet."""

    body: bytes
    signature: str
    payload: bytes | None

    @property
    def hash(self) -> str:
        return Label.LINK.digest(self.body)


@dataclass(frozen=True)
class HandOff:
    """A link, either verified or just signed, with the very bytes that it was read from."""

    link: Link
    hash: str
    sealed: Sealed

    @property
    def payload(self) -> bytes:
        return self.sealed.payload or b""


@dataclass(frozen=True)
class Envelope:
    proposal_id: str
    hand_offs: tuple[HandOff, ...] = ()
    # The link that removed the payloads before it. It is verified ahead of its turn, to excuse their absence.
    erasure: HandOff | None = None

    @property
    def last(self) -> HandOff | None:
        return self.hand_offs[-1] if self.hand_offs else None

    def plus(self, hand_off: HandOff) -> "Envelope":
        return Envelope(self.proposal_id, (*self.hand_offs, hand_off), self.erasure)

    def before(self, position: int) -> "Envelope":
        return Envelope(self.proposal_id, self.hand_offs[: position - 1], self.erasure)

    def has_erased(self, link: Link) -> bool:
        return self.erasure is not None and link.position < self.erasure.link.position

    def erased_by(self, erasure: HandOff) -> "Envelope":
        """As it is stored once that link has been added."""
        bare = (HandOff(it.link, it.hash, replace(it.sealed, payload=None)) for it in self.hand_offs)
        return Envelope(self.proposal_id, (*bare, erasure), erasure)
