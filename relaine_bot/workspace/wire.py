"""What every part of the workspace shares: JSON, refusals, time, and the meaning of "local"."""

import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

Json = dict[str, Any]

LOOPBACK_NAMES = frozenset({"127.0.0.1", "localhost", "::1"})


class Refusal(Exception):
    """An `ok: false` answer, with Slack's error code and whatever Slack sends beside it."""

    def __init__(
        self, code: str, *, status: int = 200, retry_after: float | None = None, **details: object
    ) -> None:
        super().__init__(code)
        self.code = code
        self.status = status
        self.body: Json = {"ok": False, "error": code, **details}
        self.headers: Mapping[str, str] = {} if retry_after is None else {"Retry-After": f"{retry_after:g}"}


class Clock:
    """Monotonic seconds that a test can push forward instead of sleeping."""

    def __init__(self) -> None:
        self._skipped = 0.0

    def now(self) -> float:
        return time.monotonic() + self._skipped

    def advance(self, seconds: float) -> None:
        self._skipped += seconds


def is_loopback(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and "@" not in parts.netloc and parts.hostname in LOOPBACK_NAMES


def utf16_length(text: str) -> int:
    """The strictest reading of Slack's "characters": an emoji counts twice."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def is_true(value: object) -> bool:
    """A flag as it arrives in JSON or in a form."""
    return value in (True, "true", "1")
