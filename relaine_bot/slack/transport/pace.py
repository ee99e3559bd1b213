"""When the next call to Slack may go. Nothing is held back until Slack itself has said to wait.

After that, messages go one at a time and a gap apart, until none has been sent for a while. The gap widens at
each further refusal and narrows at each call, which is how replicas come to share one allowance.
"""

import asyncio
import time
from dataclasses import dataclass
from typing import NamedTuple

POST = "chat.postMessage"
UPDATE = "chat.update"

# Slack takes about one post a second in each channel, and about one update a second in all.
_GAP_SECONDS = 1.0
_WIDER, _NARROWER, _WIDEST = 1.25, 0.98, 8
_IDLE_GAPS = 10


class Allowance(NamedTuple):
    """What Slack counts together: posts by channel, and everything else by method."""

    method: str
    channel: str = ""


@dataclass
class _Turns:
    next_at: float
    least_gap: float
    refused_until: float
    stretch: float = 1.0

    @property
    def gap(self) -> float:
        return self.least_gap * self.stretch


class Pace:
    def __init__(self) -> None:
        self._turns: dict[Allowance, _Turns] = {}

    def next_turns(self) -> dict[Allowance, float]:
        """By `time.monotonic`, for each allowance that is being spared."""
        now, known = time.monotonic(), self._turns.items()
        self._turns = {name: turns for name, turns in known if now < turns.next_at + _IDLE_GAPS * turns.gap}
        return {name: turns.next_at for name, turns in self._turns.items()}

    async def take_turn(self, allowance: Allowance) -> float:
        """Waits for it if it is the next one, and returns 0. Otherwise returns the seconds until then."""
        if allowance not in self.next_turns():
            return 0
        turns, now = self._turns[allowance], time.monotonic()
        if (wait := turns.next_at - now) > turns.gap:
            return wait
        turns.stretch = max(turns.stretch * _NARROWER, 1)
        # From when it was due, so that the time spent drawing a card is not added to every gap.
        turns.next_at = max(turns.next_at, now - turns.gap) + turns.gap
        await asyncio.sleep(wait)
        return 0

    def slow_down(self, allowance: Allowance, seconds: float) -> None:
        """Slack has refused a call, and said to wait that long."""
        # A click may be waiting for any other method, so those go as soon as Slack allows.
        least_gap = min(seconds, _GAP_SECONDS) if allowance.method in (POST, UPDATE) else 0
        now = time.monotonic()
        turns = self._turns.setdefault(allowance, _Turns(now, least_gap, refused_until=now))
        # Calls that were under way together are refused together, and count as one.
        if now > turns.refused_until:
            turns.stretch = min(turns.stretch * _WIDER, _WIDEST)
        turns.next_at = turns.refused_until = max(turns.refused_until, now + seconds)
