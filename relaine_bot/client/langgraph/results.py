"""What a tool returns, on its way into a receipt and back out of one in a replay."""

import inspect
from collections.abc import Callable
from typing import Any

from langchain_core.messages import ToolMessage
from langgraph.types import Command

from relaine_bot.client.errors import NoResult
from relaine_bot.client.tool_calls import explained
from relaine_bot.domain.states import Status
from relaine_bot.errors import RelaineError
from relaine_bot.evidence.canonical import JsonObject


class Attempt:
    """Runs the tool, keeps what it returned, and hands the client what to record."""

    class Failed(Exception):
        """The tool returned an error message, which must not be recorded as a success."""

    def __init__(self, run: Callable[[JsonObject], Any]) -> None:
        self.has_begun = False
        self.result: Any = None
        self._run = run

    async def __call__(self, stored: JsonObject) -> JsonObject:
        self.has_begun = True
        result = self._run(stored)
        self.result = result = await result if inspect.isawaitable(result) else result
        if isinstance(result, ToolMessage):
            if result.status == "error":
                raise self.Failed
            artifact = {} if result.artifact is None else {"artifact": result.artifact}
            return {"content": result.content, **artifact}
        return {"command" if isinstance(result, Command) else "value": result}


def from_receipt(recorded: JsonObject, tool: str, call_id: str | None) -> Any:
    if "content" in recorded:
        return ToolMessage(**recorded, name=tool, tool_call_id=call_id)
    return Command(**recorded["command"]) if "command" in recorded else recorded["value"]


def refusal(error: RelaineError, tool: str, call_id: str) -> ToolMessage:
    # A call that ran, but whose result was not kept, must not look like one to try again.
    ran = isinstance(error, NoResult) and error.proposal.status is Status.SUCCEEDED
    status = "success" if ran else "error"
    return ToolMessage(explained(error), name=tool, tool_call_id=call_id, status=status)


def with_notice(result: Any, notice: str | None) -> Any:
    if not (notice and isinstance(result, ToolMessage)):
        return result
    told = result.content
    content = f"{told}\n\n{notice}" if isinstance(told, str) else [*told, {"type": "text", "text": notice}]
    return result.model_copy(update={"content": content})
