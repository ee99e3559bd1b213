"""Rules. The first rule that matches decides, and whatever is unclear is denied."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StrictBool, model_validator

from relaine_bot.actions.mistakes import Misfit
from relaine_bot.domain import Money, Snapshot, glob_matches, is_person_id
from relaine_bot.domain.paths import Hand, came_through
from relaine_bot.domain.people import Group, is_group
from relaine_bot.domain.spelling import EVERYONE, AnyCase, Channel, Duration, Glob, People, Requester, spoken
from relaine_bot.evidence import JsonObject, Label, Record
from relaine_bot.evidence.exact import by_value
from relaine_bot.policy.conditions import ConditionFailed, checked_condition, holds

Effect = Literal["review", "allow", "deny"]
# None until Slack has said who is in them.
Groups = Mapping[str, Group] | None

_FOR_REVIEW = {
    "approvers",
    "quorum",
    "self_approval",
    "remind_after",
    "escalate_after",
    "escalate_to",
    "channel",
    "grant",
    "passkey",
}


def _agent(typed: str) -> str:
    name = typed.strip().lower()
    if not re.fullmatch("[a-z0-9][a-z0-9_.-]{0,63}|review:[a-z0-9_][a-z0-9_.:/-]{0,127}", name):
        raise ValueError('Give the name of an agent, such as "extractor"')
    return name


class GrantLimits(Record):
    """The most that Approve similar may give under a rule."""

    max: Duration
    calls: int = Field(ge=1, le=10_000, strict=True)
    same: tuple[Annotated[str, Field(min_length=1)], ...] = Field((), max_length=10)

    @model_validator(mode="after")
    def _lasts_a_minute(self) -> Self:
        if self.max < timedelta(minutes=1):
            raise Misfit('A grant is given in minutes, so make max at least "1m"', "max")
        return self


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
    # None by default, so that a rule without them keeps its hash.
    requesters: Annotated[tuple[Requester, ...], Field(min_length=1)] | None = None
    channel: Channel | None = None
    grant: GrantLimits | None = None
    custody: tuple[Annotated[str, AfterValidator(_agent)], ...] | None = Field(
        None, min_length=1, max_length=20
    )
    passkey: StrictBool | None = None

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.effect == "deny" and self.custody:
            raise Misfit('effect = "deny" refuses a call however it came, so remove custody', "custody")
        if self.effect != "review":
            if unused := sorted(self.model_fields_set & _FOR_REVIEW):
                raise Misfit(
                    f'effect = "{self.effect}" asks nobody, so remove {", ".join(unused)}', unused[0]
                )
            return self
        named = {*self.approvers, *self.escalate_to}
        if not self.approvers:
            raise ValueError('With no approvers, nobody could approve. Name some, or write effect = "deny"')
        if all(name[0] in "UW" for name in named) and self.quorum > len(named):
            raise Misfit(
                f"quorum = {self.quorum} needs more than the {len(named)} named. Lower it, or name more",
                "quorum",
            )
        if self.grant and self.quorum > 1:
            raise Misfit("One person gives a grant, so it needs quorum = 1. Remove one of the two", "grant")
        if self.grant and self.passkey:
            raise Misfit("A grant approves calls that no passkey has signed. Remove one of the two", "grant")
        if bool(self.escalate_after) != bool(self.escalate_to):
            raise ValueError("escalate_after and escalate_to go together. Give both or neither")
        for key, span in (("remind_after", self.remind_after), ("escalate_after", self.escalate_after)):
            if span and span >= self.expires_after:
                raise Misfit(
                    f'{key} = "{spoken(span)}" would never come. Make it shorter than expires_after, '
                    f"which is {spoken(self.expires_after)}",
                    key,
                )
        return self

    @cached_property
    def hash(self) -> str:
        return Label.RULE.of(self.to_json())

    def deciders(self, waited: timedelta) -> tuple[str, ...]:
        """Escalation adds people. It takes nobody away."""
        is_escalated = self.escalate_after is not None and waited >= self.escalate_after
        return tuple(dict.fromkeys(self.approvers + (self.escalate_to if is_escalated else ())))

    def is_for(self, asker: str, groups: Groups) -> bool | None:
        """None where that depends on groups which are not known."""
        # A person's id that was typed in lower case reads as an agent's name, and must still match.
        if self.requesters is None or asker in self.requesters or asker.lower() in self.requesters:
            return True
        named = [name for name in self.requesters if is_group(name)] if is_person_id(asker) else []
        if groups is None:
            return None if named else False
        return any(asker in groups[name].members for name in named if name in groups)

    def asks_as_much_as(self, other: "Rule") -> bool:
        """Whoever could get a call approved under this rule could under the other."""
        ours, theirs = {*self.approvers, *self.escalate_to}, {*other.approvers, *other.escalate_to}
        return (
            (ours <= theirs or EVERYONE in theirs)
            and self.quorum >= other.quorum
            and self.self_approval <= other.self_approval
            and bool(self.passkey) >= bool(other.passkey)
        )


DENY_THE_REST = Rule(action="*", effect="deny")


@dataclass(frozen=True)
class Question:
    action: str
    params: JsonObject
    requester: str
    cost: Money | None = None
    # A model's draft or an edit. Like a purchase, no `allow` rule covers it.
    needs_person: bool = False
    # Those who edited it or proposed it again.
    revisers: tuple[str, ...] = ()
    # The links of the parcel that it was made from.
    hands: tuple[Hand, ...] = ()

    @classmethod
    def about(cls, call: Snapshot, *, needs_person: bool = False) -> Self:
        asker = call.requester.id
        hands = call.path.hands_for(is_review=call.is_review) if call.path else ()
        return cls(call.action, call.params, asker, call.cost, needs_person, revisers_of(call), hands)

    @cached_property
    def variables(self) -> JsonObject:
        """What a condition knows."""
        return {
            "action": self.action,
            "params": by_value(self.params),
            "requester": self.requester,
            "cost": float(self.cost.amount) if self.cost else 0.0,
        }


def revisers_of(call: Snapshot) -> tuple[str, ...]:
    """An agent's snapshot does not tell them from its owner, so they are judged only as they act."""
    return call.requesters if call.requester.kind == "person" else ()


@dataclass(frozen=True)
class Ruling:
    effect: Effect
    rule: Rule
    reason: Literal["rule", "default", "no_rule", "condition_failed", "groups_unknown", "reviser", "custody"]
    # Counted from 1, in the order of the file.
    number: int | None = None
    failure: str | None = None
    # The `allow` rules that matched, but may not cover this.
    passed_over: tuple[int, ...] = ()


def decide(rules: Sequence[Rule], asked: Question, default: Rule | None, groups: Groups = None) -> Ruling:
    """By its first requester's rule, which must ask no less than each reviser's own would."""
    ruling = _first_match(rules, asked, asked.requester, default, groups)
    for reviser in asked.revisers if ruling.effect == "review" else ():
        if reviser != asked.requester:
            own = _first_match(rules, asked, reviser, default, groups)
            if own.reason == "groups_unknown":
                return own
            if own.effect != "review" or not ruling.rule.asks_as_much_as(own.rule):
                return replace(own, effect="deny", reason="reviser")
    return ruling


def _first_match(
    rules: Sequence[Rule], asked: Question, asker: str, default: Rule | None, groups: Groups
) -> Ruling:
    passed_over: tuple[int, ...] = ()
    for number, rule in enumerate(rules, 1):
        if not glob_matches(rule.action, asked.action) or (is_for := rule.is_for(asker, groups)) is False:
            continue
        try:
            if rule.when and not holds(rule.when, asked.variables):
                continue
        except ConditionFailed as error:
            return Ruling("deny", rule, "condition_failed", number, str(error), passed_over)
        if is_for is None:
            return Ruling("deny", rule, "groups_unknown", number, passed_over=passed_over)
        if rule.custody and not came_through(asked.hands, rule.custody):
            return Ruling("deny", rule, "custody", number, passed_over=passed_over)
        if rule.effect != "allow" or not (asked.needs_person or asked.cost):
            return Ruling(rule.effect, rule, "rule", number, passed_over=passed_over)
        passed_over += (number,)
    if default:
        return Ruling(default.effect, default, "default", passed_over=passed_over)
    return Ruling("deny", DENY_THE_REST, "no_rule", passed_over=passed_over)
