"""Who may see a proposal, or a thing that one made. Every card, lookup, notice, form and route asks here.

Lists are filtered in SQL, and a property test holds each such filter equal to `may_see`.
"""

from collections.abc import Iterable
from dataclasses import replace

from relaine_bot.domain import Agent, Audience, Proposal, UnknownProposal, Viewer
from relaine_bot.domain.purchases import TIMES_BOUGHT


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


def may_see_preview(viewer: Viewer, proposal: Proposal, audience: Audience, *, decides: bool = False) -> bool:
    """It is for those who may decide, and for the card's channel. To have asked gives no sight of it."""
    if viewer is None or isinstance(viewer, Agent):
        return viewer is None
    if decides or any(vote.actor.id == viewer.user for vote in proposal.votes):
        return True
    if proposal.was_shown and audience.channel in viewer.channels:
        return True
    is_named = not viewer.approves_as.isdisjoint(audience.approvers)
    return is_named and viewer.user not in proposal.snapshot.askers


def without_preview(proposal: Proposal) -> Proposal:
    """To be drawn, and for nothing else: it is not what was signed."""
    if not (call := proposal.frozen) or not call.preview_of:
        return proposal
    before = {name: value for name, value in call.before.items() if name == TIMES_BOUGHT}
    return replace(proposal, frozen=call.model_copy(update={"before": before}), previewed_again=None)


def audience_of(proposal: Proposal, approvers: Iterable[str] = ()) -> Audience:
    """A request that got no snapshot was answered privately, and stays private."""
    channel = proposal.frozen.channel if proposal.frozen else None
    return Audience(channel, frozenset(proposal.people), proposal.agent, frozenset(approvers))


def require_own(agent: Agent, proposal: Proposal) -> Proposal:
    if not may_see(agent, audience_of(proposal)):
        raise UnknownProposal(proposal.id)
    return proposal
