"""Settles the approvals that a Pydantic AI run has deferred.

Each step is resumed twice. The first time, a call gets as far as its toolset, where its arguments are final,
and is proposed and deferred again. The second time it is claimed and run.
"""

# ruff: noqa: E402
from relaine_bot.client.extras import require_extra

require_extra("pydantic-ai", "pydantic_ai")

import json
from collections import Counter
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_ai import (
    AgentRunResult,
    ApprovalRequired,
    CallDeferred,
    DeferredToolRequests,
    DeferredToolResults,
    ModelRetry,
    RunContext,
    ToolDefinition,
    ToolDenied,
    ToolFailed,
    ToolReturn,
)
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.messages import ModelMessage, ModelResponse, ToolCallPart
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset

from relaine_bot.client.clients import AsyncClient, Client, session_for
from relaine_bot.client.deferred import NotRun, RunWaiting, Settlement, blocking
from relaine_bot.client.running import UNSURE_ON, Errors
from relaine_bot.client.validated import Approved, Validated, Values
from relaine_bot.errors import InvalidInput

__all__ = ["RunWaiting", "asettle", "settle"]

# To be proposed, to run, and to be told of a doubt if it then deferred itself.
_RESUMES_OF_A_CALL = 3


async def asettle(
    agent: AbstractAgent[Any, Any],
    run: AgentRunResult[Any] | Sequence[ModelMessage],
    *,
    client: Client | AsyncClient | None = None,
    prefix: str = "",
    on_behalf_of: str | None = None,
    save: Callable[[AgentRunResult[Any]], object] | None = None,
    timeout: float | None = None,
    timeout_seconds: float | None = None,
    unsure_on: Errors = UNSURE_ON,
    **options: Any,
) -> AgentRunResult[Any]:
    """Put a run's deferred approvals to Relaine, and carry it on until it ends or needs an external result.

    `run` is a result, or the saved messages of one. `save` is given the run at each pause, before any card
    is posted. Raises `RunWaiting` after `timeout` seconds. `options`, such as `deps`, go to `agent.run`.
    """
    external = options.pop("deferred_tool_results", None) or DeferredToolResults()
    capabilities = options.pop("capabilities", None) or ()
    async with session_for(client, is_async=True) as relaine:
        settlement = Settlement(
            relaine,
            prefix=prefix,
            on_behalf_of=on_behalf_of,
            save=save,
            timeout=timeout,
            timeout_seconds=timeout_seconds,
            # A tool that defers its result has done some of its work.
            unsure_on=(*unsure_on, _Unanswered, CallDeferred, ApprovalRequired),
        )
        gate, resumes = _Gate(settlement, unsure_on), Counter[str]()
        while True:
            if isinstance(run, AgentRunResult):
                asked = run.output if isinstance(run.output, DeferredToolRequests) else DeferredToolRequests()
                unanswered = [call for call in asked.calls if call.tool_call_id not in external.calls]
                if unanswered or not (asked.approvals or asked.calls):
                    return run
                await settlement.save(run)
                # So that the run's limits hold across its pauses.
                options.setdefault("usage", copy(run.usage))
            messages = run.all_messages() if isinstance(run, AgentRunResult) else list(run)
            calls = {call_id: _where(messages, call_id) for call_id in _open_calls(messages)}
            resumes.update(calls.values())
            for where in calls.values():
                if resumes[where] > _RESUMES_OF_A_CALL:
                    settlement.refusals[where] = "It was not run: it asks for approval even when it has one."
            await settlement.wait(run)
            decided = list(filter(settlement.knows, calls.values()))
            approvals: dict[str, Any] = {
                call_id: ToolDenied(settlement.refusals[where]) if where in settlement.refusals else True
                for call_id, where in calls.items()
                if call_id not in external.calls
            }
            run = await agent.run(
                message_history=messages,
                deferred_tool_results=replace(external, approvals=approvals),
                capabilities=[*capabilities, gate],
                **options,
            )
            external = DeferredToolResults()
            for where in decided:
                await settlement.withdraw(where)


settle = blocking(asettle)


def _open_calls(messages: Sequence[ModelMessage]) -> list[str]:
    answered = set()
    for message in reversed(messages):
        if not isinstance(message, ModelResponse):
            answered |= {getattr(part, "tool_call_id", None) for part in message.parts}
        elif ids := [call.tool_call_id for call in message.tool_calls if call.tool_call_id not in answered]:
            return ids
        else:
            break
    raise InvalidInput("These messages end with no tool call that is waiting.")


def _find(messages: Sequence[ModelMessage], call_id: str | None) -> tuple[ModelResponse, ToolCallPart]:
    for message in reversed(messages):
        for call in message.tool_calls if isinstance(message, ModelResponse) else ():
            if call.tool_call_id == call_id and isinstance(message, ModelResponse):
                return message, call
    raise ToolFailed("This call needs approval, and only a call that the model made itself can get one.")


def _where(messages: Sequence[ModelMessage], call_id: str | None) -> str:
    """Some models number their calls from the start in every message."""
    message, call = _find(messages, call_id)
    return json.dumps([message.run_id, message.timestamp.timestamp(), call_id, call.args_as_json_str()])


class _Unanswered(Exception):
    """A timeout or a lost connection, which had been dressed as something for the model to try again."""


@dataclass
class _Gate(AbstractCapability[Any]):
    settlement: Settlement
    unsure_on: Errors
    # The names of the tools whose calls pass through `_Gated`.
    covered: set[str] = field(default_factory=set)

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="outermost")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _Gated(toolset, self.settlement, self.unsure_on, self.covered)

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Values
    ) -> Values:
        """Another capability can still add a tool further out, where nothing would claim its call."""
        if ctx.tool_call_approved and call.tool_name not in self.covered:
            raise ToolFailed(
                f"{call.tool_name} was not run. It needs approval, and is out of Relaine's reach."
            )
        return args


@dataclass
class _Gated(WrapperToolset[Any]):
    settlement: Settlement
    unsure_on: Errors
    covered: set[str]

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = await self.wrapped.get_tools(ctx)
        self.covered.update(tools)
        return tools

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        if not ctx.tool_call_approved:
            return await self.wrapped.call_tool(name, tool_args, ctx, tool)

        async def call(approved: Approved) -> Any:
            try:
                return await self.wrapped.call_tool(name, approved.values, ctx, tool)
            except (ModelRetry, ToolFailed) as error:
                if isinstance(error.__context__, self.unsure_on):
                    raise _Unanswered(error.message) from error
                raise

        where, arguments = _where(ctx.messages, ctx.tool_call_id), _validated(tool_args, ctx)
        if not self.settlement.knows(where):
            await self.settlement.ask(where, name, arguments)
            raise ApprovalRequired(ctx.tool_call_metadata)
        if where in self.settlement.refusals:
            raise ToolFailed(self.settlement.refusals[where])
        try:
            result, notice = await self.settlement.run(where, arguments, call)
        except NotRun as error:
            raise ToolFailed(str(error)) from error
        except _Unanswered as error:
            raise ToolFailed(f"{error} It may have happened, so do not try it again.") from error
        if notice and isinstance(result, ToolReturn):
            return replace(result, return_value=_with_notice(result.return_value, notice))
        return _with_notice(result, notice) if notice else result


def _validated(values: Values, ctx: RunContext[Any]) -> Validated:
    _, call = _find(ctx.messages, ctx.tool_call_id)

    async def validate(as_json: str) -> Values:
        """With the tool's `args_validator` and every validation hook, so that an edit passes them too."""
        assert ctx.tool_manager is not None
        try:
            checked = await ctx.tool_manager.validate_tool_call(
                replace(call, args=as_json),
                approved=True,
                metadata=ctx.tool_call_metadata,
                wrap_validation_errors=False,
            )
        except (ModelRetry, ToolFailed) as error:
            raise InvalidInput(f"The tool's validator refused the arguments: {error.message}") from None
        if checked.deferral or checked.validated_args is None:
            raise InvalidInput("The tool's validator put the arguments off.")
        return checked.validated_args

    return Validated(values, call.args_as_dict(), validate)


def _with_notice(result: Any, notice: str) -> Any:
    return f"{result}\n\n{notice}" if isinstance(result, str) else [result, notice]
