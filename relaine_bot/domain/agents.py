"""An agent, as its token makes it known. It can ask, claim and report. It can never decide."""

import re

from relaine_bot.domain.spelling import folded, glob_matches
from relaine_bot.evidence.canonical import Label, Record
from relaine_bot.evidence.links import Actor


class Agent(Record):
    name: str
    token_hash: str
    actions: tuple[str, ...] = ("*",)
    # A person who counts as the requester of all that it asks.
    owner: str | None = None
    added_at: str
    revoked_at: str | None = None

    @property
    def actor(self) -> Actor:
        return Actor(kind="agent", id=self.name)

    @property
    def hash(self) -> str:
        return Label.AGENT.of(self.to_json())

    def may_ask_for(self, action: str) -> bool:
        return any(glob_matches(glob, action) for glob in self.actions)


def agent_name(typed: str) -> str:
    name = folded(typed)
    if not re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,63}", name):
        raise ValueError(
            "An agent's name has up to 64 unaccented letters, digits, dots, dashes and underscores"
        )
    return name
