"""Tells a lookup from a request. A first word is a subcommand only when the rest parses as its arguments."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from relaine_bot.domain import parse_proposal_id
from relaine_bot.gate.lookups.filters import NotAFilter, parse_filter, parse_task, with_tasks_numbered

_LONGEST = 300


@dataclass(frozen=True)
class Lookup:
    name: Literal["help", "tasks", "pending", "show", "audit", "verify", "spend", "export", "approve"]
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
        case ["help" | "?" | "aide"]:
            return Lookup("help")
        case ["tasks" | "pending" | "show" | "audit" | "verify" | "spend" | "export" as name]:
            return Lookup(name)
        case ["show" | "list", "tasks" | "pending" | "audit" | "spend" as name]:
            return Lookup(name)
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


def _named(word: str) -> str | None:
    number = parse_task(word)
    return f"#{number}" if number else parse_proposal_id(word)


def _is_filter(words: str, now: datetime, actions: Iterable[str]) -> bool:
    try:
        parse_filter(words, now, actions)
    except NotAFilter:
        return False
    return True
