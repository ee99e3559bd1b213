import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relaine_bot.custody.canonical import Label, Unrepresentable, canonical
from relaine_bot.custody.log import Event

SAFE = 2**53 - 1
scalars = st.none() | st.booleans() | st.text() | st.integers(-SAFE, SAFE) | st.floats(-SAFE, SAFE)
values = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8
)


@given(st.dictionaries(st.text(), values, max_size=4))
def test_values_come_back_from_their_bytes_whatever_the_order_of_keys(value):
    assert json.loads(canonical(value)) == value
    assert canonical(dict(reversed(value.items()))) == canonical(value)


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
