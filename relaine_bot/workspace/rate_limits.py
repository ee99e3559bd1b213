"""Slack's rate-limit tiers, as token buckets. Slack does not publish burst sizes; these are our guess."""

import math

from .wire import Clock, Refusal

_TIER_2 = ("users.list", "usergroups.list", "usergroups.users.list", "conversations.list")
_TIER_3 = (
    "apps.connections.open",
    "chat.update",
    "conversations.history",
    "conversations.info",
    "conversations.open",
    "users.conversations",
)
_CALLS_PER_MINUTE = {**dict.fromkeys(_TIER_2, 20), **dict.fromkeys(_TIER_3, 50), "chat.postMessage": 300}
_TIER_4 = 100
_POSTS_PER_MINUTE_IN_A_CHANNEL = 60
_POST_BURST = 10


class RateLimits:
    def __init__(self, clock: Clock, *, are_on: bool) -> None:
        self.are_on = are_on
        # At 10, allowances fill ten times as fast and `Retry-After` is a tenth.
        self.speed = 1.0
        self._clock = clock
        self._buckets: dict[tuple[str, str], tuple[float, float]] = {}

    def spend(self, method: str, channel: str) -> None:
        if not self.are_on:
            return
        per_minute = _CALLS_PER_MINUTE.get(method, _TIER_4)
        limits = {(method, ""): (per_minute, per_minute)}
        if method == "chat.postMessage":
            limits[method, channel] = (_POSTS_PER_MINUTE_IN_A_CHANNEL, _POST_BURST)
        self._buckets |= {key: self._less_one(key, *limit) for key, limit in limits.items()}

    def _less_one(self, key: tuple[str, str], per_minute: int, burst: int) -> tuple[float, float]:
        now = self._clock.now()
        tokens, counted_at = self._buckets.get(key, (burst, now))
        tokens = min(burst, tokens + (now - counted_at) * self.speed * per_minute / 60)
        if tokens < 1:
            seconds = math.ceil((1 - tokens) * 60 / per_minute)
            raise Refusal("ratelimited", status=429, retry_after=seconds / self.speed)
        return tokens - 1, now
