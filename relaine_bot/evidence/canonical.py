"""One byte form for every value that is hashed or signed: RFC 8785, under a versioned label."""

import hashlib
import json
import math
from contextlib import suppress
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

import rfc8785
from pydantic import BaseModel, ConfigDict

from relaine_bot.errors import InvalidInput

JsonObject = dict[str, Any]

# Any integer this long can still be compared with a float.
INTEGER_MAX_DIGITS = 300

_FIRST_INEXACT_INTEGER = 2**53
_FIRST_OVERLONG_INTEGER = 10**INTEGER_MAX_DIGITS
_TEXT = frozenset([str])

# For plain values, this gives the RFC 8785 bytes several times faster.
_encode_plain = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode


class Record(BaseModel):
    """A value that never changes and has no fields but its own."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    def to_json(self) -> JsonObject:
        """Unset optional fields are left out, so that adding one never changes older records' bytes."""
        return self.model_dump(mode="json", exclude_none=True)

    @property
    def as_given(self) -> object:
        """The part of a payload, if any, whose order of keys and kinds of number are signed too."""
        return None


class Label(StrEnum):
    """Keeps a hash or signature made for one purpose from passing as another."""

    SNAPSHOT = "relaine/snapshot/v1"
    PAYLOAD = "relaine/payload/v1"
    LINK = "relaine/link/v1"
    EVENT = "relaine/event/v1"
    HEAD = "relaine/head/v1"
    SEAL = "relaine/seal/v1"
    KEY = "relaine/key/v1"
    SUCCESSION = "relaine/succession/v1"
    RULE = "relaine/rule/v1"
    ACTION = "relaine/action/v1"
    BATCH = "relaine/batch/v1"
    CALL = "relaine/call/v1"
    AGENT = "relaine/agent/v1"
    TOKEN = "relaine/token/v1"
    RULEBOOK = "relaine/rulebook/v1"
    SUMMARY = "relaine/summary/v1"
    SUBJECT = "relaine/subject/v1"
    HIDDEN = "relaine/hidden/v1"
    PASSKEY = "relaine/passkey/v1"
    VOTE = "relaine/vote/v1"
    PARCEL = "relaine/parcel/v1"
    PARCEL_LINK = "relaine/parcel-link/v1"
    TICKET = "relaine/ticket/v1"

    def wrap(self, data: bytes) -> bytes:
        return self.encode() + b"\n" + data

    def digest(self, data: bytes) -> str:
        return hashlib.sha256(self.wrap(data)).hexdigest()

    def of(self, value: JsonObject) -> str:
        return self.digest(canonical(value))


class Unrepresentable(InvalidInput):
    """A value would not come back unchanged from its bytes."""


def canonical(value: JsonObject, *, deepest: int = 64) -> bytes:
    if _is_plain(value, deepest):
        with suppress(UnicodeEncodeError):  # A lone surrogate, which is named below.
            return _encode_plain(value).encode()
    _refuse_inexact(value, "", deepest, as_doubles=True)
    return rfc8785.dumps(value)


def require_json(value: object, deepest: int) -> None:
    """Unlike `canonical`, it lets a number be larger than a double holds exactly."""
    _refuse_inexact(value, "", deepest, as_doubles=False)


def timestamp(moment: datetime) -> str:
    """UTC with milliseconds, always the same width, so that text order is time order."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _is_plain(value: object, levels_left: int) -> bool:
    """No floats, which RFC 8785 spells its own way, and only ASCII names, which it sorts as Python does."""
    if isinstance(value, dict):
        if not (_TEXT.issuperset(map(type, value)) and "".join(value).isascii()):
            return False
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            if type(item) is not str and not (levels_left and _is_plain(item, levels_left - 1)):
                return False
        return levels_left > 0
    if isinstance(value, int):
        return abs(value) < _FIRST_INEXACT_INTEGER
    return value is None or isinstance(value, str)


def _refuse_inexact(value: object, path: str, levels_left: int, *, as_doubles: bool) -> None:
    if levels_left == 0 and isinstance(value, dict | list | tuple):
        raise Unrepresentable(f"{path} is nested too deeply.")
    if isinstance(value, str):
        if not value.isascii() and any("\ud800" <= character <= "\udfff" for character in value):
            raise Unrepresentable(f"{path} holds half of a Unicode character (a lone surrogate).")
    elif isinstance(value, dict):
        for key, item in value.items():
            _refuse_inexact(key, f"A name in {path or 'the value'}", 0, as_doubles=as_doubles)
            _refuse_inexact(item, f"{path}.{key}" if path else key, levels_left - 1, as_doubles=as_doubles)
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            _refuse_inexact(item, f"{path}[{index}]", levels_left - 1, as_doubles=as_doubles)
    elif isinstance(value, float) and not math.isfinite(value):
        raise Unrepresentable(f"{path} is {value}, which is not a finite number.")
    elif isinstance(value, int) and abs(value) >= _FIRST_OVERLONG_INTEGER:
        raise Unrepresentable(f"{path} has more than {INTEGER_MAX_DIGITS} digits. Send it as text.")
    elif as_doubles and isinstance(value, int | float) and abs(value) >= _FIRST_INEXACT_INTEGER:
        raise Unrepresentable(f"{path} is too large to keep exactly (2^53 or more). Send it as text.")
