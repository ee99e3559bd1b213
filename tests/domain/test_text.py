import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relaine_bot.domain.ids import parse_proposal_id
from relaine_bot.domain.text import visible


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a\u200bb", r"a\u{200B}b"),
        ("\u202eevil", r"\u{202E}evil"),
        ("tag\U000e0041", r"tag\u{E0041}"),
        ("\u3164", r"\u{3164}"),
        ("\x1b[2J", r"\u{001B}[2J"),
        ("one\ntwo", r"one\u{000A}two"),
        (r"\u{200B}", r"\u{005C}u{200B}"),
        ("❤\ufe0f\ufe0f", "❤\ufe0f" + r"\u{FE0F}"),
    ],
)
def test_what_cannot_be_seen_is_spelled_out(text, shown):
    assert visible(text) == shown


@pytest.mark.parametrize("text", ["Échéance\u00a0: 12 €", "❤️ 👩🏽‍💻", "שלום", r"C:\users"])
def test_ordinary_text_is_left_alone(text):
    assert visible(text) == text


@given(st.text(), st.text())
def test_different_texts_never_look_the_same_and_no_control_survives(one, other):
    assert (visible(one) == visible(other)) == (one == other)
    assert not any(unicodedata.category(character) == "Cc" for character in visible(one))


@pytest.mark.parametrize("typed", ["p-7k3qx1a0", "`P-7K3QX1A0`", "P‑7K3QXlAO", " P-7K3QX1A0."])
def test_an_id_is_read_however_it_was_copied(typed):
    assert parse_proposal_id(typed) == "P-7K3QX1A0"
