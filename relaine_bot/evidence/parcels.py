"""A parcel's format, and its verification with public keys alone. The client and the server share both.

A parcel is a payload with the signed links that led to it. Each link names the links whose payloads it
took in, so the last one vouches for all the others, and for their order. Links hold agents' statements,
which are words: a server keeps them in a payload, never in a link of its own.

What verifies may still be only the beginning of a longer parcel, or an old one. Only its receiver knows
whom to expect.
"""

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, Literal, Protocol, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator
from pydantic_core import from_json

from relaine_bot.errors import InvalidInput
from relaine_bot.evidence.canonical import Label, Record
from relaine_bot.evidence.faults import CustodyFault
from relaine_bot.evidence.keys import Name, Position, Role, Trust

PAYLOAD_MAX_BYTES = 1_000_000
LINKS_MAX = 1000
INPUTS_MAX = 32
STATEMENT_MAX_LENGTH = 200
LINK_MAX_LENGTH = 8000
# Room for the largest payload, escaped, with a full chain of ordinary links.
JSON_MAX_LENGTH = 4_000_000

Hash = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Word = Annotated[str, Field(pattern="^[A-Za-z0-9][A-Za-z0-9_.-]{0,127}$")]


def _is_a_time(text: str) -> str:
    datetime.fromisoformat(text)
    return text


class Input(Record):
    """A payload that a step took in, and the link that handed it on. A new parcel has no such link."""

    hash: Hash
    link: Hash | None = None


class Review(Record):
    """Where in the audit log a person's review was made."""

    proposal_id: Word
    action: str = Field(min_length=1, max_length=200)
    log_position: Position


class ParcelLink(Record):
    """The signed part of a hand-off. `at` is the signer's word, and no check rests on it."""

    installation: Name
    # An agent's name or, with `review`, a person's Slack id.
    by: Word
    at: Annotated[str, Field(pattern=r"^[0-9-]{10}T[0-9:]{8}\.[0-9]{3}Z$"), AfterValidator(_is_a_time)]
    statement: str = Field(min_length=1, max_length=STATEMENT_MAX_LENGTH)
    inputs: tuple[Input, ...] = Field(min_length=1, max_length=INPUTS_MAX)
    output_hash: Hash
    key_id: Name
    review: Review | None = None


class SignedLink(Record):
    """A `ParcelLink` as the very text that was signed. Nobody has checked it yet."""

    link: str = Field(max_length=LINK_MAX_LENGTH)
    signature: str = Field(max_length=128)

    @property
    def hash(self) -> str:
        return Label.PARCEL_LINK.digest(self.link.encode())


class Packed(Record):
    """A parcel as it travels. Nobody has checked it yet."""

    format: Literal["relaine/parcel/v1"]
    # JSON as text, so that nothing on the way rounds a number or sorts the keys.
    payload: str
    # It is left behind with its payload, so that no link's hash gives an earlier value away.
    salt: str = Field(pattern="^[0-9a-f]{32}$")
    links: tuple[SignedLink, ...] = Field(max_length=LINKS_MAX, fail_fast=True)
    # The hash of the last link, if there is one.
    head: Hash | None = None

    @model_validator(mode="after")
    def _is_within_its_limit(self) -> Self:
        _require_room_for(self.payload, ValueError)
        return self

    @classmethod
    def new(cls, payload: str, links: Sequence[SignedLink] = (), salt: str | None = None) -> Self:
        """Raises `InvalidInput` beyond a limit."""
        _require_room_for(payload, InvalidInput)
        head = links[-1].hash if links else None
        salt = salt or secrets.token_hex(16)
        return cls(format="relaine/parcel/v1", payload=payload, salt=salt, links=tuple(links), head=head)

    @classmethod
    def parse(cls, text: str | bytes) -> Self:
        """Raises `BrokenParcel`."""
        if len(text) > JSON_MAX_LENGTH:
            raise BrokenParcel((), Flaw.TOO_LARGE)
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            is_large = error.error_count() == 1 and error.errors()[0]["type"] in ("too_long", "value_error")
            # Its message would quote the payload.
            raise BrokenParcel((), Flaw.TOO_LARGE if is_large else Flaw.NO_PARCEL) from None

    def as_text(self) -> str:
        """In ASCII, which no carrier's encoding or normalisation changes. Asking for that is slower."""
        text = self.model_dump_json(exclude_none=True)
        if not text.isascii():
            text = self.model_dump_json(exclude_none=True, ensure_ascii=True)
        if len(text) > JSON_MAX_LENGTH:
            raise InvalidInput(f"A parcel is at most {JSON_MAX_LENGTH:,} characters, not {len(text):,}.")
        return text

    @property
    def payload_hash(self) -> str:
        return _hash_payload(self.payload, self.salt)

    @property
    def value(self) -> Any:
        """A new copy each time. Raises `ValueError` if what was signed is not JSON."""
        return from_json(self.payload, allow_inf_nan=False)


@dataclass(frozen=True)
class Hop:
    """A link, either verified or just signed."""

    link: ParcelLink
    hash: str
    signed: SignedLink


@dataclass(frozen=True)
class Verified:
    """A parcel, either verified or just signed, with its links in order."""

    packed: Packed
    hops: tuple[Hop, ...]

    @property
    def as_input(self) -> Input:
        if self.hops:
            return Input(hash=self.hops[-1].link.output_hash, link=self.hops[-1].hash)
        return Input(hash=self.packed.payload_hash)


class Flaw(StrEnum):
    NO_PARCEL = "no_parcel"
    TOO_LARGE = "too_large"
    UNREADABLE = "unreadable"
    OTHER_INSTALLATION = "other_installation"
    UNKNOWN_KEY = "unknown_key"
    REVOKED_KEY = "revoked_key"
    BAD_SIGNATURE = "bad_signature"
    WRONG_SIGNER = "wrong_signer"
    MISPLACED = "misplaced"
    MISSING = "missing"
    PAYLOAD_CHANGED = "payload_changed"
    UNSIGNED = "unsigned"
    UNEXPECTED_SENDER = "unexpected_sender"

    @property
    def wording(self) -> str:
        return _WORDING[self]


_WORDING = {
    Flaw.NO_PARCEL: "what arrived is not a parcel's JSON",
    Flaw.TOO_LARGE: "the parcel is beyond the limits on size and length",
    Flaw.UNREADABLE: "it cannot be read",
    Flaw.OTHER_INSTALLATION: "it was made for another installation",
    Flaw.UNKNOWN_KEY: "its key is not trusted",
    Flaw.REVOKED_KEY: "its key was revoked",
    Flaw.BAD_SIGNATURE: "it was changed after it was signed",
    Flaw.WRONG_SIGNER: "it was signed with someone else's key",
    Flaw.MISPLACED: "it does not follow from the links before it",
    Flaw.MISSING: "it is missing",
    Flaw.PAYLOAD_CHANGED: "its payload is not the one that was signed",
    Flaw.UNSIGNED: "the parcel arrived with no link, so nobody has signed it",
    Flaw.UNEXPECTED_SENDER: "the parcel ends before a link by the expected sender",
}


class BrokenParcel(CustodyFault):
    """A parcel holds up to `verified` and fails at the next link, which claims to be `by` someone."""

    def __init__(self, verified: Sequence[Hop], flaw: Flaw, by: str | None = None) -> None:
        super().__init__(tuple(verified), flaw, by)
        self.verified = tuple(verified)
        self.flaw = flaw
        self.by = by
        self.position = len(verified) + 1
        self.last_verified = verified[-1].link if verified else None

    def __str__(self) -> str:
        link = f"link {self.position} ({self.by})" if self.by else f"link {self.position}"
        last = self.last_verified
        state = f"link {self.position - 1}, signed by {last.by} at {last.at}" if last else "none"
        return f"Custody fault in a parcel at {link}: {self.flaw.wording}. Last verified state: {state}."


def verify(packed: Packed, trust: Trust, *, log_position: int | None = None) -> Verified:
    """Raises `BrokenParcel`. A parcel with no links passes, with no hops: its receiver must decide.

    Each key must be in force or, given a `log_position`, have been so at that point of the log.
    """
    hops = verify_links(packed.links, packed.head, trust, log_position=log_position)
    # 7. The payload is the one that the last link handed on.
    by = hops[-1].link.by if hops else None
    if hops and hops[-1].link.output_hash != packed.payload_hash:
        raise BrokenParcel(hops[:-1], Flaw.PAYLOAD_CHANGED, by)
    return Verified(packed, hops)


def verify_links(
    links: Iterable[SignedLink], head: str | None, trust: Trust, *, log_position: int | None = None
) -> tuple[Hop, ...]:
    """All of `verify` that needs no payload. `head` is the hash that the last link must have."""
    hops: dict[str, Hop] = {}
    for signed in links:
        try:
            hop = Hop(ParcelLink.model_validate_json(signed.link), signed.hash, signed)
        except ValidationError:
            raise BrokenParcel([*hops.values()], Flaw.UNREADABLE) from None
        if flaw := _flaw_in_signature(hop, trust, log_position) or _flaw_in_place(hop, hops):
            raise BrokenParcel([*hops.values()], flaw, hop.link.by)
        hops[hop.hash] = hop
    found = tuple(hops.values())
    # 6. The links are those that the head rests on, and no others, in their one order.
    if head is not None and head not in hops:
        raise BrokenParcel(found, Flaw.MISSING)
    expected = _leading_to(head, hops) if head else []
    for index, hop in enumerate(found):
        if expected[index : index + 1] != [hop.hash]:
            raise BrokenParcel(found[:index], Flaw.MISPLACED, hop.link.by)
    return found


def _flaw_in_signature(hop: Hop, trust: Trust, log_position: int | None) -> Flaw | None:
    link = hop.link
    # 1. It was made for this installation.
    if link.installation != trust.installation:
        return Flaw.OTHER_INSTALLATION
    # 2. A trusted key signed this very text.
    own, agents = trust.by_id.get(link.key_id), trust.agent_keys.get(link.key_id)
    if not (key := own or agents):
        return Flaw.UNKNOWN_KEY
    if not key.signed(Label.PARCEL_LINK, hop.signed.link.encode(), hop.signed.signature):
        return Flaw.BAD_SIGNATURE
    # 3. It is that agent's key, or for a person Relaine's review key.
    if not (own and own.role is Role.REVIEW if link.review else agents and agents.agent == link.by):
        return Flaw.WRONG_SIGNER
    # 4. The key is in force for the receiver. A thief chooses the link's own time and position.
    in_force = key.last_position is None if log_position is None else key.covers(log_position)
    return (
        None if in_force and (not link.review or key.covers(link.review.log_position)) else Flaw.REVOKED_KEY
    )


def _flaw_in_place(hop: Hop, before: dict[str, Hop]) -> Flaw | None:
    # 5. It is there once, and took in what earlier links handed on.
    follows = all(
        taken.link is None or (taken.link in before and before[taken.link].link.output_hash == taken.hash)
        for taken in hop.link.inputs
    )
    return None if follows and hop.hash not in before else Flaw.MISPLACED


def _leading_to(head: str, hops: dict[str, Hop]) -> list[str]:
    """Depth first, each link after its inputs. A long chain would overflow a recursion."""
    ordered: dict[str, None] = {}
    waiting = [(head, False)]
    while waiting:
        name, has_its_inputs = waiting.pop()
        if has_its_inputs:
            ordered[name] = None
        elif name not in ordered:
            waiting.append((name, True))
            waiting += [(taken.link, False) for taken in reversed(hops[name].link.inputs) if taken.link]
    return list(ordered)


class Signs(Protocol):
    """An agent's key, or Relaine's review key."""

    key_id: str

    def sign(self, label: Label, body: bytes) -> str: ...


def joined(inputs: Sequence[Verified]) -> tuple[Hop, ...]:
    """Their links, each once. Raises `InvalidInput` if that leaves no room for one more."""
    if len(inputs) > INPUTS_MAX:
        raise InvalidInput(f"A step takes at most {INPUTS_MAX} parcels, not {len(inputs)}.")
    hops = tuple({hop.hash: hop for parcel in inputs for hop in parcel.hops}.values())
    if len(hops) >= LINKS_MAX:
        raise InvalidInput(f"A parcel holds at most {LINKS_MAX} links, and this step would go beyond that.")
    return hops


def hand_on(
    inputs: Sequence[Verified],
    payload: str,
    signer: Signs,
    *,
    installation: str,
    by: str,
    at: str,
    statement: str,
    review: Review | None = None,
    salt: str | None = None,
) -> Verified:
    """Sign that `by` made `payload` from `inputs`. With a `review`, `by` is a person.

    The salt is random unless one is given, which must be as hard to guess. Raises `InvalidInput`.
    """
    before, salt = joined(inputs), salt or secrets.token_hex(16)
    link = ParcelLink(
        installation=installation,
        by=by,
        at=at,
        statement=statement,
        inputs=tuple(parcel.as_input for parcel in inputs),
        output_hash=_hash_payload(payload, salt),
        key_id=signer.key_id,
        review=review,
    )
    text = link.model_dump_json(exclude_none=True)
    signed = SignedLink(link=text, signature=signer.sign(Label.PARCEL_LINK, text.encode()))
    hops = (*before, Hop(link, signed.hash, signed))
    return Verified(Packed.new(payload, [hop.signed for hop in hops], salt), hops)


def _hash_payload(payload: str, salt: str) -> str:
    return Label.PARCEL.digest((salt + payload).encode())


def _require_room_for(payload: str, error: type[Exception]) -> None:
    if (size := len(payload) if payload.isascii() else len(payload.encode())) > PAYLOAD_MAX_BYTES:
        raise error(f"A parcel's payload is at most {PAYLOAD_MAX_BYTES:,} bytes of JSON, not {size:,}.")
