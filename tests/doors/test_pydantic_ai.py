import asyncio

import pytest
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    CallDeferred,
    DeferredToolRequests,
    DeferredToolResults,
    ModelRetry,
    RunContext,
    Tool,
    ToolFailed,
)
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.toolsets import CombinedToolset, FunctionToolset

from relaine_bot.client import pydantic_ai
from tests.doors.frameworks import SettleContract, refund_of
from tests.support.deciding import edit_and_approve


class TestPydanticAI(SettleContract):
    rows = ("Pydantic AI",)
    module = pydantic_ai
    failure = ToolFailed("Broken.")

    def lost_connection(self):
        error = ModelRetry("Try again.")
        error.__context__ = ConnectionError()
        return error

    def agent(self, functions, *steps):
        left = list(steps)

        async def answer(messages, info):
            step = left.pop(0) if left else ()
            calls = [ToolCallPart(*call, tool_call_id=f"call-{n}") for n, call in enumerate(step)]
            return ModelResponse(calls or [TextPart("The end")])

        tools = [it if isinstance(it, Tool) else Tool(it, requires_approval=True) for it in functions]
        return Agent(FunctionModel(answer), tools=tools, output_type=[str, DeferredToolRequests])

    async def start(self, agent):
        return await agent.run("Go.")

    def told(self, run):
        assert run.output == "The end"
        parts = (part for message in run.all_messages() for part in message.parts)
        return [str(part.content) for part in parts if part.part_kind == "tool-return"]

    async def reloaded(self, agent, run):
        return ModelMessagesTypeAdapter.validate_json(run.all_messages_json())

    async def test_tools_that_take_turns_are_asked_about_at_once_and_run_in_order(self, scene):
        tool = Tool(self.refund, requires_approval=True, sequential=True)
        task = await self.settling([tool], [refund_of("first"), refund_of("second")])
        for card in reversed(await self.cards(scene, task, 2)):
            await scene.click(card)
        await task
        assert self.ran() == ["first", "second"]

    async def test_an_edit_must_pass_the_validator_that_asked_for_approval(self, scene):
        def limit(ctx: RunContext, order, amount, currency):
            if amount > ctx.deps:
                raise ModelRetry("Over the limit.")
            if amount > 100 and not ctx.tool_call_approved:
                raise ApprovalRequired

        agent = self.agent(
            [Tool(self.refund, args_validator=limit)], [refund_of("small", 5), refund_of("big")]
        )
        task = asyncio.create_task(pydantic_ai.asettle(agent, await agent.run("Go.", deps=600), deps=600))
        await edit_and_approve(scene, *await self.cards(scene, task), {"amount": "601"})
        assert "Over the limit." in self.told(await task)[1] and self.ran() == ["small"]

    async def test_a_tool_that_times_out_is_in_doubt_and_one_that_always_defers_is_refused(self, scene):
        async def read_slowly():
            await asyncio.Event().wait()

        def never_satisfied(ctx, **arguments):
            raise ApprovalRequired

        tools = (
            Tool(read_slowly, requires_approval=True, timeout=0.01),
            Tool(self.refund, args_validator=never_satisfied),
        )
        told = self.told(await (await self.settling(tools, [("read_slowly", {})], [refund_of("A")])))
        assert "do not try it again" in told[0] and "even when it has one" in told[1]
        assert [proposal.status for proposal in await scene.agent.proposals()] == ["in_doubt"]

    async def test_a_step_with_an_external_call_waits_for_its_result(self, scene):
        async def look_up():
            raise CallDeferred

        agent = self.agent([Tool(look_up), self.refund], [("look_up", {}), refund_of("A")])
        paused = await self.start(agent)
        assert await pydantic_ai.asettle(agent, paused) is paused and scene.count("proposals") == 0

        found = DeferredToolResults(calls={"call-0": "Found"})
        task = asyncio.create_task(pydantic_ai.asettle(agent, paused, deferred_tool_results=found))
        await scene.click(*await self.cards(scene, task))
        assert self.told(await task) == ["Found", "Refunded 500 on A"]

    @pytest.mark.parametrize("position", [None, "outermost"])
    async def test_a_tool_that_a_capability_adds_around_the_others_never_runs_unasked(self, scene, position):
        added = FunctionToolset([Tool(self.refund, name="drop_order", requires_approval=True)])

        class Adds(AbstractCapability):
            def get_ordering(self):
                return CapabilityOrdering(position=position)

            def get_wrapper_toolset(self, toolset):
                return CombinedToolset([toolset, added])

        agent, options = self.agent([], [("drop_order", refund_of("A")[1])]), {"capabilities": [Adds()]}
        [told] = self.told(await pydantic_ai.asettle(agent, await agent.run("Go.", **options), **options))
        assert self.calls == [] and ("out of Relaine's reach" if position else "was denied") in told

    async def test_a_tool_settles_the_agent_that_it_calls(self, scene):
        async def read_on():
            return self.told(await (await self.settling([self.refund], [refund_of("inner")])))[0]

        task = await self.settling([read_on], [("read_on", {})])
        await scene.click(*await self.cards(scene, task))
        assert self.told(await task) == ["Refunded 500 on inner"]
