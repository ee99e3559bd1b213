"""The life of a proposal. This table is the only source of what may follow what."""

from enum import StrEnum

from relaine_bot.custody.links import Step


class Status(StrEnum):
    RECEIVED = "received"
    PENDING = "pending"
    APPROVED = "approved"
    EXECUTING = "executing"
    IN_DOUBT = "in_doubt"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    REJECTED = "rejected"
    DENIED = "denied"
    EXPIRED = "expired"
    STALE = "stale"
    WITHDRAWN = "withdrawn"
    SUPERSEDED = "superseded"
    NEEDS_INPUT = "needs_input"
    UNSUPPORTED = "unsupported"
    QUARANTINED = "quarantined"


_TRANSITIONS: dict[Status | None, dict[Step, set[Status]]] = {
    None: {Step.REQUEST: {Status.RECEIVED}},
    Status.RECEIVED: {
        # A snapshot that a rule decides is never pending, so that no card is offered for it.
        Step.PROPOSE: {Status.PENDING, Status.RECEIVED},
        Step.RULE: {Status.APPROVED, Status.DENIED},
        Step.DECLINE: {Status.NEEDS_INPUT, Status.UNSUPPORTED, Status.FAILED},
    },
    Status.PENDING: {
        Step.REVIEW: {Status.PENDING, Status.APPROVED, Status.REJECTED},
        Step.EXPIRE: {Status.EXPIRED},
        Step.WITHDRAW: {Status.WITHDRAWN},
        Step.SUPERSEDE: {Status.SUPERSEDED},
    },
    Status.APPROVED: {
        Step.CLAIM: {Status.EXECUTING, Status.STALE, Status.EXPIRED, Status.FAILED},
        Step.EXPIRE: {Status.EXPIRED},
        Step.WITHDRAW: {Status.WITHDRAWN},
    },
    Status.EXECUTING: {
        Step.EXECUTE: {Status.SUCCEEDED, Status.FAILED, Status.STALE, Status.IN_DOUBT, Status.APPROVED},
    },
    Status.IN_DOUBT: {
        Step.RESOLVE: {Status.SUCCEEDED, Status.FAILED},
        Step.EXECUTE: {Status.SUCCEEDED, Status.FAILED},
    },
}

# Quarantine is not in the table: it ends a chain that no longer verifies, whatever its state was.
OPEN = frozenset(status for status in _TRANSITIONS if status is not None)
# These ended through nobody's decision, so their cards offer to propose again.
RENEWABLE = frozenset({Status.STALE, Status.EXPIRED})


def may_follow(before: Status | None, step: Step, after: str) -> bool:
    return after in _TRANSITIONS.get(before, {}).get(step, ())
