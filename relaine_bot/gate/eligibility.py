"""Who may decide a proposal now. It is asked at each click, of the rules and the groups as they then are."""

import asyncio

from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.refusals import Refusal, Refused
from relaine_bot.domain.spelling import EVERYONE
from relaine_bot.domain.states import Status
from relaine_bot.evidence.links import Actor
from relaine_bot.gate.access import Access
from relaine_bot.policy.rules import Policy, Rule
from relaine_bot.store.writing import Clock


class Eligibility:
    def __init__(self, access: Access, policy: Policy, clock: Clock) -> None:
        self._access = access
        self._policy = policy
        self._clock = clock

    def rule(self, proposal: Proposal) -> Rule | None:
        return self._policy.review_rule(proposal.snapshot)

    def deciders(self, proposal: Proposal) -> tuple[str, ...]:
        """User ids and groups."""
        if rule := self.rule(proposal):
            return rule.deciders(proposal.waited(self._clock()))
        # A call that a rule allowed has no approvers, but its doubt still needs someone.
        return (EVERYONE,) if proposal.status is Status.IN_DOUBT and not proposal.snapshot.cost else ()

    async def can_see(self, user: str, proposal: Proposal, *, acting_in: str | None) -> bool:
        if user in proposal.people or proposal.channel == acting_in:
            return True
        was_shown = proposal.has_own_card or proposal.batch
        if was_shown and user in await self._access.expand(self.deciders(proposal)):
            return True
        return await self._access.can_see(user, proposal.channel, (), acting_in=None)

    async def can_see_all(
        self, user: str, proposals: list[Proposal], *, acting_in: str | None = None
    ) -> bool:
        """Being an approver of one call in a batch shows nobody the others."""
        for proposal in proposals:
            if not await self.can_see(user, proposal, acting_in=acting_in):
                return False
        return True

    async def require_approver(self, user: str, proposal: Proposal) -> Rule:
        """For a full member who can see the proposal."""
        rule = self.rule(proposal)
        if rule is None:
            raise Refused(Refusal.NO_RULE)
        if not await self._access.is_among(user, self.deciders(proposal)):
            raise Refused(Refusal.NOT_AN_APPROVER)
        if user in proposal.snapshot.requesters and not rule.self_approval:
            raise Refused(Refusal.OWN_REQUEST)
        return rule

    async def require_resolver(self, user: str, proposal: Proposal) -> None:
        if self.rule(proposal):
            await self.require_approver(user, proposal)
        elif not (self.deciders(proposal) or await self._access.is_auditor(user)):
            raise Refused(Refusal.NOT_AN_APPROVER)

    async def may_act(self, user: str, proposal: Proposal) -> bool:
        """Whether it waits for this member, who can see it."""
        try:
            if proposal.status is Status.IN_DOUBT:
                await self.require_resolver(user, proposal)
                return True
            await self.require_approver(user, proposal)
        except Refused:
            return False
        return proposal.status is Status.PENDING and all(vote.actor.id != user for vote in proposal.votes)

    async def standing_approvers(self, proposal: Proposal) -> set[str]:
        """Those who have approved and still may. One who has left, or left the group, no longer counts."""

        async def still_may(voter: Actor) -> str | None:
            try:
                await self._access.member(voter)
                await self.require_approver(voter.id, proposal)
            except Refused:
                return None
            return voter.id

        return set(
            filter(None, await asyncio.gather(*(still_may(vote.actor) for vote in proposal.approvals)))
        )
