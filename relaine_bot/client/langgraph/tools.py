"""A tool that looks like the one inside it, to the model and to `ToolNode`, and runs it once."""

from collections.abc import Callable, Iterable
from functools import partial
from types import SimpleNamespace
from typing import Annotated, Any

from langchain_core.tools import BaseTool
from langchain_core.tools import tool as as_tool
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt import InjectedState
from langgraph.types import interrupt

from relaine_bot.client.clients import AsyncClient, Client, Session, finish, session_for
from relaine_bot.client.errors import NoResult, Refused, StillWaiting, require_action
from relaine_bot.client.langgraph.inputs import Inputs, is_json
from relaine_bot.client.langgraph.keys import key_for
from relaine_bot.client.langgraph.results import SAFE_SERDE, Attempt, from_receipt, refusal, with_notice
from relaine_bot.client.routes import is_paused
from relaine_bot.client.running import UNSURE_ON, Errors, Prepare, carry_out
from relaine_bot.client.tool_calls import action_name, checked_prefix, edit_notice
from relaine_bot.client.wire import Proposal
from relaine_bot.domain import Refusal, Status
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import JsonObject

# The key of an interrupt's value under which the proposal's id stands.
INTERRUPT_KEY = "relaine_proposal"

_STATE = "relaine_state"
# How long a node waits for the result of another resume's claim, before it interrupts again.
_RESULT_SECONDS = 30.0

ForWhom = str | Callable[[Any], str | None] | None


def gated(
    tools: Iterable[BaseTool | Callable[..., Any]],
    *,
    client: Client | AsyncClient | None = None,
    prefix: str = "",
    on_behalf_of: ForWhom = None,
    timeout_seconds: float | None = None,
    unsure_on: Errors = UNSURE_ON,
    serde: SerializerProtocol = SAFE_SERDE,
) -> list[BaseTool]:
    """The same tools, each call of which is put to Relaine's rules.

    `serde` keeps a result that is not JSON, for a replay. `on_behalf_of` may be a function of the graph's
    state, which a resume finds as it was. The other options are those of `guard`.
    """
    prefix, wrapped = checked_prefix(prefix), []
    for given in tools:
        tool = given if isinstance(given, BaseTool) else as_tool(given)
        looks = {name: getattr(tool, name) for name in BaseTool.model_fields}
        wrapped.append(
            GatedTool(
                **looks | {"args_schema": tool.args_schema or tool.get_input_schema()},
                inner=tool,
                inputs=Inputs(tool),
                serde=serde,
                action=action_name(prefix, tool.name),
                client=client,
                on_behalf_of=on_behalf_of,
                timeout_seconds=timeout_seconds,
                # A tool that interrupts or leaves its graph has done some of its work.
                unsure_on=(*unsure_on, GraphBubbleUp),
            )
        )
    return list(wrapped)


class GatedTool(BaseTool):
    inner: BaseTool
    inputs: Inputs
    serde: SerializerProtocol
    action: str
    client: Client | AsyncClient | None
    on_behalf_of: ForWhom
    timeout_seconds: float | None
    unsure_on: Errors

    @property
    def func(self) -> SimpleNamespace:
        """`ToolNode` reads here what to inject: all that the inner tool asks for, and the graph's state."""
        asked = self.inputs.of_its_function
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
        # Arguments that the tool would refuse are not worth a person's time.
        self.inputs.require_fit(given, call_id)
        params = self.inputs.shown(given, is_from_tool_node=not is_json(state))
        attempt = Attempt(run, self.serde)
        person = self.on_behalf_of(state) if callable(self.on_behalf_of) else self.on_behalf_of

        def prepare(stored: JsonObject) -> Callable[[], Any]:
            return partial(attempt, self.inputs.approved(given, params, stored, call_id))

        try:
            with key_for(self.name, params, call_id, state) as key:
                async with session_for(self.client, is_async=is_async) as relaine:
                    proposal = await relaine.propose(
                        self.action,
                        params,
                        key=key,
                        timeout_seconds=self.timeout_seconds,
                        runner="agent",
                        on_behalf_of=person,
                    )
                    proposal = await relaine.wait(proposal, timeout=0)
                    require_action(proposal, self.action)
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
        result = (
            attempt.result if attempt.has_begun else from_receipt(recorded, self.serde, self.name, call_id)
        )
        notice = edit_notice(params, proposal)
        return with_notice(result, notice, call_id) if notice else result

    async def _result(self, relaine: Session, proposal: Proposal, prepare: Prepare, attempt: Attempt) -> Any:
        if proposal.status is not Status.PENDING and not is_paused(proposal):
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
