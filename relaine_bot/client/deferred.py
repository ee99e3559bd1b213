"""For frameworks that pause a run for approvals: ask about a step's calls, wait, and run each once.

A framework's own approval only lets a call reach `Settlement.run`. The claim there is what lets it through.
"""

import asyncio
import inspect
import time
import warnings
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar

from relaine_bot.client.errors import NoResult, Refused, StillWaiting, no_result, require_action
from relaine_bot.client.routes import Routes, is_paused, is_yours_to_claim
from relaine_bot.client.running import Errors, Prepare, Returned, carry_out
from relaine_bot.client.tool_calls import action_name, checked_prefix, edit_notice, explained
from relaine_bot.client.validated import Approved, Validated
from relaine_bot.client.wire import Proposal
from relaine_bot.domain import Refusal, Status
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import JsonObject, Label

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class RunWaiting(StillWaiting):
    """Pass `run` to `settle` to go on waiting. It holds all that the run has done so far."""

    run: Any = None


class NotRun(Exception):
    """The tool was not called just now. The message is for the model."""


@dataclass
class _Call:
    params: JsonObject
    proposal: Proposal
    was_reached: bool = False


class Settlement:
    """The calls of one run. `where` is text that tells a call from every other, also after a restart."""

    def __init__(
        self,
        relaine: Routes,
        *,
        prefix: str,
        on_behalf_of: str | None,
        save: Callable[[Any], object] | None,
        timeout: float | None,
        timeout_seconds: float | None,
        unsure_on: Errors,
    ) -> None:
        self._relaine = relaine
        self._prefix = checked_prefix(prefix)
        self._on_behalf_of = relaine.address.on_behalf_of if on_behalf_of is None else on_behalf_of
        self._save = save
        self._deadline = None if timeout is None else time.monotonic() + timeout
        self._timeout_seconds = timeout_seconds
        self._unsure_on = unsure_on
        self._calls: dict[str, _Call] = {}
        # What the model is told of each call that will not run.
        self.refusals: dict[str, str] = {}

    @property
    def _left(self) -> float | None:
        return None if self._deadline is None else self._deadline - time.monotonic()

    def knows(self, where: str) -> bool:
        return where in self._calls or where in self.refusals

    async def save(self, run: object) -> None:
        if self._save and inspect.isawaitable(saving := self._save(run)):
            await saving

    async def ask(self, where: str, tool: str, arguments: Validated) -> None:
        action = action_name(self._prefix, tool)
        try:
            await arguments.require_showable()
            proposal = await self._proposed(where, action, arguments.params)
        except (Refused, InvalidInput) as error:
            # A revoked token is for the operator to hear of, not the model.
            if isinstance(error, Refused) and error.status == 401:
                raise
            self.refusals[where] = f"{tool} was not run. {error}"
        else:
            require_action(proposal, action)
            self._calls[where] = _Call(arguments.params, proposal)

    async def _proposed(self, where: str, action: str, params: JsonObject) -> Proposal:
        key = Label.CALL.of({"where": where, "action": action, "for": self._on_behalf_of})
        try:
            return await self._relaine.propose(
                action,
                params,
                key=f"deferred:{key}",
                timeout_seconds=self._timeout_seconds,
                runner="agent",
                on_behalf_of=self._on_behalf_of,
            )
        except Refused as refused:
            if refused.code != Refusal.KEY_REUSED or refused.proposal_id is None:
                raise
            # `where` covers what the model wrote, so a default has moved, such as today's date.
            return await self._relaine.get(refused.proposal_id)

    async def wait(self, run: object) -> None:
        """For every call that was asked about, so that they run in the model's order."""
        for where, call in self._calls.items():
            if call.was_reached or where in self.refusals:
                continue
            call.proposal = proposal = await self._relaine.wait(call.proposal, timeout=self._left)
            if is_yours_to_claim(proposal) or proposal.status is Status.SUCCEEDED:
                continue
            if isinstance(why := no_result(proposal), StillWaiting):
                waiting = RunWaiting(proposal)
                waiting.run = run
                raise waiting
            self.refusals[where] = explained(why)

    async def run(
        self, where: str, arguments: Validated, tool: Callable[[Approved], Awaitable[Any]]
    ) -> tuple[Any, str | None]:
        """The result, and a notice if it was edited. Raises `NotRun`, or the tool's own error."""
        call, has_begun = self._calls[where], False
        call.was_reached = True

        def begin(approved: Approved) -> Awaitable[Any]:
            nonlocal has_begun
            has_begun = True
            return tool(approved)

        async def prepare(stored: JsonObject) -> Callable[[], Any]:
            return partial(begin, await arguments.approved(stored))

        try:
            ran = await self._carry_out(call.proposal, prepare)
        except NoResult as error:
            if has_begun:
                raise
            raise NotRun(explained(error)) from error
        return ran.value, edit_notice(call.params, call.proposal)

    async def _carry_out(self, proposal: Proposal, prepare: Prepare) -> Returned:
        """A run cannot be saved in the middle of a step, so a call that is paused past the timeout ends."""
        try:
            return await carry_out(self._relaine, proposal, prepare, self._left, self._unsure_on)
        except StillWaiting as waiting:
            # The tool itself may have waited for another.
            if waiting.proposal.id != proposal.id:
                raise
            if is_paused(waiting.proposal):
                with suppress(Refused):
                    raise NoResult(await self._relaine.withdraw(proposal), waiting.reason) from waiting
        return await carry_out(self._relaine, proposal, prepare, None, self._unsure_on)

    async def withdraw(self, where: str) -> None:
        """If the run went past this call, as when a guardrail stops it, its approval must not stay open."""
        if (call := self._calls.get(where)) and not call.was_reached and is_yours_to_claim(call.proposal):
            call.was_reached = True
            with suppress(Refused):
                await self._relaine.withdraw(call.proposal)


def blocking(settle: Callable[Arguments, Coroutine[Any, Any, Result]]) -> Callable[Arguments, Result]:
    """On the thread's own loop, which `run_sync` used, and to which a model's connections are bound."""

    @wraps(settle)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        loop = _own_loop()
        if loop.is_running():
            raise InvalidInput("Inside an event loop, await asettle.")
        return asyncio.Runner(loop_factory=lambda: loop).run(settle(*args, **kwargs))

    return call


def _own_loop() -> asyncio.AbstractEventLoop:
    with suppress(RuntimeError), warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        if not (loop := asyncio.get_event_loop()).is_closed():
            return loop
    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    return loop
