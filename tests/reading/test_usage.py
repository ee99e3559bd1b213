"""A declared action's quick syntax reads what people type, and names whatever it will not guess."""

from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relaine_bot.domain import ActionSpec, Context
from relaine_bot.domain.usage import Usage
from relaine_bot.errors import SettingsError
from relaine_bot.policy.file import parse_config
from relaine_bot.reading.usage import form_asked_for, match_usage, read_by_usage
from relaine_bot.slack.pasted import unformatted
from relaine_bot.slack.payloads import unescape

CONTEXT = Context(datetime(2026, 3, 11, 10, tzinfo=ZoneInfo("Europe/Paris")), "UME")
TYPES = {
    "order": {"type": "string"},
    "note": {"type": "string"},
    "amount": {"type": "number", "minimum": 0.01},
    "seats": {"type": "integer"},
    "plan": {"enum": ["Pro", "free_trial"]},
    "regions": {"type": "array", "items": {"enum": ["eu", "us"]}},
    "notify": {"type": "boolean"},
    "day": {"type": "string", "format": "date"},
    "at": {"type": "string", "format": "date-time"},
    "who": {"type": "string", "format": "slack-user"},
    "email": {"type": "string", "format": "email"},
    "link": {"type": "string", "format": "uri"},
}
USAGES = {
    "refund": ["refund {order} {amount}", "refund {order}"],
    "annotate": ["annotate {order} {note}"],
    "tip": ["tip {amount} {note}"],
    "set_plan": ["set plan {order} to {plan}"],
    "book": ["book {day} {seats}"],
    "deploy": ["deploy {regions} {notify}"],
    "freeze": ["freeze {at}"],
    "invite": ["invite {who} {email} {link}"],
    "flush": ["flush cache"],
}
SPECS = [
    ActionSpec(name, name, {"properties": TYPES}, usages=tuple(map(Usage, usages)))
    for name, usages in USAGES.items()
]


def read(text):
    return read_by_usage(unformatted(unescape(text)), SPECS, CONTEXT)


READ = {
    "REFUND 007 25": ["007", 25],
    "*refund* “A 1” 25,50": ["A 1", 25.5],
    "refund `A-1`, 1,500.25": ["A-1", 1500.25],
    "refund « A 1 » 1.500.000": ["A 1", 1500000],
    "refund\u00a0A-1": ["A-1"],
    "annotate A-1 it's  late,\nsaid <@U12|ada>": ["A-1", "it's  late,\nsaid <@U12>"],
    "annotate A-1 'closed because of snow'": ["A-1", "closed because of snow"],
    "Set Plan 12 TO Free Trial": ["12", "free_trial"],
    "book 3 April 2027 1,500": ["2027-04-03", 1500],
    "book next Friday 007": ["2026-03-13", 7],
    "book 22/4 2": ["2026-04-22", 2],
    "deploy EU, us No": [["eu", "us"], False],
    "freeze tomorrow at 3pm": ["2026-03-12T15:00:00+01:00"],
    "freeze 2026-07-01T09:30:00Z": ["2026-07-01T09:30:00+00:00"],
    "invite me <mailto:a@b.example|a@b.example> <https://b.example/?a&amp;b|the page>": [
        "UME",
        "a@b.example",
        "https://b.example/?a&b",
    ],
    "flush cache": [],
}
ASKED = {
    "refund A-1 1,500": "could be 1500 or 1.5",
    "refund A-1 1.500": "could be 1500 or 1.5",
    "refund A-1 $25": "names a currency",
    "refund A-1 0": "it must be 0.01 or more",
    "refund A-1 0.1234567890123456789": "more digits",
    "refund A-1 25 today": "“today” is left over",
    'refund "A-1 25': "does not close",
    "refnud A-1 25": "Did you mean “refund”?",
    "tip 1 500 thanks": "could be one number",
    "tip 25 euros thanks": "names a currency",
    "annotate A-1 closed because of snow": "could be part of the note",
    "set plan 12 to gold": "is not one of Pro, free_trial",
    "set plan big shop to pro": "stands where “to” should",
    "set_plan 12 to pro": "Did you mean “set plan”?",
    "book 03/04 2": "could be 4 March or 3 April",
    "book next week 2": "does not name one day",
    "book Friday 2.5": "not a whole number",
    "book Friday": "The seats is missing",
    "deploy eu, no": "is not one of eu, us",
    "deploy eu perhaps": "neither yes nor no",
    "freeze 29 March 2026 02:30": "change of the clocks",
    "invite @nobody a@b.example https://b.example": "is not a person",
}


def test_values_are_read_as_people_type_them():
    for text, values in READ.items():
        reading = read(text)
        assert (reading.outcome, list(reading.params.values())) == ("draft", values), (text, reading.message)


def test_a_near_miss_names_its_cause_and_shows_the_usage():
    for text, cause in ASKED.items():
        reading = read(text)
        assert reading.outcome == "needs_input", text
        assert cause in reading.message, text
        assert "Write it as: /relaine " in reading.message
    assert read("refund A-1 1,500").params == {"order": "A-1"}


def test_a_reason_follows_the_values():
    assert read("refund A-1 25 because it broke").rationale == "because it broke"
    assert read("refund A-1 25 — it broke").rationale == "it broke"
    assert read("refund A-1 why: it broke").rationale == "it broke"
    assert read("annotate A-1 call back why: he asked").params["note"] == "call back"


def test_other_words_are_left_to_the_other_readers():
    for text in ("add refund the order", "refunds are slow this week", "set #3 to high priority", "look", ""):
        assert read(text) is None, text


def test_a_name_or_first_words_alone_ask_for_the_form():
    asked = ("Refund", "set plan", "set_plan", "flush", "flush cache", "set")
    names = [spec and spec.name for spec in (form_asked_for(text, SPECS) for text in asked)]
    assert names == ["refund", "set_plan", "set_plan", "flush", None, None]


@settings(max_examples=60)
@given(st.text(st.characters(exclude_characters='"“”„', exclude_categories=["Cs"])), st.integers(1, 10**9))
def test_any_quoted_text_and_any_sum_come_back_exactly(order, cents):
    matched = match_usage(f'refund "{order}" {cents // 100}.{cents % 100:02}', SPECS, CONTEXT)
    assert (matched.draft.params, matched.draft.questions) == ({"order": order, "amount": cents / 100}, {})


PIECES = [
    "25",
    "1,500",
    "to",
    "pro",
    "eu,",
    "no",
    "3 April",
    "9:30",
    "me",
    "why:",
    "because",
    "x",
    *"\"'«`\n\0",
]


@settings(max_examples=150)
@given(st.sampled_from([it for spec in SPECS for it in spec.usages]), st.lists(st.sampled_from(PIECES)))
def test_every_word_is_used_or_asked_about(usage, pieces):
    head = " ".join(usage.head)
    text = " ".join([head, *pieces])
    matched = match_usage(text, SPECS, CONTEXT)
    if not matched.draft.questions:
        spans = matched.spans.values()
        unused = "".join(c for at, c in enumerate(text) if not any(a <= at < b for a, b in spans))
        own = [part.text for part in matched.usage.parts if not part.is_value]
        assert unused.split()[: len(own)] == own
        assert set(unused.split()[len(own) :]) <= {"why:", *"\"'«`", *matched.reason.split()}
        assert matched.draft.params.keys() == set(matched.usage.names)


def test_a_mistaken_usage_stops_the_start():
    params = (
        """params = { required = ["order"], properties = { order.type = "string", lines.type = "array" } }"""
    )
    mistakes = {
        '"show {order}"': "command of Relaine's own",
        '"Cancel {order}"': "command of Relaine's own",
        '"{order} back"': "Begin with a word",
        '"/relaine refund {order}"': "Leave out /relaine",
        '"refund #{order}"': "neither a word nor",
        '"refund {order} {order}"': "twice",
        '["refund {order}", "refund {id}"]': "no parameter",
        '"refund {order} {lines}"': "cannot be typed",
        '"refund it"': "cannot fill order",
        '"other {order}"': "already asks for other",
        '"Give back {order}"': "already asks for other",
    }
    for usage, cause in mistakes.items():
        text = f'[actions.other]\nusage = "give back"\n[actions.refund]\nusage = {usage}\n{params}'
        with pytest.raises(SettingsError, match=cause):
            parse_config(text, Path("relaine.toml"), ())
