"""A call's values as they were given, which RFC 8785 does not keep.

It sorts keys, writes `2.0` as `2` and has no room for a 64-bit id, and each can change what a tool does. The
order of keys and the kind of each number are a value's *spelling*.
"""

import json
from contextlib import suppress
from typing import Any

from relaine_bot.evidence.canonical import JsonObject, Record, Unrepresentable, canonical, require_json

_encode = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode
_encode_sorted = json.JSONEncoder(sort_keys=True).encode


def exact(value: object, *, deepest: int = 64) -> bytes:
    """Compact JSON that reads back as `value`, spelling included. Raises `Unrepresentable`."""
    require_json(value, deepest)
    return _encode(value).encode()


def is_same(one: object, other: object) -> bool:
    """To Python, `True == 1 == 1.0`, and the order of keys is nothing."""
    return _encode(one) == _encode(other)


def changed_names(old: JsonObject, new: JsonObject) -> list[str]:
    return [name for name in old | new if not (name in old and name in new and is_same(old[name], new[name]))]


def by_value(value: object) -> Any:
    """With its spelling taken out, for what must not depend on it: a rule, or what is bought."""
    return _decode_whole(_encode_sorted(value))


def bytes_by_value(value: JsonObject) -> bytes:
    """The same for every spelling. Where RFC 8785 can hold the value, they are its bytes."""
    with suppress(Unrepresentable):
        return canonical(value)
    return exact(by_value(value))


def has_large_number(value: JsonObject) -> bool:
    """One that a reader of RFC 8785, or JavaScript, would refuse or round."""
    with suppress(Unrepresentable):
        return not canonical(value)
    return True


def _survives_canonical(value: object) -> bool:
    with suppress(Unrepresentable):
        return is_same(json.loads(canonical({"": value}))[""], value)
    return False


def payload_bytes(payload: Record) -> bytes:
    """RFC 8785, which every verifier knows, unless that would lose something."""
    fields = payload.to_json()
    if payload.as_given is None or _survives_canonical(payload.as_given):
        with suppress(Unrepresentable):
            return canonical(fields)
    return exact(fields)


def _whole_if_it_is(digits: str) -> float:
    number = float(digits)
    return int(number) if number.is_integer() and abs(number) < 2**64 else number


_decode_whole = json.JSONDecoder(parse_float=_whole_if_it_is).decode
