"""Days are resolved in code, by the documented conventions, and never guessed."""

import json
from dataclasses import replace
from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest

from relaine_bot.domain.reading import Context, Setback
from relaine_bot.reading import resolve_past_day
from relaine_bot.reading.dates import RULES
from relaine_bot.reading.language import languages
from tests.support.public import public_data

# Asked on Wednesday 11 March 2026.
DAYS = {
    "2026-03-11": ["today", "EOD", "11 March", "aujourd'hui"],
    "2026-03-12": ["tomorrow", "thurs", "demain"],
    "2026-03-13": [
        "Fri",
        "next Friday",
        "Friday the 13th",
        "end of the week",
        "après-demain",
        "ven. 13 mars",
    ],
    "2026-03-14": ["on Sat", "this weekend"],
    "2026-03-16": ["next week", "in 3 business days", "la semaine prochaine"],
    "2026-03-18": ["Wednesday", "next Wednesday", "mercredi prochain", "in a week"],
    "2026-03-20": ["Friday next week", "the 20th", "vendredi de la semaine prochaine", "pour le 20"],
    "2026-03-26": ["two weeks from tomorrow", "dans quinze jours"],
    "2026-03-27": ["the last Friday of the month"],
    "2026-03-31": ["end of month", "EOQ", "fin du mois", "d'ici fin mars"],
    "2026-04-01": ["April 1st", "the first of April", "le 1er avril", "2026-04-01", "2 days before 3 April"],
    "2026-04-22": ["4/22", "22/4", "22.04.2026", "Apr twenty-second"],
    "2027-03-10": ["10 March", "March 10, 2027"],
    "2028-02-29": ["29 February"],
}


@pytest.mark.parametrize(("phrase", "day"), [(phrase, day) for day in DAYS for phrase in DAYS[day]])
def test_day(quickly, phrase, day):
    assert quickly(f'add "Plan" {phrase}').params == {"title": "Plan", "due": day}


@pytest.mark.parametrize(
    "phrase",
    [
        "3/4",
        "31 February",
        "2026-02-30",
        "13/13",
        "Monday 13 March",
        "Friday after next",
        "after Friday",
        "by Q4",
    ],
)
def test_unclear_day_is_a_question(quickly, phrase):
    reading = quickly(f"add Plan {phrase}")
    assert (reading.setback, "due" in reading.params) == (Setback.AMBIGUOUS, False)
    assert "Which day" in reading.message


def test_a_day_that_the_deadline_is_counted_from_is_not_the_deadline(quickly):
    reading = quickly("add order cake 3 weeks from the launch on Friday")
    assert (reading.setback, "due" in reading.params) == (Setback.AMBIGUOUS, False)


def test_french_numbers_are_day_first(quickly):
    assert quickly('ajoute "Plan" 3/4').params["due"] == "2026-04-03"


def test_today_is_the_requesters(quickly, context):
    in_auckland = datetime(2026, 3, 12, 1, tzinfo=ZoneInfo("Pacific/Auckland"))
    assert quickly("add Plan today", replace(context, now=in_auckland)).params["due"] == "2026-03-12"


def test_a_chosen_or_past_day_is_pointed_out(quickly):
    assert "Monday 16 March 2026" in quickly("add Plan next week").message
    assert "in the past" in quickly("add Plan 2025-01-01").message


@pytest.mark.parametrize(
    ("phrase", "day"),
    [
        ("monday", "2026-03-09"),
        ("Wednesday", "2026-03-11"),
        ("last wednesday", "2026-03-04"),
        ("hier", "2026-03-10"),
        ("3 december", "2025-12-03"),
        ("2026-01-05", "2026-01-05"),
        ("3 days ago", "2026-03-08"),
        ("il y a 2 semaines", "2026-02-25"),
        ("tomorrow", None),
        ("3/4", None),
        ("31 february", None),
        ("monday invoices", None),
        ("99999999999 years ago", None),
        ("", None),
    ],
)
def test_past_day(phrase, day):
    assert resolve_past_day(phrase, date(2026, 3, 11)) == (day and date.fromisoformat(day))


def test_every_language_covers_what_english_does():
    english, *others = languages()
    assert set(english.days) == {*RULES, "not_a_day"}
    for language in others:
        for section in ("days", "cues", "before", "after", "values"):
            assert getattr(language, section).keys() == getattr(english, section).keys()


def test_public_dates_are_not_misread(quickly):
    rows = [json.loads(line) for line in public_data("dates.jsonl").read_text().splitlines()[1::2]]
    read, wrong = 0, []
    for row in rows:
        verb = {"en": "add", "fr": "ajoute"}[row["lang"]]
        reading = quickly(f'{verb} "Plan" {row["phrase"]}', Context(datetime.fromisoformat(row["reference"])))
        if due := reading and reading.params.get("due"):
            read += 1
            gap = abs((date.fromisoformat(due) - date.fromisoformat(row["expected"])).days)
            # Their weekday can be a week from ours, by convention.
            if gap and not (gap == 7 and len(row["phrase"].removeprefix("next ").split()) == 1):
                wrong.append(row["phrase"])
    assert not wrong
    assert read > len(rows) / 2
