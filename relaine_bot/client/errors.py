"""Why a call gave no result. Each message can be shown to a person, or to a model, as it is."""

from relaine_bot.client.wire import Problem, Proposal
from relaine_bot.domain import Status
from relaine_bot.errors import RelaineError
from relaine_bot.evidence import CustodyFault


class Unreachable(RelaineError):
    """Relaine did not answer, or cannot work just now."""


class Refused(RelaineError):
    """Relaine turned the request away, and changed nothing."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.status = problem.status
        self.code = problem.code
        self.proposal_id = problem.proposal_id
        self.proposal_status = problem.proposal_status
        self._detail = problem.detail

    def __str__(self) -> str:
        return self._detail


class NoResult(RelaineError):
    """`proposal.status` and `proposal.reason` say why."""

    def __init__(self, proposal: Proposal, reason: str | None = None) -> None:
        super().__init__(proposal, reason)
        self.proposal = proposal
        self.reason = reason or proposal.reason

    def __str__(self) -> str:
        status = self.proposal.status
        words = _WORDING.get(status) or f"is {status.replace('_', ' ')}"
        told = f"{self.proposal.id} {words}. {self.reason or ''}".rstrip()
        if self.proposal.reason_code == "no_rule" and self.proposal.action:
            # A door makes the name up, so whoever writes the rule may never have seen it.
            return f"{told} Its name in relaine.toml is {self.proposal.action}."
        return told


class Rejected(NoResult):
    """A person rejected it, or a rule denied it."""


class Expired(NoResult):
    """Nobody decided or ran it in time, which is not a no. After a restore, it may have run: see `reason`."""


class InDoubt(NoResult):
    """It may or may not have happened. Do not try again: a person has been asked to find out."""


class StillWaiting(NoResult):
    """The caller's time ran out first. The proposal stays open, and a call with its key joins it again."""


_WORDING = {
    Status.PENDING: "is still waiting for a person",
    Status.REJECTED: "was rejected",
    Status.DENIED: "was denied",
    Status.EXPIRED: "expired",
    Status.FAILED: "failed",
    Status.SUCCEEDED: "has already run",
    Status.NEEDS_INPUT: "needs more input",
}
_KINDS: dict[Status, type[NoResult]] = {
    Status.REJECTED: Rejected,
    Status.DENIED: Rejected,
    Status.EXPIRED: Expired,
    Status.IN_DOUBT: InDoubt,
    **dict.fromkeys((Status.RECEIVED, Status.PENDING, Status.APPROVED, Status.EXECUTING), StillWaiting),
}


def no_result(proposal: Proposal) -> NoResult:
    return _KINDS.get(proposal.status, NoResult)(proposal)


def require_action(proposal: Proposal, asked: str) -> None:
    """An approval of another action must not run this one. Relaine takes a name in any letter case."""
    if (proposal.action or "").casefold() != asked.casefold():
        raise CustodyFault(f"{proposal.id} is for {proposal.action}, and {asked} was asked for.")
