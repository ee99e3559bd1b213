"""A clock can jump ahead and be put back. What it stamped meanwhile is kept, and must hold nothing up."""

from datetime import datetime, timedelta

from relaine_bot.evidence import timestamp

# Replicas' clocks may differ by this much.
SKEW = timedelta(minutes=5)


def is_ahead(stamped: datetime, now: datetime) -> bool:
    """Whether the clock has been put back since it showed that time."""
    return stamped > now + SKEW


def horizon(now: str) -> str:
    """For SQL: any later timestamp is ahead."""
    return timestamp(datetime.fromisoformat(now) + SKEW)


def is_within(span: timedelta, stamped: str, now: datetime) -> bool:
    """Whether less than `span` has passed. Once the clock has been put back, nobody can say that."""
    then = datetime.fromisoformat(stamped)
    return now < then + span and not is_ahead(then, now)
