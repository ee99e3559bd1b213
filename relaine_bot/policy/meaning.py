"""Reads what the log keeps of a rulebook. It may be an older Relaine's, so it is not validated again."""

import json
from collections.abc import Iterator, Mapping
from datetime import timedelta
from functools import lru_cache
from typing import NamedTuple

from pydantic import BaseModel, TypeAdapter

from relaine_bot.domain import Budget, Money
from relaine_bot.domain.spelling import spoken
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import JsonObject, Label, Link

_UNSAID = {"effect": "review", "quorum": 1, "self_approval": False, "expires_after": "P1D"}
_ORDER = ("action", "when", "effect", "approvers")
_SPAN = TypeAdapter(timedelta)

# As stored, by hash. None for one that was named and is not there.
Rulebooks = Mapping[str, bytes | None]


class Meaning(NamedTuple):
    whole: JsonObject
    # By hash: each rule, the defaults included, and its name. Any that are alike have the first one's.
    rules: dict[str, JsonObject]
    names: dict[str, str]


class _Grant(BaseModel, strict=True):
    max: timedelta
    calls: int
    same: list[str]


class _Rule(BaseModel, strict=True):
    self_approval: bool
    grant: _Grant | None = None
    custody: list[str] | None = None


class _Outline(BaseModel):
    """As much as a verifier relies on. An export's author can give any bytes the right hash."""

    rules: list[_Rule]
    defaults: list[_Rule]


@lru_cache(maxsize=8)
def meaning_of(rulebook: str, stored: bytes | None) -> Meaning | None:
    """None unless those bytes are a rulebook with that hash. Any others are a fault of their own."""
    if stored is None or Label.RULEBOOK.digest(stored) != rulebook:
        return None
    try:
        _Outline.model_validate_json(stored)
        whole = json.loads(stored)
        hashed = [(Label.RULE.of(rule), rule) for rule in whole["rules"] + whole["defaults"]]
    except (ValueError, InvalidInput):
        return None
    rules, names = dict(hashed), dict[str, str]()
    for number, (digest, _) in enumerate(hashed, 1):
        names.setdefault(digest, f"Rule {number}" if number <= len(whole["rules"]) else "The default rule")
    return Meaning(whole, rules, names)


def meaning_under(link: Link, rulebooks: Rulebooks) -> Meaning | None:
    named = str(link.statement.get("rulebook"))
    return meaning_of(named, rulebooks.get(named))


def rule_of(link: Link, rulebooks: Rulebooks) -> JsonObject:
    """Empty unless it names a rule that a sound rulebook holds."""
    meaning = meaning_under(link, rulebooks)
    return meaning.rules.get(str(link.statement.get("rule")), {}) if meaning else {}


def rule_behind(link: Link, rulebooks: Rulebooks) -> str | None:
    """The name of the rule that a decision names, a colon, and its keys and values. None for other steps."""
    said = link.statement
    if "rule" not in said:
        return None
    if "rulebook" not in said:
        return "A rule of which only the hash was kept"
    if not ((meaning := meaning_under(link, rulebooks)) and said["rule"] in meaning.rules):
        return "A rule whose stored text is missing or altered"
    return f"{meaning.names[said['rule']]}: {_written(meaning.rules[said['rule']])}"


def budgets_in(rulebook: str, stored: bytes | None) -> list[Budget] | None:
    if not (meaning := meaning_of(rulebook, stored)):
        return None
    return [Budget.model_construct(**it | {"limit": Money(**it["limit"])}) for it in meaning.whole["budgets"]]


def differences(old_meaning: bytes, new_meaning: bytes) -> Iterator[str]:
    old, new = json.loads(old_meaning), json.loads(new_meaning)
    for key in sorted(old["workspace"] | new["workspace"]):
        if old["workspace"].get(key) != (value := new["workspace"].get(key)):
            yield f"workspace.{key} is now {json.dumps(value, ensure_ascii=False) if value else 'unset'}"
    was, privacy = old.get("privacy", {}), new.get("privacy", {})
    if was.get("hide", []) != privacy.get("hide", []):
        yield f"privacy.hide is now {json.dumps(privacy.get('hide', []), ensure_ascii=False)}"
    if was.get("keep_payloads") != (kept := privacy.get("keep_payloads")):
        period = json.dumps(spoken(_SPAN.validate_python(kept))) if kept else "unset"
        yield f"privacy.keep_payloads is now {period}"
    for noun in ("Rule", "Budget"):
        before, after = old[f"{noun.lower()}s"], new[f"{noun.lower()}s"]
        yield from (f"{noun} removed: {_written(item)}" for item in before if item not in after)
        yield from (f"{noun} added: {_written(item)}" for item in after if item not in before)
        if [item for item in before if item in after] != [item for item in after if item in before]:
            yield f"{noun}s were put in another order"
    before, after = ({it["name"]: it["events"] for it in book.get("webhooks", ())} for book in (old, new))
    yield from (f"Webhook removed: {name}" for name in before if name not in after)
    for name, events in after.items():
        if events != before.get(name):
            yield f"Webhook {'changed' if name in before else 'added'}: {name}, events = {json.dumps(events)}"
    for name in sorted(old["actions"] | new["actions"]):
        before, after = old["actions"].get(name), new["actions"].get(name)
        if not (before and after):
            yield f"Action {'added' if after else 'removed'}: {name}"
        elif before != after:
            changed = (key for key in before | after if before.get(key) != after.get(key))
            keys = [key for key in changed if key != "definition"]
            yield f"Action changed: {name} ({', '.join(keys) or 'a header, or a variable in its url'})"


def _written(item: JsonObject) -> str:
    def value(key: str) -> str:
        if key == "grant":
            most = item[key]
            span = spoken(_SPAN.validate_python(most["max"]))
            same = json.dumps(most["same"], ensure_ascii=False)
            return f'{{ max = "{span}", calls = {most["calls"]}, same = {same} }}'
        if key == "limit":
            return '"{amount} {currency}"'.format(**item[key])
        shown = spoken(_SPAN.validate_python(item[key])) if key.endswith("_after") else item[key]
        return json.dumps(shown, ensure_ascii=False)

    keys = [key for key in dict.fromkeys((*_ORDER, *item)) if item.get(key) and item[key] != _UNSAID.get(key)]
    return ", ".join(f"{key} = {value(key)}" for key in keys)
