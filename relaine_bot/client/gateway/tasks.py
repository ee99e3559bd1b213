"""A server may answer a call with a task's handle. The outcome comes later, when the client asks for it.

Both forms are read: that of the protocol of 2025-11-25, and the extension that replaced it.
"""

from typing import NamedTuple

import mcp_types
from mcp_types import JSONRPCMessage, JSONRPCNotification, JSONRPCResponse

from relaine_bot.client.gateway.peers import Reply
from relaine_bot.client.gateway.replies import protocol_error, response
from relaine_bot.evidence import JsonObject


class Ending(NamedTuple):
    task_id: str
    # What the call would have been answered without a task.
    reply: Reply
    # The tool's result, where it stands in the message.
    result: JsonObject | None = None


def task_in(reply: Reply) -> str | None:
    match reply:
        case JSONRPCResponse(result={"resultType": "task", "taskId": task} | {"task": {"taskId": task}}):
            return str(task)
    return None


def ending_in(message: JSONRPCMessage) -> Ending | None:
    match message:
        case JSONRPCResponse(result=told) | JSONRPCNotification(params=dict(told)):
            return _ending(told)
    return None


def _ending(told: JsonObject) -> Ending | None:
    match told:
        case {"taskId": task, "status": "completed", "result": dict(result)}:
            return Ending(str(task), response(result), result)
        case {"content": _, "_meta": {"io.modelcontextprotocol/related-task": {"taskId": task}}}:
            return Ending(str(task), response(told), told)
        case {"taskId": task, "status": "failed", "error": {"code": int(code), "message": str(text)}}:
            return Ending(str(task), protocol_error(code, text))
        case {"taskId": task, "status": "failed"}:
            return Ending(str(task), protocol_error(mcp_types.INTERNAL_ERROR, "The task failed."))
        case {"taskId": task, "status": "cancelled"}:
            # As with a lost line, nobody knows how far it had got.
            return Ending(str(task), protocol_error(mcp_types.CONNECTION_CLOSED, "The task was cancelled."))
    return None
