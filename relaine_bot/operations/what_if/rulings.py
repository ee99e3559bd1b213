"""Holds how one proposal was decided against how another rulebook would have decided it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, product
from typing import Self

from relaine_bot.domain import Money, Proposal, Snapshot, Status, glob_matches, is_person_id
from relaine_bot.domain.people import Group, is_group
from relaine_bot.evidence import JsonObject, Link
from relaine_bot.policy.meaning import Meaning
from relaine_bot.policy.rulebook import Rulebook
from relaine_bot.policy.rules import Groups, Question, Rule, Ruling, decide

# What could not be known.
GROUPS, HIDDEN, OLD_RULES = "groups", "hidden_value", "old_rules"

_MEMBERSHIPS_TRIED = 8
# Nothing else in the log says that an agent's call needed a person for being a retry.
_OF_A_RETRY = re.compile(r"A retry of P-\w{8}\.")
_PRESENCE = re.compile(r"\bhas\([^()]*\)")
_ANY_PARAMETER = re.compile(r"""\bparams\s*\[\s*[^'"\s]""")


@dataclass(frozen=True)
class Kept:
    """A rulebook as the log keeps it. It may be an older Relaine's, so it is not validated again."""

    rules: list[Rule]
    defaults: list[Rule]
    by_hash: dict[str, Rule]
    approvals_channel: str | None

    @classmethod
    def of(cls, meaning: Meaning) -> Self:
        whole = meaning.whole
        rules, defaults = (
            [Rule.model_construct(**it) for it in whole[part]] for part in ("rules", "defaults")
        )
        by_hash = {digest: Rule.model_construct(**rule) for digest, rule in meaning.rules.items()}
        return cls(rules, defaults, by_hash, whole["workspace"].get("approvals_channel"))

    def default_for(self, call: Snapshot) -> Rule | None:
        return next((rule for rule in self.defaults if glob_matches(rule.action, call.action)), None)


@dataclass(frozen=True)
class Comparison:
    # Each has `effect`, and of the other terms those that apply and are known.
    was: JsonObject
    would: JsonObject = field(default_factory=dict)
    rule: int | None = None
    reason: str | None = None
    unknown: str | None = None

    @property
    def differences(self) -> list[str]:
        return [key for key in self.was if key in self.would and self.was[key] != self.would[key]]


def cost_under(other: Rulebook, call: Snapshot) -> Money | None:
    declared = other.config.actions.get(other.action(call.action).spec.name)
    return declared.cost if declared else call.cost if call.undeclared else None


def decision_on(proposal: Proposal) -> Link | None:
    """The last link that names a rule: a vote, a grant's use or a rule's own decision."""
    return next((link for link in reversed(proposal.links) if "rule" in link.statement), None)


def compare(proposal: Proposal, other: Rulebook, then: Kept | None, decided_by: Rule | None) -> Comparison:
    """`then` was in force when it was proposed, and `decided_by` is the rule that `decision_on` names.

    The log does not keep who was in a group. So each membership that fits what happened is tried, and the
    answer counts as known where they all give the same.
    """
    call, effect = proposal.snapshot, _effect_on(proposal)
    is_retry = effect == "review" and bool(_OF_A_RETRY.fullmatch(call.rationale))
    asked = Question.about(call, needs_person=call.needs_person or is_retry)
    anew, old_rules = _asked_of(other, call, is_retry), then.rules if then else []
    fitting, others = list[Comparison](), list[Comparison]()
    for groups in _memberships(asked, [*old_rules, *other.config.rules]):
        old = (
            decide(old_rules, asked, then.default_for(call) if call.is_built_in else None, groups)
            if then
            else None
        )
        first = old.rule if old and old.effect == effect else None
        was = _what_happened(proposal, decided_by or first)
        if then and first and effect == "review":
            was["channel"] = _channel(first, call, then.approvals_channel)
        # A vote may have been cast under later rules, and then says nothing of these.
        does_fit = first and (decided_by not in old_rules or decided_by == first)
        (fitting if does_fit else others).append(_put_to(other, anew, call, groups, was))
    found, *rest = fitting or others
    if any(_gist(it) != _gist(found) for it in rest):
        return Comparison({"effect": effect}, unknown=GROUPS)
    return found


def _gist(found: Comparison) -> object:
    return found.unknown, [(key, found.was[key], found.would[key]) for key in found.differences]


def _effect_on(proposal: Proposal) -> str:
    """A call that a grant covered needed a person, who had said yes beforehand."""
    if proposal.grant_use or any(link.status == Status.PENDING for link in proposal.links):
        return "review"
    return "deny" if proposal.status is Status.DENIED else "allow"


def _what_happened(proposal: Proposal, rule: Rule | None) -> JsonObject:
    if (effect := _effect_on(proposal)) != "review":
        return {"effect": effect}
    if rule:
        return _terms(rule, proposal.snapshot)
    said = proposal.votes[-1].statement if proposal.votes else {}
    return {"effect": effect} | {key: said[key] for key in ("quorum", "self_approval") if key in said}


def _asked_of(other: Rulebook, call: Snapshot, is_retry: bool) -> Question:
    """With that rulebook's spelling of the action, its defaults and its price."""
    spec, priced = other.action(call.action).spec, call.model_copy(update={"cost": cost_under(other, call)})
    described = {} if call.is_built_in or call.is_question else spec.properties
    defaults = {name: own["default"] for name, own in described.items() if "default" in own}
    asked = Question.about(priced, needs_person=priced.needs_person or is_retry)
    return replace(asked, action=spec.name, params=defaults | call.params)


def _put_to(other: Rulebook, asked: Question, call: Snapshot, groups: Groups, was: JsonObject) -> Comparison:
    if call.requester.kind == "person" and asked.action not in other.specs and not call.is_enrolment:
        return Comparison(was, {"effect": "deny"}, reason="no_action")
    other.learn(groups)
    ruling = other.decide(asked)
    if ruling.reason == "groups_unknown":
        return Comparison(was, unknown=GROUPS)
    if _hangs_on_a_hidden_value(other.config.rules, ruling, asked, call, groups):
        return Comparison(was, unknown=HIDDEN)
    would: JsonObject = {"effect": ruling.effect}
    if ruling.effect == "review":
        channel = _channel(ruling.rule, call, other.config.workspace.approvals_channel)
        would = _terms(ruling.rule, call) | {"channel": channel}
        if "approvers" in was and "passkey" in was | would:
            was, would = {"passkey": False} | was, {"passkey": False} | would
    is_partial = was["effect"] == ruling.effect == "review" and was.keys() != would.keys()
    return Comparison(was, would, ruling.number, ruling.reason, OLD_RULES if is_partial else None)


def _terms(rule: Rule, call: Snapshot) -> JsonObject:
    """Any one of its approvers answers a question."""
    votes = {} if call.is_question else {"quorum": rule.quorum, "self_approval": rule.self_approval}
    votes |= {"passkey": True} if rule.passkey and votes else {}
    return {"effect": "review", "approvers": sorted(set(rule.approvers)), **votes}


def _channel(rule: Rule, call: Snapshot, approvals_channel: str | None) -> str | None:
    return rule.channel or (approvals_channel if call.requester.kind == "agent" else None)


def _memberships(asked: Question, rules: Sequence[Rule]) -> Iterator[Groups]:
    """Just None, which stands for groups that are not known, where there are too many to try."""
    ruled = (rule for rule in rules if glob_matches(rule.action, asked.action))
    names = sorted({name for rule in ruled for name in rule.requesters or () if is_group(name)})
    places = list(product(names, filter(is_person_id, {asked.requester, *asked.revisers})))
    if len(places) > _MEMBERSHIPS_TRIED:
        yield None
        return
    for taken in product((False, True), repeat=len(places)):
        held = list(compress(places, taken))
        yield {name: Group(name, frozenset(who for group, who in held if group == name)) for name in names}


def _hangs_on_a_hidden_value(
    rules: Sequence[Rule], ruling: Ruling, asked: Question, call: Snapshot, groups: Groups
) -> bool:
    """Whether a condition that was tried may have read the hash that stands for one."""
    names = {[step for step in place if isinstance(step, str)][-1] for place in call.hidden or ()}
    for rule in rules[: ruling.number] if names else ():
        if rule.when and glob_matches(rule.action, asked.action) and rule.is_for(asked.requester, groups):
            read = _PRESENCE.sub("", rule.when)
            if _ANY_PARAMETER.search(read) or any(re.search(rf"\b{re.escape(it)}\b", read) for it in names):
                return True
    return False
