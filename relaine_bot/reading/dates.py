"""From the parts of a date phrase to a day. No model does calendar arithmetic, and nothing is guessed:
a phrase with no day, or with two, raises `UnclearDay`."""

from calendar import FRIDAY, SATURDAY, monthrange
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta

from relaine_bot.reading.language import Language, Match

# The longest wait for a 29 February.
_YEARS_SEARCHED = 9
_DAYS_IN = {"days": 1, "weeks": 7, "fortnights": 14}
_MONTHS_IN = {"months": 1, "years": 12}


class UnclearDay(Exception):
    """Its message completes a sentence that begins with the phrase."""


def spell_day(day: date) -> str:
    return f"{day:%A} {day.day} {day:%B %Y}"


def note_if_past(day: date, today: date) -> str:
    return f"{spell_day(day)} is in the past." if day < today else ""


@dataclass(frozen=True)
class Phrase:
    """A match of one of a language's `[days]`, and what is needed to resolve it."""

    match: Match
    language: Language
    today: date
    day_first: bool
    # 1 for a deadline, which is ahead; -1 for a look back.
    direction: int = 1

    def part(self, name: str) -> str | None:
        return self.match.groupdict().get(name)

    def number(self, name: str) -> int:
        return self.language.number(self.match[name])

    @property
    def weekday(self) -> int:
        names = self.language.weekdays
        return (names.get(self.match["weekday"]) or names[self.match["weekday"][:3]]) - 1

    @property
    def month(self) -> int:
        return self.language.months.get(self.match["month"]) or self.number("month")

    @property
    def monday(self) -> date:
        return self.today - timedelta(self.today.weekday())

    def nearest(self, day_in: Callable[[int], date]) -> date:
        """The day in the stated year, or else in the nearest year that has it, counting from today."""
        if stated := self.part("year"):
            years = [int(stated) + (2000 if len(stated) == 2 else 0)]
        else:
            years = [self.today.year + step * self.direction for step in range(_YEARS_SEARCHED)]
        for year in years:
            try:
                day = day_in(year)
            except ValueError:
                continue
            if stated or (day - self.today).days * self.direction >= 0:
                return day
        raise UnclearDay("is not a day in the calendar")


def shift(day: date, match: Match, language: Language, direction: int) -> date:
    """Move by the count and the unit in `match`."""
    count = language.number(match["count"])
    for unit, days in _DAYS_IN.items():
        if match[unit]:
            return day + timedelta(days * count * direction)
    for unit, months in _MONTHS_IN.items():
        if match[unit]:
            return _in_month(day, months * count * direction, day.day)
    while count:
        day += timedelta(direction)
        count -= day.weekday() < SATURDAY
    return day


def _in_month(start: date, months_on: int, day: int) -> date:
    """That day of a later or earlier month, or the month's last day if it is too short."""
    year, month = divmod(start.year * 12 + start.month - 1 + months_on, 12)
    return date(year, month + 1, min(max(day, 1), monthrange(year, month + 1)[1]))


def _on_or_after(day: date, weekday: int) -> date:
    return day + timedelta((weekday - day.weekday()) % 7)


def _weekday(phrase: Phrase) -> date:
    """The first after today; looking back, the latest up to today."""
    return _on_or_after(phrase.today + timedelta(1 if phrase.direction > 0 else -6), phrase.weekday)


def _calendar(phrase: Phrase) -> date:
    return phrase.nearest(lambda year: date(year, phrase.month, phrase.number("day")))


def _numeric(phrase: Phrase) -> date:
    day, month = phrase.number("first"), phrase.number("second")
    if not phrase.day_first:
        if day != month and 0 < day <= 12 and 0 < month <= 12:
            one, other = date(2000, day, month), date(2000, month, day)
            raise UnclearDay(f"could be {one.day} {one:%B} or {other.day} {other:%B}")
        day, month = max(day, month), min(day, month)
    return phrase.nearest(lambda year: date(year, month, day))


def _day_of_month(phrase: Phrase) -> date:
    for step in range(3):
        day = _in_month(phrase.today, step * phrase.direction, phrase.number("day"))
        if day.day == phrase.number("day") and (day - phrase.today).days * phrase.direction >= 0:
            return day
    raise UnclearDay("is not a day in the calendar")


def _day_next_month(phrase: Phrase) -> date:
    day = _in_month(phrase.today, 1, phrase.number("day"))
    if day.day != phrase.number("day"):
        raise UnclearDay("is not a day in the calendar")
    return day


def _nth_weekday(phrase: Phrase) -> date:
    def within(month: date) -> date:
        first = _on_or_after(month.replace(day=1), phrase.weekday)
        days = [day for week in range(5) if (day := first + timedelta(weeks=week)).month == month.month]
        nth = phrase.number("day") if phrase.part("day") else len(days)
        if not 0 < nth <= len(days):
            raise UnclearDay("is not a day in the calendar")
        return days[nth - 1]

    if phrase.part("month"):
        return phrase.nearest(lambda year: within(date(year, phrase.month, 1)))
    if not phrase.part("next") and (day := within(phrase.today)) >= phrase.today:
        return day
    return within(_in_month(phrase.today, 1, 1))


def _end_of_month(phrase: Phrase) -> date:
    if phrase.part("month"):
        return phrase.nearest(lambda year: _in_month(date(year, phrase.month, 1), 0, 31))
    return _in_month(phrase.today, 0, 31)


def _unclear(phrase: Phrase) -> date:
    raise UnclearDay("does not name one day")


RULES: dict[str, Callable[[Phrase], date]] = {
    "yesterday": lambda phrase: phrase.today - timedelta(1),
    "today": lambda phrase: phrase.today,
    "tomorrow": lambda phrase: phrase.today + timedelta(1),
    "after_tomorrow": lambda phrase: phrase.today + timedelta(2),
    "weekday": _weekday,
    "weekday_this_week": lambda phrase: phrase.monday + timedelta(phrase.weekday),
    "weekday_next_week": lambda phrase: phrase.monday + timedelta(7 + phrase.weekday),
    "calendar": _calendar,
    "iso": _calendar,
    "numeric": _numeric,
    "day_of_month": _day_of_month,
    "day_next_month": _day_next_month,
    "nth_weekday": _nth_weekday,
    "offset": lambda phrase: shift(phrase.today, phrase.match, phrase.language, 1),
    "end_of_week": lambda phrase: _on_or_after(phrase.today, FRIDAY),
    "end_of_next_week": lambda phrase: phrase.monday + timedelta(7 + FRIDAY),
    "end_of_month": _end_of_month,
    "end_of_next_month": lambda phrase: _in_month(phrase.today, 1, 31),
    "end_of_quarter": lambda phrase: _in_month(phrase.today, -phrase.today.month % 3, 31),
    "end_of_year": lambda phrase: date(phrase.today.year, 12, 31),
    "next_week": lambda phrase: phrase.monday + timedelta(7),
    "next_month": lambda phrase: _in_month(phrase.today, 1, 1),
    "weekend": lambda phrase: _on_or_after(phrase.today, SATURDAY),
    "unclear": _unclear,
}
# These name a stretch of time, so the day chosen is pointed out.
STRETCHES = frozenset({"end_of_week", "end_of_next_week", "next_week", "next_month", "weekend"})
