"""What each step hands on. These are stored formats: a new field must be optional, with None as default."""

from datetime import timedelta
from typing import Any, Literal

from relaine_bot.domain.money import Money
from relaine_bot.domain.paths import Path
from relaine_bot.domain.reading import Reader, Setback
from relaine_bot.evidence import Actor, JsonObject, Record

Runner = Literal["task", "http", "sql", "command", "python", "agent", "person", "review"]
# The key under which a preview is stored, as pairs of label and value, since signed JSON sorts its keys.
PREVIEW = "preview"
PREVIEW_OF = "preview_of"
ENROL_ACTION = "relaine.enrol"


class Worded(Record):
    """A payload that can hold somebody's words."""

    # Once the payload is erased, this keeps anyone from trying guesses against its hash. v1 has none.
    salt: str | None = None


class Request(Worded):
    """The words or the call as received."""

    # Empty for an agent where no approvals channel is set.
    channel: str
    text: str | None = None
    action: str | None = None
    params: JsonObject | None = None
    # A link to the message that it was made from.
    source: str | None = None
    renews: str | None = None
    supersedes: str | None = None
    # By which an agent's call is recognised. They are not salted, so they go with the words.
    hashes: dict[str, str] | None = None


class Snapshot(Worded):
    """Exactly what will run. Its hash is the fingerprint."""

    format: Literal[1] = 1
    installation: str
    proposal_id: str
    channel: str
    action: str
    # The hash of the action's definition, so that what the name means cannot change after approval.
    definition: str
    params: JsonObject
    # The values that the action changes, as they were when it was proposed.
    before: JsonObject
    # The name of the thing changed, for a reader of the card.
    target: str | None = None
    rationale: str
    # Something that the reader wants pointed out.
    note: str | None = None
    source: str | None = None
    drafted_by: Reader
    requester: Actor
    # Everyone who is known to have asked for this.
    requesters: tuple[str, ...]
    # Whom its agent says that it is for. Kept apart from `requesters`, who may see and edit it.
    on_behalf_of: str | None = None
    expires_at: str
    runner: Runner = "task"
    # The URL that Relaine calls, or the agent that may claim the approval.
    destination: str | None = None
    agent: str | None = None
    timeout_seconds: float | None = None
    cost: Money | None = None
    subject: str | None = None
    # The operator's file does not declare the action, so its cost and subject are the agent's word.
    undeclared: Literal[True] | None = None
    renews: str | None = None
    supersedes: str | None = None
    repeat_of: str | None = None
    # The places in `params` that hold the hash of a hidden value.
    hidden: tuple[tuple[str | int, ...], ...] | None = None
    # For a call that was made from a parcel.
    path: Path | None = None

    @property
    def as_given(self) -> object:
        return None if self.is_built_in else self.params

    @property
    def askers(self) -> frozenset[str]:
        """All who count as requesters where that takes something away, such as the right to approve."""
        return frozenset(filter(None, (*self.requesters, self.on_behalf_of)))

    @property
    def is_built_in(self) -> bool:
        """Its effect is a row in Relaine's own database, which commits together with the claim."""
        return self.runner == "task"

    @property
    def is_question(self) -> bool:
        """A person answers it, and nothing runs."""
        return self.runner == "person"

    @property
    def is_enrolment(self) -> bool:
        """Of a passkey. Only Relaine's own action has this runner, whatever the operator declares."""
        return self.is_built_in and self.action == ENROL_ACTION

    @property
    def is_review(self) -> bool:
        """Those who approve it become links of its parcel, and nothing runs."""
        return self.runner == "review"

    @property
    def previewed(self) -> JsonObject:
        """What Relaine read of its target, by label, in order. Empty for a reader who may not see that."""
        return {} if self.is_built_in else dict(self.before.get(PREVIEW, ()))

    @property
    def preview_of(self) -> str | None:
        """A hash of the read that gave its preview, which calls with the same target share."""
        return None if self.is_built_in else self.before.get(PREVIEW_OF)

    @property
    def time_allowed(self) -> timedelta:
        """From a claim until it is in doubt, with a second for a last-moment answer to be recorded."""
        return timedelta(seconds=(self.timeout_seconds or 0) + 1)

    @property
    def own_note(self) -> str | None:
        """The first release kept here the reason of the proposal before an edit, which not all may read."""
        return None if (self.note or "").startswith("Before the edit, the reason given was") else self.note

    @property
    def has_stated_price(self) -> bool:
        """Only its agent could say what other parameters would cost."""
        return bool(self.undeclared and self.cost)

    @property
    def needs_person(self) -> bool:
        """No `allow` rule covers a purchase, a model's draft, edit, question, review or enrolment."""
        is_revised = self.supersedes or self.renews
        return bool(
            self.cost
            or self.drafted_by.kind == "model"
            or is_revised
            or self.is_question
            or self.is_review
            or self.is_enrolment
        )


class Explanation(Worded):
    """Why a request has no card, with whatever was understood."""

    setback: Setback
    # Its second line, if it has one, is the note. The released verifier would refuse another field.
    message: str
    action: str | None = None
    params: JsonObject | None = None
    task_choices: tuple[int, ...] | None = None

    @property
    def note(self) -> str:
        """What a card for this request has to point out."""
        return self.message.partition("\n")[2]


class Member(Record):
    proposal_id: str
    fingerprint: str


class Batch(Worded):
    """Snapshots that share a card. Every member's chain holds it, so each can be checked alone."""

    id: str
    title: str
    members: tuple[Member, ...]


class Decision(Record):
    decision: Literal["approve", "reject", "allow", "deny", "happened", "did_not_happen"]
    fingerprint: str


class Remark(Worded):
    """A rejection's reason, or what an agent found when it checked a result. It authorises nothing."""

    text: str
    retry_params: JsonObject | None = None


class Reply(Worded):
    """A person's answer to a question. It has no text where they declined, and it authorises nothing."""

    fingerprint: str
    text: str | None = None


class Claim(Record):
    fingerprint: str
    attempt: int


class Receipt(Worded):
    """What came of a claim. One that did not succeed may have no output."""

    fingerprint: str
    output: Any = None

    @property
    def as_given(self) -> object:
        return self.output


class Remains(Record):
    """What an erasure keeps of the payloads that it removes: each of these without anybody's words."""

    request: Request
    snapshot: Snapshot | None = None
    explanation: Explanation | None = None
    batch: Batch | None = None
    # As a built-in action's receipt left it, so that it can still be checked and changed.
    task: JsonObject | None = None


class Ending(Record):
    """Why a proposal ended without running."""

    reason: str
