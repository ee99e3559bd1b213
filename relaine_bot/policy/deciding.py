"""Who may decide a proposal. It is asked at each click, of the rules and the groups as they then are."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from relaine_bot.domain import EVERYONE, Proposal, Refusal, Status
from relaine_bot.domain.grants import is_grantable
from relaine_bot.policy.rulebook import Rulebook
from relaine_bot.policy.rules import GrantLimits, Rule


@dataclass(frozen=True)
class Deciders:
    proposal: Proposal
    # None where no rule has people decide it.
    rule: Rule | None
    # User ids and user groups.
    names: tuple[str, ...]
    # False where its rule depends on user groups that Slack has yet to give.
    is_known: bool = True

    @classmethod
    def of(cls, proposal: Proposal, rulebook: Rulebook, now: datetime) -> Self:
        ruling = rulebook.decide_again(proposal.snapshot, needs_person=True)
        if ruling.effect == "review":
            return cls(proposal, ruling.rule, ruling.rule.deciders(now - proposal.proposed_at))
        if ruling.reason == "groups_unknown":
            return cls(proposal, None, (), is_known=False)
        if proposal.status is not Status.IN_DOUBT:
            return cls(proposal, None, ())
        # A doubt needs someone even so. Anyone will do for what the rules let run with nobody asked.
        is_allowed = rulebook.decide_again(proposal.snapshot).effect == "allow"
        return cls(proposal, None, (EVERYONE,) if is_allowed else rulebook.config.workspace.auditors)

    @property
    def grant_limits(self) -> GrantLimits | None:
        """None unless its card offers Approve similar."""
        limits = self.rule.grant if self.rule and self.proposal.status is Status.PENDING else None
        return limits if limits and is_grantable(self.proposal.snapshot, limits.same) else None

    @property
    def allows_own(self) -> bool:
        """Whatever its rule says, nobody approves their own passkey."""
        return bool(self.rule and self.rule.self_approval) and not self.proposal.snapshot.is_enrolment

    @property
    def asks_for_passkeys(self) -> bool:
        """An answer approves nothing, and to settle a doubt runs nothing."""
        is_voted_on = self.proposal.status is Status.PENDING and not self.proposal.is_question
        return bool(self.rule and self.rule.passkey and is_voted_on)

    def refusal(self, user: str, groups: Collection[str]) -> Refusal | None:
        """Why this full member, who can see the proposal and is in these groups, may not decide it."""
        if not self.is_known:
            return Refusal.ELIGIBILITY_UNKNOWN
        if self.rule is None and self.proposal.status is not Status.IN_DOUBT:
            return Refusal.NO_RULE
        if {user, EVERYONE, *groups}.isdisjoint(self.names):
            return Refusal.NOT_AN_APPROVER
        if self.proposal.is_question:
            # An answer approves nothing, and the person behind the agent is often the one who knows it.
            return None
        if self.rule and not self.allows_own and user in self.proposal.snapshot.askers:
            return Refusal.OWN_REQUEST
        return None
