import asyncio
import json

import pytest
from agents import (
    Agent,
    FunctionTool,
    HostedMCPTool,
    Runner,
    RunState,
    ToolGuardrailFunctionOutput,
    function_tool,
    set_tracing_disabled,
    tool_input_guardrail,
)
from agents.testing import ScriptedModel, assistant_message, function_call
from openai.types.responses.response_output_item import McpApprovalRequest

from relaine_bot.client import RelaineError, openai_agents
from tests.doors.frameworks import SettleContract, refund_of
from tests.support.deciding import edit_and_approve

set_tracing_disabled(True)


class TestOpenAIAgents(SettleContract):
    rows = ("The OpenAI Agents SDK",)
    module = openai_agents
    failure = ValueError("Broken.")
    lost_connection = ConnectionError

    def agent(self, functions, *steps, name="Support", **options):
        script = [
            [function_call(*call, call_id=f"{name}-{turn}-{n}") for n, call in enumerate(step)]
            for turn, step in enumerate(steps)
        ]
        tools = [function_tool(it, needs_approval=True) if callable(it) else it for it in functions]
        model = ScriptedModel([*script, [assistant_message("The end")]])
        return Agent(name=name, model=model, tools=tools, **options)

    async def start(self, agent):
        return await Runner.run(agent, "Go.")

    def told(self, run):
        assert run.final_output == "The end"
        return [str(item.output) for item in run.new_items if item.type == "tool_call_output_item"]

    async def reloaded(self, agent, run):
        return await RunState.from_string(agent, run.to_string())

    def named(self, name):
        return {"key": name}

    async def test_an_edit_reaches_a_nested_agent_behind_a_handoff_after_a_restart(self, scene):
        def team(is_new):
            def steps(*calls):
                return [[call] for call in calls if is_new]

            clerk = self.agent([self.refund], *steps(refund_of("A")), name="clerk")
            tools = [clerk.as_tool("ask_clerk", "Refunds.")]
            billing = self.agent(tools, *steps(("ask_clerk", {"input": "Go."})), name="billing")
            return self.agent([], *steps(("transfer_to_billing", {})), handoffs=[billing])

        with pytest.raises(openai_agents.RunWaiting) as waiting:
            await openai_agents.asettle(agent := team(True), await self.start(agent), key="7", timeout=0)
        edited = await edit_and_approve(scene, waiting.value.proposal, {"amount": "50"})
        state = await self.reloaded(agent := team(False), waiting.value.run)
        with pytest.raises(RelaineError, match="needs a key"):
            await openai_agents.asettle(agent, state)
        assert self.told(await openai_agents.asettle(agent, state, key="7")) == ["The end"]
        assert (self.calls, scene.bot.status(edited.id)) == ([("A", 50, "EUR")], "succeeded")

    async def test_a_guardrail_sees_an_edit_and_what_it_stops_is_withdrawn(self, scene):
        @tool_input_guardrail
        def limit(data):
            if json.loads(data.context.tool_arguments)["amount"] > 500:
                return ToolGuardrailFunctionOutput.reject_content("Over the limit.")
            return ToolGuardrailFunctionOutput.allow()

        tool = function_tool(self.refund, needs_approval=True, tool_input_guardrails=[limit])
        task = await self.settling([tool], [refund_of("A"), refund_of("B", 900)])
        fair, large = await self.cards(scene, task, 2)
        edited = await edit_and_approve(scene, fair, {"amount": "501"})
        await scene.click(large)
        assert "guardrail limit refused" in " ".join(self.told(await task))
        assert (self.calls, {scene.bot.status(it.id) for it in (edited, large)}) == ([], {"withdrawn"})

    async def test_a_tool_made_by_hand_is_gated_and_works_as_before_outside_a_settlement(self, scene):
        async def invoke(context, written):
            self.calls.append((json.loads(written), json.loads(context.tool_arguments)))
            return "Sent"

        async def is_large(context, arguments, call_id):
            return arguments["amount"] > 100

        schema = {"type": "object", "properties": {"amount": {"type": "number"}}}
        tool = FunctionTool("send", "Sends.", schema, invoke, needs_approval=is_large)
        task = await self.settling([tool], [("send", {"amount": 500})])
        await edit_and_approve(scene, *await self.cards(scene, task), {"amount": "50"})
        await task
        await self.start(self.agent([tool], [("send", {"amount": 5})]))
        assert self.calls == [({"amount": 50},) * 2, ({"amount": 5},) * 2]

    async def test_a_tool_that_is_cancelled_is_in_doubt(self, scene):
        async def read_slowly():
            asyncio.current_task().cancel()
            await asyncio.Event().wait()

        await (await self.settling([read_slowly], [("read_slowly", {})]))
        assert [proposal.status for proposal in await scene.agent.proposals()] == ["in_doubt"]

    async def test_what_relaine_cannot_see_run_is_rejected_without_a_card(self, scene):
        hosted = HostedMCPTool({"type": "mcp", "server_label": "crm", "require_approval": "always"})
        request = McpApprovalRequest(
            id="mcpr-1", type="mcp_approval_request", server_label="crm", name="wipe", arguments="{}"
        )
        clerk = self.agent([], name="clerk").as_tool("ask_clerk", "Refunds.", needs_approval=True)
        call = function_call("ask_clerk", {"input": "Go."}, call_id="call-1")
        model = ScriptedModel([[request, call], [assistant_message("The end")]])
        agent = Agent(name="Support", model=model, tools=[hosted, clerk])
        run = await openai_agents.asettle(agent, await self.start(agent))
        assert "only an agent's own function tools" in self.told(run)[0]
        [answer] = (item for item in model.last_call.input if item.get("type") == "mcp_approval_response")
        assert (answer["approve"], scene.count("proposals")) == (False, 0)
