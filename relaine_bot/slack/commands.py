"""Tells a lookup from a request. A first word is a subcommand only when the rest parses as its arguments."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from relaine_bot.domain import parse_proposal_id
from relaine_bot.domain.limits import NUMBER_MAX
from relaine_bot.gate.lookups.filters import NotAFilter, parse_filter

_LONGEST = 300


@dataclass(frozen=True)
class Lookup:
    name: Literal["help", "tasks", "pending", "show", "audit", "verify", "spend", "export", "approve"]
    # A proposal's id, `#12`, or an audit filter as typed.
    argument: str = ""

    def __str__(self) -> str:
        return f"{self.name} {self.argument}".strip()


def parse_lookup(text: str, now: datetime, actions: Iterable[str] = ()) -> Lookup | None:
    if len(text) > _LONGEST:
        return None
    match text.lower().split():
        case ["help" | "?" | "aide"]:
            return Lookup("help")
        case ["tasks" | "pending" | "show" | "audit" | "verify" | "spend" | "export" as name]:
            return Lookup(name)
        case ["show" | "audit" | "verify" | "export" as name, word] if proposal_id := parse_proposal_id(word):
            return Lookup(name, proposal_id)
        case ["approve" | "reject", word] if proposal_id := parse_proposal_id(word):
            return Lookup("approve", proposal_id)
        case [word] if proposal_id := parse_proposal_id(word):
            return Lookup("show", proposal_id)
        case [word] | ["show", word] if re.fullmatch(r"#[0-9]{1,10}", word) and int(word[1:]) <= NUMBER_MAX:
            return Lookup("show", word)
        case ["show", word] if re.fullmatch(r"[0-9]{1,9}", word):
            return Lookup("show", f"#{word}")
        case ["audit", *_]:
            return _audit(" ".join(text.split()[1:]), now, actions)
    return None


def _audit(words: str, now: datetime, actions: Iterable[str]) -> Lookup | None:
    try:
        parse_filter(words, now, actions)
    except NotAFilter:
        return None
    return Lookup("audit", words)
