"""Settles the approvals that have interrupted a run of the OpenAI Agents SDK.

The SDK can only say yes or no to the model's own arguments, and shows a hook neither a tool's error nor a
nested agent's calls. So a tool that is approved gets a wrapper, once, which does nothing outside `settle`.
"""

# ruff: noqa: E402
from relaine_bot.client.extras import require_extra

require_extra("openai-agents", "agents")

import json
import logging
import secrets
from collections import Counter
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, field
from functools import update_wrapper
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    Runner,
    RunResult,
    RunResultStreaming,
    RunState,
    ToolApprovalItem,
    ToolInputGuardrailData,
    ToolOutputFileContent,
    ToolOutputImage,
    ToolOutputText,
)
from agents.function_schema import function_schema
from agents.tool import ToolOriginType
from agents.tool_context import ToolContext

from relaine_bot.client.clients import AsyncClient, Client, session_for
from relaine_bot.client.deferred import NotRun, RunWaiting, Settlement, blocking
from relaine_bot.client.running import UNSURE_ON, Errors
from relaine_bot.client.validated import Approved, Validated, Values, misfit
from relaine_bot.errors import InvalidInput, RelaineError

__all__ = ["RunWaiting", "asettle", "settle"]

Invoke = Callable[[ToolContext[Any], str], Awaitable[Any]]

# Where `function_tool` keeps the call itself, inside the handler that turns its errors into text.
_INNER_INVOKE = "_invoke_tool_impl"

log = logging.getLogger(__name__)


@dataclass
class _Run:
    settlement: Settlement
    # By the tool's name and the call's id: `where`, the model's own JSON, and what the tool makes of it.
    calls: dict[tuple[str, str], tuple[str, str, Validated]] = field(default_factory=dict)
    # The SDK would turn it into text for the model.
    fault: RelaineError | None = None


_current: ContextVar[_Run | None] = ContextVar("relaine_run", default=None)


async def asettle(
    agent: Agent[Any],
    run: RunResult | RunResultStreaming | RunState[Any],
    *,
    key: str | None = None,
    client: Client | AsyncClient | None = None,
    prefix: str = "",
    on_behalf_of: str | None = None,
    save: Callable[[RunState[Any]], object] | None = None,
    timeout: float | None = None,
    timeout_seconds: float | None = None,
    unsure_on: Errors = UNSURE_ON,
    **options: Any,
) -> RunResult | RunResultStreaming:
    """Put a run's interruptions to Relaine, and carry it on to its end.

    `run` is a result or a saved state, and `key` names it across restarts. `save` is given the state at each
    pause, before any card is posted. Raises `RunWaiting` after `timeout` seconds. `options`, such as
    `run_config`, go to `Runner.run`.
    """
    if not key and (isinstance(run, RunState) or save or timeout is not None):
        raise InvalidInput("A run that is saved or resumed needs a key, which names it and no other run.")
    key = key or secrets.token_hex(16)
    async with session_for(client, is_async=True) as relaine:
        settlement = Settlement(
            relaine,
            prefix=prefix,
            on_behalf_of=on_behalf_of,
            save=save,
            timeout=timeout,
            timeout_seconds=timeout_seconds,
            unsure_on=unsure_on,
        )
        settling = _Run(settlement)
        while isinstance(run, RunState) or run.interruptions:
            state = run if isinstance(run, RunState) else run.to_state()
            await settlement.save(state)
            asked = await _ask(settling, state, key)
            await settlement.wait(state)
            for where, item in asked:
                if where in settlement.refusals:
                    state.reject(item, rejection_message=settlement.refusals[where])
                else:
                    state.approve(item)
            token = _current.set(settling)
            try:
                run = await Runner.run(agent, state, **options)
            finally:
                _current.reset(token)
                if settling.fault:
                    raise settling.fault
            for where, _ in asked:
                await settlement.withdraw(where)
        return run


settle = blocking(asettle)


async def _ask(run: _Run, state: RunState[Any], key: str) -> list[tuple[str, ToolApprovalItem]]:
    # Some models number their calls, and a nested agent starts again each time that it is called.
    turn = state.to_json(context_serializer=lambda _: {})["current_turn"]
    items, asked = state.get_interruptions(), []
    alike = Counter((item.name, item.call_id) for item in items)
    for item in items:
        where = json.dumps([key, turn, item.agent.name, item.call_id, item.qualified_name, item.arguments])
        asked.append((where, item))
        try:
            if alike[item.name, item.call_id] > 1:
                raise InvalidInput("Two calls have one id. Make them one at a time.")
            tool, written = _tool_of(item), item.arguments or ""
            arguments = await _validated(tool, written)
        except InvalidInput as error:
            log.warning("%s was not run. %s", item.name, error)
            run.settlement.refusals[where] = f"{item.name} was not run. {error}"
        else:
            _wrap(tool)
            run.calls[tool.name, item.call_id or ""] = where, written, arguments
            await run.settlement.ask(where, tool.qualified_name, arguments)
    return asked


def _tool_of(item: ToolApprovalItem) -> FunctionTool:
    tools = [
        tool
        for tool in item.agent.tools
        if isinstance(tool, FunctionTool) and tool.qualified_name == item.qualified_name
    ]
    # Only a function tool's call has an origin.
    if len(tools) != 1 or not item.tool_origin or item.tool_origin.type is not ToolOriginType.FUNCTION:
        raise InvalidInput("It needs approval, and Relaine can approve only an agent's own function tools.")
    return tools[0]


async def _validated(tool: FunctionTool, written: str) -> Validated:
    # A tool that was made by hand has no function, and reads the JSON itself.
    function = getattr(tool, "__wrapped__", None)
    schema = function and function_schema(
        function, name_override=tool.name, use_docstring_info=False, strict_json_schema=False
    )

    async def validate(as_json: str) -> Values:
        if not isinstance(values := json.loads(as_json), dict):
            raise InvalidInput("The arguments are not a JSON object.")
        if not schema:
            return values
        model = schema.params_pydantic_model
        parsed = model.model_validate_json(as_json)
        return {model.model_fields[name].alias or name: value for name, value in parsed}

    try:
        return Validated(await validate(written or "{}"), json.loads(written or "{}"), validate)
    except ValueError as error:
        raise misfit(error) from None


def _wrap(tool: FunctionTool) -> None:
    is_handled = hasattr(tool.on_invoke_tool, _INNER_INVOKE)
    holder, name = (tool.on_invoke_tool, _INNER_INVOKE) if is_handled else (tool, "on_invoke_tool")
    invoke: Invoke = getattr(holder, name)
    if getattr(invoke, "is_gated", False):
        return

    async def gated(context: ToolContext[Any], written: str) -> Any:
        run = _current.get()
        if run is None or (context.tool_name, context.tool_call_id) not in run.calls:
            return await invoke(context, written)
        return await _claim_and_invoke(run, tool, invoke, context, written)

    if is_handled:
        update_wrapper(gated, invoke)
    gated.__dict__["is_gated"] = True
    setattr(holder, name, gated)


async def _claim_and_invoke(
    run: _Run, tool: FunctionTool, invoke: Invoke, context: ToolContext[Any], written: str
) -> Any:
    where, proposed, arguments = run.calls[context.tool_name, context.tool_call_id]
    if written != proposed or where in run.settlement.refusals:
        return f"{tool.name} was not run, because another call had its id. Call it again."
    has_begun = False

    async def validate(as_json: str) -> Values:
        values = await arguments.validate(as_json)
        # The SDK's own pass saw only what the model wrote.
        if values != arguments.values:
            await _require_guardrails(tool, _with_arguments(context, as_json))
        return values

    async def call(approved: Approved) -> Any:
        nonlocal has_begun
        has_begun = True
        return await invoke(_with_arguments(context, approved.as_json), approved.as_json)

    try:
        guarded = Validated(arguments.values, arguments.written, validate)
        result, notice = await run.settlement.run(where, guarded, call)
    except NotRun as error:
        return str(error)
    except RelaineError as error:
        if has_begun:
            raise
        run.fault = error
        return f"{tool.name} was not run. {error}"
    # A declared output has no room for a notice.
    return _with_notice(result, notice) if notice and not tool.output_json_schema else result


async def _require_guardrails(tool: FunctionTool, context: ToolContext[Any]) -> None:
    assert isinstance(context.agent, Agent)
    for guardrail in tool.tool_input_guardrails or ():
        if (await guardrail.run(ToolInputGuardrailData(context, context.agent))).behavior["type"] != "allow":
            raise InvalidInput(f"The guardrail {guardrail.get_name()} refused the arguments.")


def _with_arguments(context: ToolContext[Any], as_json: str) -> ToolContext[Any]:
    """A tool can read its arguments here too."""
    context = copy(context)
    context.tool_arguments = as_json
    context.tool_call = context.tool_call and context.tool_call.model_copy(update={"arguments": as_json})
    return context


def _with_notice(result: Any, notice: str) -> Any:
    parts = result if isinstance(result, list) else [result]
    if parts and all(
        isinstance(it, ToolOutputText | ToolOutputImage | ToolOutputFileContent) for it in parts
    ):
        return [*parts, ToolOutputText(text=notice)]
    return f"{result}\n\n{notice}"
