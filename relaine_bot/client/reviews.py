"""Adds a review's links to the parcel that was sent, and believes only what then verifies."""

from pydantic import ValidationError

from relaine_bot.client.parcels import Parcel
from relaine_bot.evidence import Record, Trust
from relaine_bot.evidence.parcels import BrokenParcel, Flaw, Packed, SignedLink, Verified, verify


class _Receipt(Record):
    links: tuple[SignedLink, ...]
    payload: str
    salt: str


def reviewed(sent: Verified, action: str, result: object, trust: Trust) -> Parcel:
    """Raises `BrokenParcel`."""
    try:
        told = _Receipt.model_validate(result)
        packed = Packed.new(told.payload, (*sent.packed.links, *told.links), told.salt)
    except ValidationError:
        raise BrokenParcel(sent.hops, Flaw.UNREADABLE) from None
    parcel = verify(packed, trust)
    reviews = (hop.link.review for hop in parcel.hops[len(sent.hops) :])
    if {review and review.action.casefold() for review in reviews} != {action.casefold()}:
        raise BrokenParcel(sent.hops, Flaw.UNEXPECTED_SENDER)
    return Parcel.holding(parcel, trust)
