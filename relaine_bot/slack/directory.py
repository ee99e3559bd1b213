"""People, channels and user groups as Slack knows them, remembered briefly to stay inside its rate limits."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, tzinfo
from typing import Any, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cachetools import TTLCache

from relaine_bot.domain.people import DirectoryUnavailable, Group, Person, Standing
from relaine_bot.domain.spelling import folded
from relaine_bot.evidence import JsonObject
from relaine_bot.logs import log
from relaine_bot.slack.transport.web_api import Pages, SlackRefused, SlackUnavailable, WebApi
from relaine_bot.worker import RetryLater

Answer = TypeVar("Answer")

CACHE_SECONDS = 30.0
_EVERY_KIND = "public_channel,private_channel"
# Slack takes 100 and 50 of these a minute, one for each person. The rest is kept for clicks.
_DELIVERY_CALLS_PER_MINUTE = {"users.info": 70, "users.conversations": 35}
# Longer than Slack's longest Retry-After and a worker's longest rest together.
_RESUME_WITHIN_SECONDS = 300
# A locale decides nothing, so an old one will do, and none is worth a late answer.
_LOCALE_KEPT_SECONDS, _LOCALE_WAIT_SECONDS = 12 * 3600, 0.4
_is_delivering = ContextVar("is_delivering", default=False)


@contextmanager
def sparing_clicks() -> Iterator[None]:
    """For work that nobody waits for, which raises `RetryLater` once it has had its share of a rate."""
    token = _is_delivering.set(True)
    try:
        yield
    finally:
        _is_delivering.reset(token)


@dataclass(frozen=True)
class Identity:
    """Where the app is installed, and as whom."""

    team: str
    enterprise: str | None
    bot_user: str
    bot: str | None


class SlackDirectory:
    def __init__(self, api: WebApi, identity: Identity, *, cache_seconds: float = CACHE_SECONDS) -> None:
        self._api = api
        self._identity = identity
        self._answers: TTLCache[Hashable, Any] = TTLCache(10_000, cache_seconds)
        self._locales: TTLCache[str, str] = TTLCache(10_000, _LOCALE_KEPT_SECONDS)
        self._asking: dict[Hashable, asyncio.Task[Any]] = {}
        self._half_read: TTLCache[str, Pages] = TTLCache(100, _RESUME_WITHIN_SECONDS)
        # Two lives of an answer. Where none is kept, as in a test, none is rationed.
        self._minute = 2 * cache_seconds
        self._spent = {
            method: deque[float](maxlen=most) for method, most in _DELIVERY_CALLS_PER_MINUTE.items()
        }

    async def person(self, user: str, *, team: str | None = None) -> Person:
        profile = await self._once(("user", user), lambda: self._profile(user), rationed="users.info")
        name = profile.get("real_name") or profile.get("name") or ""
        return Person(user, self._standing(profile, team), _zone(profile.get("tz")), name)

    async def locale(self, user: str, *, afresh: bool = False) -> str:
        if afresh or user not in self._locales:
            with suppress(DirectoryUnavailable, RetryLater, TimeoutError):
                await asyncio.wait_for(self.person(user), _LOCALE_WAIT_SECONDS)
        return self._locales.get(user, "")

    async def channels_of(self, user: str) -> frozenset[str]:
        # For another person, Slack lists the private channels that they share with the bot.
        return frozenset(await self._channels(_EVERY_KIND, user=user))

    async def public_channels(self) -> frozenset[str]:
        return frozenset(await self._channels("public_channel"))

    async def channel_id(self, name: str) -> str | None:
        joined = await self._channels(_EVERY_KIND, exclude_archived="true")
        return next((channel for channel, own_name in joined.items() if name in (channel, own_name)), None)

    async def public_channel_id(self, name: str) -> str | None:
        async def ask() -> dict[str, str]:
            channels = await self._every_resumed("conversations.list", "channels", exclude_archived="true")
            return {f"#{folded(channel.get('name', ''))}": channel["id"] for channel in channels}

        return (await self._once("public channels", ask)).get(name)

    def forget_channels(self) -> None:
        self._answers.pop(("channels", _EVERY_KIND, "true"), None)

    async def members_of(self, channel: str) -> frozenset[str]:
        async def ask() -> frozenset[str]:
            try:
                return frozenset(
                    await self._every_resumed("conversations.members", "members", channel=channel)
                )
            except (SlackRefused, SlackUnavailable) as error:
                # Listing a direct message's members would take another scope.
                if error.code in ("channel_not_found", "missing_scope"):
                    return frozenset()
                raise

        return await self._once(("members", channel), ask)

    async def groups(self) -> Mapping[str, Group]:
        return await self._once("groups", self._groups)

    def _standing(self, profile: JsonObject, acted_from: str | None) -> Standing:
        ours = self._identity
        enterprise = profile.get("enterprise_user") or {}
        if ours.enterprise and enterprise.get("enterprise_id") == ours.enterprise and "teams" in enterprise:
            # In an organisation, `team_id` is any one of their workspaces.
            is_ours = ours.team in enterprise["teams"]
        else:
            is_ours = profile.get("team_id") == ours.team and acted_from in (None, ours.team)
        if profile.get("deleted"):
            return Standing.DEACTIVATED
        if profile.get("is_bot") or profile.get("id") == "USLACKBOT":
            return Standing.BOT
        if profile.get("is_stranger") or not is_ours:
            return Standing.OUTSIDER
        if profile.get("is_restricted") or profile.get("is_ultra_restricted"):
            return Standing.GUEST
        return Standing.MEMBER

    async def _profile(self, user: str) -> JsonObject:
        try:
            profile: JsonObject = (await self._api.get("users.info", user=user, include_locale="true"))[
                "user"
            ]
        except SlackRefused as refused:
            if refused.code in ("user_not_found", "user_not_visible"):
                return {}
            raise
        self._locales[user] = profile.get("locale") or ""
        return profile

    async def _channels(self, types: str, **filters: str) -> dict[str, str]:
        """Each channel's `#name`, by its id."""

        async def ask() -> dict[str, str]:
            channels = await self._api.every("users.conversations", "channels", types=types, **filters)
            return {channel["id"]: f"#{folded(channel.get('name', ''))}" for channel in channels}

        rationed = "users.conversations" if "user" in filters else None
        return await self._once(("channels", types, *filters.values()), ask, rationed=rationed)

    async def _every_resumed(self, method: str, key: str, **params: str) -> list[Any]:
        """For a list that may have more pages than Slack gives at one go."""
        name = " ".join([method, *params.values()])
        read = self._half_read.pop(name, None) or Pages()
        try:
            return await self._api.every(method, key, read, **params)
        except SlackUnavailable:
            self._half_read[name] = read
            raise

    async def _groups(self) -> dict[str, Group]:
        """All groups in one call, because Slack allows only about twenty such calls a minute."""
        try:
            listing = (await self._api.get("usergroups.list", include_users="true"))["usergroups"]
        except SlackRefused as refused:
            if refused.code == "plan_upgrade_required":
                return {}
            raise
        return {
            name: Group(group["id"], frozenset(group.get("users") or ()))
            for group in listing
            if not group.get("date_delete")
            for name in (group["id"], f"@{folded(group['handle'])}")
        }

    async def _once(
        self, key: Hashable, ask: Callable[[], Awaitable[Answer]], *, rationed: str | None = None
    ) -> Answer:
        """Callers share one call, and it carries on for the next caller if this one gives up."""

        async def remember() -> Answer | None:
            try:
                answer = self._answers[key] = await ask()
            except (SlackUnavailable, SlackRefused) as error:
                log.warning("directory_unavailable", cause=str(error))
                return None
            finally:
                del self._asking[key]
            return answer

        answer: Answer | None = self._answers.get(key)
        if answer is None:
            if key not in self._asking:
                if rationed and _is_delivering.get():
                    self._spend(rationed)
                self._asking[key] = asyncio.create_task(remember())
            answer = await asyncio.shield(self._asking[key])
        if answer is None:
            raise DirectoryUnavailable
        return answer

    def _spend(self, method: str) -> None:
        spent, now = self._spent[method], time.monotonic()
        if len(spent) == spent.maxlen and (wait := spent[0] + self._minute - now) > 0:
            raise RetryLater(f"Delivery has had its share of {method}.", seconds=wait)
        spent.append(now)


def _zone(name: str | None) -> tzinfo:
    try:
        return ZoneInfo(name) if name else UTC
    except (ZoneInfoNotFoundError, ValueError):
        return UTC
