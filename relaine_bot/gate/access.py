"""Fetches the facts from which `policy/` says who may see and who may decide.

All of it may ask the directory, so none of it runs in a transaction.
"""

import asyncio
from collections.abc import Collection, Iterable
from contextlib import suppress

from relaine_bot.domain import EVERYONE, Audience, Directory, Proposal, Refusal, Refused, Scope, Status
from relaine_bot.domain.ids import is_person_id
from relaine_bot.domain.passkeys import signers
from relaine_bot.domain.people import DirectoryUnavailable, Person, Standing, is_group, people_in
from relaine_bot.evidence import Actor
from relaine_bot.ledger import Ledger
from relaine_bot.policy.deciding import Deciders
from relaine_bot.policy.rulebook import Config
from relaine_bot.policy.rules import Ruling
from relaine_bot.policy.visibility import audience_of, may_see, may_see_preview

_SEARCH_SECONDS = 2.0


class Access:
    def __init__(self, directory: Directory, ledger: Ledger) -> None:
        self.directory = directory
        self._ledger = ledger
        self._channel_ids: dict[str, str] = {}

    async def member(self, actor: Actor) -> Person:
        """Raises `Refused` for anyone but a full member."""
        person = await self.directory.person(actor.id, team=actor.team)
        if person.standing is not Standing.MEMBER:
            raise Refused(Refusal(person.standing))
        return person

    async def names_of(self, user: str, among: Iterable[str] | None = None) -> frozenset[str]:
        """Their id, and those of these groups that they are in. By default, of all in the rulebook."""
        return await _names_of(
            user, self._ledger.rulebook.config.people if among is None else among, self.directory
        )

    async def is_member(self, user: str) -> bool:
        return (await self.directory.person(user)).standing is Standing.MEMBER

    async def learn_groups(self, asker: str, action: str | None = None) -> None:
        """Before the rules are asked about this requester. Slack is asked only where they name a group."""
        if is_person_id(asker) and any(map(is_group, self._ledger.rulebook.config.requesters(action))):
            groups = await self.directory.groups()
            self._ledger.rulebook.learn(groups)

    async def know_groups(self, proposal: Proposal) -> None:
        """For showing it, where what Slack last said will do."""
        if proposal.is_open and self._ledger.rulebook.groups is None:
            await self.learn_groups(proposal.requester.id, proposal.snapshot.action)

    async def askable(self, user: str) -> list[str]:
        """The actions, built in or declared, that this person may ask for with at least some parameters."""
        await self.learn_groups(user)
        rulebook = self._ledger.rulebook
        return [name for name in rulebook.specs if rulebook.may_ask_for(name, user)]

    async def scope(self, user: str) -> Scope | None:
        """None for an auditor, who sees everything."""
        return await scope_of(user, self.directory, self._ledger.rulebook.config)

    async def audience(self, proposal: Proposal) -> Audience:
        """An open proposal is for today's approvers, and an ended one for those whom it had at its end."""
        if not proposal.was_shown:
            return audience_of(proposal)
        if proposal.is_open:
            await self.know_groups(proposal)
            return audience_of(proposal, self.deciders(proposal).names)
        async with self._ledger.read() as tables:
            return audience_of(proposal, await tables.proposals.approvers(proposal.id))

    async def sees(
        self, user: str, seen: Proposal | Audience, *, acting_in: str | None = None, is_member: bool = False
    ) -> bool:
        """Tries first what is known already, since each question to Slack uses up its rate.

        `acting_in` is a channel that Slack has just shown the person to read.
        """
        known = Scope(user, frozenset([acting_in] if acting_in else []))
        if may_see(known, seen if isinstance(seen, Audience) else audience_of(seen)):
            return True
        audience = seen if isinstance(seen, Audience) else await self.audience(seen)
        if is_member and audience.approvers - {EVERYONE}:
            as_approver = Scope(user, frozenset(), await self.names_of(user))
            if may_see(as_approver, audience):
                return True
        return may_see(await self.scope(user), audience)

    async def sees_preview(self, user: str, proposal: Proposal) -> bool:
        """For someone who can see the proposal."""
        audience = await self.audience(proposal)
        decides = await self.is_member(user) and proposal.is_open and not await self.refusal(user, proposal)
        if may_see_preview(Scope(user, frozenset()), proposal, audience, decides=decides):
            return True
        return may_see_preview(await self.scope(user), proposal, audience)

    async def member_sees_all(self, user: str, shown: list[Proposal], acting_in: str | None = None) -> bool:
        """Being an approver of one call in a batch shows nobody the others."""
        for proposal in shown:
            if not await self.sees(user, proposal, acting_in=acting_in, is_member=True):
                return False
        return True

    def deciders(self, proposal: Proposal) -> Deciders:
        return Deciders.of(proposal, self._ledger.rulebook, self._ledger.clock())

    async def groups_deciding(self, user: str, proposal: Proposal) -> frozenset[str]:
        """Slack is not asked where the rule names this person, or everyone."""
        await self.learn_groups(proposal.requester.id, proposal.snapshot.action)
        names = self.deciders(proposal).names
        return await self.names_of(user, () if user in names or EVERYONE in names else names)

    async def refusal(self, user: str, proposal: Proposal) -> Refusal | None:
        """Why this member, who can see the proposal, may not decide it."""
        return self.deciders(proposal).refusal(user, await self.groups_deciding(user, proposal))

    async def lacking(self, ruling: Ruling, askers: Collection[str], *, escalated: bool = False) -> int:
        """How many approvers short of its quorum a new card would be."""
        rule = ruling.rule
        names = (*rule.approvers, *(rule.escalate_to if escalated else ()))
        if ruling.effect != "review" or EVERYONE in names:
            return 0
        named = await people_in(names, self.directory)
        return max(rule.quorum - len(named.difference(() if rule.self_approval else askers)), 0)

    async def waits_for(self, user: str, proposal: Proposal, names: Collection[str] = ()) -> bool:
        """Given `names_of` this person, Slack is not asked for them again."""
        voters = [vote.actor.id for vote in proposal.votes] if proposal.status is Status.PENDING else []
        if user in voters and self.deciders(proposal).asks_for_passkeys:
            voters = list(signers(proposal, self._ledger.memory.settings))
        if not proposal.waits_for_a_person or user in voters:
            return False
        return not self.deciders(proposal).refusal(user, names or await self.groups_deciding(user, proposal))

    async def open_channel(self, channel: str) -> str:
        """Empty where a card can no longer be posted there, so that it goes by direct message."""
        return await self.directory.channel_id(channel) or ""

    async def channel_to_ask_in(self, channel: str) -> str:
        """As `open_channel`, for a person who may have invited Relaine a moment ago.

        One that the operator sends cards to is never given up, since they are held for it.
        """
        if not channel or await self.open_channel(channel):
            return channel
        self.directory.forget_channels()
        is_kept = await self.open_channel(channel) or await self.is_card_channel(channel)
        return channel if is_kept else ""

    async def approvals_channel(self) -> str:
        return await self.card_channel(self._ledger.rulebook.config.workspace.approvals_channel or "")

    async def card_channel(self, name: str) -> str:
        """Empty where Slack will not give its id. Kept once found, to spare agents a wait."""
        if name.startswith("#") and name not in self._channel_ids and not await self._find(name):
            # Relaine is not in it. Its cards are held for it until then.
            with suppress(DirectoryUnavailable, TimeoutError):
                if found := await asyncio.wait_for(self.directory.public_channel_id(name), _SEARCH_SECONDS):
                    self._channel_ids[name] = found
        return self._channel_ids.get(name, "") if name.startswith("#") else name

    async def is_card_channel(self, channel: str) -> bool:
        """The approvals channel or a rule's. `channel` is an id, or its name where Slack would give no id."""
        for name in self._ledger.rulebook.config.card_channels if channel else ():
            if channel == name or channel == await self.card_channel(name):
                return True
        return False

    async def find_card_channels(self) -> None:
        for name in self._ledger.rulebook.config.card_channels:
            await self._find(name)

    async def _find(self, name: str) -> bool:
        """Among those that Relaine is in. Its name may have passed to a new channel."""
        if found := await self.open_channel(name):
            self._channel_ids[name] = found
        return bool(found)


async def scope_of(user: str, directory: Directory, config: Config) -> Scope | None:
    person, names, joined, public = await asyncio.gather(
        directory.person(user),
        _names_of(user, config.people, directory),
        directory.channels_of(user),
        directory.public_channels(),
    )
    is_auditor = not names.isdisjoint(config.workspace.auditors)
    if is_auditor and person.standing in (Standing.MEMBER, Standing.GUEST):
        return None
    is_member = person.standing is Standing.MEMBER
    return Scope(user, joined | public, names) if is_member else Scope(user, joined)


async def _names_of(user: str, among: Iterable[str], directory: Directory) -> frozenset[str]:
    joined = [name for name in filter(is_group, among) if user in await people_in([name], directory)]
    return frozenset([user, *joined])
