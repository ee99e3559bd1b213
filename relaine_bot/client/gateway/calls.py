"""Takes a tool call from its proposal to its delivery.

Identical calls are one call until its outcome has been delivered. Only a caller that is still there claims
an approval. From the claim on, the call is followed to its report whether or not anyone waits.
"""

import asyncio
import time
from dataclasses import dataclass, field
from functools import partial

from mcp_types import JSONRPCResponse

from relaine_bot.client.errors import NoResult, Refused, StillWaiting, Unreachable, require_action
from relaine_bot.client.gateway.catalogue import Catalogue
from relaine_bot.client.gateway.forwarding import Forwarding
from relaine_bot.client.gateway.notes import note_on
from relaine_bot.client.gateway.peers import Caller, Reply, Server
from relaine_bot.client.gateway.replies import from_receipt, question_in, response, with_notice
from relaine_bot.client.gateway.tasks import Ending
from relaine_bot.client.routes import Routes, is_paused, is_yours_to_claim
from relaine_bot.client.tool_calls import action_name, checked_prefix, edit_notice, with_own_values
from relaine_bot.client.wire import Proposal
from relaine_bot.domain import Refusal
from relaine_bot.errors import InvalidInput, RelaineError
from relaine_bot.evidence import JsonObject
from relaine_bot.evidence.exact import exact

_PROGRESS_SECONDS = 1.0
# What Relaine has, after the wait, to say how things stand.
_ANSWER_SECONDS = 5.0
# Without it, a model would take an old read for a fresh one, or an old write for the latest.
_KEPT_NOTICE = (
    "This is the result of {}, an identical call that ran earlier, after its caller had left. "
    "Nothing ran now. The same call again is a new one."
)


@dataclass
class Options:
    prefix: str = ""
    wait_seconds: float = 45
    timeout_seconds: float = 900

    def __post_init__(self) -> None:
        self.prefix = checked_prefix(self.prefix)


@dataclass(eq=False)
class _Call:
    tool: str
    arguments: JsonObject
    meta: object
    callers: list[Caller] = field(default_factory=list)
    # Held by the one caller that is talking to Relaine.
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    proposing: asyncio.Task[None] | None = None
    proposal: Proposal | None = None
    forwarding: Forwarding | None = None


class Calls:
    def __init__(self, relaine: Routes, server: Server, catalogue: Catalogue, options: Options) -> None:
        self._relaine = relaine
        self._server = server
        self._catalogue = catalogue
        self._options = options
        self._undelivered: dict[bytes, _Call] = {}
        # One that began a task, or was cancelled, outlives its delivery.
        self._under_way: dict[Forwarding, _Call] = {}
        self._waits: set[asyncio.Timeout] = set()
        self._is_closed = False

    async def answer(self, caller: Caller) -> Reply:
        """Raises `RelaineError` where there is no reply of the server's to give."""
        tool, arguments = caller.params["name"], caller.params.get("arguments") or {}
        # A model that is told to call again may name the same arguments in another order.
        key = exact({"tool": tool, "arguments": dict(sorted(arguments.items()))})
        call = self._undelivered.setdefault(key, _Call(tool, arguments, caller.params.get("_meta")))
        kept = call.forwarding if call.forwarding and call.forwarding.has_run and not call.callers else None
        call.callers.append(caller)
        is_over = False
        try:
            reply = await self._outcome(call, caller)
            is_over = question_in(reply) is None
            if not isinstance(reply, JSONRPCResponse):
                return reply
            earlier = _KEPT_NOTICE.format(kept.proposal.id) if kept and kept is call.forwarding else None
            return response(self._noted(call, reply.result, earlier))
        except asyncio.CancelledError:
            if call.forwarding and call.callers == [caller] and not self._is_closed:
                call.forwarding.cancel()
            raise
        except (StillWaiting, Unreachable):
            raise
        except RelaineError:
            is_over = True
            raise
        finally:
            call.callers.remove(caller)
            is_empty = not (call.callers or call.proposing)
            if (is_over or is_empty) and self._undelivered.get(key) is call:
                del self._undelivered[key]

    async def end_task(self, ending: Ending) -> None:
        """Reports the outcome, and adds to its result what the agent must know."""
        for forwarding, call in list(self._under_way.items()):
            if forwarding.task_id == ending.task_id:
                await forwarding.end_task(ending.reply)
                if ending.result is not None:
                    ending.result.update(self._noted(call, ending.result))

    async def close(self, finish_seconds: float) -> None:
        """What waits stays open. What the server has not answered within `finish_seconds` is in doubt."""
        self._is_closed = True
        for wait in self._waits:
            if not wait.expired():
                wait.reschedule(0)

        async def close_once_proposed(call: _Call) -> None:
            if call.proposing and not call.proposal:  # It may come back claimed.
                await asyncio.wait([call.proposing], timeout=_ANSWER_SECONDS)
                if call.forwarding:
                    await call.forwarding.close(finish_seconds)

        closing = (forwarding.close(finish_seconds) for forwarding in self._under_way)
        await asyncio.gather(*closing, *map(close_once_proposed, self._undelivered.values()))

    def _noted(self, call: _Call, result: JsonObject, earlier: str | None = None) -> JsonObject:
        edit = edit_notice(call.arguments, call.proposal) if call.proposal else None
        notice = " ".join(filter(None, (earlier, edit)))
        admits = partial(self._catalogue.admits_output, call.tool)
        return with_notice(result, notice, admits) if notice else result

    async def _outcome(self, call: _Call, caller: Caller) -> Reply:
        deadline = time.monotonic() + self._options.wait_seconds
        if call.forwarding and call.forwarding.is_abandoned:
            # A person may have settled the doubt since.
            call.proposal = await self._relaine.get(call.forwarding.proposal)
            call.forwarding = None
        while True:
            forwarding = call.forwarding or await self._decided(call, caller, deadline)
            if not isinstance(forwarding, Forwarding):
                return from_receipt(forwarding)
            try:
                return await forwarding.reply(caller)
            except (Refused, Unreachable) as error:
                # The claim did not succeed, or not visibly. The proposal will tell what to do.
                if call.forwarding is forwarding:
                    call.forwarding = None
                if isinstance(error, Unreachable) or error.status != 409:
                    raise
                call.proposal = await self._relaine.get(forwarding.proposal)
                if is_yours_to_claim(call.proposal):
                    raise

    async def _decided(self, call: _Call, caller: Caller, deadline: float) -> Forwarding | Proposal:
        """The call on its way to the server, or else the proposal as it stands at the deadline."""
        progress = asyncio.create_task(_keep_posted(call, caller))
        left = 0 if self._is_closed else deadline - time.monotonic() + _ANSWER_SECONDS
        wait = asyncio.timeout(left)
        try:
            async with wait:
                self._waits.add(wait)
                async with call.turn:
                    return call.forwarding or await self._take_turn(call, deadline)
        except TimeoutError:
            raise self._cut_short(call) from None
        finally:
            self._waits.discard(wait)
            progress.cancel()

    async def _take_turn(self, call: _Call, deadline: float) -> Forwarding | Proposal:
        # Shielded, so that the proposal of a caller that cancels is still known when its outcome lands.
        call.proposing = call.proposing or asyncio.create_task(self._propose(call))
        await asyncio.shield(call.proposing)
        if call.forwarding:
            return call.forwarding
        assert call.proposal
        call.proposal = await self._relaine.wait(call.proposal, timeout=deadline - time.monotonic())
        if not is_yours_to_claim(call.proposal):
            return call.proposal
        approved = with_own_values(call.arguments, call.proposal)
        if call.proposal.supersedes and (
            misfit := await self._catalogue.misfit(call.tool, approved, call.meta)
        ):
            raise NoResult(await self._relaine.withdraw(call.proposal), f"A person edited it. {misfit}")
        if self._is_closed:
            raise self._cut_short(call)
        return self._forward(call, call.proposal, is_claimed=False)

    def _forward(self, call: _Call, proposal: Proposal, *, is_claimed: bool) -> Forwarding:
        require_action(proposal, self._action(call))
        seconds = self._options.timeout_seconds
        call.forwarding = forwarding = Forwarding(
            self._relaine, self._server, proposal, call.tool, call.callers, seconds, is_claimed=is_claimed
        )
        self._under_way[forwarding] = call
        forwarding.running.add_done_callback(lambda _: self._forget(forwarding))
        return forwarding

    def _forget(self, forwarding: Forwarding) -> None:
        del self._under_way[forwarding]
        if not forwarding.running.cancelled():
            forwarding.running.exception()  # Or asyncio would log one that no caller waited for.

    async def _propose(self, call: _Call) -> None:
        misfit = await self._catalogue.misfit(call.tool, call.arguments, call.meta)
        note = note_on(
            call.tool, self._server.where, only_reads=self._catalogue.says_it_only_reads(call.tool)
        )
        try:
            # A server may take more than it lists, so it is left to judge a misfit that a rule allows.
            call.proposal, is_claimed = await self._relaine.propose_and_claim(
                self._action(call),
                call.arguments,
                note=note,
                timeout_seconds=self._options.timeout_seconds,
                ask_nobody=bool(misfit),
            )
            if is_claimed:
                self._forward(call, call.proposal, is_claimed=True)
        except RelaineError as error:
            call.proposing = None
            if misfit and isinstance(error, Refused) and error.code == Refusal.INVALID:
                raise InvalidInput(misfit) from error
            raise

    def _action(self, call: _Call) -> str:
        return action_name(self._options.prefix, call.tool)

    def _cut_short(self, call: _Call) -> RelaineError:
        if not self._is_closed:
            return Unreachable("Relaine did not answer in time.")
        if call.proposal:
            return StillWaiting(call.proposal, "The MCP server stopped before it was forwarded.")
        return Unreachable("The MCP server stopped.")


async def _keep_posted(call: _Call, caller: Caller) -> None:
    """Many clients start their timeout again at each sign of progress."""
    while True:
        await asyncio.sleep(_PROGRESS_SECONDS)
        if call.proposal:
            state = "is paused by an operator" if is_paused(call.proposal) else "is waiting for approval"
            await caller.tell_waiting(f"{call.proposal.id} {state}.")
