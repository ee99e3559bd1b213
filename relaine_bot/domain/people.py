"""What the gate needs to know about people, without knowing that Slack is who tells it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, tzinfo
from enum import StrEnum
from typing import Protocol

from relaine_bot.domain.agents import Agent
from relaine_bot.domain.spelling import EVERYONE
from relaine_bot.errors import RelaineError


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

    async def channels_of(self, user: str) -> frozenset[str]:
        """The channels that both this person and Relaine are in."""

    async def public_channels(self) -> frozenset[str]:
        """The public channels that Relaine is in."""

    async def channel_id(self, name: str) -> str | None:
        """For `#name` or an id. None unless Relaine is in that channel and it is not archived."""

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
