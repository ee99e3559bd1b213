"""A value with the signed links that led to it. Nothing reads the value of one that has not been verified."""

import hmac
import json
import math
import secrets
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from pydantic_core import from_json, to_json

from relaine_bot.client.reporting import reporting
from relaine_bot.client.setting_files import named_trust
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import Trust, Unrepresentable
from relaine_bot.evidence.parcels import BrokenParcel, Flaw, Packed, ParcelLink, Verified, verify

_THIS_PROCESS = secrets.token_bytes(32)


@dataclass(frozen=True, repr=False)
class Parcel:
    """Made by `Parcel.of`, `Parcel.from_json` or a step. It never changes."""

    # Its only field, so that a checkpointer or `pickle` stores the JSON and no word that it was verified.
    wire: str

    @classmethod
    def of(cls, value: Any) -> Self:
        """A new parcel, which nobody has signed. Raises `InvalidInput` unless JSON holds `value` exactly."""
        payload = as_payload(value)
        return cls.holding(Verified(Packed.new(payload, salt=_own_salt(secrets.token_hex(8), payload)), ()))

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Raises `CustodyFault` if it is no parcel. Its links are verified when it is used."""
        if isinstance(text, bytes):
            text = text.decode(json.detect_encoding(text), errors="replace")
        if not isinstance(text, str):
            raise InvalidInput(f"Parcel.from_json takes JSON as text or bytes, not {type(text).__name__}.")
        parcel = cls(text.removeprefix("\ufeff").strip())
        with reporting():
            packed = Packed.parse(parcel.wire)
        vars(parcel)["packed"] = packed
        return parcel

    def to_json(self) -> str:
        return self.wire

    @property
    def value(self) -> Any:
        """A new copy each time. A parcel that has travelled is verified first. Raises `CustodyFault`."""
        with reporting():
            return value_of(self._readable())

    @property
    def links(self) -> tuple[ParcelLink, ...]:
        """Each after those that it rests on. Verified as `value` is."""
        with reporting():
            return tuple(hop.link for hop in self._readable().hops)

    # The rest is for the client's own code.

    @classmethod
    def holding(cls, verified: Verified, trust: Trust | None = None) -> Self:
        """One that was just signed or verified. A step that has this very `trust` takes it at its word."""
        parcel = cls(verified.packed.as_text())
        vars(parcel).update(packed=verified.packed, _known=(verified, trust))
        return parcel

    @cached_property
    def packed(self) -> Packed:
        """Not verified. Raises `BrokenParcel`."""
        return Packed.parse(self.wire)

    def verified(self, trust: Trust, *, may_be_unsigned: bool = False) -> Verified:
        """Raises `BrokenParcel`."""
        known: Verified
        known, against = vars(self).get("_known", (None, None))
        if against is not trust:
            known = verify(self.packed, trust)
        if known.hops:
            vars(self)["_known"] = (known, trust)
        elif not (may_be_unsigned or self._is_new_here):
            raise BrokenParcel((), Flaw.UNSIGNED)
        return known

    def _readable(self) -> Verified:
        known: Verified | None = vars(self).get("_known", (None,))[0]
        if known or self._is_new_here:
            return known or Verified(self.packed, ())
        return self.verified(named_trust())

    @cached_property
    def _is_new_here(self) -> bool:
        """Anyone can strip a parcel of its links. Only this process can make one that passes as its own."""
        packed = self.packed
        is_new = not (packed.links or packed.head)
        return is_new and hmac.compare_digest(packed.salt, _own_salt(packed.salt[:16], packed.payload))

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self.wire,)

    def __repr__(self) -> str:
        return f"<Parcel of {len(self.wire)} characters>"


def _own_salt(nonce: str, payload: str) -> str:
    return nonce + hmac.digest(_THIS_PROCESS, (nonce + payload).encode(), "sha256").hex()[:16]


def value_of(parcel: Verified) -> Any:
    try:
        return parcel.packed.value
    except ValueError:
        by = parcel.hops[-1].link.by if parcel.hops else None
        raise BrokenParcel(parcel.hops[:-1], Flaw.UNREADABLE, by) from None


def as_payload(value: object) -> str:
    """JSON that reads back as `value`, with its order of keys and kinds of number. A tuple becomes a list."""
    try:
        payload = to_json(value, inf_nan_mode="null", fallback=lambda _: None)
        # Reading it back costs a fraction of a walk through it in Python.
        if from_json(payload) != value:
            _require_plain(value, "The value")
    except ValueError:
        with suppress(RecursionError):
            _require_plain(value, "The value")
        raise Unrepresentable(
            "The value is nested over 200 deep, or has a number of over 4,300 digits or half of a character."
        ) from None
    return payload.decode()


def _require_plain(value: object, path: str) -> None:
    if isinstance(value, dict):
        for name, item in value.items():
            if not isinstance(name, str):
                raise Unrepresentable(
                    f"{path} has a key of type {type(name).__name__}. JSON's keys are text."
                )
            _require_plain(item, f"{path}[{name!r}]")
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            _require_plain(item, f"{path}[{index}]")
    elif isinstance(value, float) and not math.isfinite(value):
        raise Unrepresentable(f"{path} is {value}, which is not a finite number.")
    elif not isinstance(value, str | int | float | None):
        kind = type(value).__name__
        raise Unrepresentable(
            f"{path} is of type {kind}, which JSON lacks. Give text, a number, a list or a dict."
        )
