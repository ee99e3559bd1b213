"""From what the parts of a date phrase say to one day. No model does calendar arithmetic.

Each part is a `Clue`, and the day is the nearest that fits them all, so no part is ever ignored. Clues that
fit no day, or leave a choice, raise `UnclearDay`.
"""

from calendar import monthrange
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple, TypeVar

# The longest wait for a 29 February.
_MONTHS_SEARCHED = 8 * 12 + 1
_LONGEST_MONTH = 31
# A date with no year that is so many days ahead has only just gone by.
JUST_PAST = range(305, 366)
NOT_ONE_DAY = "does not name one day"
SEVERAL_DAYS = "names more than one day"
NO_SUCH_DAY = "is not a day in the calendar"

# Given any day, finds its own in the same month, or year. Raises ValueError if that has none.
Pick = Callable[[date], date]
_Said = TypeVar("_Said")


class UnclearDay(Exception):
    """Its message completes a sentence that begins with the phrase."""


@dataclass(frozen=True)
class Clue:
    on: date | None = None
    # "In two weeks" is rough: a weekday beside it picks another day of that week.
    is_rough: bool = False
    weekday: int | None = None
    month: int | None = None
    monthly: Pick | None = None
    yearly: Pick | None = None
    # A stretch of time, and the day that stands for it when no other clue picks one.
    first: date = date.min
    last: date = date.max
    otherwise: date | None = None
    # The two ways to read 3/4.
    either: tuple["Clue", ...] = ()


class Day(NamedTuple):
    date: date
    # The words allow another day too, so this one is pointed out.
    is_chosen: bool = False


def spell_day(day: date) -> str:
    return f"{day:%A} {day.day} {day:%B %Y}"


def note_if_past(day: date, today: date) -> str:
    return f"{spell_day(day)} is in the past." if day < today else ""


def in_month(start: date, months_on: int, day: int = _LONGEST_MONTH) -> date:
    """That day of a later or earlier month, or the month's last day if it is too short."""
    year, month = divmod(start.year * 12 + start.month - 1 + months_on, 12)
    return date(year, month + 1, min(day, monthrange(year, month + 1)[1]))


def on_or_after(day: date, weekday: int) -> date:
    return day + timedelta((weekday - day.weekday()) % 7)


def monday_of(day: date) -> date:
    return day - timedelta(day.weekday())


def settle(clues: Sequence[Clue], today: date, direction: int) -> Day:
    """`direction` is 1 for a deadline, which is ahead, and -1 for a look back."""
    if doubtful := next((clue for clue in clues if clue.either), None):
        return _settle_either(doubtful, clues, today, direction)
    said = Clue(
        on=_agreed(clue.on for clue in clues),
        is_rough=all(clue.is_rough for clue in clues if clue.on),
        weekday=_agreed(clue.weekday for clue in clues),
        month=_agreed(clue.month for clue in clues),
        monthly=next((clue.monthly for clue in clues if clue.monthly), None),
        yearly=next((clue.yearly for clue in clues if clue.yearly), None),
        first=max(clue.first for clue in clues),
        last=min(clue.last for clue in clues),
        otherwise=next((clue.otherwise for clue in clues if clue.otherwise), None),
    )
    day = _likeliest(said, today, direction)
    if said.weekday not in (None, day.date.weekday()):
        raise UnclearDay("has a weekday that does not match its date")
    # "This week", said on a Saturday, stands for a Friday outside it.
    if len(clues) > 1 and not all(_fits(day.date, clue) for clue in clues):
        raise UnclearDay(SEVERAL_DAYS)
    return day


def _agreed(values: Iterable[_Said | None]) -> _Said | None:
    stated = {value for value in values if value is not None}
    if len(stated) > 1:
        raise UnclearDay(SEVERAL_DAYS)
    return next(iter(stated), None)


def _settle_either(doubtful: Clue, clues: Sequence[Clue], today: date, direction: int) -> Day:
    """Another clue may rule one reading out, as the weekday does in "Friday 3/4"."""
    others = [clue for clue in clues if clue is not doubtful]
    if any(clue.either for clue in others):
        raise UnclearDay(SEVERAL_DAYS)
    days = []
    for reading in doubtful.either:
        with suppress(UnclearDay):
            days.append(settle([reading, *others], today, direction).date)
    if len(days) == 1:
        return Day(days[0], is_chosen=True)
    one, other = (settle([reading], today, direction).date for reading in doubtful.either)
    raise UnclearDay(f"could be {one.day} {one:%B} or {other.day} {other:%B}")


def _likeliest(said: Clue, today: date, direction: int) -> Day:
    is_bounded, length = said.first > date.min, (said.last - said.first).days + 1
    if said.on:
        if said.is_rough and said.weekday not in (None, said.on.weekday()):
            return Day(monday_of(said.on) + timedelta(said.weekday or 0), is_chosen=True)
        return Day(said.on)
    is_month_known = said.month or not is_bounded or length <= _LONGEST_MONTH
    if pick := said.yearly or (said.monthly if is_month_known else None):
        days = _recurring(pick, said, today, direction)
        if not (nearest := next(days, None)):
            raise UnclearDay(SEVERAL_DAYS if said.yearly and length <= _LONGEST_MONTH else NO_SUCH_DAY)
        if said.yearly or said.month or said.weekday in (None, nearest.weekday()):
            return Day(nearest)
        # "Friday the 13th" names no month, so it is in the first that has one.
        return Day(next((day for day in days if day.weekday() == said.weekday), nearest), is_chosen=True)
    if said.monthly or said.month:
        raise UnclearDay(NOT_ONE_DAY)
    if said.weekday is not None and (length <= 7 or not is_bounded):
        # The first after today; looking back, the latest up to today.
        start = said.first if is_bounded else today + timedelta(1 if direction > 0 else -6)
        return Day(on_or_after(start, said.weekday))
    if said.otherwise and said.weekday is None:
        return Day(said.otherwise, is_chosen=True)
    if is_bounded:
        raise UnclearDay(NOT_ONE_DAY)
    # Only "end of day" was said.
    return Day(today)


def _recurring(pick: Pick, said: Clue, today: date, direction: int) -> Iterator[date]:
    """Nearest first. In a stated stretch of time, a day may be behind us."""
    start, last = today, date.max
    if said.first > date.min:
        start, last, direction = said.first, said.last, 1
    for months in range(0, _MONTHS_SEARCHED, 12 if said.yearly else 1):
        with suppress(ValueError):
            day = pick(in_month(start, months * direction, 1))
            if (day - start).days * direction >= 0 and day <= last and said.month in (None, day.month):
                yield day


def _fits(day: date, clue: Clue) -> bool:
    try:
        is_picked = all(pick(day) == day for pick in (clue.monthly, clue.yearly) if pick)
    except ValueError:
        return False
    return is_picked and clue.first <= day <= clue.last and clue.month in (None, day.month)
