"""A call that the operator's file does not describe. The agent runs it, on terms that it states."""

import json
from dataclasses import dataclass
from datetime import timedelta

from relaine_bot.actions.declared import AGENT_TIMEOUT
from relaine_bot.domain.actions import Observation, Terms
from relaine_bot.domain.money import Money
from relaine_bot.domain.params import ActionSpec
from relaine_bot.domain.purchases import SUBJECT_MAX_LENGTH, normalised_subject
from relaine_bot.domain.tasks import TaskBook
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence.canonical import JsonObject, Label, canonical


@dataclass(frozen=True)
class Stated:
    cost: Money | None = None
    subject: str | None = None
    timeout: timedelta | None = None


@dataclass(frozen=True)
class UndeclaredAction:
    name: str
    stated: Stated

    @property
    def spec(self) -> ActionSpec:
        return ActionSpec(self.name, self.name, {"type": "object"})

    @property
    def definition(self) -> str:
        return Label.ACTION.of({"undeclared": self.name})

    def normalise(self, params: JsonObject) -> JsonObject:
        subject = normalised_subject(self.stated.subject or "")
        if len(subject) > SUBJECT_MAX_LENGTH:
            raise InvalidInput(f"What is bought must be named in at most {SUBJECT_MAX_LENGTH} characters.")
        if bool(self.stated.cost) != bool(subject):
            raise InvalidInput("A cost and a subject go together: say what is bought, and for how much.")
        settled: JsonObject = json.loads(canonical(params))
        return settled

    def terms(self, params: JsonObject) -> Terms:
        stated = self.stated
        subject = normalised_subject(stated.subject or "") or None
        timeout = stated.timeout or AGENT_TIMEOUT
        return Terms("agent", timeout=timeout, cost=stated.cost, subject=subject, undeclared=True)

    async def observe(self, params: JsonObject, tasks: TaskBook) -> Observation:
        return Observation()
