"""What each phrase in a language's `[days]` says about a day. The rules are the same in every language."""

from calendar import FRIDAY, SATURDAY
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from datetime import date, timedelta

from dateutil.easter import easter

from relaine_bot.reading.dates import (
    NOT_ONE_DAY,
    SEVERAL_DAYS,
    Clue,
    UnclearDay,
    in_month,
    monday_of,
    on_or_after,
)
from relaine_bot.reading.language import Language, Match

_DAYS_IN = {"days": 1, "weeks": 7, "fortnights": 14}
_MONTHS_IN = {"months": 1, "years": 12}
_STEPS = {"after_next": 2, "next": 1, "last": -1}
# Two digits further ahead than this are a year of the last century.
_YEARS_AHEAD = 50


@dataclass(frozen=True)
class Phrase:
    """A match of one of a language's `[days]`, and what is needed to resolve it."""

    rule: str
    match: Match
    language: Language
    today: date
    day_first: bool

    @property
    def start(self) -> int:
        return self.match.start()

    @property
    def end(self) -> int:
        return self.match.end()

    def part(self, name: str) -> str | None:
        return self.match[name] if name in self.match.re.groupindex else None

    def has(self, mark: str) -> bool:
        return self.part(mark) is not None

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
    def year(self) -> int | None:
        if self.part("short_year"):
            year = 2000 + self.number("short_year")
            return year - 100 if year > self.today.year + _YEARS_AHEAD else year
        return self.number("year") if self.part("year") else None

    @property
    def step(self) -> int:
        """How many weeks, months or years on: 0 for this one, 1 for the next, -1 for the last."""
        return next((step for name, step in _STEPS.items() if self.part(name)), 0)

    @property
    def sign(self) -> int:
        return -1 if self.part("earlier") else 1


def _shift(phrase: Phrase, day: date) -> Clue:
    """Move by each length in the phrase, as in "a month and two days"."""
    is_rough = True
    for length in phrase.language.cues["length"].finditer(phrase.match[0]):
        count = phrase.language.number(length["count"] or "1")
        unit = next(unit for unit in (*_DAYS_IN, *_MONTHS_IN, "workdays") if length[unit])
        is_rough = unit not in ("days", "workdays")
        if unit in _DAYS_IN:
            day += timedelta(_DAYS_IN[unit] * count * phrase.sign)
        elif unit in _MONTHS_IN:
            day = in_month(day, _MONTHS_IN[unit] * count * phrase.sign, day.day)
        elif count:
            day = _workdays_on(day, count, phrase.sign)
    return Clue(on=day, is_rough=is_rough)


def _workdays_on(day: date, count: int, sign: int) -> date:
    weeks, left = divmod(count - 1, 5)
    while left >= 0:
        day += timedelta(sign)
        left -= day.weekday() < SATURDAY
    return day + timedelta(weeks=weeks * sign)


def _days_on(days: int) -> Callable[[Phrase], Clue]:
    return lambda phrase: Clue(on=phrase.today + timedelta(days))


def _day_beside(phrase: Phrase, day: date) -> Clue:
    return Clue(on=day + timedelta(phrase.sign * (2 if phrase.part("two") else 1)))


def _weekday(phrase: Phrase) -> Clue:
    """No date beside "this Friday" or "next Friday" can be more than two weeks away."""
    return Clue(
        weekday=phrase.weekday, last=phrase.today + timedelta(14) if phrase.part("soon") else date.max
    )


def _weekday_beside(phrase: Phrase, day: date) -> Clue:
    """The first such weekday after the day, or the last before it. Or the second, if they are counted."""
    nearest = on_or_after(day + timedelta(1 if phrase.sign > 0 else -7), phrase.weekday)
    further = phrase.number("count") - 1 if phrase.part("count") else 0
    return Clue(on=nearest + timedelta(weeks=further * phrase.sign))


def _weekday_week(phrase: Phrase) -> Clue:
    """A week or two after the coming one, today included: "Friday week", "demain en quinze"."""
    day = phrase.today + timedelta(phrase.has("tomorrow"))
    if phrase.part("weekday"):
        day = on_or_after(day, phrase.weekday)
    return Clue(on=day + timedelta(14 if phrase.part("two") else 7))


def _in_year(year: int | None) -> Clue:
    return Clue(first=date(year, 1, 1), last=date(year, 12, 31)) if year else Clue()


def _dated(phrase: Phrase, month: int, day: int) -> Clue:
    return replace(_in_year(phrase.year), yearly=lambda near: date(near.year, month, day))


def _calendar(phrase: Phrase) -> Clue:
    return _dated(phrase, phrase.month, phrase.number("day"))


def _numeric(phrase: Phrase) -> Clue:
    first, second = phrase.number("first"), phrase.number("second")
    month_first, day_first = _dated(phrase, first, second), _dated(phrase, second, first)
    if second > 12:
        return month_first
    if phrase.day_first or first > 12 or first == second or not (first and second):
        return day_first
    return Clue(either=(month_first, day_first))


def _day_of_month(phrase: Phrase) -> Clue:
    day = phrase.number("day")
    return Clue(monthly=lambda near: near.replace(day=day))


def _nth(near: date, nth: int, weekdays: Collection[int]) -> date:
    """Of the month's days that are among `weekdays`. A negative `nth` counts from the end."""
    before_first = near.replace(day=1).weekday() - 1
    days = [day for day in range(1, in_month(near, 0).day + 1) if (before_first + day) % 7 in weekdays]
    if not 0 < abs(nth) <= len(days):
        raise ValueError(nth)
    return near.replace(day=days[nth - 1 if nth > 0 else nth])


def _nth_of_month(phrase: Phrase) -> Clue:
    nth = (phrase.number("day") if phrase.part("day") else 1) * (-1 if phrase.part("from_end") else 1)
    weekdays = [phrase.weekday] if phrase.part("weekday") else range(5 if phrase.part("workdays") else 7)
    return Clue(monthly=lambda near: _nth(near, nth, weekdays))


def _holiday(phrase: Phrase) -> Clue:
    holiday = next(one for index, one in enumerate(phrase.language.holidays) if phrase.part(f"h{index}"))
    if not (holiday.month or holiday.easter):
        raise UnclearDay(NOT_ONE_DAY)

    def in_year(near: date) -> date:
        day = date(near.year, holiday.month, holiday.day) if holiday.month else easter(near.year)
        if holiday.weekday:
            day = on_or_after(day, holiday.weekday - 1)
        return day + timedelta(holiday.plus)

    return Clue(yearly=in_year)


def _week_of(day: date) -> Clue:
    return Clue(first=monday_of(day), last=monday_of(day) + timedelta(6))


def _week(phrase: Phrase) -> Clue:
    week = _week_of(phrase.today + timedelta(weeks=phrase.step))
    if phrase.step < 0:
        return week
    if phrase.step:
        return replace(week, otherwise=week.first + timedelta(FRIDAY if phrase.part("end") else 0))
    return replace(week, otherwise=on_or_after(phrase.today, FRIDAY))


def _weekend(phrase: Phrase) -> Clue:
    """The next is the one that has not begun."""
    saturday = monday_of(phrase.today) + timedelta(SATURDAY)
    if phrase.step and saturday <= phrase.today:
        saturday += timedelta(7)
    return Clue(first=saturday, last=saturday + timedelta(1), otherwise=max(saturday, phrase.today))


def _months(length: int) -> Callable[[Phrase], Clue]:
    """A month, a quarter or a year."""

    def rule(phrase: Phrase) -> Clue:
        first = in_month(phrase.today, phrase.step * length - (phrase.today.month - 1) % length, 1)
        last = in_month(first, length - 1)
        if phrase.part("end"):
            return Clue(on=last)
        if phrase.part("start"):
            return Clue(on=first)
        otherwise = {0: last, -1: None}.get(phrase.step, first) if length == 1 else None
        return Clue(first=first, last=last, otherwise=otherwise)

    return rule


def _end_of_named(phrase: Phrase) -> Clue:
    if phrase.part("month") or phrase.part("quarter"):
        month = phrase.month if phrase.part("month") else 3 * phrase.number("quarter")
        return Clue(monthly=lambda near: in_month(near, 0), month=month)
    return _dated(phrase, 12, 31)


def _refuse(reason: str) -> Callable[..., Clue]:
    def rule(*_: object) -> Clue:
        raise UnclearDay(reason)

    return rule


RULES: dict[str, Callable[[Phrase], Clue]] = {
    "before_yesterday": _days_on(-2),
    "yesterday": _days_on(-1),
    "today": _days_on(0),
    "tomorrow": _days_on(1),
    "after_tomorrow": _days_on(2),
    "end_of_day": lambda phrase: Clue(),
    "weekday": _weekday,
    "counted_weekday": lambda phrase: _weekday_beside(phrase, phrase.today),
    "weekday_week": _weekday_week,
    "calendar": _calendar,
    "month_first": _calendar,
    "numeric": _numeric,
    "day_of_month": _day_of_month,
    "nth_of_month": _nth_of_month,
    "end_of_named": _end_of_named,
    "holiday": _holiday,
    "offset": lambda phrase: _shift(phrase, phrase.today),
    "days_on": lambda phrase: Clue(on=phrase.today + timedelta(phrase.number("count"))),
    "hours_on": lambda phrase: Clue(on=phrase.today + timedelta(hours=phrase.number("count"))),
    "next_day": lambda phrase: _day_beside(phrase, phrase.today),
    "following_weekday": lambda phrase: Clue(on=monday_of(phrase.today) + timedelta(7 + phrase.weekday)),
    "week": _week,
    "weekend": _weekend,
    "month": _months(1),
    "quarter": _months(3),
    "year": _months(12),
    "named_month": lambda phrase: Clue(month=phrase.month),
    "named_year": lambda phrase: _in_year(phrase.year),
    "unclear": _refuse(NOT_ONE_DAY),
}
# These work on the day that the words after them name.
MOVES: dict[str, Callable[[Phrase, date], Clue]] = {
    "shift": _shift,
    "day_beside": _day_beside,
    "weekday_beside": _weekday_beside,
    "week_of": lambda phrase, day: _week_of(day),
    "alternative": _refuse(SEVERAL_DAYS),
}
