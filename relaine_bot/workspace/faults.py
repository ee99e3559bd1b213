"""Trouble that a test orders in advance. `method` is a Web API method or "response_url"."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Generic, TypeVar

from .wire import Refusal

T = TypeVar("T")


@dataclass
class _Order(Generic[T]):
    effect: T
    remaining: float


class _Orders(Generic[T]):
    """A queue of effects for each method."""

    def __init__(self) -> None:
        self._queues: defaultdict[str, list[_Order[T]]] = defaultdict(list)

    def add(self, method: str, effect: T, times: int | None) -> None:
        self._queues[method].append(_Order(effect, math.inf if times is None else times))

    def take(self, method: str) -> T | None:
        order = next((order for order in self._queues.get(method, []) if order.remaining > 0), None)
        if order is None:
            return None
        order.remaining -= 1
        return order.effect

    def clear(self) -> None:
        self._queues.clear()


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
