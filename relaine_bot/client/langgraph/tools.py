"""A tool that looks like the one inside it, to the model and to `ToolNode`, and runs it once."""

import inspect
import json
from collections.abc import Callable, Iterable
from functools import partial
from types import SimpleNamespace
from typing import Annotated, Any, get_type_hints

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.tools import tool as as_tool
from langchain_core.tools.base import FILTERED_ARGS
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt import InjectedState
from langgraph.types import Command, interrupt
from pydantic import ValidationError

from relaine_bot.client.clients import AsyncClient, Client, Session, finish
from relaine_bot.client.errors import NoResult, Refused, StillWaiting
from relaine_bot.client.guarding import session_for
from relaine_bot.client.langgraph.keys import key_for
from relaine_bot.client.running import UNSURE_ON, Errors, Prepare, carry_out
from relaine_bot.client.tool_calls import action_name, checked_prefix, edit_notice, explained
from relaine_bot.client.wire import Proposal
from relaine_bot.domain import Refusal, Status
from relaine_bot.errors import InvalidInput, RelaineError
from relaine_bot.evidence import JsonObject

# The key of an interrupt's value under which the proposal's id stands.
INTERRUPT_KEY = "relaine_proposal"

_STATE = "relaine_state"
# How long a node waits for the result of another resume's claim, before it interrupts again.
_RESULT_SECONDS = 30.0


class Attempt:
    """Runs the tool, keeps what it returned, and hands the client what to record."""

    class Failed(Exception):
        """The tool returned an error message, which must not be recorded as a success."""

    def __init__(self, run: Callable[[JsonObject], Any]) -> None:
        self.has_begun = False
        self.result: Any = None
        self._run = run

    async def __call__(self, stored: JsonObject) -> JsonObject:
        self.has_begun = True
        result = self._run(stored)
        self.result = result = await result if inspect.isawaitable(result) else result
        if isinstance(result, ToolMessage):
            if result.status == "error":
                raise self.Failed
            artifact = {} if result.artifact is None else {"artifact": result.artifact}
            return {"content": result.content, **artifact}
        return {"command" if isinstance(result, Command) else "value": result}


def from_receipt(recorded: JsonObject, tool: str, call_id: str | None) -> Any:
    if "content" in recorded:
        return ToolMessage(**recorded, name=tool, tool_call_id=call_id)
    return Command(**recorded["command"]) if "command" in recorded else recorded["value"]


def refusal(error: RelaineError, tool: str, call_id: str) -> ToolMessage:
    # A call that ran, but whose result was not kept, must not look like one to try again.
    ran = isinstance(error, NoResult) and error.proposal.status is Status.SUCCEEDED
    status = "success" if ran else "error"
    return ToolMessage(explained(error), name=tool, tool_call_id=call_id, status=status)


def with_notice(result: Any, notice: str | None) -> Any:
    if not (notice and isinstance(result, ToolMessage)):
        return result
    told = result.content
    content = f"{told}\n\n{notice}" if isinstance(told, str) else [*told, {"type": "text", "text": notice}]
    return result.model_copy(update={"content": content})


def gated(
    tools: Iterable[BaseTool | Callable[..., Any]],
    *,
    client: Client | AsyncClient | None = None,
    prefix: str = "",
    timeout_seconds: float | None = None,
    unsure_on: Errors = UNSURE_ON,
) -> list[BaseTool]:
    """The same tools, each call of which is put to Relaine's rules. The options are those of `guard`."""
    prefix, wrapped = checked_prefix(prefix), []
    for given in tools:
        tool = given if isinstance(given, BaseTool) else as_tool(given)
        looks = {name: getattr(tool, name) for name in BaseTool.model_fields}
        wrapped.append(
            GatedTool(
                **looks | {"args_schema": tool.args_schema or tool.get_input_schema()},
                inner=tool,
                action=action_name(prefix, tool.name),
                client=client,
                timeout_seconds=timeout_seconds,
                # A tool that interrupts or leaves its graph has done some of its work.
                unsure_on=(*unsure_on, GraphBubbleUp),
            )
        )
    return list(wrapped)


class GatedTool(BaseTool):
    inner: BaseTool
    action: str
    client: Client | AsyncClient | None
    timeout_seconds: float | None
    unsure_on: Errors

    @property
    def func(self) -> SimpleNamespace:
        """`ToolNode` reads here what to inject: all that the inner tool asks for, and the graph's state."""
        inner = getattr(self.inner, "func", None) or getattr(self.inner, "coroutine", None)
        asked = get_type_hints(inner, include_extras=True) if inner else {}
        return SimpleNamespace(__annotations__=asked | {_STATE: Annotated[Any, InjectedState]})

    def run(self, tool_input: str | dict[str, Any], *args: Any, **options: Any) -> Any:
        return finish(self._gate(tool_input, lambda given: self.inner.run(given, *args, **options), options))

    async def arun(self, tool_input: str | dict[str, Any], *args: Any, **options: Any) -> Any:
        return await self._gate(
            tool_input, lambda given: self.inner.arun(given, *args, **options), options, is_async=True
        )

    def _run(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError("A gated tool is run with invoke or ainvoke.")

    async def _gate(
        self,
        tool_input: str | dict[str, Any],
        run: Callable[[JsonObject], Any],
        options: JsonObject,
        *,
        is_async: bool = False,
    ) -> Any:
        call_id = options.get("tool_call_id")
        given = {next(iter(self.args)): tool_input} if isinstance(tool_input, str) else dict(tool_input)
        state = given.pop(_STATE, None)
        params, injected = self._split(given, call_id, is_from_tool_node=not _is_json(state))
        attempt = Attempt(lambda stored: run(stored | injected))

        def prepare(stored: JsonObject) -> Callable[[], Any]:
            self._check_edit(params, stored, injected, call_id)
            return partial(attempt, stored)

        try:
            with key_for(self.name, params, call_id, state) as key:
                async with session_for(self.client, is_async=is_async) as relaine:
                    proposal = await relaine.propose(
                        self.action, params, key=key, timeout_seconds=self.timeout_seconds, runner="agent"
                    )
                    proposal = await relaine.wait(proposal, timeout=0)
                    recorded = await self._result(relaine, proposal, prepare, attempt)
        except (NoResult, Refused, InvalidInput) as error:
            if isinstance(error, Refused) and error.code == Refusal.KEY_REUSED:
                error = InvalidInput(
                    "This call was changed after it had been proposed, so nothing ran now. "
                    f"It was proposed as {error.proposal_id}, whose status is {error.proposal_status}."
                )
            # A revoked token is for the operator to hear of, not the model.
            if call_id is None or attempt.has_begun or (isinstance(error, Refused) and error.status == 401):
                raise error from None
            return refusal(error, self.name, call_id)
        result = attempt.result if attempt.has_begun else from_receipt(recorded, self.name, call_id)
        return with_notice(result, edit_notice(params, proposal))

    async def _result(self, relaine: Session, proposal: Proposal, prepare: Prepare, attempt: Attempt) -> Any:
        if proposal.status is not Status.PENDING:
            try:
                ran = await carry_out(relaine, proposal, prepare, _RESULT_SECONDS, self.unsure_on)
                return ran.value
            except Attempt.Failed:
                return None
            except StillWaiting:
                if attempt.has_begun:
                    raise
        while True:
            # It returns once for each value that the node has been resumed with. None of them counts.
            interrupt({INTERRUPT_KEY: proposal.id, "action": proposal.action, "params": proposal.params})

    def _check_edit(
        self, asked: JsonObject, stored: JsonObject, injected: JsonObject, call_id: str | None
    ) -> None:
        for name in asked:
            # Left out, it would get a default that no card showed.
            if name not in stored and self.args.get(name, {}).get("default", ...) is not None:
                raise InvalidInput(f"An edit removed {name}, which {self.name} needs.")
        try:
            self.inner._parse_input(stored | injected, call_id)
        except ValidationError as error:
            raise InvalidInput(f"An edit does not fit {self.name}: {error.errors()[0]['msg']}.") from None

    def _split(
        self, given: JsonObject, call_id: str | None, *, is_from_tool_node: bool
    ) -> tuple[JsonObject, JsonObject]:
        """The model's arguments, with defaults, and those that the graph injects, which are not shown."""
        # Arguments that the tool would refuse are not worth a person's time.
        self.inner._parse_input(dict(given), call_id)
        shown = {*self.inner._filter_injected_args(given), *self.args}
        # `ToolNode` drops what a model writes for an injected argument. Elsewhere, any JSON may be its own.
        doubted = given.keys() & set(FILTERED_ARGS) if is_from_tool_node else given.keys()
        shown |= {name for name in doubted - shown if _is_json(given[name])}
        defaults = {name: own["default"] for name, own in self.args.items() if own.get("default") is not None}
        injected = {name: value for name, value in given.items() if name not in shown}
        return defaults | {name: value for name, value in given.items() if name in shown}, injected


def _is_json(value: object) -> bool:
    """A model writes nothing else, so it cannot forge a state that holds message objects."""
    try:
        json.dumps(value)
    except (TypeError, ValueError):
        return False
    return True
