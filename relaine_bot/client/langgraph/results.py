"""A tool's result, into its receipt and back. A node runs again after an interrupt, and its tools do not."""

import inspect
import json
import re
from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from langchain_core.messages import ToolMessage
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Command

from relaine_bot.client.errors import NoResult
from relaine_bot.client.tool_calls import explained
from relaine_bot.domain import Status
from relaine_bot.errors import RelaineError
from relaine_bot.evidence import JsonObject

# A receipt comes over the network, so by default it can name none but LangGraph's own harmless types.
SAFE_SERDE = JsonPlusSerializer(allowed_msgpack_modules=None)

_PACKED = "packed_"
# The serialiser writes these in the clear, and a receipt is for ever.
_SECRET_TYPE = re.compile(rb"Secret(?:Str|Bytes)")


class Attempt:
    """Runs the tool, keeps what it returned, and hands the client what to record."""

    class Failed(Exception):
        """The tool returned an error message, which must not be recorded as a success."""

    def __init__(self, run: Callable[[JsonObject], Any], serde: SerializerProtocol) -> None:
        self.has_begun = False
        self.result: Any = None
        self._run = run
        self._serde = serde

    async def __call__(self, stored: JsonObject) -> JsonObject:
        self.has_begun = True
        result = self._run(stored)
        self.result = result = await result if inspect.isawaitable(result) else result
        if not isinstance(result, ToolMessage):
            return self._kept("command" if isinstance(result, Command) else "value", result)
        if result.status == "error":
            raise self.Failed
        artifact = {} if result.artifact is None else self._kept("artifact", result.artifact)
        return self._kept("content", result.content) | artifact

    def _kept(self, name: str, value: object) -> JsonObject:
        """What JSON would not give back is kept as a checkpoint would keep it."""
        with suppress(TypeError, ValueError):
            if json.loads(json.dumps(value)) == value:
                return {name: value}
        with suppress(Exception):  # The tool has run, whatever becomes of its record.
            kind, data = self._serde.dumps_typed(value)
            if not _SECRET_TYPE.search(data):
                return {_PACKED + name: [kind, b64encode(data).decode()]}
        return {name: value}


def from_receipt(recorded: JsonObject, serde: SerializerProtocol, tool: str, call_id: str | None) -> Any:
    def unpacked(name: str, value: Any) -> Any:
        return serde.loads_typed((value[0], b64decode(value[1]))) if name.startswith(_PACKED) else value

    parts = {name.removeprefix(_PACKED): unpacked(name, value) for name, value in recorded.items()}
    if "content" in parts:
        return ToolMessage(**parts, name=tool, tool_call_id=call_id)
    return (
        Command(**recorded["command"]) if "command" in recorded else parts.get("command", parts.get("value"))
    )


def refusal(error: RelaineError, tool: str, call_id: str) -> ToolMessage:
    # A call that ran, but whose result was not kept, must not look like one to try again.
    ran = isinstance(error, NoResult) and error.proposal.status is Status.SUCCEEDED
    status = "success" if ran else "error"
    return ToolMessage(explained(error), name=tool, tool_call_id=call_id, status=status)


def with_notice(result: Any, notice: str, call_id: str | None) -> Any:
    """In the message that answers the call, which a `Command` holds in its update."""
    match result:
        case ToolMessage(content=told) if result.tool_call_id == call_id:
            text = {"type": "text", "text": notice}
            content = f"{told}\n\n{notice}" if isinstance(told, str) else [*told, text]
            return result.model_copy(update={"content": content})
        case Command(update=dict(update)):
            return replace(result, update={k: with_notice(v, notice, call_id) for k, v in update.items()})
        case list():
            return [with_notice(item, notice, call_id) for item in result]
    return result
