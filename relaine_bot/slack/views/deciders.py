"""Who may decide a waiting proposal, as a card says it."""

from collections.abc import Mapping
from dataclasses import dataclass

from relaine_bot.domain.people import Group
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.spelling import EVERYONE
from relaine_bot.domain.states import Status
from relaine_bot.gate.access import is_group
from relaine_bot.policy.rules import Rule
from relaine_bot.slack.views.blocks import code, mention

_NAMES_SHOWN = 20


@dataclass(frozen=True)
class Deciders:
    # None where today's rules let nobody.
    rule: Rule | None
    names: tuple[str, ...]
    # None where Slack did not say in time.
    groups: Mapping[str, Group] | None

    def line(self, proposal: Proposal) -> str:
        if proposal.status is Status.IN_DOUBT:
            return f"Who may record it: {self._people or 'an auditor'}"
        if self.rule is None:
            return "The rules have changed, and nobody may approve this."
        # The latest vote counted only those who were still eligible.
        counted = len(proposal.approvals[-1].statement["voters"]) if proposal.approvals else 0
        progress = f"*{counted} of {self.rule.quorum}* approvals. " if self.rule.quorum > 1 else ""
        is_barred = proposal.requesting_people and not self.rule.self_approval
        line = f"{progress}Who may decide: {self._people}{', but not a requester' if is_barred else ''}"
        able = self._able(proposal.requesting_people if is_barred else [])
        if able is not None and able < self.rule.quorum:
            line += f"\n⚠️ That leaves {able or 'nobody'} who can approve, and it needs {self.rule.quorum}."
        return line

    def _able(self, barred: list[str]) -> int | None:
        """None where they cannot be counted."""
        if EVERYONE in self.names or self.groups is None:
            return None
        people = {name for name in self.names if not is_group(name)}
        people.update(*(self.groups[name].members for name in self.names if name in self.groups))
        return len(people.difference(barred))

    @property
    def _people(self) -> str:
        if EVERYONE in self.names:
            return "any full member"
        more = f" and {len(self.names) - _NAMES_SHOWN} more" if len(self.names) > _NAMES_SHOWN else ""
        return ", ".join(map(self._mention, self.names[:_NAMES_SHOWN])) + more

    def _mention(self, name: str) -> str:
        if not is_group(name):
            return mention(name)
        if self.groups is None:
            return code(name)
        return (
            f"<!subteam^{self.groups[name].id}>"
            if name in self.groups
            else f"{code(name)} (no such user group)"
        )
