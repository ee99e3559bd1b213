"""Trouble that a test orders in advance. `method` is a Web API method or "response_url"."""

from collections.abc import Iterator
from itertools import chain, repeat
from typing import TypeVar

from .wire import Refusal

T = TypeVar("T")


class _Orders(dict[str, Iterator[T]]):
    """A queue of effects for each method."""

    def add(self, method: str, effect: T, times: int | None) -> None:
        effects = repeat(effect) if times is None else repeat(effect, times)
        self[method] = chain(self.get(method, ()), effects)

    def take(self, method: str) -> T | None:
        return next(self[method], None) if method in self else None


class Faults:
    def __init__(self) -> None:
        self.failures = _Orders[Refusal]()
        self.delays = _Orders[float]()
        self.drops = _Orders[bool]()
        self.handshakes_to_refuse = 0
        self.refusal_spends_url = False

    def fail(
        self,
        method: str,
        *,
        times: int | None = 1,
        error: str | None = None,
        status: int = 200,
        retry_after: int | None = None,
    ) -> None:
        """Refuse the next calls without acting on them. `times=None` lasts until `clear`."""
        if status == 429 or (status == 200 and retry_after is not None):
            wait = 1 if retry_after is None else retry_after
            refusal = Refusal(error or "ratelimited", status=429, retry_after=wait)
        else:
            refusal = Refusal(error or "internal_error", status=status, retry_after=retry_after)
        self.failures.add(method, refusal, times)

    def delay(self, method: str, seconds: float, *, times: int | None = None) -> None:
        self.delays.add(method, seconds, times)

    def drop_after_accepting(self, method: str, *, times: int = 1) -> None:
        """Act on the call, then hang up without answering."""
        self.drops.add(method, True, times)

    def refuse_handshakes(self, n: int, *, spend_url: bool = False) -> None:
        """With `spend_url`, a refused URL never works again, and the app has to ask for a new one."""
        self.handshakes_to_refuse = n
        self.refusal_spends_url = spend_url

    def clear(self) -> None:
        self.failures.clear()
        self.delays.clear()
        self.drops.clear()
        self.handshakes_to_refuse = 0
