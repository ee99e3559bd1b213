"""One approval, from the claim to the report. No tool call reaches the server in another way."""

import asyncio
import logging
from dataclasses import dataclass

from relaine_bot.client.errors import InDoubt, NoResult
from relaine_bot.client.gateway.notes import names_another_server
from relaine_bot.client.gateway.peers import Caller, Reply, Server
from relaine_bot.client.gateway.replies import for_receipt, question_in, succeeded
from relaine_bot.client.gateway.tasks import task_in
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
_CANCELLED = "The client cancelled it while it ran."
# How long the news that a task has ended is held back, so that the same call again is a new one.
_REPORT_SECONDS = 1.0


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
        # The id of the request that the server is working on.
        self._request: str | None = None
        self._cancelling: asyncio.Task[None] | None = None
        # What a caller gets ahead of the outcome: a question, or a task's handle.
        self._interim = asyncio.Future[Reply]()
        self._answer = asyncio.Future[JsonObject]()
        self._ending = asyncio.Future[Reply]()
        self.running = asyncio.create_task(self._claim_and_forward())

    @property
    def is_abandoned(self) -> bool:
        """It was cancelled, and the server has not answered all the same."""
        return self._cancelling is not None and not self.has_run

    @property
    def task_id(self) -> str | None:
        return task_in(self._interim.result()) if self._interim.done() else None

    async def reply(self, caller: Caller) -> Reply:
        """The outcome, or what stands for it meanwhile. A caller may leave without stopping the call."""
        if self._interim.done() and _answers(caller.params, self._interim.result()):
            self._interim = asyncio.Future()
            self._answer.set_result(caller.params)
            self._answer = asyncio.Future()
        interim = self._interim
        await asyncio.wait([self.running, interim], return_when=asyncio.FIRST_COMPLETED)
        return self.running.result() if self.running.done() else interim.result()

    def cancel(self) -> None:
        """A server need not answer after this, so the call is in doubt until it does."""

        async def cancel(request: str) -> None:
            await self._server.cancel(request)
            await self._report(ok=None, output={"error": _CANCELLED})

        if self._request and not self._cancelling:
            self._cancelling = asyncio.create_task(cancel(self._request))

    async def end_task(self, reply: Reply) -> None:
        if not self._ending.done():
            self._ending.set_result(reply)
        await asyncio.wait([self.running], timeout=_REPORT_SECONDS)

    async def close(self, finish_seconds: float) -> None:
        self._is_closed = True
        await asyncio.wait([self.running], timeout=0 if self.is_abandoned else finish_seconds)
        if self._limit and not self._limit.expired():
            self._limit.reschedule(0)
        await asyncio.gather(self.running, return_exceptions=True)

    async def _claim_and_forward(self) -> Reply:
        claimed = self.proposal if self.is_claimed else await self._relaine.claim(self.proposal)
        if reason := self._why_not_forward(claimed):
            await self._report(ok=False, output={"error": reason})
            raise NoResult(self._as(Status.FAILED), reason)
        try:
            async with asyncio.timeout(self._timeout_seconds) as self._limit:
                reply = await self._exchange({"name": self._tool, "arguments": claimed.params})
        except TimeoutError:
            reply = None
        self._limit = self._request = None
        if self._cancelling:
            await self._cancelling
            # Some servers answer a cancelled call with an error, which does not say how far it had got.
            if not (reply and succeeded(reply)):
                raise InDoubt(self._as(Status.IN_DOUBT), _CANCELLED)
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
        while question_in(reply := await self._ask(call | besides)):
            self._interim.set_result(reply)
            besides = _only(await asyncio.shield(self._answer), _PROTOCOL_FIELDS + _ANSWER_FIELDS)
        if task_in(reply) is None:
            return reply
        self._interim.set_result(reply)
        return await self._ending

    async def _ask(self, params: JsonObject) -> Reply:
        self._request = self._server.new_id()
        reply = await self._server.ask("tools/call", params, self._request, self._pass_progress_on)
        self._request = None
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

    def _why_not_forward(self, claimed: Proposal) -> str | None:
        if self._server.has_stopped or not self._callers:
            return "The caller or the server left while it was being claimed, so it was not forwarded."
        if names_another_server(claimed, self._server.where):
            return "Its card names another server, so it was not forwarded. Give each server a --prefix."
        return None

    def _why_unanswered(self) -> str:
        if self._server.has_stopped:
            return "The MCP server stopped before it answered."
        if self._is_closed:
            return "The gateway was stopped before the MCP server answered."
        return f"The MCP server did not finish within {self._timeout_seconds:g} s."

    def _as(self, status: Status) -> Proposal:
        return self.proposal.model_copy(update={"status": status})


def _answers(params: JsonObject, question: Reply) -> bool:
    if (asked := question_in(question)) is None:
        return False
    state = asked.get("requestState")
    return params.get("requestState") == state and (state is not None or "inputResponses" in params)


def _only(params: JsonObject, names: tuple[str, ...]) -> JsonObject:
    return {name: params[name] for name in names if name in params}
