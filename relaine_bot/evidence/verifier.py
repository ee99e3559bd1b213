"""Checks signed links with public keys alone.

Whether the steps make sense in their order is checked in `domain.proposal`. Whether the chain is
whole, and not just a valid beginning, only the audit log can tell.
"""

from collections.abc import Iterable
from contextlib import suppress

from pydantic import ValidationError

from relaine_bot.evidence.canonical import Label
from relaine_bot.evidence.faults import BrokenLink, Defect
from relaine_bot.evidence.keys import Trust
from relaine_bot.evidence.links import Envelope, HandOff, Link, Sealed, Step


def verify_chain(chain: Iterable[Sealed], trust: Trust, *, after: Envelope) -> Envelope:
    chain = list(chain)
    if not after.hand_offs and any(sealed.payload is None for sealed in chain):
        after = with_erasure(after.proposal_id, chain, trust)
    for sealed in chain:
        after = after.plus(verify_next(sealed, trust, after=after))
    return after


def with_erasure(proposal_id: str, candidates: Iterable[Sealed], trust: Trust) -> Envelope:
    """An empty envelope, which knows of the proposal's erasure if that is among these and verifies."""
    nothing = Envelope(proposal_id)
    for sealed in candidates:
        with suppress(BrokenLink):
            if (
                sealed.payload
                and (found := verify_seal(sealed, trust, after=nothing)).link.step is Step.ERASE
            ):
                return Envelope(proposal_id, erasure=found)
    return nothing


def verify_next(sealed: Sealed, trust: Trust, *, after: Envelope, signed_by: str | None = None) -> HandOff:
    hand_off = verify_seal(sealed, trust, after=after, signed_by=signed_by)
    link, last = hand_off.link, after.last
    # 5. It comes next, and took in what the step before it handed on.
    expected = (last.link.position + 1, last.hash, last.link.output_hash) if last else (1, None, None)
    is_another_erasure = link.step is Step.ERASE and after.erasure not in (None, hand_off)
    if (link.position, link.previous, link.input_hash) != expected or is_another_erasure:
        raise BrokenLink(after, Defect.MISPLACED, link.step)
    return hand_off


def verify_seal(sealed: Sealed, trust: Trust, *, after: Envelope, signed_by: str | None = None) -> HandOff:
    """Check one hand-off of the proposal that `after` belongs to, wherever in the chain it stands.

    `signed_by` is the id of a key whose signature on these bytes the caller has already verified.
    """
    try:
        link = Link.model_validate_json(sealed.body)
    except ValidationError as error:
        raise BrokenLink(after, Defect.UNREADABLE) from error

    # 1. A key that was trusted at that point of the log signed these very bytes.
    key = trust.by_id.get(link.key_id)
    if key is None or not key.covers(link.log_position):
        raise BrokenLink(after, Defect.UNTRUSTED_KEY, link.step)
    if key.id != signed_by and not key.signed(Label.LINK, sealed.body, sealed.signature):
        raise BrokenLink(after, Defect.BAD_SIGNATURE, link.step)
    # 2. That key belongs to the role of this step.
    if key.role is not link.step.role:
        raise BrokenLink(after, Defect.WRONG_ROLE, link.step)
    # 3. The link was made for this proposal.
    if link.proposal_id != after.proposal_id:
        raise BrokenLink(after, Defect.MISPLACED, link.step)
    # 4. The payload is the one that it handed on, unless a signed erasure took it away.
    if after.has_erased(link) and link.step is not Step.QUARANTINE:
        if sealed.payload is not None:
            raise BrokenLink(after, Defect.NOT_ERASED, link.step)
    elif sealed.payload is None or link.step.hash_payload(sealed.payload) != link.output_hash:
        raise BrokenLink(after, Defect.PAYLOAD_CHANGED, link.step)
    return HandOff(link, sealed.hash, sealed)
