"""What the checks found."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from relaine_bot.errors import RelaineError

Status = Literal["ok", "warning", "failed", "skipped"]


class Finding(NamedTuple):
    check: str
    status: Status
    # Unless all is well: the cause, and then what to do about it.
    message: str


class Findings(list[Finding]):
    def add(self, check: str, status: Status, message: str) -> None:
        self.append(Finding(check, status, message))

    def has_failed(self, *checks: str) -> bool:
        return any(found.status == "failed" and found.check in checks for found in self)

    @contextmanager
    def checking(self, check: str) -> Iterator[None]:
        """What would stop the start fails this check, in the same words, and the others go on."""
        try:
            yield
        except RelaineError as error:
            self.add(check, "failed", str(error))
