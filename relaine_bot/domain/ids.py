"""Proposal ids, and the reference to one exact snapshot that a button carries."""

import re
import secrets
from typing import NamedTuple, Self

# Crockford's alphabet: nothing in it looks like anything else.
_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_LOOK_ALIKES = str.maketrans("OIL", "011")
_TYPED_ID = re.compile(r"P[-‐‑–]([0-9A-Z]{8})")
_REFERENCE = re.compile(r"([PB]-[0-9A-Z]{8}):([0-9a-f]{64})")


def new_proposal_id() -> str:
    return _new_id("P-")


def new_batch_id() -> str:
    return _new_id("B-")


def is_batch_id(name: str) -> bool:
    return name.startswith("B-")


def grant_id_of(origin_id: str) -> str:
    """A grant is named after the proposal whose approval gave it."""
    return f"G-{origin_id[2:]}"


def origin_of(grant_id: str) -> str:
    return f"P-{grant_id[2:]}"


def is_grant_id(name: str) -> bool:
    return name.startswith("G-")


def is_person_id(name: str) -> bool:
    """Slack's ids are in capitals, and agents' names never are."""
    return name[:1].isupper()


def _new_id(prefix: str) -> str:
    return prefix + "".join(secrets.choice(_ALPHABET) for _ in range(8))


def parse_proposal_id(typed: str) -> str | None:
    """Read an id in any letter case, also with the formatting that copying from Slack leaves on it."""
    match = _TYPED_ID.fullmatch(typed.strip().strip("`*_\"“”'‘’.,").upper())
    return f"P-{match[1].translate(_LOOK_ALIKES)}" if match else None


class Reference(NamedTuple):
    # Of a proposal, or of a batch.
    id: str
    fingerprint: str

    def __str__(self) -> str:
        return f"{self.id}:{self.fingerprint}"

    @classmethod
    def parse(cls, value: str) -> Self | None:
        match = _REFERENCE.fullmatch(value)
        return cls(match[1], match[2]) if match else None
