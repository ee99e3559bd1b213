"""What the first release cannot read. Its client is refused the claim of it, and its verifier an export."""

import secrets
from dataclasses import replace

from relaine_bot.domain.payloads import Batch, Snapshot, Worded
from relaine_bot.domain.proposal import CALL_HASHES, Proposal
from relaine_bot.evidence import Move

FIRST_RUNNERS = ("task", "http", "agent")


def new_salt() -> str:
    return secrets.token_hex(16)


def salted_request(move: Move) -> Move:
    hashes = {name: move.statement[name] for name in CALL_HASHES if name in move.statement}
    rest = {name: value for name, value in move.statement.items() if name not in hashes}
    payload = move.payload.model_copy(update={"salt": new_salt(), "hashes": hashes or None})
    return replace(move, payload=payload, statement=rest)


def salted(move: Move, proposal: Proposal) -> Move:
    """Unless its request had no salt and an agent is to run it, who may have the first client."""
    payload = move.payload
    # A batch is salted where it is made, since every member must hold the same bytes.
    if not isinstance(payload, Worded) or isinstance(payload, Batch) or payload.salt:
        return move
    call = payload if isinstance(payload, Snapshot) else proposal.frozen
    if call and call.runner == "agent" and not (proposal.request.salt or call.hidden):
        return move
    return replace(move, payload=payload.model_copy(update={"salt": new_salt()}))


def why_v2_chain(proposal: Proposal) -> str | None:
    """To the first client, any other use of a grant reads as a rule's."""
    if proposal.snapshot.salt or proposal.request.salt:
        return "is salted"
    return "was approved by a grant while it waited" if proposal.grant_use and proposal.was_shown else None


def why_v2(call: Snapshot) -> str | None:
    """In words that follow "it" or "which". None where v1 can hold it."""
    if call.is_question:
        return "is a question"
    if call.is_review:
        return "is a review of a parcel"
    if call.runner not in FIRST_RUNNERS:
        return f"is a call of {call.action} by the {call.runner} runner"
    if call.hidden:
        return "has a hidden value"
    if call.path:
        return "was made from a parcel"
    if call.on_behalf_of:
        return "was asked on someone's behalf"
    return None
