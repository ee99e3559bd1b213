"""Who may see a proposal, or a thing that one made. Every card, lookup, notice, form and route asks here.

Lists are filtered in SQL, and a property test holds each such filter equal to `may_see`.
"""

from collections.abc import Iterable

from relaine_bot.domain import Agent, Audience, Proposal, UnknownProposal, Viewer


def may_see(viewer: Viewer, audience: Audience) -> bool:
    if viewer is None:
        return True
    if isinstance(viewer, Agent):
        return viewer.name == audience.agent
    return (
        viewer.user in audience.people
        or audience.channel in viewer.channels
        or not viewer.approves_as.isdisjoint(audience.approvers)
    )


def audience_of(proposal: Proposal, approvers: Iterable[str] = ()) -> Audience:
    """A request that got no snapshot was answered privately, and stays private."""
    channel = proposal.frozen.channel if proposal.frozen else None
    return Audience(channel, frozenset(proposal.people), proposal.agent, frozenset(approvers))


def require_own(agent: Agent, proposal: Proposal) -> Proposal:
    if not may_see(agent, audience_of(proposal)):
        raise UnknownProposal(proposal.id)
    return proposal
