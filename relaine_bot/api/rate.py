"""A rate for each caller, kept in this process's memory."""

import math
import time
from collections.abc import Hashable

_MINUTE = 60.0


class Rate:
    """A token bucket: a minute's allowance may be used at once, and it refills evenly."""

    def __init__(self, per_minute: int) -> None:
        self.per_minute = per_minute
        self._full_at: dict[Hashable, float] = {}

    def take(self, caller: Hashable) -> int:
        """Zero if the caller may go on, or else the seconds until it may."""
        now, cost = time.monotonic(), _MINUTE / self.per_minute
        owed = max(self._full_at.get(caller, now) - now, 0) + cost
        if owed > _MINUTE:
            return math.ceil(owed - _MINUTE)
        self._full_at[caller] = now + owed
        return 0
