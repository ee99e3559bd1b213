"""Tells a lookup from a request. A first word is a subcommand only when the rest parses as its arguments."""

from dataclasses import dataclass
from typing import Literal

from relaine_bot.domain.ids import parse_proposal_id


@dataclass(frozen=True)
class Lookup:
    name: Literal["help", "tasks", "pending", "show", "audit", "verify"]
    proposal_id: str | None = None

    def __str__(self) -> str:
        return f"{self.name} {self.proposal_id}" if self.proposal_id else self.name


def parse_lookup(text: str) -> Lookup | None:
    match text.lower().split():
        case [] | ["help" | "?" | "aide"]:
            return Lookup("help")
        case ["tasks" | "pending" | "show" | "audit" | "verify" as name]:
            return Lookup(name)
        case ["show" | "audit" | "verify" as name, argument] if proposal_id := parse_proposal_id(argument):
            return Lookup(name, proposal_id)
        case [argument] if proposal_id := parse_proposal_id(argument):
            return Lookup("show", proposal_id)
    return None
