"""Who may act, and who may see what. All of it asks the directory, so none of it runs in a transaction."""

import asyncio
from collections.abc import Iterable

from relaine_bot.custody.links import Actor
from relaine_bot.domain.people import Directory, DirectoryUnavailable, Person, Scope, Standing
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.refusals import Refusal, Refused

# Slack wants a click acknowledged within three seconds, and it is decided or refused before that.
ELIGIBILITY_SECONDS = 2.0


class Access:
    def __init__(self, directory: Directory, *, auditors: Iterable[str] = ()) -> None:
        self.directory = directory
        self._auditors = tuple(auditors)

    async def member(self, actor: Actor) -> Person:
        """Raises `Refused` for anyone but a full member."""
        person = await self.directory.person(actor.id, team=actor.team)
        if person.standing is not Standing.MEMBER:
            raise Refused(Refusal(person.standing))
        return person

    async def scope(self, user: str) -> Scope | None:
        """None for an auditor, who sees everything."""
        person, is_auditor, joined, public = await asyncio.gather(
            self.directory.person(user),
            self.directory.is_among(user, self._auditors),
            self.directory.channels_of(user),
            self.directory.public_channels(),
        )
        if is_auditor and person.standing in (Standing.MEMBER, Standing.GUEST):
            return None
        return Scope(user, joined | public if person.standing is Standing.MEMBER else joined)

    async def can_see(
        self, user: str, channel: str, people: Iterable[str | None], *, acting_in: str | None
    ) -> bool:
        """Slack has just shown that the person can read `acting_in`, which saves asking."""
        if channel == acting_in or user in people:
            return True
        scope = await self.scope(user)
        return scope is None or channel in scope.channels

    async def admit(self, actor: Actor, proposal: Proposal, *, acting_in: str | None) -> None:
        """Raises `Refused` unless it is known in time that this is a full member who can see the proposal."""
        try:
            async with asyncio.timeout(ELIGIBILITY_SECONDS):
                await self.member(actor)
                if not await self.can_see(actor.id, proposal.channel, proposal.people, acting_in=acting_in):
                    raise Refused(Refusal.UNKNOWN_PROPOSAL)
        except (TimeoutError, DirectoryUnavailable) as error:
            raise Refused(Refusal.ELIGIBILITY_UNKNOWN) from error
