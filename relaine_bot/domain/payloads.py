"""What each step hands on. These are stored formats: a new field must be optional, with None as default."""

from typing import Literal

from relaine_bot.custody.canonical import JsonObject, Record
from relaine_bot.custody.links import Actor
from relaine_bot.domain.reading import Reader, Setback


class Request(Record):
    """The words as received, or the proposal that someone asked to have again."""

    channel: str
    text: str | None = None
    renews: str | None = None


class Snapshot(Record):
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
    drafted_by: Reader
    requester: Actor
    # Everyone who counts as having asked for this.
    requesters: tuple[str, ...]
    expires_at: str
    renews: str | None = None


class Explanation(Record):
    """Why a request has no card, with whatever was understood."""

    setback: Setback
    message: str
    action: str | None = None
    params: JsonObject | None = None
    task_choices: tuple[int, ...] | None = None


class Decision(Record):
    decision: Literal["approve", "reject"]
    fingerprint: str


class Claim(Record):
    fingerprint: str
    attempt: int


class Receipt(Record):
    fingerprint: str
    output: JsonObject


class Ending(Record):
    """Why a proposal ended without running."""

    reason: str
