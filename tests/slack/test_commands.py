"""A first word is a subcommand only when the rest parses as its arguments."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relaine_bot.gate.lookups.filters import parse_filter
from relaine_bot.slack.handlers.commands import parse_lookup
from relaine_bot.slack.payloads import unescape

WEDNESDAY = datetime(2026, 3, 11, 10, tzinfo=ZoneInfo("Europe/Paris"))
WORDS = """audit show verify export since until on before by monday 31/02 0001-01-01 9999-12-31
#1 #0 #99999999999 #٣ task: agent: action: <@U1> < > | P-7K3QX9AB rejected hier task 1 history"""


@pytest.mark.parametrize(
    "text",
    [
        "audit the Q3 invoices",
        "audit by Friday",
        "audit users",
        "show Ben the plan",
        "spend less",
        "export the report",
        "help Ben",
        "audit task",
        "audit 3 invoices",
        "show task 1 to Ben",
        "history lesson",
        "12",
    ],
)
def test_a_sentence_is_a_request(text):
    assert parse_lookup(text, WEDNESDAY) is None


@pytest.mark.parametrize(
    ("text", "since", "until"),
    [
        ("since Monday", "2026-03-08T23:00:00.000Z", None),
        ("depuis lundi", "2026-03-08T23:00:00.000Z", None),
        ("from 1 March to 2026-03-02", "2026-02-28T23:00:00.000Z", "2026-03-02T23:00:00.000Z"),
        ("last week", "2026-03-01T23:00:00.000Z", "2026-03-08T23:00:00.000Z"),
        ("This month", "2026-02-28T23:00:00.000Z", None),
        ("yesterday", "2026-03-09T23:00:00.000Z", "2026-03-10T23:00:00.000Z"),
    ],
)
def test_a_period_is_whole_days_in_the_askers_zone(text, since, until):
    wanted = parse_filter(text, WEDNESDAY, ())
    assert (wanted.since, wanted.until) == (since, until)


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=8), max_size=6),
    st.sampled_from(["", "audit "]),
)
def test_any_text_is_a_request_or_a_lookup_that_reads_back_the_same(words, first):
    lookup = parse_lookup(unescape(first + " ".join(words)), WEDNESDAY)
    assert lookup is None or parse_lookup(str(lookup), WEDNESDAY) == lookup
