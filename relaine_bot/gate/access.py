"""Who may act, and who may see what. All of it asks the directory, so none of it runs in a transaction."""

import asyncio
from collections.abc import Iterable

from relaine_bot.domain.people import Directory, Person, Scope, Standing
from relaine_bot.domain.refusals import Refusal, Refused
from relaine_bot.domain.spelling import EVERYONE
from relaine_bot.domain.tasks import Task
from relaine_bot.evidence.links import Actor
from relaine_bot.policy import Config


class Access:
    def __init__(self, directory: Directory, config: Config) -> None:
        self.directory = directory
        self._workspace = config.workspace
        self._groups = [name for name in config.people if is_group(name)]
        self._approvals_channel: str | None = None

    async def member(self, actor: Actor) -> Person:
        """Raises `Refused` for anyone but a full member."""
        person = await self.directory.person(actor.id, team=actor.team)
        if person.standing is not Standing.MEMBER:
            raise Refused(Refusal(person.standing))
        return person

    async def expand(self, names: Iterable[str]) -> set[str]:
        """The people behind these ids and groups. A group that does not exist has nobody in it."""
        people = set()
        for name in names:
            if not is_group(name):
                people.add(name)
            elif group := (await self.directory.groups()).get(name):
                people |= group.members
        return people - {EVERYONE}

    async def is_among(self, user: str, names: Iterable[str]) -> bool:
        names = tuple(names)
        return user in names or EVERYONE in names or user in await self.expand(names)

    async def is_auditor(self, user: str) -> bool:
        return await self.is_among(user, self._workspace.auditors)

    async def names_of(self, user: str) -> frozenset[str]:
        """Their id, and those of their groups that the operator's file names."""
        return frozenset([user, *[name for name in self._groups if await self.is_among(user, [name])]])

    async def scope(self, user: str) -> Scope | None:
        """None for an auditor, who sees everything."""
        person, is_auditor, names, joined, public = await asyncio.gather(
            self.directory.person(user),
            self.is_auditor(user),
            self.names_of(user),
            self.directory.channels_of(user),
            self.directory.public_channels(),
        )
        if is_auditor and person.standing in (Standing.MEMBER, Standing.GUEST):
            return None
        return (
            Scope(user, joined | public, names) if person.standing is Standing.MEMBER else Scope(user, joined)
        )

    async def can_see(
        self, user: str, channel: str, people: Iterable[str | None], *, acting_in: str | None
    ) -> bool:
        """Slack has just shown that the person can read `acting_in`, which saves asking."""
        if channel == acting_in or user in people:
            return True
        scope = await self.scope(user)
        return scope is None or channel in scope.channels

    async def can_see_task(self, user: str, task: Task, *, acting_in: str | None = None) -> bool:
        return await self.can_see(user, task.channel, (task.requester, task.assignee), acting_in=acting_in)

    async def open_channel(self, channel: str) -> str:
        """Empty where a card can no longer be posted there, so that it goes by direct message."""
        return await self.directory.channel_id(channel) or ""

    async def shut_out(self, people: set[str], channel: str) -> set[str]:
        """Those who are not in the channel. Even where they could read it, a mention would not reach them."""
        return people - await self.directory.members_of(channel) if people and channel else people

    async def approvals_channel(self) -> str:
        """Empty where none is set or Relaine is not in it. Kept once found, to spare agents a wait."""
        if self._approvals_channel is None and (name := self._workspace.approvals_channel):
            self._approvals_channel = await self.directory.channel_id(name)
        return self._approvals_channel or ""


def is_group(name: str) -> bool:
    return name.startswith(("@", "S"))
