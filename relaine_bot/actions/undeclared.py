"""A call that the operator's file does not describe. The agent runs it, on terms that it states."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Self

from relaine_bot.actions.declared import AGENT_TIMEOUT
from relaine_bot.actions.protocol import Action, Terms
from relaine_bot.domain import ActionSpec, Money, Snapshot
from relaine_bot.domain.purchases import SUBJECT_MAX_LENGTH, normalised_subject
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import JsonObject, Label
from relaine_bot.evidence.exact import bytes_by_value


@dataclass(frozen=True)
class Stated:
    cost: Money | None = None
    subject: str | None = None
    timeout: timedelta | None = None

    @classmethod
    def kept_from(cls, earlier: Snapshot, params: JsonObject, afresh: "Stated | None" = None) -> Self:
        """For a call made from an earlier one. A stated price holds only for its own parameters."""
        timeout = timedelta(seconds=earlier.timeout_seconds or 0) or None
        if afresh and (afresh.cost or afresh.subject):
            return cls(afresh.cost, afresh.subject, timeout)
        if not earlier.has_stated_price:
            return cls(timeout=timeout)
        if bytes_by_value(params) != bytes_by_value(earlier.params):
            raise InvalidInput("Other parameters may cost another sum. State their cost and subject.")
        return cls(earlier.cost, earlier.subject, timeout)


class UndeclaredAction(Action):
    def __init__(self, name: str, stated: Stated) -> None:
        self.spec = ActionSpec(name, name, {"type": "object"})
        self.stated = stated

    @property
    def definition(self) -> str:
        return Label.ACTION.of({"undeclared": self.spec.name})

    async def normalise(self, params: JsonObject) -> JsonObject:
        subject = normalised_subject(self.stated.subject or "")
        if len(subject) > SUBJECT_MAX_LENGTH:
            raise InvalidInput(f"What is bought must be named in at most {SUBJECT_MAX_LENGTH} characters.")
        if bool(self.stated.cost) != bool(subject):
            raise InvalidInput("A cost and a subject go together: say what is bought, and for how much.")
        return params

    def terms(self, params: JsonObject) -> Terms:
        stated = self.stated
        subject = normalised_subject(stated.subject or "") or None
        timeout = stated.timeout or AGENT_TIMEOUT
        return Terms(timeout=timeout, cost=stated.cost, subject=subject, undeclared=True)
