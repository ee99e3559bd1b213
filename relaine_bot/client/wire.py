"""What the API answers. The server builds these and the client reads them, so the two cannot drift apart."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from relaine_bot.domain import Runner, Status
from relaine_bot.evidence import JsonObject, Label

BODY_MAX_BYTES = 256 * 1024
BODY_MAX_DEPTH = 32
WAIT_MAX_SECONDS = 60
PAGE_MAX_SIZE = 200
# With this header a client says that its JSON keeps numbers from 2^53 up.
EXACT_HEADER = "Relaine-Exact"
# This one names the latest format that it reads. The first client sends none, and reads v1.
FORMAT_HEADER = "Relaine-Format"
UPGRADE = (
    f"Upgrade Relaine's client, or send `{FORMAT_HEADER}: v2` if yours reads that format "
    "and runs the parameters that its claim returns."
)
# The note of a call from `relaine run`, by which its Edit form offers nothing else.
ONLY_THE_COMMAND = "Only the command can be edited."


def key_name(agent: str, key: str) -> str:
    """An idempotency key as a request's link holds it."""
    return Label.CALL.of({"agent": agent, "key": key})


class Answer(BaseModel):
    # Unknown fields are ignored, so that an older client can read a newer server.
    model_config = ConfigDict(
        frozen=True, use_attribute_docstrings=True, json_schema_serialization_defaults_required=True
    )


class Change(Answer):
    """One parameter that a person edited. Null also stands for a parameter that is absent."""

    before: Any
    after: Any


class Proposal(Answer):
    id: str
    status: Status
    fingerprint: str | None = None
    """Of the snapshot that people are shown. Null until words have been read as a call."""
    action: str | None = None
    params: JsonObject | None = None
    """As stored, with defaults applied. These are what runs."""
    hidden: list[list[str | int]] = Field(default_factory=list)
    """The path in `params` to each hidden value. A hash stands there, except in the answer to a claim."""
    rationale: str | None = None
    note: str | None = None
    """An edit of a call that you run keeps it, and replaces the rationale."""
    runner: Runner | None = None
    """`agent`: you claim it and run it. `person`: a question. `review`: a review. Otherwise Relaine runs it.

    Without the header `Relaine-Format: v2`, each of `sql`, `command` and `python` is given as `http`,
    and `person` and `review` as null.
    """
    requesters: list[str] = Field(default_factory=list)
    """All who count as having asked: the agent by name, and people by Slack id."""
    on_behalf_of: str | None = None
    """The one among them whom the agent named."""
    approved_by: list[str] = Field(default_factory=list)
    """The people whose votes approved it. Empty short of its quorum, and where a rule allowed it."""
    result: Any = None
    """The output in the latest receipt. For a question, `{answer, by}`."""
    receipt: str | None = None
    """The hash of the link that records its success."""
    reason: str | None = None
    """Why it stands where it does. For a rejection, the person's own words."""
    reason_code: str | None = None
    """The same as a fixed word, such as `over_budget`."""
    cost: str | None = None
    subject: str | None = None
    repeat_of: str | None = None
    """The last purchase of the same subject."""
    findings: list[str] = Field(default_factory=list)
    batch: str | None = None
    supersedes: str | None = None
    superseded_by: str | None = None
    """The proposal that a person's edit put in this one's place."""
    changes: dict[str, Change] = Field(default_factory=dict)
    """What the edit that replaced this one changed, or else the edit that made it."""
    created_at: str | None = None
    expires_at: str | None = None
    erased_at: str | None = None
    """When its words were erased. It then has no `params`, `rationale`, `subject`, `result` or `findings`."""


class SealedLink(Answer):
    """The exact text that was signed and hashed."""

    link: str
    signature: str
    payload: str


class Signed(Proposal):
    envelope: list[SealedLink]
    """Every link from the request on."""


class Claimed(Signed):
    salts: list[str] = Field(default_factory=list)
    """For each hidden value, what it was hashed with."""


class Inspected(Proposal):
    retry: Proposal | None = None
    """The retry that the findings recommend. It waits for a person."""


class Reported(Answer):
    recorded: bool
    """False once you have reported ten other faults within the hour."""


class Proposals(Answer):
    proposals: list[Proposal]


class Paged(Answer):
    older: int | None
    """Pass it as `before` for the next page. Null on the last."""


class ProposalPage(Proposals, Paged):
    pass


class Problem(Answer):
    """RFC 9457."""

    type: str
    title: str
    status: int
    detail: str
    code: str
    """A fixed word to branch on."""
    proposal_id: str | None = None
    proposal_status: str | None = None
