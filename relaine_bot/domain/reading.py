"""What a reader makes of a person's words. A reading recommends; it authorises nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Literal, Protocol

from relaine_bot.evidence import Actor, JsonObject, Record


class Reader(Record):
    """Who or what drafted a proposal. A model is known by its name and the digest of its weights."""

    kind: Literal["quick", "model", "form", "agent"]
    name: str | None = None
    digest: str | None = None

    @property
    def actor(self) -> Actor:
        return Actor(kind=self.kind, id=self.name or self.kind, digest=self.digest)


class Setback(StrEnum):
    """Why a request has no card. This fixed word is what the audit log keeps."""

    UNSUPPORTED = "unsupported"
    MISSING_PARAMETER = "missing_parameter"
    INVALID_PARAMETER = "invalid_parameter"
    AMBIGUOUS = "ambiguous"
    UNKNOWN_TASK = "unknown_task"
    NO_CHANGE = "no_change"
    MODEL_UNREACHABLE = "model_unreachable"
    MODEL_MISSING = "model_missing"
    MODEL_TIMEOUT = "model_timeout"
    MODEL_BUSY = "model_busy"
    MODEL_ERROR = "model_error"
    REPLY_MALFORMED = "reply_malformed"
    REPLY_CUT = "reply_cut"
    NOT_ELIGIBLE = "not_eligible"
    DIRECTORY_UNAVAILABLE = "directory_unavailable"
    INTERNAL_ERROR = "internal_error"


class Reading(Record):
    """A draft, or the reason there is none. Whatever was understood stays in `action` and `params`."""

    outcome: Literal["draft", "needs_input", "unsupported", "error"]
    read_by: Reader
    action: str | None = None
    params: JsonObject = {}  # noqa: RUF012 - pydantic copies defaults
    rationale: str = ""
    setback: Setback | None = None
    # Plain text for the requester: the question or the cause, or on a draft something to point out.
    message: str = ""
    # Beside a question: what a draft would have pointed out.
    note: str = ""
    # Tasks that fit the words equally well, best first.
    task_choices: tuple[int, ...] = ()


@dataclass(frozen=True)
class Context:
    """What a reader may know besides the words."""

    # In the requester's time zone.
    now: datetime
    # Whom "me" means.
    requester: str | None = None
    # Titles of the tasks that the requester can see, by number.
    tasks: Mapping[int, str] = field(default_factory=dict)
    # Those of them that are done or cancelled.
    closed: frozenset[int] = frozenset()


class Interpreter(Protocol):
    """Reads plain text in which a person is `<@U123>` and nothing else is escaped."""

    def read_quickly(self, text: str, context: Context) -> Reading | None:
        """Read with no model, or return None to pass."""

    async def ask_model(self, text: str, context: Context) -> Reading:
        """An outage or a bad reply is a reading with the outcome `error`, not an exception."""

    async def sketch(self, text: str, context: Context) -> Reading:
        """Whatever code alone can find, however unsure. It may fill a form, and is never proposed."""
