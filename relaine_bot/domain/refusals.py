"""Why the gate turned someone away. A refusal is an audit event and changes nothing else."""

from enum import StrEnum

from relaine_bot.domain.proposal import Proposal
from relaine_bot.errors import InvalidInput, RelaineError


class Refusal(StrEnum):
    TOO_LONG = "too_long"
    TOO_MANY = "too_many"
    UNREADABLE = "unreadable"
    DATABASE_ERROR = "database_error"
    HALTED = "halted"
    UNKNOWN_PROPOSAL = "unknown_proposal"
    WRONG_FINGERPRINT = "wrong_fingerprint"
    NOT_PENDING = "not_pending"
    NOT_GRANTABLE = "not_grantable"
    NOT_RENEWABLE = "not_renewable"
    ALREADY_RENEWED = "already_renewed"
    NOT_AN_APPROVER = "not_an_approver"
    NOT_AN_AUDITOR = "not_an_auditor"
    NOT_AN_OPERATOR = "not_an_operator"
    PAUSED = "paused"
    OWN_REQUEST = "own_request"
    DOUBLE_CLICK = "double_click"
    ALREADY_ASKED = "already_asked"
    ALREADY_VOTED = "already_voted"
    NO_RULE = "no_rule"
    NEEDS_PASSKEY = "needs_passkey"
    NO_PASSKEY = "no_passkey"
    BAD_PASSKEY = "bad_passkey"
    NOT_THE_REQUESTER = "not_the_requester"
    NOT_THE_REJECTER = "not_the_rejecter"
    NOT_IN_DOUBT = "not_in_doubt"
    NOT_APPROVED = "not_approved"
    NOT_CLAIMABLE = "not_claimable"
    NOT_CLAIMED = "not_claimed"
    NOT_RUN = "not_run"
    OTHER_CALL = "other_call"
    BROKEN_PARCEL = "broken_parcel"
    PARCEL_USED = "parcel_used"
    KEY_REUSED = "key_reused"
    UNKNOWN_TOKEN = "unknown_token"
    REVOKED_TOKEN = "revoked_token"
    ACTION_FORBIDDEN = "action_forbidden"
    INVALID = "invalid"
    INVALID_RULES = "invalid_rules"
    ERASED = "erased"
    QUARANTINED = "quarantined"
    GUEST = "guest"
    BOT = "bot"
    OUTSIDER = "outsider"
    DEACTIVATED = "deactivated"
    ELIGIBILITY_UNKNOWN = "eligibility_unknown"


class UnknownProposal(InvalidInput):
    """Worded alike for a proposal that does not exist and one that the person may not see."""

    def __init__(self, proposal_id: str) -> None:
        super().__init__(f"There is no proposal {proposal_id} that you can see.")


class Refused(RelaineError):
    """`proposal` is set only where the person may be told about it."""

    def __init__(self, reason: Refusal, detail: str = "", *, proposal: Proposal | None = None) -> None:
        super().__init__(detail or f"Refused: {reason.replace('_', ' ')}.")
        self.reason = reason
        self.detail = detail
        self.proposal = proposal
