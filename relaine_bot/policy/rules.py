"""Rules. The first rule that matches decides, and whatever is unclear is denied."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StrictBool, model_validator

from relaine_bot.domain import Money, Snapshot, glob_matches
from relaine_bot.domain.spelling import AnyCase, Duration, Glob, People, spoken
from relaine_bot.evidence import JsonObject, Label, Record
from relaine_bot.evidence.exact import by_value
from relaine_bot.policy.conditions import ConditionFailed, checked_condition, holds

Effect = Literal["review", "allow", "deny"]

_FOR_REVIEW = {"approvers", "quorum", "self_approval", "remind_after", "escalate_after", "escalate_to"}


class Rule(Record):
    action: Glob
    when: Annotated[str, AfterValidator(checked_condition)] | None = None
    effect: Annotated[Effect, AnyCase] = "review"
    approvers: tuple[People, ...] = ()
    quorum: int = Field(1, ge=1, le=20, strict=True)
    self_approval: StrictBool = False
    expires_after: Duration = timedelta(hours=24)
    remind_after: Duration | None = None
    escalate_after: Duration | None = None
    escalate_to: tuple[People, ...] = ()

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.effect != "review":
            if unused := sorted(self.model_fields_set & _FOR_REVIEW):
                raise ValueError(f'effect = "{self.effect}" asks nobody, so remove {", ".join(unused)}')
            return self
        named = {*self.approvers, *self.escalate_to}
        if not self.approvers:
            raise ValueError('With no approvers, nobody could approve. Name some, or write effect = "deny"')
        if all(name[0] in "UW" for name in named) and self.quorum > len(named):
            raise ValueError(
                f"quorum = {self.quorum} needs more than the {len(named)} named. Lower it, or name more"
            )
        if bool(self.escalate_after) != bool(self.escalate_to):
            raise ValueError("escalate_after and escalate_to go together. Give both or neither")
        for key, span in (("remind_after", self.remind_after), ("escalate_after", self.escalate_after)):
            if span and span >= self.expires_after:
                raise ValueError(
                    f'{key} = "{spoken(span)}" would never come. Make it shorter than expires_after, '
                    f"which is {spoken(self.expires_after)}"
                )
        return self

    @cached_property
    def hash(self) -> str:
        return Label.RULE.of(self.to_json())

    def deciders(self, waited: timedelta) -> tuple[str, ...]:
        """Escalation adds people. It takes nobody away."""
        is_escalated = self.escalate_after is not None and waited >= self.escalate_after
        return tuple(dict.fromkeys(self.approvers + (self.escalate_to if is_escalated else ())))


DENY_THE_REST = Rule(action="*", effect="deny")


@dataclass(frozen=True)
class Question:
    action: str
    params: JsonObject
    requester: str
    cost: Money | None = None
    # A model's draft or an edit. Like a purchase, no `allow` rule covers it.
    needs_person: bool = False

    @classmethod
    def about(cls, call: Snapshot, *, needs_person: bool = False) -> Self:
        return cls(call.action, call.params, call.requester.id, call.cost, needs_person)

    @cached_property
    def variables(self) -> JsonObject:
        """What a condition knows."""
        return {
            "action": self.action,
            "params": by_value(self.params),
            "requester": self.requester,
            "cost": float(self.cost.amount) if self.cost else 0.0,
        }


@dataclass(frozen=True)
class Ruling:
    effect: Effect
    rule: Rule
    reason: Literal["rule", "default", "no_rule", "condition_failed"]
    # Counted from 1, in the order of the file.
    number: int | None = None
    failure: str | None = None
    # The `allow` rules that matched, but may not cover this.
    passed_over: tuple[int, ...] = ()


def decide(rules: Sequence[Rule], asked: Question, default: Rule | None) -> Ruling:
    passed_over: tuple[int, ...] = ()
    for number, rule in enumerate(rules, 1):
        try:
            if not glob_matches(rule.action, asked.action) or (
                rule.when and not holds(rule.when, asked.variables)
            ):
                continue
        except ConditionFailed as error:
            return Ruling("deny", rule, "condition_failed", number, str(error), passed_over)
        if rule.effect != "allow" or not (asked.needs_person or asked.cost):
            return Ruling(rule.effect, rule, "rule", number, passed_over=passed_over)
        passed_over += (number,)
    if default:
        return Ruling(default.effect, default, "default", passed_over=passed_over)
    return Ruling("deny", DENY_THE_REST, "no_rule", passed_over=passed_over)
