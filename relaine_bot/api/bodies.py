"""What an agent may send. Nothing is coerced, and an unknown field is refused."""

import json
from dataclasses import replace
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Discriminator, Field, Tag, model_validator
from starlette.requests import Request

from relaine_bot.actions.questions import ASK
from relaine_bot.actions.undeclared import Stated
from relaine_bot.client.wire import BODY_MAX_BYTES, BODY_MAX_DEPTH
from relaine_bot.domain import Money, Refusal, Refused, limits
from relaine_bot.domain.purchases import SUBJECT_MAX_LENGTH
from relaine_bot.domain.spelling import ACTION_NAME_PATTERN, slack_id
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import JsonObject
from relaine_bot.evidence.canonical import INTEGER_MAX_DIGITS
from relaine_bot.evidence.exact import exact
from relaine_bot.gate.asking.agents import Call, Key

_NOTE_MAX_LENGTH = 500
_LONGEST_RUN = timedelta(days=7)


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("It is blank")
    return text.strip()


def _person(text: str) -> str:
    if found := slack_id(text, "UW"):
        return found
    raise ValueError("Give a person's Slack id, such as U024BE7LH")


Words = Annotated[str, Field(min_length=1), AfterValidator(_not_blank)]
Price = Annotated[str, AfterValidator(lambda text: str(Money.parse(text)))]


class Body(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, use_attribute_docstrings=True)


class AskingBody(Body):
    on_behalf_of: Annotated[str, AfterValidator(_person)] | None = None
    """The Slack id of the person whom you ask for. They count as a requester, and hear the outcome."""

    def under(self, key: str | None) -> Key | None:
        """What names nobody has the hash that the first release gave it, so that its keys still fit."""
        content = self.model_dump()
        for part in (content, *content.get("calls", ())):
            if part["on_behalf_of"] is None:
                del part["on_behalf_of"]
            if (parcel := part.pop("parcel", None)) is not None:
                part["parcel"] = parcel
        return Key.of(key, content)


class CallBody(AskingBody):
    action: str = Field(pattern=ACTION_NAME_PATTERN, examples=["create_task"])
    params: JsonObject = Field(default_factory=dict, examples=[{"title": "Renew the certificate"}])
    parcel: JsonObject | None = None
    """In place of `params`: a parcel as it travels. It is verified, and its payload is the parameters."""
    rationale: str = Field("", max_length=limits.RATIONALE_MAX_LENGTH)
    """Why, for the approver."""
    note: str | None = Field(None, max_length=_NOTE_MAX_LENGTH)
    """Anything else to point out on the card. No rule reads it."""
    cost: Price | None = None
    """Such as `0.90 USD`. Only for an undeclared action, and only with a subject."""
    subject: str | None = Field(None, max_length=SUBJECT_MAX_LENGTH)
    """What is bought, such as `clip=intro`."""
    timeout_seconds: float | None = Field(None, ge=1, le=_LONGEST_RUN.total_seconds())
    """For an undeclared action: how long after the claim a missing result puts it in doubt."""
    runner: Literal["agent"] | None = None
    """Say `agent` if you mean to run it yourself. It is then refused if Relaine runs an action so named."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.parcel is not None and self.params:
            raise ValueError("A parcel's payload is the call's parameters, so leave out params")
        return self

    def call(self, reads_v2: bool) -> Call:
        stated = Stated(
            Money.parse(self.cost) if self.cost else None,
            self.subject,
            timedelta(seconds=self.timeout_seconds) if self.timeout_seconds else None,
        )
        return Call(
            self.action,
            self.params,
            self.rationale,
            self.note or None,
            stated,
            self.runner,
            reads_v2,
            self.on_behalf_of,
            parcel=self.parcel,
        )


class ClaimedCallBody(CallBody):
    nonce: str = Field(pattern="^[0-9a-f]{32}$")
    """As for a claim."""
    ask_nobody: bool = False
    """Has it refused, where the rules would put it to a person."""


class TextBody(AskingBody):
    text: Words = Field(max_length=limits.REQUEST_MAX_LENGTH)
    """Read as a person's words would be."""


ProposalBody = Annotated[
    Annotated[CallBody, Tag("a call")] | Annotated[TextBody, Tag("words")],
    Discriminator(lambda body: "words" if isinstance(body, dict) and "text" in body else "a call"),
]


class BatchBody(AskingBody):
    title: Words = Field(max_length=limits.TITLE_MAX_LENGTH)
    calls: list[CallBody] = Field(min_length=1, max_length=limits.CALLS_PER_BATCH)

    @model_validator(mode="after")
    def _is_for_one_person(self) -> Self:
        if any(call.on_behalf_of not in (None, self.on_behalf_of) for call in self.calls):
            raise ValueError("A batch is for one person. Give on_behalf_of beside its title")
        return self

    def each(self, reads_v2: bool) -> list[Call]:
        return [replace(call.call(reads_v2), on_behalf_of=self.on_behalf_of) for call in self.calls]


class QuestionBody(AskingBody):
    question: Words = Field(max_length=limits.QUESTION_MAX_LENGTH, examples=["Which region?"])
    choices: list[Annotated[Words, Field(max_length=limits.CHOICE_MAX_LENGTH)]] | None = Field(
        None, max_length=limits.CHOICES_PER_QUESTION
    )
    """Each becomes a button. With none, the person writes their answer."""

    @model_validator(mode="after")
    def _has_distinct_choices(self) -> Self:
        if len({" ".join(it.casefold().split()) for it in self.choices or ()}) < len(self.choices or ()):
            raise ValueError("Two choices read the same")
        return self

    def call(self) -> Call:
        params = {"question": self.question, "choices": self.choices or []}
        return Call(ASK.spec.name, params, on_behalf_of=self.on_behalf_of, is_question=True)


class ClaimBody(Body):
    fingerprint: str = Field(pattern="^[0-9a-f]{64}$")
    action: str | None = None
    """What you are about to run. The claim is refused if it is not what was approved."""
    params: JsonObject | None = None
    """The same for the parameters."""
    nonce: str | None = Field(None, pattern="^[0-9a-f]{32}$")
    """Random. It is signed into the claim's link, which shows that the envelope is not an old one."""


class ResultBody(Body):
    ok: bool | None
    """Null where you cannot tell whether it happened, which puts it in doubt."""
    output: Any = None


class Retry(Body):
    params: JsonObject
    """All of them, not just those that change."""
    cost: Price | None = None
    """For an undeclared purchase whose parameters change: what these cost."""
    subject: str | None = Field(None, max_length=SUBJECT_MAX_LENGTH)
    """And what they buy."""

    def stated(self) -> Stated:
        return Stated(Money.parse(self.cost) if self.cost else None, self.subject)


class FindingsBody(Body):
    summary: Words = Field(max_length=limits.FINDINGS_MAX_LENGTH)
    retry: Retry | None = None


async def read_body(request: Request) -> bytes:
    """What was sent, as compact UTF-8 JSON, whatever its Content-Type. Reading stops at the limit."""
    too_long = Refused(Refusal.TOO_LONG, f"A body holds at most {BODY_MAX_BYTES:,} bytes.")
    if int(request.headers.get("Content-Length", 0)) > BODY_MAX_BYTES:
        raise too_long
    raw = bytearray()
    async for chunk in request.stream():
        raw += chunk
        if len(raw) > BODY_MAX_BYTES:
            raise too_long
    return exact(_parsed(raw), deepest=BODY_MAX_DEPTH) if raw.strip() else b""


def _parsed(raw: bytearray) -> JsonObject:
    try:
        body = json.loads(raw, object_pairs_hook=_without_duplicates, parse_int=_integer)
    except UnicodeDecodeError as error:
        raise Refused(Refusal.UNREADABLE, "The body is not UTF-8 text.") from error
    except json.JSONDecodeError as error:
        hint = " That is a curly quote." if error.doc[error.pos : error.pos + 1] in set("“”‘’") else ""
        raise Refused(Refusal.UNREADABLE, f"The body is not JSON: {error}.{hint}") from error
    except RecursionError:
        raise InvalidInput(f"The body is nested too deeply. The limit is {BODY_MAX_DEPTH} levels.") from None
    if not isinstance(body, dict):
        raise InvalidInput("The body must be a JSON object.")
    return body


def _without_duplicates(pairs: list[tuple[str, Any]]) -> JsonObject:
    found: JsonObject = {}
    for name, value in pairs:
        if name in found:
            raise InvalidInput(f'The key "{name}" is a duplicate: it appears twice in one object.')
        found[name] = value
    return found


def _integer(digits: str) -> int:
    """Python will not parse thousands of digits. A number too long is refused later, under its name."""
    return int(digits[: len("-") + INTEGER_MAX_DIGITS + 1])
