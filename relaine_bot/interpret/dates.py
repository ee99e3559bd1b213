"""Days, from words."""

from datetime import date, datetime, time


def resolve_past_day(phrase: str, today: date) -> date | None:
    import dateparser

    moment = dateparser.parse(
        phrase,
        languages=["en", "fr"],
        settings={"RELATIVE_BASE": datetime.combine(today, time()), "PREFER_DATES_FROM": "past"},
    )
    return moment.date() if moment else None
