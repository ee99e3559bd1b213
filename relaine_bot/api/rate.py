"""A rate for each caller, kept in this process's memory."""

import math
import time
from collections.abc import Callable, Hashable


class Rate:
    """A token bucket: a minute's allowance may be used at once, and it refills evenly."""

    def __init__(self, per_minute: int, *, clock: Callable[[], float] = time.monotonic) -> None:
        self.per_minute = per_minute
        self._clock = clock
        self._left_at: dict[Hashable, tuple[float, float]] = {}

    def take(self, caller: Hashable) -> int:
        """Zero if the caller may go on, or else the seconds until it may."""
        now = self._clock()
        left, then = self._left_at.get(caller, (self.per_minute, now))
        left = min(left + (now - then) * self.per_minute / 60, self.per_minute)
        if left < 1:
            return math.ceil((1 - left) * 60 / self.per_minute)
        self._left_at[caller] = left - 1, now
        return 0
