"""Slack's rate-limit tiers, as token buckets. Slack does not publish burst sizes; these are our guess."""

import math

from .wire import Clock, Refusal

_TIER_2 = ("users.list", "usergroups.list", "usergroups.users.list", "conversations.list")
_TIER_3 = ("chat.update", "conversations.info", "users.conversations", "apps.connections.open")
_CALLS_PER_MINUTE = {**dict.fromkeys(_TIER_2, 20), **dict.fromkeys(_TIER_3, 50), "chat.postMessage": 60}
_TIER_4 = 100
_POST_BURST = 10


class RateLimits:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._buckets: dict[tuple[str, str], tuple[float, float]] = {}

    def spend(self, method: str, channel: str) -> None:
        per_minute = _CALLS_PER_MINUTE.get(method, _TIER_4)
        # Posting is limited for each channel; every other method for the whole workspace.
        is_post = method == "chat.postMessage"
        key, burst = ((method, channel), _POST_BURST) if is_post else ((method, ""), per_minute)
        now = self._clock.now()
        tokens, counted_at = self._buckets.get(key, (burst, now))
        tokens = min(burst, tokens + (now - counted_at) * per_minute / 60)
        if tokens < 1:
            raise Refusal("ratelimited", status=429, retry_after=math.ceil((1 - tokens) * 60 / per_minute))
        self._buckets[key] = (tokens - 1, now)
