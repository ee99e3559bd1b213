"""People's names, shown beside their ids. They are a convenience, and no part of what is signed."""

from collections.abc import Awaitable, Callable, Iterable

# Gives None for anyone whom it cannot name, and never raises.
NameLookup = Callable[[str], Awaitable[str | None]]


async def nobody(user: str) -> None:
    return None


class Names:
    def __init__(self, look_up: NameLookup) -> None:
        self._look_up = look_up
        self._known: dict[str, str] = {}

    async def learn(self, users: Iterable[str]) -> None:
        for user in sorted(set(users) - self._known.keys()):
            self._known[user] = await self._look_up(user) or ""

    def of(self, user: str) -> str:
        return self._known.get(user, "")


def person_in(actor: str) -> str:
    """The user id, where an event's actor is a person."""
    kind, _, name = str(actor).partition(":")
    return name if kind == "person" else ""
