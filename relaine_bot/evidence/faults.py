"""What is raised when evidence does not verify. The wording is fixed, so it is safe anywhere."""

from enum import StrEnum

from relaine_bot.errors import RelaineError
from relaine_bot.evidence.links import Envelope, Link, Step

AFTER_A_BROKEN_LOG = (
    "Stop Relaine and put the true database back, or run `relaine restore FILE`. With no backup either, keep "
    "the data as evidence and begin a new installation."
)


class Defect(StrEnum):
    UNREADABLE = "unreadable"
    UNTRUSTED_KEY = "untrusted_key"
    BAD_SIGNATURE = "bad_signature"
    WRONG_ROLE = "wrong_role"
    MISPLACED = "misplaced"
    PAYLOAD_CHANGED = "payload_changed"
    NOT_ERASED = "not_erased"
    OUT_OF_ORDER = "out_of_order"
    NOT_APPROVED = "not_approved"
    BEYOND_GRANT = "beyond_grant"
    NO_PASSKEY = "no_passkey"
    BROKEN_PATH = "broken_path"
    UNTRUSTED_PATH = "untrusted_path"
    OUT_OF_CUSTODY = "out_of_custody"
    MISSING = "missing"
    UNLOGGED = "unlogged"
    ROW_CHANGED = "row_changed"
    LOG_BROKEN = "log_broken"


_WORDING = {
    Defect.UNREADABLE: "it cannot be read",
    Defect.UNTRUSTED_KEY: "its key is not trusted",
    Defect.BAD_SIGNATURE: "it was changed after it was signed",
    Defect.WRONG_ROLE: "it was signed with another step's key",
    Defect.MISPLACED: "it does not follow from the link before it",
    Defect.PAYLOAD_CHANGED: "its payload is not the one that was signed",
    Defect.NOT_ERASED: "its payload was erased, and has been put back",
    Defect.OUT_OF_ORDER: "that step cannot happen at that point",
    Defect.NOT_APPROVED: "it does not rest on enough approvals of this fingerprint",
    Defect.BEYOND_GRANT: "it goes beyond what its grant, or that grant's rule, allows",
    Defect.NO_PASSKEY: "no passkey of its voter signed this vote, as the vote or its rule says one must",
    Defect.BROKEN_PATH: "its parcel's path is broken, or does not lead to its parameters",
    Defect.UNTRUSTED_PATH: "a key in its parcel's path had been revoked, or is not among the trusted ones",
    Defect.OUT_OF_CUSTODY: "it approves a call that did not come through the agents that its rule names",
    Defect.MISSING: "the audit log knows of it, but it is no longer stored",
    Defect.UNLOGGED: "the audit log does not record it",
    Defect.ROW_CHANGED: "the database shows a state that no signed link supports",
    Defect.LOG_BROKEN: "it may have been removed, because the audit log is broken",
}


class CustodyFault(RelaineError):
    """Stored evidence does not match what was signed."""

    # The position of the event in which the operator acknowledged it.
    acknowledged_at: int | None = None

    @property
    def told(self) -> str:
        return f"{self} Acknowledged at event {self.acknowledged_at}." if self.acknowledged_at else str(self)


class Lasting(CustodyFault):
    """Damage that nothing mends, and that stops no other work. Only this can be acknowledged."""

    @property
    def name(self) -> str:
        """What the operator calls it by."""
        raise NotImplementedError

    @property
    def marks(self) -> dict[str, object]:
        """The fields by which an event names this very fault, so that further damage is a new one."""
        raise NotImplementedError


class BrokenLink(CustodyFault):
    """One proposal's chain holds up to `verified` and fails at the next link."""

    def __init__(self, verified: Envelope, defect: Defect, step: Step | None = None) -> None:
        self.verified = verified
        self.defect = defect
        self.step = step
        self.proposal_id = verified.proposal_id
        self.position = len(verified.hand_offs) + 1
        self.last_verified_status = verified.last.link.status if verified.last else None
        link = f"link {self.position} ({step})" if step else f"link {self.position}"
        super().__init__(
            f"Custody fault in {self.proposal_id} at {link}: {_WORDING[defect]}. "
            f"Last verified state: {self.last_verified_status or 'none'}."
        )


class Quarantined(BrokenLink, Lasting):
    """A fault that is already on record, as its signed quarantine link tells it."""

    @classmethod
    def told_by(cls, link: Link, verified: Envelope) -> "Quarantined":
        said = link.statement
        defect = next((defect for defect in Defect if defect == said.get("reason")), Defect.UNREADABLE)
        step = next((step for step in Step if step == said.get("broken_step")), None)
        return cls(verified.before(max(link.position, 1)), defect, step)

    @property
    def name(self) -> str:
        return self.proposal_id

    @property
    def marks(self) -> dict[str, object]:
        return {"proposal_id": self.proposal_id, "link_position": self.position, "reason": self.defect}


class BrokenLog(CustodyFault):
    """The audit log fails at an event."""

    def __init__(self, position: int, cause: str) -> None:
        self.position = position
        super().__init__(f"Custody fault in the audit log at event {position}: {cause}.")


class BrokenRow(CustodyFault):
    """A row that an action keeps is not what its receipt says. `place` says which, for a program."""

    def __init__(self, name: str, place: dict[str, int]) -> None:
        self.place = place
        super().__init__(f"Custody fault in {name}: it is not what its latest signed receipt says.")


class BrokenRulebook(Lasting):
    def __init__(self, position: int, named: str) -> None:
        self.position = position
        self._named = named
        cause = "the rulebook that it names is missing or altered"
        super().__init__(f"Custody fault at event {position}: {cause}.")

    @property
    def name(self) -> str:
        return str(self.position)

    @property
    def marks(self) -> dict[str, object]:
        return {"setting": "rulebook", "setting_hash": self._named}


class BrokenAgent(CustodyFault):
    def __init__(self, name: str) -> None:
        super().__init__(f"Custody fault in the agent {name}: its row is not what the audit log records.")


class BrokenExport(CustodyFault):
    """A file is not an export as Relaine wrote it, or not one that the trusted keys vouch for."""

    def __init__(self, line: int, cause: str) -> None:
        self.line = line
        super().__init__(f"Custody fault in the export at line {line}: {cause}.")
