"""Makes those who approved a review into links of its parcel.

The deciding vote, the claim and the receipt that holds those links are one commit. So a review never stands
approved, where something could be run on it.
"""

from functools import partial

from relaine_bot.actions.protocol import Outcome
from relaine_bot.domain import Proposal, Status
from relaine_bot.domain.paths import Path
from relaine_bot.evidence.exact import exact
from relaine_bot.evidence.parcels import Hop, Packed, Review, Verified
from relaine_bot.gate.running.steps import EXECUTOR, claim, result
from relaine_bot.ledger import AnyStep, Entries, Ledger, Moment


def steps_of_a_review(ledger: Ledger) -> tuple[AnyStep, ...]:
    """They follow any vote on one, and are due after the deciding one."""
    return claim(EXECUTOR, {}), partial(_hand_on, ledger)


def _hand_on(ledger: Ledger, proposal: Proposal, at: Moment) -> Entries:
    call = proposal.snapshot
    if proposal.status is not Status.EXECUTING or not (path := call.path):
        return
    payload, votes = exact(call.params).decode(), {vote.actor.id: vote for vote in proposal.approvals}
    review = Review(proposal_id=proposal.id, action=call.action, log_position=proposal.votes[-1].log_position)
    hops = (Hop(step, signed.hash, signed) for step, signed in zip(path.steps, path.links, strict=True))
    parcel = Verified(Packed.new(payload, path.links), tuple(hops))
    # Only the last salt is kept, so nobody can hand on a part of a quorum.
    for person in sorted(proposal.approved_by, key=lambda person: votes[person].position):
        parcel = ledger.sign_review(parcel, payload, review, votes[person], _statement(person, path))
    links = [signed.to_json() for signed in parcel.packed.links[len(path.links) :]]
    output = {"links": links, "payload": payload, "salt": parcel.packed.salt}
    yield result(EXECUTOR, Status.SUCCEEDED, Outcome("succeeded", output), proposal)


def _statement(person: str, path: Path) -> str:
    editors = list(dict.fromkeys(path.edited_by or ()))
    if editors == [person]:
        return "Corrected and approved it"
    named = ", ".join(editors[:5]) + (" and others" if editors[5:] else "")
    return f"Approved it as corrected by {named}" if editors else "Approved it"
