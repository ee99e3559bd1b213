"""What the gate needs to know about people and agents, without knowing that Slack is who tells it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, tzinfo
from enum import StrEnum
from typing import Protocol

from relaine_bot.domain.spelling import AGENT_NAME_PATTERN, EVERYONE, folded, glob_matches
from relaine_bot.errors import RelaineError
from relaine_bot.evidence import Actor, Label, Record

MENTION = re.compile(r"<@([UW][A-Z0-9]{1,30})>")


class Agent(Record):
    name: str
    token_hash: str
    actions: tuple[str, ...] = ("*",)
    # A person who counts as the requester of all that it asks.
    owner: str | None = None
    added_at: str
    revoked_at: str | None = None

    @classmethod
    def damaged(cls, name: str) -> "Agent":
        """Stands for a row that is lost or unreadable. No token is its own, and no event vouches for it."""
        return cls(name=name, token_hash=f"none:{name}", actions=(), added_at="")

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
    if not re.fullmatch(AGENT_NAME_PATTERN, name):
        raise ValueError(
            "An agent's name has up to 64 unaccented letters, digits, dots, dashes and underscores"
        )
    return name


class Standing(StrEnum):
    MEMBER = "member"
    GUEST = "guest"
    BOT = "bot"
    OUTSIDER = "outsider"
    DEACTIVATED = "deactivated"


@dataclass(frozen=True)
class Person:
    id: str
    standing: Standing
    zone: tzinfo = UTC
    name: str = ""


@dataclass(frozen=True)
class Scope:
    """What one person may see: what names them, and whatever is in these channels."""

    user: str
    channels: frozenset[str]
    # The names under which a rule could make them an approver: their id and their user groups.
    approves_as: frozenset[str] = frozenset()


# Whose eyes a lookup is for. None sees everything.
Viewer = Scope | Agent | None


@dataclass(frozen=True)
class Audience:
    """Whom a proposal, or a thing that one made, is for."""

    # None where it was answered privately.
    channel: str | None
    people: frozenset[str]
    agent: str | None = None
    # User ids and user groups.
    approvers: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Group:
    id: str
    members: frozenset[str]


class DirectoryUnavailable(RelaineError):
    def __init__(self) -> None:
        super().__init__("Slack did not say in time who you are or what you may see. Try again shortly.")


class Directory(Protocol):
    """Every method raises `DirectoryUnavailable` rather than guess."""

    async def person(self, user: str, *, team: str | None = None) -> Person:
        """`team` is the workspace that the person acted from, where that is known."""

    async def locale(self, user: str, *, afresh: bool = False) -> str:
        """As in `fr-FR`. This alone never raises, and hardly waits: it is empty where nobody says in time."""

    async def channels_of(self, user: str) -> frozenset[str]:
        """The channels that both this person and Relaine are in."""

    async def public_channels(self) -> frozenset[str]:
        """The public channels that Relaine is in."""

    async def channel_id(self, name: str) -> str | None:
        """For `#name` or an id. None unless Relaine is in that channel and it is not archived."""

    async def public_channel_id(self, name: str) -> str | None:
        """For `#name`, whether or not Relaine is in that channel. It reads the whole workspace's list."""

    def forget_channels(self) -> None:
        """Makes the next `channel_id` ask afresh."""

    async def members_of(self, channel: str) -> frozenset[str]: ...

    async def groups(self) -> Mapping[str, Group]:
        """By `@handle` in lower case, and by id."""


def is_group(name: str) -> bool:
    return name.startswith(("@", "S"))


async def people_in(names: Iterable[str], directory: Directory) -> set[str]:
    """The people behind these ids and groups. A group that does not exist has nobody in it."""
    people = set()
    for name in names:
        if not is_group(name):
            people.add(name)
        elif group := (await directory.groups()).get(name):
            people |= group.members
    return people - {EVERYONE}
