"""`relaine rules test`: puts a call to the rules as the gate would, and stores nothing."""

import asyncio
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from relaine_bot.actions.declared import DeclaredAction
from relaine_bot.actions.enrolment import ENROL
from relaine_bot.actions.questions import ASK
from relaine_bot.actions.undeclared import Stated
from relaine_bot.built_in import load_rulebook
from relaine_bot.cli.pasted import pasted_params
from relaine_bot.domain import EVERYONE, Money, is_person_id, visible
from relaine_bot.domain.paths import REVIEW, in_a_line
from relaine_bot.domain.people import Group
from relaine_bot.domain.spelling import ACTION_NAME_PATTERN, folded, slack_id, spoken
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import JsonObject
from relaine_bot.policy.file import config_path
from relaine_bot.policy.rules import Question, Rule, Ruling
from relaine_bot.settings import Settings

# Stands for a member of the groups given, where no requester is.
_SOMEONE = "U00000000"
_SOURCES = {
    "default": "No rule matches, so the default for tasks decides.",
    "no_rule": "No rule matches, and only tasks have a default.",
}


def try_rules(
    name: str,
    typed: str,
    *,
    requester: str,
    groups: Sequence[str],
    through: Sequence[str],
    cost: str | None,
    needs_person: bool,
    as_json: bool,
    demo: bool,
) -> None:
    if not re.fullmatch(ACTION_NAME_PATTERN, name.strip()):
        raise InvalidInput("Begin with the name of an action, such as create_task, and then its parameters.")
    path = config_path(Settings.load(demo=demo).config)
    rulebook = load_rulebook(path)
    action = rulebook.action(name.strip(), _stated(cost))
    if declared := rulebook.config.actions.get(action.spec.name):
        # The rules need its schema and its cost. Its runner would need secrets, and might connect.
        action = DeclaredAction(action.spec.name, declared)
    params = asyncio.run(action.normalise(pasted_params(typed)))
    who = slack_id(requester, "UW") or requester.strip().casefold() or (_SOMEONE if groups else "")
    is_question = name.strip().casefold() == ASK.spec.name and ASK.spec.name not in rulebook.actions
    needs_person |= action is ENROL
    asked = Question(action.spec.name, params, who, action.terms(params).cost, needs_person or is_question)
    signers = [name.strip() for typed in through for name in typed.split(",") if name.strip()]
    asked = replace(asked, hands=in_a_line([REVIEW if is_person_id(it) else it.lower() for it in signers]))
    asyncio.run(rulebook.prepare(asked))
    rulebook.learn({name: Group(name, frozenset([who])) for name in map(_group, groups)})
    ruling = rulebook.decide(asked)
    if is_question:
        ruling = replace(
            ruling, rule=ruling.rule.model_copy(update={"quorum": 1, "self_approval": True, "passkey": None})
        )
    if action is ENROL:
        ruling = replace(ruling, rule=ruling.rule.model_copy(update={"self_approval": False}))
    if as_json:
        print(json.dumps(_report(asked, ruling)))
        return
    lines = [*_explanation(ruling, is_question), *_grant(asked, ruling)]
    for line in (*lines, *([] if path else ["There is no relaine.toml here."])):
        print(visible(line))


def _group(typed: str) -> str:
    return slack_id(typed, "S") or f"@{folded(typed).removeprefix('@')}"


def _stated(cost: str | None) -> Stated | None:
    try:
        # Whatever has a cost has a subject, but no rule looks at it.
        return Stated(Money.parse(cost), "any") if cost else None
    except ValueError as error:
        raise InvalidInput(f"--cost: {error}.") from error


def _report(asked: Question, ruling: Ruling) -> JsonObject:
    rule, is_review = ruling.rule, ruling.effect == "review"
    terms = {
        "approvers": rule.approvers,
        "quorum": rule.quorum,
        "self_approval": rule.self_approval,
        "expires_after": _span(rule.expires_after),
        "remind_after": _span(rule.remind_after),
        "escalate_after": _span(rule.escalate_after),
        "escalate_to": rule.escalate_to,
        "channel": rule.channel,
        "passkey": rule.passkey,
        "grant": rule.grant and rule.grant.model_dump() | {"max": spoken(rule.grant.max)},
    }
    return {
        "effect": ruling.effect,
        "rule": ruling.number,
        "reason": ruling.reason,
        "error": ruling.failure,
        "passed_over": ruling.passed_over,
        "requesters": rule.requesters,
        "custody": rule.custody,
        "action": asked.action,
        "params": asked.params,
        "cost": str(asked.cost) if asked.cost else None,
        **(terms if is_review else dict.fromkeys(terms)),
    }


def _span(span: timedelta | None) -> str | None:
    return spoken(span) if span else None


def _explanation(ruling: Ruling, is_question: bool) -> list[str]:
    rule = ruling.rule
    whose = f", for {' or '.join(rule.requesters)}" if rule.requesters else ""
    when = f", when {rule.when}" if rule.when else ""
    matched = f"Rule {ruling.number} (action = {rule.action}{whose}{when})"
    source = _SOURCES.get(ruling.reason, f"{matched} decides.")
    if ruling.reason == "default" and rule.passkey:
        source = "No rule matches, so those who approve with a passkey decide."
    if ruling.failure:
        source = f"{matched} could not be worked out: {ruling.failure}. An error denies."
    terms = _terms(rule) if ruling.effect == "review" else []
    if rule.custody:
        how = "This did not; give its path with --through." if ruling.reason == "custody" else ""
        terms.append(f"Its parameters must come through {', then '.join(rule.custody)}. {how}".strip())
    uncovered = "a question" if is_question else "a purchase, a model's draft or an edit"
    why = f"allow never covers {uncovered}"
    passed_over = [f"Rule {number} was passed over: {why}." for number in ruling.passed_over]
    return [f"{ruling.effect}: {source}", *terms, *passed_over]


def _terms(rule: Rule) -> list[str]:
    approvers = ("any full member who can see it" if name == EVERYONE else name for name in rule.approvers)
    lines = [
        f"Needs {rule.quorum} of: {', '.join(approvers)}.",
        f"The requester {'may' if rule.self_approval else 'may not'} approve.",
    ]
    if rule.passkey:
        lines.append("Each approval takes a passkey.")
    if rule.channel:
        lines.append(f"Its card goes to {rule.channel}.")
    if rule.remind_after:
        lines.append(f"Reminds after {spoken(rule.remind_after)}.")
    if rule.escalate_after:
        lines.append(f"Adds {', '.join(rule.escalate_to)} after {spoken(rule.escalate_after)}.")
    return [*lines, f"Expires after {spoken(rule.expires_after)}."]


def _grant(asked: Question, ruling: Ruling) -> list[str]:
    if ruling.effect != "review" or not (most := ruling.rule.grant):
        return []
    alike = f"with the same {', '.join(most.same)}" if most.same else "whatever their values"
    lines = [
        f"Approve similar covers up to {most.calls:,} more of an agent's calls {alike}, "
        f"for up to {spoken(most.max)}."
    ]
    if asked.cost or asked.needs_person or is_person_id(asked.requester):
        lines.append(
            "No grant can cover this call: a purchase, a model's draft, an edit, a question "
            "or a person's request always asks."
        )
    elif absent := [name for name in most.same if name not in asked.params]:
        lines.append(f"No grant can cover this call, which has no {', '.join(absent)}.")
    return lines
