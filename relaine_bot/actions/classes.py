"""What an operator's Python action is written against. Its process imports this, so it imports little."""

from abc import ABC, abstractmethod
from typing import Any

from relaine_bot.errors import RelaineError


class Failed(RelaineError):
    """Nothing happened. Its message is shown to people."""


class PythonAction(ABC):
    """Made with no arguments, in a new process for each call. Either method may be `async`."""

    def preview(self, params: dict[str, Any]) -> Any:
        """What the target holds at present, as a dict from label to value. It must change nothing."""
        return {}

    @abstractmethod
    def send(self, params: dict[str, Any]) -> Any:
        """Does it, and returns a result that JSON can hold. Any exception but `Failed` leaves it in doubt."""
