"""What the gateway itself answers, and what a receipt keeps of the server's answer."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress

import mcp_types
from mcp_types import ErrorData, JSONRPCError, JSONRPCResponse

from relaine_bot.client.errors import NoResult, no_result
from relaine_bot.client.gateway.peers import Reply
from relaine_bot.client.tool_calls import explained
from relaine_bot.client.wire import BODY_MAX_DEPTH, Proposal
from relaine_bot.domain import Status
from relaine_bot.errors import RelaineError
from relaine_bot.evidence import JsonObject, Unrepresentable
from relaine_bot.evidence.exact import exact

# A receipt is for ever, and an agent reads a great deal.
_KEPT_MAX_BYTES = 16 * 1024
_NOTICE_FIELD = "relaine_notice"
# From a transport or a proxy, so they say nothing of whether the tool ran.
_UNSURE_CODES = (mcp_types.PARSE_ERROR, mcp_types.CONNECTION_CLOSED, mcp_types.REQUEST_TIMEOUT)


def protocol_error(code: int, message: str) -> Reply:
    return JSONRPCError(jsonrpc="2.0", id=None, error=ErrorData(code=code, message=message))


def refusal(error: RelaineError, asked: JsonObject) -> Reply:
    """A tool error, which a model is shown and which no output schema applies to."""
    text = explained(error) if isinstance(error, NoResult) else f"The call was not forwarded. {error}"
    if asked.get("task") is not None:  # That caller can read only a task or an error.
        return protocol_error(mcp_types.INTERNAL_ERROR, text)
    result: JsonObject = {"content": [_text(text)], "isError": True, "resultType": "complete"}
    if isinstance(error, NoResult):
        result["_meta"] = {"relaine/proposal": {"id": error.proposal.id, "status": error.proposal.status}}
    return response(result)


def with_notice(result: JsonObject, notice: str, schema_admits: Callable[[JsonObject], bool]) -> JsonObject:
    """Where there is structured content, many a client shows its model nothing else."""
    content, structured = result.get("content"), result.get("structuredContent")
    if not isinstance(content, list):
        return result
    result = result | {"content": [*content, _text(notice)]}
    if isinstance(structured, dict) and schema_admits(noted := structured | {_NOTICE_FIELD: notice}):
        result["structuredContent"] = noted
    elif structured is not None:
        # Pydantic AI goes by the content once that holds more than text blocks.
        resource = {"uri": "relaine://notice", "mimeType": "text/plain", "text": notice}
        result["content"].append({"type": "resource", "resource": resource})
    return result


def question_in(reply: Reply) -> JsonObject | None:
    """A server that needs input answers with a question, and is then sent the same call with the answer."""
    is_question = isinstance(reply, JSONRPCResponse) and reply.result.get("resultType") == "input_required"
    return reply.result if isinstance(reply, JSONRPCResponse) and is_question else None


def succeeded(reply: Reply) -> bool | None:
    if isinstance(reply, JSONRPCError):
        return None if reply.error.code in _UNSURE_CODES else False
    return not reply.result.get("isError")


def for_receipt(reply: Reply) -> JsonObject:
    """A short result in text as it is, and any other by the hash of its compact JSON, with sorted keys."""
    told = reply.result if isinstance(reply, JSONRPCResponse) else {"error": reply.error.model_dump()}
    data = json.dumps(told, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()
    if len(data) <= _KEPT_MAX_BYTES and not _holds_binary(told):
        with suppress(Unrepresentable):
            exact(told, deepest=BODY_MAX_DEPTH - 1)
            return told
    digest = {"bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}
    return {"$omitted": {"type": "tool result", **digest}}


def from_receipt(proposal: Proposal) -> Reply:
    """For a call that another gateway forwarded. Raises `NoResult` if there is no result to repeat."""
    match proposal.status, proposal.result:
        case (Status.SUCCEEDED, {"content": _}) | (Status.FAILED, {"content": _, "isError": True}):
            return response({"resultType": "complete", **proposal.result})
        case Status.SUCCEEDED, _:
            raise NoResult(proposal, "Its result was not kept.")
    raise no_result(proposal)


def _holds_binary(result: JsonObject) -> bool:
    blocks = result.get("content")
    for block in blocks if isinstance(blocks, list) else ():
        match block:
            case {"data": _} | {"resource": {"blob": _}}:
                return True
    return False


def _text(text: str) -> JsonObject:
    return {"type": "text", "text": text}


def response(result: JsonObject) -> Reply:
    """The relay gives it the id of each request that it answers."""
    return JSONRPCResponse(jsonrpc="2.0", id=0, result=result)
