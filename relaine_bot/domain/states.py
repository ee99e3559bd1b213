"""The life of a proposal. This table is the only source of what may follow what."""

from enum import StrEnum

from relaine_bot.evidence import Link, Step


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


_Table = dict[Status | None, dict[Step, set[Status]]]

_TRANSITIONS: _Table = {
    None: {Step.REQUEST: {Status.RECEIVED}},
    Status.RECEIVED: {
        # A snapshot that a rule decides is never pending, so that no card is offered for it.
        Step.PROPOSE: {Status.PENDING, Status.RECEIVED},
        Step.RULE: {Status.APPROVED, Status.DENIED},
        Step.DECLINE: {Status.NEEDS_INPUT, Status.UNSUPPORTED, Status.FAILED},
        Step.WITHDRAW: {Status.WITHDRAWN},
        Step.RESTORE: {Status.FAILED},
    },
    Status.PENDING: {
        Step.BATCH: {Status.PENDING},
        # By a grant that was given while it waited.
        Step.RULE: {Status.APPROVED},
        Step.REVIEW: {Status.PENDING, Status.APPROVED, Status.REJECTED},
        Step.ANSWER: {Status.SUCCEEDED, Status.REJECTED},
        Step.EXPIRE: {Status.EXPIRED},
        Step.WITHDRAW: {Status.WITHDRAWN},
        Step.SUPERSEDE: {Status.SUPERSEDED},
        Step.RESTORE: {Status.EXPIRED},
    },
    Status.APPROVED: {
        Step.CLAIM: {Status.EXECUTING, Status.STALE, Status.EXPIRED, Status.FAILED},
        Step.EXPIRE: {Status.EXPIRED},
        Step.WITHDRAW: {Status.WITHDRAWN},
        Step.RESTORE: {Status.IN_DOUBT, Status.EXPIRED},
    },
    Status.EXECUTING: {
        Step.EXECUTE: {Status.SUCCEEDED, Status.FAILED, Status.STALE, Status.IN_DOUBT, Status.APPROVED},
        Step.RESTORE: {Status.IN_DOUBT},
    },
    Status.IN_DOUBT: {
        Step.RESOLVE: {Status.SUCCEEDED, Status.FAILED},
        # The same call sent again, to a provider that honours its key.
        Step.CLAIM: {Status.IN_DOUBT},
        # Back to approved only where a receipt shows that it never ran.
        Step.EXECUTE: {Status.SUCCEEDED, Status.FAILED, Status.IN_DOUBT, Status.APPROVED},
        Step.INSPECT: {Status.IN_DOUBT},
        Step.RESTORE: {Status.IN_DOUBT},
    },
}
# What may still be said of a proposal that has ended. None of it changes the state.
_REMARKS: _Table = {
    Status.REJECTED: {Step.EXPLAIN: {Status.REJECTED}},
    Status.SUCCEEDED: {Step.INSPECT: {Status.SUCCEEDED}},
    Status.FAILED: {Step.INSPECT: {Status.FAILED}},
}
_ALLOWED: _Table = _TRANSITIONS | {
    ended: {**_REMARKS.get(ended, {}), Step.ERASE: {ended}}
    for ended in Status
    if ended not in _TRANSITIONS and ended is not Status.QUARANTINED
}

# Quarantine is not in the table: it ends a chain that no longer verifies, whatever its state was.
OPEN = frozenset(status for status in _TRANSITIONS if status is not None)
# These ended through nobody's decision, so their cards offer to propose again.
RENEWABLE = frozenset({Status.STALE, Status.EXPIRED})


def may_follow(before: Status | None, step: Step, after: str) -> bool:
    return after in _ALLOWED.get(before, {}).get(step, ())


def is_sending(link: Link) -> bool:
    """A claim that lets its call be sent, for the first time or again."""
    return link.step is Step.CLAIM and link.status in (Status.EXECUTING, Status.IN_DOUBT)


def after_restore(before: Status, *, is_built_in: bool) -> Status:
    if before is Status.APPROVED:
        # Its effect would be in the very database that was restored, so there is nothing to find out.
        return Status.EXPIRED if is_built_in else Status.IN_DOUBT
    [after] = _TRANSITIONS[before][Step.RESTORE]
    return after
