"""One approval, from the claim to the report. No tool call reaches the server in another way."""

import asyncio
import logging
from dataclasses import dataclass

from relaine_bot.client.errors import InDoubt, NoResult
from relaine_bot.client.gateway.peers import Caller, Reply, Server
from relaine_bot.client.gateway.replies import for_receipt, question_in, succeeded
from relaine_bot.client.routes import Routes
from relaine_bot.client.wire import Proposal
from relaine_bot.domain import Status
from relaine_bot.errors import RelaineError
from relaine_bot.evidence import JsonObject

log = logging.getLogger("relaine")

# All that passes from the caller besides the stored call. A lenient server might read anything else,
# such as `Arguments`, in the place of what was approved.
_PROTOCOL_FIELDS = ("_meta", "task")
_ANSWER_FIELDS = ("inputResponses", "requestState")


@dataclass(eq=False)
class Forwarding:
    _relaine: Routes
    _server: Server
    proposal: Proposal
    _tool: str
    # Kept up to date by whoever owns it.
    _callers: list[Caller]
    _timeout_seconds: float
    is_claimed: bool

    def __post_init__(self) -> None:
        self.has_run = False
        self._limit: asyncio.Timeout | None = None
        self._is_closed = False
        self._question = asyncio.Future[Reply]()
        self._answer = asyncio.Future[JsonObject]()
        self._task = asyncio.create_task(self._claim_and_forward())

    async def reply(self, caller: Caller) -> Reply:
        """The outcome, or the server's open question. A caller may be cancelled without stopping the call."""
        if self._question.done() and _answers(caller.params, self._question.result()):
            self._question = asyncio.Future()
            self._answer.set_result(caller.params)
            self._answer = asyncio.Future()
        question = self._question
        await asyncio.wait([self._task, question], return_when=asyncio.FIRST_COMPLETED)
        return self._task.result() if self._task.done() else question.result()

    async def close(self, finish_seconds: float) -> None:
        self._is_closed = True
        await asyncio.wait([self._task], timeout=finish_seconds)
        if self._limit and not self._limit.expired():
            self._limit.reschedule(0)
        await asyncio.gather(self._task, return_exceptions=True)

    async def _claim_and_forward(self) -> Reply:
        claimed = self.proposal if self.is_claimed else await self._relaine.claim(self.proposal)
        if self._server.has_stopped or not self._callers:
            reason = "The caller or the server left while it was being claimed, so it was not forwarded."
            await self._report(ok=False, output={"error": reason})
            raise NoResult(self._as(Status.FAILED), reason)
        try:
            async with asyncio.timeout(self._timeout_seconds) as self._limit:
                reply = await self._exchange({"name": self._tool, "arguments": claimed.params})
        except TimeoutError:
            reply = None
        self._limit = None
        if reply is None:
            reason = self._why_unanswered()
            await self._report(ok=None, output={"error": reason})
            raise InDoubt(self._as(Status.IN_DOUBT), reason)
        self.has_run = True
        ok = succeeded(reply)
        await self._report(ok=ok, output=for_receipt(reply))
        if ok is None:
            raise InDoubt(self._as(Status.IN_DOUBT), "The MCP server's answer was lost on the way.")
        return reply

    async def _exchange(self, call: JsonObject) -> Reply:
        besides = _only(self._callers[0].params, _PROTOCOL_FIELDS)
        while question_in(reply := await self._server.call_tool(call | besides, self._pass_progress_on)):
            self._question.set_result(reply)
            besides = _only(await asyncio.shield(self._answer), _PROTOCOL_FIELDS + _ANSWER_FIELDS)
        return reply

    async def _pass_progress_on(self, told: JsonObject) -> None:
        for caller in list(self._callers):
            await caller.tell_progress(told)

    async def _report(self, *, ok: bool | None, output: JsonObject) -> None:
        """The call has been made, so the caller gets what came of it even if Relaine cannot be told."""
        patience = {"patience": 0} if self._is_closed else {}
        try:
            await self._relaine.report(self.proposal, ok=ok, output=output, **patience)
        except RelaineError as error:
            log.warning("What came of %s was not recorded: %s", self.proposal.id, error)

    def _why_unanswered(self) -> str:
        if self._server.has_stopped:
            return "The MCP server stopped before it answered."
        if self._is_closed:
            return "The gateway was stopped before the MCP server answered."
        return f"The MCP server did not finish within {self._timeout_seconds:g} s."

    def _as(self, status: Status) -> Proposal:
        return self.proposal.model_copy(update={"status": status})


def _answers(params: JsonObject, question: Reply) -> bool:
    state = (question_in(question) or {}).get("requestState")
    return params.get("requestState") == state and (state is not None or "inputResponses" in params)


def _only(params: JsonObject, names: tuple[str, ...]) -> JsonObject:
    return {name: params[name] for name in names if name in params}
