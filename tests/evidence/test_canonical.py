import json
import math
import struct

import pytest
import rfc8785
from hypothesis import given
from hypothesis import strategies as st

from relaine_bot.evidence.canonical import Label, Unrepresentable, canonical
from relaine_bot.evidence.log import Event
from tests.support.public import public_data

SAFE = 2**53 - 1
scalars = st.none() | st.booleans() | st.text() | st.integers(-SAFE, SAFE) | st.floats(-SAFE, SAFE)
values = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8
)


@given(st.dictionaries(st.text(), values, max_size=4))
def test_values_come_back_from_their_bytes_whatever_the_order_of_keys(value):
    assert json.loads(canonical(value)) == value
    assert canonical(dict(reversed(value.items()))) == canonical(value)


@given(st.dictionaries(st.text(st.characters(max_codepoint=127)), values, max_size=4))
def test_the_quick_encoding_of_plain_values_is_rfc_8785(value):
    assert canonical(value) == rfc8785.dumps(value)


@pytest.mark.parametrize("bad", [2**53, -(2**53), 1e16, math.nan, math.inf, "\ud800"])
def test_a_value_that_would_be_rounded_or_mangled_is_refused_by_name(bad):
    with pytest.raises(Unrepresentable, match=r"order\.lines\[1\]"):
        canonical({"order": {"lines": [0, bad]}})


def test_the_same_bytes_hash_differently_for_each_purpose():
    assert len({label.digest(b"{}") for label in Label}) == len(Label)


@given(st.text(), st.none() | st.text(), st.integers(0, SAFE))
def test_an_events_quick_encoding_is_rfc_8785(actor, action, position):
    event = Event(position, "0" * 64, "2026-01-01T00:00:00.000Z", "request", actor, action=action)
    assert event.body() == canonical({k: v for k, v in event._asdict().items() if v is not None})


def vectors(name):
    return [json.loads(line) for line in public_data(name).read_text("utf-8").split("\n") if line]


def has_inexact_number(value):
    if isinstance(value, dict | list):
        return any(map(has_inexact_number, value.values() if isinstance(value, dict) else value))
    return isinstance(value, int | float) and abs(value) > SAFE


def test_the_published_rfc_8785_vectors():
    """Relaine refuses numbers from 2^53 up, so there the vector is held against the encoder beneath it."""
    cases = [
        (json.loads(case["input"]), bytes.fromhex(case["expected_hex"])) for case in vectors("jcs.jsonl")
    ]
    for case in vectors("jcs_numbers.jsonl"):
        [number] = struct.unpack(">d", bytes.fromhex(case["ieee_hex"].zfill(16)))
        cases.append((number, case["expected"].encode()))
    assert sum(not has_inexact_number(value) for value, _ in cases) >= 6
    for value, expected in cases:
        assert rfc8785.dumps(value) == expected
        if has_inexact_number(value):
            with pytest.raises(Unrepresentable):
                canonical({"v": value})
        else:
            assert canonical({"v": value}) == b'{"v":%b}' % expected
