"""Finding the days that a request names, and whether each is a deadline.

Half a phrase is worse than none: "Friday" in "the Friday after next" must not become a date. So the words
around each match are read too, and what they leave in doubt becomes a question.
"""

from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta

import regex

from relaine_bot.domain import DATE_FORMAT
from relaine_bot.reading.dates import RULES, STRETCHES, Phrase, UnclearDay, note_if_past, shift, spell_day
from relaine_bot.reading.fact import Fact, Role, longest
from relaine_bot.reading.language import after, before, language_of, languages
from relaine_bot.reading.text import Text

# Part of a file name, a version or an address.
_JOINED_BEFORE = regex.compile(r"\w[-/._]|[#@$€£]", regex.REVERSE)
_JOINED_AFTER = regex.compile(r"[-/._]\w")
_BETWEEN_PARTS = regex.compile(r",? \(?")
_ANOTHER_CLAUSE = regex.compile(r",(?: [^\s,]+){4}")
_LONGEST_PHRASE = 60
_DATED_RULES = ("calendar", "iso", "numeric", "day_of_month")


@dataclass(frozen=True)
class _Part:
    rule: str
    phrase: Phrase
    start: int
    end: int


def find_days(text: Text, today: date) -> list[Fact]:
    facts = (_fact(text, parts) for parts in _runs(text, today, 1))
    return [fact for fact in facts if fact]


def whole_day(phrase: str, today: date) -> date | None:
    """The day that the whole phrase names, looking ahead. Raises `UnclearDay`."""
    text = Text(phrase)
    for parts in _runs(text, today, 1) if len(text.plain) <= _LONGEST_PHRASE else ():
        if (parts[0].start, parts[-1].end) == (0, len(text.plain)):
            if all(part.rule in STRETCHES for part in parts):
                raise UnclearDay("does not name one day")
            return _agreed_day(parts)
    return None


def resolve_past_day(phrase: str, today: date) -> date | None:
    """The latest day, today included, that the whole phrase can mean. A stated year is kept as it is."""
    text = Text(phrase)
    if not text.plain or len(text.plain) > _LONGEST_PHRASE:
        return None
    for language in languages():
        if last := language.cues["last_weekday"].fullmatch(text.masked):
            return today - timedelta((today.isoweekday() - language.weekdays[last["weekday"]]) % 7 or 7)
    for parts in _runs(text, today, -1):
        if (parts[0].start, parts[-1].end) == (0, len(text.plain)):
            try:
                day = _agreed_day(parts)
            except UnclearDay:
                return None
            return day if day <= today or any(part.phrase.part("year") for part in parts) else None
    return _counted_back(text, today)


def _counted_back(text: Text, today: date) -> date | None:
    """Such as "3 days ago" or "la semaine dernière"."""
    import dateparser

    moment = dateparser.parse(
        text.plain,
        languages=[language.code for language in languages()],
        settings={"RELATIVE_BASE": datetime.combine(today, time(12)), "PARSERS": ["relative-time"]},
    )
    return moment.date() if moment and moment.date() <= today else None


def _runs(text: Text, today: date, direction: int) -> list[list[_Part]]:
    """Phrases, with those that touch kept together: "Friday, 3 April" is one day."""
    day_first = language_of(text).day_first
    found = (
        _Part(rule, Phrase(match, language, today, day_first, direction), *match.span())
        for language in languages()
        for rule, pattern in language.days.items()
        for match in pattern.finditer(text.masked)
    )
    # What only looks like a day comes first, so that it wins a tie.
    parts = longest(sorted(found, key=lambda part: part.rule in RULES))
    runs: list[list[_Part]] = []
    for part in parts:
        if part.rule not in RULES:
            continue
        if runs and _goes_on(text, runs[-1][-1], part):
            runs[-1].append(part)
        else:
            runs.append([part])
    return runs


def _goes_on(text: Text, last: _Part, part: _Part) -> bool:
    """In "appeler Sam demain", Sam is not a Saturday, as it is in "sam 14 mars"."""
    is_word = last.phrase.language.cues["also_words"].fullmatch(text.masked, last.start, last.end)
    if is_word and part.rule not in _DATED_RULES:
        return False
    return bool(_BETWEEN_PARTS.fullmatch(text.masked, last.end, part.start))


def _agreed_day(parts: list[_Part]) -> date:
    weekdays = [part for part in parts if part.rule == "weekday"]
    dated = [part for part in parts if part.rule != "weekday"] or weekdays
    day, *others = {RULES[part.rule](part.phrase) for part in dated}
    if others:
        raise UnclearDay("names more than one day")
    if any(part.phrase.weekday != day.weekday() for part in weekdays):
        raise UnclearDay("has a weekday that does not match its date")
    return day


def _fact(text: Text, parts: list[_Part]) -> Fact | None:
    masked, rule = text.masked, parts[0].rule
    start, end = parts[0].start, parts[-1].end
    if _JOINED_BEFORE.match(masked, max(start - 2, 0), start) or _JOINED_AFTER.match(masked, end):
        return None
    later = before("shift_later", masked, start)
    moved = later or before("shift_earlier", masked, start)
    start = moved[0].start() if moved else start

    deadline = before("deadline", masked, start)
    lead = deadline or before("day", masked, start)
    if not lead and rule not in ("today", "tomorrow"):
        lead = before("calendar_day", masked, start)
    is_word = parts[0].phrase.language.cues["also_words"].fullmatch(masked, start, end)
    if is_word and not deadline and not before("short_day", masked, start):
        return None

    doubt_before = None if lead else before("unclear_day", masked, start)
    doubt_after = after("unclear_day", masked, end)
    start = doubt_before[0].start() if doubt_before else start
    end = doubt_after.end() if doubt_after else end
    latest = after("deadline", masked, end)
    describes = before("describes", masked, start) or after("subject", masked, end)
    if after("describes", masked, end) or (describes and not (lead or doubt_after)):
        role = Role.ASIDE
    else:
        role = Role.FIRM if deadline or latest else _role(text, parts, start, is_led=bool(lead or moved))
    span = (lead[0].start() if lead else start, latest.end() if latest else end)
    fact = Fact(DATE_FORMAT, *span, text.plain[start:end], role=role)
    try:
        if doubt_before or doubt_after or before("counted_from", masked, start):
            raise UnclearDay("does not name one day")
        day = _agreed_day(parts)
        day = shift(day, *moved, 1 if later else -1) if moved else day
    except UnclearDay as unclear:
        question = f"“{fact.words}” {unclear}. Which day do you mean? Write it like 3 April or YYYY-MM-DD."
        return replace(fact, question=question)
    note = f"“{fact.words}” was taken as {spell_day(day)}." if rule in STRETCHES else ""
    return replace(fact, value=day.isoformat(), note=note_if_past(day, parts[0].phrase.today) or note)


def _role(text: Text, parts: list[_Part], start: int, *, is_led: bool) -> Role:
    """For a day that no word marks as a deadline or as a description."""
    masked, last = text.masked, parts[-1]
    if (last.rule == "yesterday" and not is_led) or before("reported", masked, start):
        return Role.ASIDE
    # "Monday meeting" may only be what a meeting is called.
    names_a_thing = last.rule == "weekday" and not is_led and not after("stop", masked, last.end)
    # "It broke on Monday, can someone take a look" tells a story before it asks.
    tells_a_story = start > 0 and _ANOTHER_CLAUSE.match(masked, last.end)
    return Role.FIRM if text.is_one_sentence and not names_a_thing and not tells_a_story else Role.POSSIBLE
