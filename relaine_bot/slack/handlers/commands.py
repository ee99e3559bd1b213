"""Tells a lookup from a request. A first word is a subcommand only when the rest parses as its arguments."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from relaine_bot.domain import ActionSpec, parse_proposal_id
from relaine_bot.domain.usage import folded
from relaine_bot.gate.lookups.filters import NotAFilter, parse_filter, parse_task, with_tasks_numbered
from relaine_bot.wording.typed import in_english

_LONGEST = 300


@dataclass(frozen=True)
class Lookup:
    name: Literal[
        "help",
        "tasks",
        "pending",
        "show",
        "audit",
        "verify",
        "spend",
        "export",
        "approve",
        "grants",
        "passkey",
    ]
    # A proposal's id, `#12`, or an audit filter as typed.
    argument: str = ""

    @property
    def task_id(self) -> int | None:
        return parse_task(self.argument)

    def __str__(self) -> str:
        return f"{self.name} {self.argument}".strip()


def parse_lookup(text: str, now: datetime, actions: Iterable[str] = ()) -> Lookup | None:
    if len(text) > _LONGEST:
        return None
    match with_tasks_numbered(text.lower()).split():
        case ["help" | "?"]:
            return Lookup("help")
        case ["tasks" | "pending" | "show" | "audit" | "verify" | "spend" | "export" as name]:
            return Lookup(name)
        case ["show" | "list", "tasks" | "pending" | "audit" | "spend" as name]:
            return Lookup(name)
        case ["grants"] | ["show" | "list", "grants"]:
            return Lookup("grants")
        case ["passkey" | "passkeys"]:
            return Lookup("passkey")
        case ["audit", "log" | "trail"] | ["history"]:
            return Lookup("audit")
        case ["show" | "audit" | "verify" | "export" as name, word] if named := _named(word):
            return Lookup(name, named)
        case ["history", word] if named := _named(word):
            return Lookup("audit", named)
        case ["approve" | "reject", word] if proposal_id := parse_proposal_id(word):
            return Lookup("approve", proposal_id)
        case [word] if not word.isdecimal() and (named := _named(word)):
            return Lookup("show", named)
        case ["audit", first, *_]:
            words = " ".join(text.split()[1:])
            # No request begins so. What is wrong with the rest is for the lookup to say.
            is_meant = not first.isdecimal() and _named(first)
            return Lookup("audit", words) if is_meant or _is_filter(words, now, actions) else None
    return None


def parse_translated(text: str, now: datetime, specs: Mapping[str, ActionSpec]) -> Lookup | None:
    """For a command in another language. Whatever a request could have meant stays a request."""
    lookup = parse_lookup(with_english_command(text, specs.values()), now, specs)
    if lookup and lookup.name == "audit" and not _is_filter(lookup.argument, now, specs):
        return None
    return lookup


def with_english_command(text: str, specs: Iterable[ActionSpec]) -> str:
    """As it was if it begins with no command of another language, or with a declared action's own words."""
    words = text.split() if len(text) <= _LONGEST else []
    english, used = in_english(words, "commands")
    typed = tuple(map(folded, words))
    heads = (head for spec in specs for head in [(folded(spec.name),), *(it.head for it in spec.usages)])
    if not english or any(typed[: len(head)] == head for head in heads):
        return text
    return " ".join([*english, *words[used:]])


def _named(word: str) -> str | None:
    number = parse_task(word)
    return f"#{number}" if number else parse_proposal_id(word)


def _is_filter(words: str, now: datetime, actions: Iterable[str]) -> bool:
    try:
        parse_filter(words, now, actions)
    except NotAFilter:
        return False
    return True
