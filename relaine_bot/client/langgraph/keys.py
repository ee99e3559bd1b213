"""The idempotency key of a tool call: the same in every replay of that call, and in no other call."""

import secrets
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

from langgraph.config import get_config
from langgraph.runtime import get_runtime

from relaine_bot.evidence import JsonObject, Label
from relaine_bot.evidence.exact import bytes_by_value

# For each run of a graph: the node's attempt, the call and the number of those under way or returned.
_taken: WeakKeyDictionary[Any, set[tuple[object, str, int]]] = WeakKeyDictionary()
_lock = threading.Lock()


@contextmanager
def key_for(tool: str, params: JsonObject, call_id: str | None, state: object) -> Iterator[str]:
    """A call that raises gives its key back, so that trying it again finds the same proposal."""
    where = get_config().get("configurable", {})
    parts: JsonObject = {"thread": str(where.get("thread_id")), "call": call_id}
    # Some models number their calls from the start in every message.
    if message_id := _message_with(call_id, state):
        parts["message"] = message_id
    else:
        parts["task"] = where.get("checkpoint_ns") or secrets.token_hex()
    if call_id is not None or not where.get("checkpoint_ns"):
        yield f"langgraph:{Label.CALL.of(parts)}"
        return

    # With no id, identical calls are told apart by their order, which starts again whenever the node does.
    call = Label.CALL.digest(bytes_by_value(parts | {"tool": tool, "params": params}))
    runtime = get_runtime()
    execution = runtime.execution_info
    attempt = execution and (execution.node_first_attempt_time, execution.node_attempt)
    with _lock:
        # A run's writer lasts as long as the run and, unlike its runtime, can be held weakly.
        taken = _taken.setdefault(runtime.stream_writer, set())
        number = next(number for number in count() if (attempt, call, number) not in taken)
        taken.add((attempt, call, number))
    try:
        yield f"langgraph:{call}:{number}"
    except BaseException:
        taken.remove((attempt, call, number))
        raise


def _message_with(call_id: str | None, state: object) -> str | None:
    messages = state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", state)
    for message in reversed(messages) if isinstance(messages, list) else ():
        if any(call["id"] == call_id for call in getattr(message, "tool_calls", ())):
            message_id: str | None = message.id
            return message_id
    return None
