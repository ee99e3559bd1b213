"""Days are resolved in code, by the documented conventions, and never guessed."""

import json
import random
from dataclasses import replace
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from babel.dates import format_date

from relaine_bot.domain.reading import Context, Setback
from relaine_bot.reading import resolve_past_day
from relaine_bot.reading.date_phrases import find_days
from relaine_bot.reading.day_rules import MOVES, RULES
from relaine_bot.reading.language import languages
from relaine_bot.reading.text import Text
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
# Several parts, each of which counts.
COMPOSED = {
    "2026-03-13": ["EOD Friday", "vendredi en fin de journée", "Friday (13 March)", "le 13 de ce mois"],
    "2026-03-17": ["mar. 17", "Tue 17th", "Tuesday on the 17th"],
    "2026-03-20": ["by the 20th this month", "a week on Friday", "vendredi en huit", "two Fridays from now"],
    "2026-03-25": ["in the next two weeks", "dans les deux prochaines semaines", "sous quinzaine"],
    "2026-03-27": ["Friday of the week after next", "vendredi dans deux semaines"],
    "2026-03-30": ["the Monday before Easter", "in 2 weeks and 5 days", "la veille du 31 mars"],
    "2026-04-03": ["Friday 3/4", "on Good Friday", "the 3rd in April", "next month on the 3rd"],
    "2026-04-10": ["Friday of the week of 7 April", "le 2e vendredi du mois prochain"],
    "2026-05-29": ["the last working day of May", "last Friday of May", "le dernier jour ouvré de mai"],
    "2026-08-04": ["mar. 4 août"],
    "2026-09-03": ["Sept. 3", "le 3 sept. 2026"],
    "2026-11-27": ["the day after Thanksgiving"],
    "2027-04-03": ["3 April next year", "le 3 avril de l'année prochaine", "3 April twenty twenty-seven"],
    "2027-04-30": ["end of April 2027", "fin avril deux mille vingt-sept"],
}
LOOSE = {
    "2026-03-13": ["Friday 13", "sous 48h", "J+2", "dans 2 jrs", "vendredi dernier délai"],
    "2026-03-19": ["tomorrow week", "next week's Thursday", "semaine prochaine jeudi"],
    "2026-04-03": ["Friday , April 3 ,2026", "3. 4. 2026 (Friday)", "on or before 3 /Apr"],
    "2026-05-25": ["seventy-five days from now", "dans soixante-quinze jours"],
    "2026-09-30": ["by end of Q3", "fin du 3e trimestre"],
    "2027-01-01": ["the first day of next year"],
}


@pytest.mark.parametrize(
    ("phrase", "day"), [(one, day) for days in (DAYS, COMPOSED, LOOSE) for day in days for one in days[day]]
)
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
        "3 May next month",
        "this Friday 3 April",
        "Friday in April",
        "Friday afternoon next week",
        "Friday PST",
        "Monday or Tuesday",
        "Monday to Friday",
        "by 3 April 20",
        "Friday 9.4",
        "Friday 9",
        "half a year from now",
        "1,000 days from now",
        "unless Friday",
        "by 3-5 April",
        "the week of 6 April",
        "a few days before Friday",
        "in a week and a half",
        "late next week",
        "by Eid",
        "entre le 3 et le 5 avril",
        "quelques jours avant vendredi",
    ],
)
def test_unclear_day_is_a_question(quickly, phrase):
    reading = quickly(f"add Plan {phrase}")
    assert (reading.setback, "due" in reading.params) == (Setback.AMBIGUOUS, False)
    assert "Which day" in reading.message


def test_a_day_that_the_deadline_is_counted_from_is_not_the_deadline(quickly):
    reading = quickly("add order cake 3 weeks from the launch on Friday")
    assert (reading.setback, "due" in reading.params) == (Setback.AMBIGUOUS, False)


@pytest.mark.parametrize(
    "title",
    ["Prepare Christmas", "Upgrade to 4.22", "Call Jan", "Call Sam", "File the taxes for 2025", "Review Q3"],
)
def test_what_only_looks_like_a_day_stays_in_the_title(quickly, title):
    assert quickly(f"add {title}").params == {"title": title}
    assert quickly(f"add {title} next week").params == {"title": title, "due": "2026-03-16"}


@pytest.mark.parametrize(
    "title", ["Visit any day but Friday", "Block the room until Friday", "Make tokens expire in 30 days"]
)
def test_a_day_that_is_ruled_out_or_ends_something_is_no_deadline(quickly, title):
    assert quickly(f"add {title}").params == {"title": title}


def test_the_next_day_is_not_counted_from_today_when_there_is_another_day():
    today = date(2026, 3, 11)
    [alone] = find_days(Text("on the next day"), today)
    _, adrift = find_days(Text("we launch on Friday, send the survey the next day"), today)
    assert (alone.value, adrift.value, bool(adrift.question)) == ("2026-03-12", None, True)


@pytest.mark.parametrize(
    ("today", "this", "following"), [(13, "14", "14"), (14, "14", "21"), (15, "15", "21")]
)
def test_next_weekend_is_one_that_has_not_begun(quickly, context, today, this, following):
    context = replace(context, now=context.now.replace(day=today))
    days = [quickly(f"add Plan {which} weekend", context).params["due"] for which in ("this", "next")]
    assert days == [f"2026-03-{this}", f"2026-03-{following}"]


# As CLDR patterns.
SPELLINGS = {
    "en": "d MMMM y|MMMM d, y|EEEE d MMMM|EEE, MMM d|d-MMM-yy|ddMMMy|y/MMM/d|y.M.d|yMMdd|'the' d 'of' MMMM",
    "fr": "'le' d MMMM y|EEEE d MMMM|EEE d MMM|dd/MM/yy|'le' d.M.yy|dd-MM-y|EEE dd/MM|d/M",
}
STRAYS = {
    "en": "{} or later|{} and a half|{} of week 12|the week of {}|some days before {}|{} UTC",
    "fr": "{} ou plus tard|la semaine du {}|quelques jours après {}|{} plus deux jours|{} au plus tôt",
}


def test_any_day_reads_in_any_spelling_and_never_past_a_stray_date_word(quickly, context):
    chance = random.Random(1)
    for code, command in (("en", 'add "Plan"'), ("fr", 'ajoute "Plan"')):
        for spelling in SPELLINGS[code].split("|") * 6:
            day = context.now.date() + timedelta(chance.randrange(365))
            written = format_date(day, spelling, locale=code)
            assert quickly(f"{command} {written}").params == {"title": "Plan", "due": str(day)}, written
            blurred = chance.choice(STRAYS[code].split("|")).format(written)
            facts = find_days(Text(f"{command} {blurred}"), context.now.date())
            assert not any(fact.value for fact in facts), blurred


@pytest.mark.parametrize("phrase", ["Friday 10:30", "vendredi 10:30", "13 March 10:30", "13 March 10 am"])
def test_a_time_beside_a_day_is_no_part_of_its_date(quickly, phrase):
    assert quickly(f'add "Plan" {phrase}').params["due"] == "2026-03-13"


def test_french_numbers_are_day_first(quickly):
    assert quickly('ajoute "Plan" 3/4').params["due"] == "2026-04-03"


def test_today_is_the_requesters(quickly, context):
    in_auckland = datetime(2026, 3, 12, 1, tzinfo=ZoneInfo("Pacific/Auckland"))
    assert quickly("add Plan today", replace(context, now=in_auckland)).params["due"] == "2026-03-12"


@pytest.mark.parametrize("phrase", ["on March 3", "starting Monday", "à partir de lundi"])
def test_a_date_just_gone_by_or_a_day_to_start_on_is_pointed_out(quickly, phrase):
    assert f"{phrase.removeprefix('on ')}” was taken as" in quickly(f"add Pay the levy {phrase}").message


@pytest.mark.parametrize("phrase", ["before the weekend", "après le week-end"])
def test_either_side_of_the_weekend_is_a_question(quickly, phrase):
    assert f"“{phrase}” does not name one day" in quickly(f"add Pay the levy {phrase}").message


def test_a_chosen_or_past_day_is_pointed_out(quickly):
    assert "Monday 16 March 2026" in quickly("add Plan next week").message
    assert "Monday 13 April 2026" in quickly("add Plan Monday the 13th").message
    assert "Friday 25 December 2026" in quickly("add Plan by Christmas").message
    assert "in the past" in quickly("add Plan 2025-01-01").message


@pytest.mark.parametrize(
    ("phrase", "day"),
    [
        ("monday", "2026-03-09"),
        ("Wednesday", "2026-03-11"),
        ("last wednesday", "2026-03-04"),
        ("hier", "2026-03-10"),
        ("3 december", "2025-12-03"),
        ("3 déc.", "2025-12-03"),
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
    assert set(english.days) == {*RULES, *MOVES, "not_a_day"}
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
    assert read > len(rows) * 0.7
