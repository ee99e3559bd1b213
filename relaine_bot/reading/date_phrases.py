"""Finding the days that a request names, and whether each is a deadline.

Half a phrase is worse than none: "this month" in "the 20th this month" must not become a date. So phrases
that touch are read as one, and a date word left over beside them makes a question of the whole.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, time, timedelta

import regex

from relaine_bot.domain import DATE_FORMAT
from relaine_bot.reading.dates import (
    JUST_PAST,
    NO_SUCH_DAY,
    NOT_ONE_DAY,
    Clue,
    Day,
    UnclearDay,
    note_if_past,
    settle,
    spell_day,
)
from relaine_bot.reading.day_rules import MOVES, RULES, Phrase
from relaine_bot.reading.fact import Fact, Role, longest
from relaine_bot.reading.language import after, before, language_of, languages
from relaine_bot.reading.text import Text

# Part of a file name, a version or an address.
_JOINED_BEFORE = regex.compile(r"\w[-/._]|[#@$€£]", regex.REVERSE)
_JOINED_AFTER = regex.compile(r"[-/._]\w")
_BETWEEN_PARTS = regex.compile(r"(?: ?,)? \(?| ?[-/,] ?|")
_ABBREVIATION_DOT = regex.compile(r"(?<=\p{L})\.,? \p{Ll}")
_ANOTHER_CLAUSE = regex.compile(r",(?: [^\s,]+){4}")
_LONGEST_PHRASE = 80
_LAST_HOUR = 12
_SOON = timedelta(14)
_DATES = ("calendar", "month_first", "numeric", "day_of_month")
_PERIODS = ("week", "weekend", "month", "quarter", "year", "week_of", "offset")
# "Two weeks after Easter on Friday", "Friday on the 19th".
_NARROWED = (("shift", "weekday"), *(("weekday", rule) for rule in _DATES))
# They complete a day before them. Ahead of one they describe something else: "the accounts of 2026 on 3 May".
_NAMED = ("named_month", "named_year")

Run = Sequence[Phrase]


def find_days(text: Text, today: date) -> list[Fact]:
    facts: list[Fact] = []
    for run in _runs(text, today):
        if fact := _fact(text, run, follows_a_day=bool(facts)):
            facts.append(fact)
    return facts


def whole_day(phrase: str, today: date) -> date | None:
    """The day that the whole phrase names, looking ahead. Raises `UnclearDay`."""
    if not (run := _whole_run(Text(phrase), today)):
        return None
    day = _day_of(run, 1)
    if day.is_chosen or any(part.has("relative") for part in run):
        raise UnclearDay(NOT_ONE_DAY)
    return day.date


def resolve_past_day(phrase: str, today: date) -> date | None:
    """The latest day, today included, that the whole phrase can mean. A stated year is kept as it is."""
    text = Text(phrase)
    if not text.plain or len(text.plain) > _LONGEST_PHRASE:
        return None
    if run := _whole_run(text, today):
        with suppress(UnclearDay):
            day = _day_of(run, -1).date
            return day if day <= today or any(part.year for part in run) else None
    return _counted_back(text, today)


def _counted_back(text: Text, today: date) -> date | None:
    """Such as "3 hours ago" or "la semaine dernière"."""
    import dateparser

    moment = dateparser.parse(
        text.plain,
        languages=[language.code for language in languages()],
        settings={"RELATIVE_BASE": datetime.combine(today, time(12)), "PARSERS": ["relative-time"]},
    )
    return moment.date() if moment and moment.date() <= today else None


def _whole_run(text: Text, today: date) -> Run | None:
    runs = _runs(text, today) if len(text.plain) <= _LONGEST_PHRASE else []
    # "3 Sept." and "3 April (Friday)" end with a mark that no phrase takes.
    ends = (len(text.plain), len(text.plain.rstrip(".)")))
    return next((run for run in runs if run[0].start == 0 and run[-1].end in ends), None)


def _phrases(text: Text, today: date) -> list[Phrase]:
    spoken = language_of(text)
    found = [
        Phrase(rule, match, language, today, spoken.day_first)
        for language in sorted(languages(), key=lambda language: language is not spoken)
        for rule, pattern in language.days.items()
        for match in pattern.finditer(text.masked)
    ]
    starts = {phrase.start for phrase in found if phrase.rule != "alternative"}
    days = {phrase.match.start("day") for phrase in found if phrase.rule == "calendar"}

    def stands(phrase: Phrase) -> bool:
        if phrase.rule == "month_first":
            # "Mar. 3 août" is a Tuesday.
            return phrase.match.start("day") not in days and phrase.part("month") not in spoken.weekdays
        return phrase.rule not in MOVES or phrase.end + 1 in starts or phrase.end in starts

    # A tie goes to what only looks like a day, then to a move, then to the first in the language's list.
    found.sort(key=lambda phrase: (phrase.rule != "not_a_day", phrase.rule not in MOVES))
    kept = longest(filter(stands, found))
    return [phrase for phrase in kept if phrase.rule != "not_a_day"]


def _runs(text: Text, today: date) -> list[Run]:
    """Phrases, with those that touch kept together: "Friday, 3 April" is one day."""
    runs: list[list[Phrase]] = []
    for phrase in _phrases(text, today):
        if runs and _goes_on(text, runs[-1], phrase):
            runs[-1].append(phrase)
        elif phrase.rule != "alternative":
            runs.append([phrase])
    for run in runs:
        while run and run[-1].rule in MOVES:
            run.pop()
    return [run for run in runs if run]


def _goes_on(text: Text, run: Run, phrase: Phrase) -> bool:
    masked, last = text.masked, run[-1]
    if len(run) == 1 and last.rule in _NAMED:
        return False
    # In "appeler Sam demain", Sam is not a Saturday, as it is in "sam 14 mars".
    if len(run) == 1 and _is_word(last) and phrase.rule not in (*_DATES, "alternative"):
        return False
    # Nor is "prepare Christmas next week" about Christmas Day.
    is_loose = len(run) == 1 and last.rule != "day_of_month" and last.has("weak")
    if is_loose and phrase.rule not in (*_DATES, "named_year", "year", "alternative"):
        return False
    end = _past_dot(text, last.end)
    if _BETWEEN_PARTS.fullmatch(masked, end, phrase.start):
        return True
    if phrase.rule in (*_PERIODS, *_NAMED) and (link := after("part_of", masked, end)):
        return link.end() == phrase.start
    # "Next week on Friday", but not "the notes from last week on Friday".
    is_wide = last.rule in _PERIODS or (run[0].rule, phrase.rule) in _NARROWED
    link = after("narrowed", masked, end) if is_wide else None
    return bool(link and link.end() == phrase.start and not before("describes", masked, run[0].start))


def _past_dot(text: Text, end: int) -> int:
    """The sentence goes on after "3 Sept. next year"."""
    return end + bool(_ABBREVIATION_DOT.match(text.plain, end))


def _is_word(phrase: Phrase) -> bool:
    word = phrase.language.cues["also_words"].match(phrase.match.string, phrase.start)
    return bool(word and word.end() == phrase.end)


def _is_weak(phrase: Phrase) -> bool:
    return phrase.has("weak") or phrase.has("relative")


def _day_of(run: Run, direction: int) -> Day:
    """From the right, since "two days after" needs the day that follows it."""
    today = run[0].today
    if len(run) > 2 and (run[0].rule, run[-1].rule) == ("shift", "weekday"):
        # In "two weeks after Easter on Friday", the Friday is not Easter's.
        run = [run[-1], *run[:-1]]
    clues: list[Clue] = []
    try:
        for phrase in reversed(run):
            if phrase.rule in RULES:
                clues.append(RULES[phrase.rule](phrase))
                continue
            origin = settle(clues, today, direction)
            clues = [MOVES[phrase.rule](phrase, origin.date)]
            if origin.is_chosen:
                raise UnclearDay(NOT_ONE_DAY)
        day = settle(clues, today, direction)
    except (ValueError, OverflowError) as error:
        raise UnclearDay(NO_SUCH_DAY) from error
    if direction > 0 and _is_far_fetched(run, day):
        raise UnclearDay(NOT_ONE_DAY)
    return day


def _is_far_fetched(run: Run, day: Day) -> bool:
    """The 9 of "Friday 9" may be an hour, so it is a date only if that is soon."""
    if [phrase.rule for phrase in run] != ["weekday", "day_of_month"] or not run[1].match[0].isdigit():
        return False
    return run[1].number("day") <= _LAST_HOUR and day.date - run[0].today > _SOON


def _fact(text: Text, run: Run, *, follows_a_day: bool) -> Fact | None:
    masked, start, end = text.masked, run[0].start, _past_dot(text, run[-1].end)
    if _JOINED_BEFORE.match(masked, max(start - 2, 0), start) or _JOINED_AFTER.match(masked, end):
        return None
    end += masked.count("(", start, end) > 0 and masked.startswith(")", end)
    is_moved = any(phrase.rule in MOVES and phrase.rule != "alternative" for phrase in run)
    # "The next day" counts from today only if there is no other day to count from.
    is_relative = any(phrase.has("relative") for phrase in run)
    is_adrift = is_relative and follows_a_day

    deadline = before("deadline", masked, start)
    lead = deadline or before("day", masked, start)
    if not lead and run[0].rule not in ("today", "tomorrow", "end_of_day"):
        lead = before("calendar_day", masked, start)
    if len(run) == 1 and _is_word(run[0]) and not deadline and not before("short_day", masked, start):
        return None
    is_weak = all(_is_weak(phrase) for phrase in run if phrase.rule not in MOVES)
    if is_weak and not is_adrift and not _stands_as_a_day(masked, run, is_due=bool(deadline or is_moved)):
        return None

    doubt_before = before("unclear_day", masked, start)
    doubt_after = after("unclear_day", masked, end)
    if doubt_before:
        start = doubt_before[0].start()
        lead = deadline = before("deadline", masked, start)
    end = doubt_after.end() if doubt_after else end
    latest = after("deadline", masked, end)
    describes = before("describes", masked, start) or after("subject", masked, end)
    is_behind = not is_moved and any(phrase.step < 0 or phrase.sign < 0 for phrase in run)
    if is_behind or after("describes", masked, end) or (describes and not (lead or doubt_after)):
        role = Role.ASIDE
    else:
        role = Role.FIRM if deadline or latest else _role(text, run, start, is_led=bool(lead or is_moved))
    span = (lead[0].start() if lead else start, latest.end() if latest else end)
    fact = Fact(DATE_FORMAT, *span, text.plain[start:end], role=role)
    try:
        if doubt_before or doubt_after or is_adrift or before("counted_from", masked, start):
            raise UnclearDay(NOT_ONE_DAY)
        day = _day_of(run, 1)
    except UnclearDay as unclear:
        question = f"“{fact.words}” {unclear}. Which day do you mean? Write it like 3 April or YYYY-MM-DD."
        return replace(fact, question=question)
    starting = before("starting", masked, start)
    is_sure = not (day.is_chosen or is_weak or is_relative or starting or _is_a_year_late(run, day.date))
    said = text.plain[starting[0].start() : end] if starting else fact.words
    note = "" if is_sure else f"“{said}” was taken as {spell_day(day.date)}."
    return replace(fact, value=day.date.isoformat(), note=note_if_past(day.date, run[0].today) or note)


def _is_a_year_late(run: Run, day: date) -> bool:
    """On 10 March, "3 March" is next year's, which may not be what was meant."""
    is_dated = all(phrase.rule in (*_DATES, "weekday") and not phrase.year for phrase in run)
    return is_dated and (day - run[0].today).days in JUST_PAST


def _stands_as_a_day(masked: str, run: Run, *, is_due: bool) -> bool:
    """Whether words that are as often something else, such as "Christmas" or "4.22", are where a day goes."""
    is_expected = run[0].rule not in _NAMED and before("expects_day", masked, run[0].start)
    return bool((is_due or is_expected) and after("ends_day", masked, run[-1].end))


def _role(text: Text, run: Run, start: int, *, is_led: bool) -> Role:
    """For a day that no word marks as a deadline or as a description."""
    masked, last = text.masked, run[-1]
    if (last.rule in ("yesterday", "before_yesterday") and not is_led) or before("reported", masked, start):
        return Role.ASIDE
    # "Monday meeting" may only be what a meeting is called.
    is_bare = len(run) == 1 and last.rule == "weekday"
    names_a_thing = is_bare and not is_led and not after("stop", masked, last.end)
    # "It broke on Monday, can someone take a look" tells a story before it asks.
    tells_a_story = start > 0 and _ANOTHER_CLAUSE.match(masked, last.end)
    return Role.FIRM if text.is_one_sentence and not names_a_thing and not tells_a_story else Role.POSSIBLE
