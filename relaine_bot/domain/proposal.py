"""A proposal is what its verified chain says it is. No status column is ever believed."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from pydantic import ValidationError

from relaine_bot.domain.clock import is_ahead, is_within
from relaine_bot.domain.ids import Reference, is_grant_id, is_person_id
from relaine_bot.domain.payloads import (
    Batch,
    Explanation,
    Member,
    Receipt,
    Remains,
    Remark,
    Reply,
    Request,
    Snapshot,
)
from relaine_bot.domain.states import OPEN, RENEWABLE, Status, may_follow
from relaine_bot.evidence import Actor, Envelope, HandOff, JsonObject, Link, Sealed, Step, Trust
from relaine_bot.evidence.faults import BrokenLink, Defect
from relaine_bot.evidence.verifier import verify_chain

_NAME_THE_SNAPSHOT = (Step.REVIEW, Step.ANSWER, Step.RULE, Step.CLAIM, Step.EXECUTE, Step.RESOLVE)
_OF_A_QUESTION = (Step.PROPOSE, Step.RULE, Step.ANSWER, Step.EXPIRE, Step.WITHDRAW, Step.RESTORE, Step.ERASE)
_REMARKS = (Step.EXPLAIN, Step.INSPECT, Step.ERASE)
_AT_ANY_TIME = (Step.WITHDRAW, Step.RESTORE, Step.ERASE)
_BEFORE_THE_SNAPSHOT = (Step.PROPOSE, Step.DECLINE)
CALL_HASHES = ("call", "spelling", "content")
FAILED_UNTRIED = ("over_budget", "other_currency", "not_sent", "no_receipt", "hidden_value_lost")
# The reasons for which a claim is given back.
UNSENT = ("not_sent", "preview_failed", "target_in_doubt")
# The reason of a claim that follows one which was given back.
RETRIED = "retried"
# The reasons of a result that came after a person had recorded the opposite.
LATE_SUCCESS, LATE_FAILURE = _LATE = "late_success", "late_failure"


@dataclass(frozen=True)
class Proposal:
    """One that `is_erased` has its links and its `Remains`: no params, no result and no remarks."""

    envelope: Envelope
    status: Status
    request: Request
    # Parsed back from the signed bytes, so cards, rules and executors all see the same values.
    frozen: Snapshot | None = None
    fingerprint: str | None = None
    explanation: Explanation | None = None
    batch: Batch | None = None
    # What the latest attempt came to, whether or not it succeeded.
    result: Receipt | None = None
    # A rejection's reason, or an agent's findings.
    remarks: tuple[Remark, ...] = ()
    # The preview that made it stale. It is no `result`, since it is not for everyone who may see that.
    previewed_again: JsonObject | None = None

    @classmethod
    def replay(cls, envelope: Envelope) -> Self:
        """Raises `BrokenLink` at the first step that could not have happened."""
        nothing = envelope.before(1)
        if not envelope.hand_offs:
            raise BrokenLink(nothing, Defect.MISSING)
        first, *rest = envelope.hand_offs
        if not may_follow(None, first.link.step, first.link.status):
            raise BrokenLink(nothing, Defect.OUT_OF_ORDER, first.link.step)
        try:
            request = (
                _remains(nothing).request if nothing.erasure else Request.model_validate_json(first.payload)
            )
            proposal = cls(nothing.plus(first), Status.RECEIVED, request)
        except ValidationError as error:
            raise BrokenLink(nothing, Defect.UNREADABLE, first.link.step) from error
        for hand_off in rest:
            proposal = proposal.after(hand_off)
        return proposal

    def after(self, hand_off: HandOff) -> Self:
        link = hand_off.link
        if not may_follow(self.status, link.step, link.status) or not self._is_ready_for(link):
            raise BrokenLink(self.envelope, Defect.OUT_OF_ORDER, link.step)
        if link.step is Step.ERASE and not self.is_erased:
            raise BrokenLink(self.envelope.before(1), Defect.NOT_ERASED, Step.REQUEST)
        try:
            learnt = self._left_of(link) if self.is_erased else self._learnt_from(hand_off)
        except ValidationError as error:
            raise BrokenLink(self.envelope, Defect.UNREADABLE, link.step) from error
        # A frozen class's own constructor is several times slower, and a full check comes here for each link.
        moved = object.__new__(type(self))
        vars(moved).update(vars(self), envelope=self.envelope.plus(hand_off), status=Status(link.status))
        vars(moved).update(learnt)
        if not moved._is_authorised(link):
            raise BrokenLink(self.envelope, Defect.NOT_APPROVED, link.step)
        return moved

    def _learnt_from(self, hand_off: HandOff) -> dict[str, Any]:
        payload = hand_off.payload
        match hand_off.link.step:
            case Step.PROPOSE:
                snapshot = Snapshot.model_validate_json(payload)
                return {"frozen": snapshot, "fingerprint": hand_off.link.output_hash}
            case Step.DECLINE:
                return {"explanation": Explanation.model_validate_json(payload)}
            case Step.BATCH:
                return {"batch": Batch.model_validate_json(payload)}
            case Step.EXECUTE if hand_off.link.status == Status.STALE:
                return {"result": None, "previewed_again": Receipt.model_validate_json(payload).output}
            case Step.EXECUTE:
                return {"result": Receipt.model_validate_json(payload)}
            case Step.ANSWER if (reply := Reply.model_validate_json(payload)).text:
                output = {"answer": reply.text, "by": hand_off.link.actor.id}
                return {"result": Receipt(fingerprint=reply.fingerprint, output=output)}
            case Step.EXPLAIN | Step.INSPECT if hand_off.link.statement.get("reason") not in _LATE:
                # Without its salt, so that the same remark is known again.
                remark = Remark.model_validate_json(payload).model_copy(update={"salt": None})
                return {"remarks": (*self.remarks, remark)}
        return {}

    def _left_of(self, link: Link) -> dict[str, Any]:
        match link.step:
            case Step.PROPOSE:
                snapshot = Snapshot.model_validate(_remains(self.envelope).snapshot)
                return {"frozen": snapshot, "fingerprint": link.output_hash}
            case Step.DECLINE:
                return {"explanation": Explanation.model_validate(_remains(self.envelope).explanation)}
            case Step.BATCH:
                return {"batch": Batch.model_validate(_remains(self.envelope).batch)}
        return {}

    def _is_ready_for(self, link: Link) -> bool:
        if self.erasure and link.position > self.erasure.position:
            # Only a late result may follow, since it decides what was spent.
            return link.step is Step.INSPECT and link.statement.get("reason") in _LATE
        return link.step in _AT_ANY_TIME or (self.frozen is None) == (link.step in _BEFORE_THE_SNAPSHOT)

    def _is_authorised(self, link: Link) -> bool:
        said = link.statement
        if link.step in _NAME_THE_SNAPSHOT and said.get("fingerprint") != self.fingerprint:
            return False
        if self.is_question and link.step not in _OF_A_QUESTION:
            return False
        match link.step, link.status:
            case Step.PROPOSE, _:
                return self.snapshot.proposal_id == self.id
            case Step.REVIEW, Status.APPROVED:
                return self._has_quorum(said)
            case Step.ANSWER, _:
                return self.is_question and link.actor.kind == "person" and self._is_fitly_answered()
            case Step.RULE, Status.APPROVED:
                is_use, has_waited = is_grant_id(link.actor.id), self.links[-2].status == Status.PENDING
                is_named = said.get("grant") == (link.actor.id if is_use else None)
                return not self.snapshot.needs_person and is_named and (is_use or not has_waited)
            case Step.BATCH, _:
                member = Member(proposal_id=self.id, fingerprint=self.reference.fingerprint)
                return self.batch is not None and member in self.batch.members and not self.snapshot.repeat_of
        return True

    def _is_fitly_answered(self) -> bool:
        if self.is_erased:
            return True
        if self.result is None:
            return self.status is Status.REJECTED
        choices = self.snapshot.params.get("choices")
        return self.status is Status.SUCCEEDED and (not choices or self.result.output["answer"] in choices)

    def _has_quorum(self, said: JsonObject) -> bool:
        """Every voter that the deciding vote names has an approval of their own in this chain."""
        named, quorum = said.get("voters"), said.get("quorum")
        if said.get("decision") != "approve" or not (isinstance(named, list) and isinstance(quorum, int)):
            return False
        approved = {vote.actor.id for vote in self.approvals if vote.actor.kind == "person"}
        if not said.get("self_approval"):
            approved -= self.snapshot.askers
        return 1 <= quorum <= len(named) == sum(voter in named for voter in approved)

    @property
    def id(self) -> str:
        return self.envelope.proposal_id

    @property
    def links(self) -> list[Link]:
        return [hand_off.link for hand_off in self.envelope.hand_offs]

    def links_of(self, step: Step) -> list[Link]:
        return [link for link in self.links if link.step is step]

    @property
    def first(self) -> Link:
        return self.envelope.hand_offs[0].link

    @property
    def hashes(self) -> dict[str, str]:
        """Those of an agent's call, by which it is known again. A request in v1 has them in its link."""
        said = self.first.statement
        return self.request.hashes or {name: said[name] for name in CALL_HASHES if name in said}

    @property
    def last(self) -> HandOff:
        return self.envelope.hand_offs[-1]

    @property
    def latest_move(self) -> Link:
        """The link that led to the present state, whatever was remarked since."""
        return next(link for link in reversed(self.links) if link.step not in _REMARKS)

    @property
    def reason(self) -> str | None:
        """The fixed word for why it stands where it does."""
        return self.latest_move.statement.get("reason")

    @property
    def contradiction(self) -> Link | None:
        """A result that came after a person had settled the doubt, and says otherwise."""
        late = (link for link in self.links_of(Step.INSPECT) if link.statement.get("reason") in _LATE)
        return next(late, None)

    @property
    def sendings(self) -> list[Link]:
        """Its claims, but for those that were given back because nothing had been sent."""
        claims = self.links_of(Step.CLAIM)
        retries = (place for place, link in enumerate(claims) if link.statement.get("reason") == RETRIED)
        return claims[max(retries, default=0) :]

    @property
    def receipt_hash(self) -> str | None:
        """Of the link whose payload is the receipt, or a question's answer."""
        done = (Step.ANSWER if self.is_question else Step.EXECUTE, Status.SUCCEEDED)
        chain = self.envelope.hand_offs
        return next((item.hash for item in chain if (item.link.step, item.link.status) == done), None)

    @property
    def requester(self) -> Actor:
        """An edit is begun by its editor, but remains the first requester's proposal."""
        return self.frozen.requester if self.frozen else self.first.actor

    @property
    def requesting_people(self) -> list[str]:
        names = self.frozen.requesters if self.frozen else [self.requester.id]
        return [name for name in names if is_person_id(name)]

    @property
    def on_behalf_of(self) -> str | None:
        """Until words have been read, only their request's link says it."""
        return self.frozen.on_behalf_of if self.frozen else self.first.statement.get("on_behalf_of")

    @property
    def askers(self) -> list[str]:
        names = self.frozen.askers if self.frozen else (self.requester.id, self.on_behalf_of)
        return sorted(filter(None, names))

    @property
    def agent(self) -> str | None:
        """The one agent whose token may see it."""
        if self.requester.kind == "agent":
            return self.requester.id
        return self.frozen.agent if self.frozen else None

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
    def batch_reference(self) -> Reference | None:
        return Reference(self.batch.id, self.links_of(Step.BATCH)[-1].output_hash) if self.batch else None

    @property
    def card_id(self) -> str:
        """Whose card it is decided on."""
        return self.batch.id if self.batch else self.id

    @property
    def is_open(self) -> bool:
        return self.status in OPEN

    @property
    def erasure(self) -> Link | None:
        """The link that says who erased it, and when."""
        return self.envelope.erasure.link if self.envelope.erasure else None

    @property
    def is_erased(self) -> bool:
        return self.envelope.erasure is not None

    @property
    def is_question(self) -> bool:
        return self.frozen is not None and self.frozen.is_question

    @property
    def can_be_renewed(self) -> bool:
        """An agent that was to run its own call has been told that it ended, and must ask again itself."""
        never_began = self.status is Status.FAILED and self.reason in FAILED_UNTRIED
        if not (call := self.frozen) or not (self.status in RENEWABLE or never_began):
            return False
        is_agents_own = call.requester.kind == "agent" and call.runner in ("agent", "person", "review")
        return not (is_agents_own or call.is_enrolment or call.hidden or self.is_erased)

    @property
    def has_own_card(self) -> bool:
        """What a rule decided has no card, and a batch shares one, unless a doubt comes to need a person."""
        statuses = {link.status for link in self.links}
        return Status.IN_DOUBT in statuses or (Status.PENDING in statuses and not self.batch)

    @property
    def was_shown(self) -> bool:
        return self.has_own_card or self.batch is not None

    @property
    def waits_for_a_person(self) -> bool:
        return self.status in (Status.PENDING, Status.IN_DOUBT)

    @property
    def votes(self) -> list[Link]:
        return self.links_of(Step.REVIEW)

    @property
    def approvals(self) -> list[Link]:
        return [vote for vote in self.votes if vote.statement.get("decision") == "approve"]

    @property
    def grant_use(self) -> Link | None:
        """The link by which a grant approved it. Its actor's id is the grant's."""
        return next((link for link in self.links_of(Step.RULE) if "grant" in link.statement), None)

    @property
    def approved_by(self) -> list[str]:
        """Those whom the deciding vote counted, or the giver of the grant that covered it."""
        if use := self.grant_use:
            return [use.statement["giver"]]
        deciding = (vote for vote in self.votes if vote.status == Status.APPROVED)
        return next((list(vote.statement["voters"]) for vote in deciding), [])

    @property
    def superseded_by(self) -> str | None:
        return self.latest_move.statement.get("by")

    @property
    def task_id(self) -> int | None:
        """The number of what a built-in action made or would change, under its name in the format."""
        return next((link.statement["task_id"] for link in self.links if "task_id" in link.statement), None)

    @property
    def people(self) -> set[str]:
        """Those who asked for it or acted on it, if only by a grant."""
        named = {link.actor.id for link in self.links if link.actor.kind == "person"}
        return named.union(self.requesting_people, self.approved_by)

    @property
    def proposed_at(self) -> datetime:
        return datetime.fromisoformat(self.links_of(Step.PROPOSE)[0].at)

    def is_being_resent(self, now: datetime) -> bool:
        move = self.latest_move
        return move.step is Step.CLAIM and is_within(self.snapshot.time_allowed, move.at, now)

    def has_expired(self, now: datetime) -> bool:
        """Also once the clock has been put back by more than its whole life, which it would far outlive."""
        end, start = datetime.fromisoformat(self.snapshot.expires_at), self.proposed_at
        return now >= end or is_ahead(start, now + (end - start))


def _remains(envelope: Envelope) -> Remains:
    """Raises `ValidationError`, or `BrokenLink` for the erasure of a proposal that had not ended."""
    if not (erasure := envelope.erasure) or erasure.link.status in OPEN:
        raise BrokenLink(Envelope(envelope.proposal_id), Defect.PAYLOAD_CHANGED, Step.REQUEST)
    return Remains.model_validate_json(erasure.payload)


def verify_proposal(
    proposal_id: str, chain: Iterable[Sealed], trust: Trust, *, after: Envelope | None = None
) -> Proposal:
    """Check signatures and the order of steps. Raises `BrokenLink` for the first link that fails either."""
    try:
        return Proposal.replay(verify_chain(chain, trust, after=after or Envelope(proposal_id)))
    except BrokenLink as fault:
        if fault.verified.hand_offs:
            Proposal.replay(fault.verified)
        raise
