"""A proposal is what its verified chain says it is. No status column is ever believed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from pydantic import ValidationError

from relaine_bot.custody.faults import BrokenLink, Defect
from relaine_bot.custody.keys import Trust
from relaine_bot.custody.links import Actor, Envelope, HandOff, Link, Sealed, Step
from relaine_bot.custody.verifier import verify_chain
from relaine_bot.domain.ids import Reference
from relaine_bot.domain.payloads import Explanation, Receipt, Request, Snapshot
from relaine_bot.domain.states import OPEN, Status, may_follow


@dataclass(frozen=True)
class Proposal:
    envelope: Envelope
    status: Status
    request: Request
    # Parsed back from the signed bytes, so cards, rules and executors all see the same values.
    frozen: Snapshot | None = None
    fingerprint: str | None = None
    explanation: Explanation | None = None
    receipt: Receipt | None = None

    @classmethod
    def replay(cls, envelope: Envelope) -> Self:
        """Raises `BrokenLink` at the first step that could not have happened."""
        nothing = envelope.before(1)
        if not envelope.hand_offs:
            raise BrokenLink(nothing, Defect.MISSING)
        first, *rest = envelope.hand_offs
        if not may_follow(None, first.link.step, first.link.status):
            raise BrokenLink(nothing, Defect.OUT_OF_ORDER, first.link.step)
        proposal = cls(nothing.plus(first), Status.RECEIVED, Request.model_validate_json(first.payload))
        for hand_off in rest:
            proposal = proposal.after(hand_off)
        return proposal

    def after(self, hand_off: HandOff) -> Self:
        link = hand_off.link
        if not may_follow(self.status, link.step, link.status) or not self._is_ready_for(link):
            raise BrokenLink(self.envelope, Defect.OUT_OF_ORDER, link.step)
        moved = replace(self, envelope=self.envelope.plus(hand_off), status=Status(link.status))
        if not moved._is_authorised(link):
            raise BrokenLink(self.envelope, Defect.NOT_APPROVED, link.step)
        try:
            match link.step:
                case Step.PROPOSE:
                    snapshot = Snapshot.model_validate_json(hand_off.payload)
                    return replace(moved, frozen=snapshot, fingerprint=link.output_hash)
                case Step.DECLINE:
                    return replace(moved, explanation=Explanation.model_validate_json(hand_off.payload))
                case Step.EXECUTE if moved.status is Status.SUCCEEDED:
                    return replace(moved, receipt=Receipt.model_validate_json(hand_off.payload))
        except ValidationError as error:
            raise BrokenLink(self.envelope, Defect.UNREADABLE, link.step) from error
        return moved

    def _is_ready_for(self, link: Link) -> bool:
        return (self.frozen is None) == (link.step in (Step.PROPOSE, Step.DECLINE))

    def _is_authorised(self, link: Link) -> bool:
        names_snapshot = link.step in (Step.REVIEW, Step.RULE, Step.CLAIM, Step.EXECUTE)
        if names_snapshot and link.statement.get("fingerprint") != self.fingerprint:
            return False
        if link.step is Step.REVIEW and link.status == Status.APPROVED:
            voters, quorum = set(link.statement.get("voters", ())), link.statement.get("quorum", 0)
            return 1 <= quorum <= len(voters) and voters <= {vote.actor.id for vote in self.approvals}
        return True

    @property
    def id(self) -> str:
        return self.envelope.proposal_id

    @property
    def links(self) -> list[Link]:
        return [hand_off.link for hand_off in self.envelope.hand_offs]

    @property
    def last(self) -> HandOff:
        return self.envelope.hand_offs[-1]

    @property
    def requester(self) -> Actor:
        return self.envelope.hand_offs[0].link.actor

    @property
    def channel(self) -> str:
        return self.frozen.channel if self.frozen else self.request.channel

    @property
    def snapshot(self) -> Snapshot:
        if self.frozen is None:
            raise RuntimeError(f"{self.id} is {self.status} and has no snapshot.")
        return self.frozen

    @property
    def reference(self) -> Reference:
        return Reference(self.snapshot.proposal_id, self.fingerprint or "")

    @property
    def is_open(self) -> bool:
        return self.status in OPEN

    @property
    def votes(self) -> list[Link]:
        return [link for link in self.links if link.step is Step.REVIEW]

    @property
    def approvals(self) -> list[Link]:
        return [vote for vote in self.votes if vote.statement.get("decision") == "approve"]

    @property
    def task_id(self) -> int | None:
        """The task that it made or would change."""
        return next((link.statement["task_id"] for link in self.links if "task_id" in link.statement), None)

    @property
    def people(self) -> set[str]:
        """Those it names, who may see it wherever it was posted."""
        named = {link.actor.id for link in self.links if link.actor.kind == "person"}
        if self.frozen:
            named.update(self.frozen.requesters)
            if self.frozen.action in ("create_task", "update_task") and self.frozen.params.get("assignee"):
                named.add(self.frozen.params["assignee"])
        return named

    def has_expired(self, now: datetime) -> bool:
        return now >= datetime.fromisoformat(self.snapshot.expires_at)


def verify_proposal(proposal_id: str, chain: Iterable[Sealed], trust: Trust) -> Proposal:
    """Check signatures and the order of steps. Raises `BrokenLink` for the first link that fails either."""
    try:
        return Proposal.replay(verify_chain(proposal_id, chain, trust))
    except BrokenLink as fault:
        if fault.verified.hand_offs:
            Proposal.replay(fault.verified)
        raise
