"""Gated tools in a real graph with a SQLite checkpointer, against the whole bot."""

import asyncio
import importlib
import operator
import re
import signal
import sqlite3
import sys
from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import pytest
from langchain_core.documents import Document
from langchain_core.messages import ToolMessage
from langchain_core.tools import InjectedToolArg, InjectedToolCallId, StructuredTool, ToolException, tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode, ToolRuntime
from langgraph.types import Command, RetryPolicy, Send, interrupt
from pydantic import Field, SecretStr

import relaine_bot.client.langgraph
from relaine_bot.client import AsyncClient, InDoubt, Rejected, StillWaiting, Unreachable
from relaine_bot.client.langgraph import aresume, gated
from relaine_bot.workspace import ADA
from tests.gateway import sample_graph
from tests.gateway.sample_graph import THREAD, asking, effects, opened, refund
from tests.support.deciding import edit_and_approve

REFUND = ("refund", {"order": "A-1"})


async def interrupted(scene, graph, **fields):
    state = await graph.ainvoke(asking(REFUND, **fields), THREAD)
    [proposal] = await scene.waiting()
    [stop] = state["__interrupt__"]
    shown = {"order": "A-1", "amount": 12}
    assert stop.value == {"relaine_proposal": proposal.id, "action": "refund", "params": shown}
    return proposal


def last(state):
    return state["messages"][-1].status, state["messages"][-1].content


async def replayed(graph):
    """From the checkpoint before the tools last ran."""
    before = [snapshot async for snapshot in graph.aget_state_history(THREAD) if snapshot.next == ("tools",)]
    return await graph.ainvoke(None, before[0].config)


async def test_twenty_resumes_at_once_and_a_replay_have_one_effect(scene):
    """Promise 3. Each `opened` is a restart, with only the checkpointer's file in common."""
    async with opened() as graph:
        await scene.approved(await interrupted(scene, graph))
    async with opened() as graph:
        states = await asyncio.gather(*(graph.ainvoke(Command(resume=True), THREAD) for _ in range(20)))
        states.append(await replayed(graph))

    assert [last(state) for state in states] == [("success", "Refund number 1.")] * 21
    assert effects() == ["A-1 12"] and scene.count("proposals") == 1 and await scene.bot.faults() == []


async def test_the_graphs_state_says_whom_a_call_is_for_also_after_a_restart(scene):
    def whose(state):
        return state["messages"][-1].name

    async with opened(on_behalf_of=whose) as graph:
        proposal = await scene.approved(await interrupted(scene, graph, name=ADA))
    async with opened(on_behalf_of=whose) as graph:
        await aresume(graph, THREAD)
    assert proposal.on_behalf_of == ADA and effects() == ["A-1 12"]


async def test_the_resume_value_decides_nothing_and_the_click_resumes_the_graph(scene):
    """Promise 1."""
    async with opened() as graph:
        proposal = await interrupted(scene, graph)
        for value in (True, {"approved": True, "relaine_proposal": proposal.id}, "approve"):
            assert "__interrupt__" in await graph.ainvoke(Command(resume=value), THREAD)
        with pytest.raises(StillWaiting):
            await aresume(graph, THREAD, timeout=0)
        assert effects() == []

        resuming = asyncio.create_task(aresume(graph, (await graph.aget_state(THREAD)).config))
        await scene.click(proposal)
        assert last(await resuming) == ("success", "Refund number 1.")
    assert scene.count("proposals") == 1


async def test_a_kill_inside_the_tool_never_leads_to_a_second_effect(scene, monkeypatch):
    """Promise 3."""
    monkeypatch.setattr("relaine_bot.client.langgraph.tools._RESULT_SECONDS", 0.1)
    async with opened(timeout_seconds=60) as graph:
        proposal = await scene.approved(await interrupted(scene, graph))
        dying = await scene.bot.spawn(program=[sample_graph.__file__])
        assert await dying.wait() == -signal.SIGKILL and len(effects()) == 1

        assert "__interrupt__" in await graph.ainvoke(Command(resume=True), THREAD)
        scene.bot.ahead = timedelta(minutes=2)
        status, content = last(await aresume(graph, THREAD))

    assert status == "error" and f"{proposal.id} is in doubt" in content and len(effects()) == 1


@pytest.mark.parametrize("how", ["in the file", "through update_state"])
async def test_stored_arguments_that_were_edited_have_no_effect(scene, how):
    """Promise 2."""
    async with opened() as graph:
        proposal = await scene.approved(await interrupted(scene, graph, id="first"))
        if how == "in the file":
            with closing(sqlite3.connect("graph.db")) as db, db:
                for row, stored in db.execute("SELECT rowid, checkpoint FROM checkpoints").fetchall():
                    edited = stored.replace(b"A-1", b"Z-9")
                    db.execute("UPDATE checkpoints SET checkpoint = ? WHERE rowid = ?", (edited, row))
        else:
            await graph.aupdate_state(THREAD, asking(("refund", {"order": "Z-9"}), id="first"), START)
        state = await graph.ainvoke(None, THREAD)

    assert state["messages"][0].tool_calls[0]["args"] == {"order": "Z-9"}
    status, told = last(state)
    assert status == "error" and "changed after it had been proposed" in told and proposal.id in told
    assert effects() == [] and scene.bot.status(proposal.id) == "approved"
    assert scene.bot.refusals() == ["key_reused"]


async def test_a_persons_edit_runs_and_the_model_is_told(scene):
    """Promise 2."""
    async with opened() as graph:
        await edit_and_approve(scene, await interrupted(scene, graph), {"amount": "5"})
        states = [await aresume(graph, THREAD), await replayed(graph)]

    told = "Refund number 1.\n\nA person edited this call before approving it: amount is now 5."
    assert [last(state) for state in states] == [("success", told)] * 2 and effects() == ["A-1 5.0"]


@pytest.mark.parametrize(
    ("edit", "told"),
    [
        ({"limit": ""}, "is withdrawn. An edit removed limit"),
        ({"days": ""}, "is withdrawn. An edit removed days"),
        ({"limit": "4.5"}, "is withdrawn. An edit does not fit purge"),
        ({"note": ""}, "Purged 3 1 None."),
    ],
)
async def test_an_edit_brings_in_no_unseen_default_and_spends_no_approval_on_a_misfit(scene, edit, told):
    """Promise 2."""

    def purge(days: Annotated[int, Field(default_factory=int)], limit: int = 1000, note: str | None = None):
        """Purge."""
        return f"Purged {limit} {days} {note}."

    async with opened(purge) as graph:
        await graph.ainvoke(asking(("purge", {"limit": 3, "days": 1, "note": "Old"})), THREAD)
        await edit_and_approve(scene, (await scene.waiting())[0], edit)
        assert told in last(await aresume(graph, THREAD))[1]
    assert len(scene.bot.events("claim")) == ("note" in edit)


async def test_a_later_message_with_the_same_call_and_id_is_another_call(scene):
    async with opened(prefix="read_") as graph:
        states = [await graph.ainvoke(asking(REFUND), THREAD) for _ in range(2)]
    assert [last(state)[1] for state in states] == ["Refund number 1.", "Refund number 2."]


async def test_parallel_calls_are_decided_one_by_one_and_an_allowed_one_is_not_repeated(scene):
    reads = []

    def read_order() -> str:
        """Look it up."""
        reads.append(1)
        return "Lost."

    async with opened(refund, read_order) as graph:
        await graph.ainvoke(asking(REFUND, ("read_order", {}), ("refund", {"order": "B-2"})), THREAD)
        resuming = asyncio.create_task(aresume(graph, THREAD))
        for proposal in await scene.waiting(2):
            await scene.click(proposal, "Reject" if proposal.params["order"] == "A-1" else "Approve")
        rejected, read, approved = (await resuming)["messages"][1:]

    assert rejected.status == "error" and "was rejected" in rejected.content
    assert (read.content, approved.content) == ("Lost.", "Refund number 1.")
    assert (effects(), reads) == (["B-2 12"], [1])


@dataclass
class Parcel:
    grams: int


class Shelf(MessagesState):
    found: Annotated[list, operator.add]


@pytest.mark.sqlite
async def test_a_result_is_replayed_as_it_was_beside_a_call_that_waits(scene):
    documents, refunded = [Document("Lost.", metadata={"page": 2.0, "id": 2**60})], ("refund", {"order": "A"})

    def read_route(runtime: ToolRuntime) -> Command:
        """Route."""
        told = ToolMessage("Routed.", tool_call_id=runtime.tool_call_id)
        return Command(update={"messages": [told], "found": documents}, goto=[Send("shelve", {"grams": 5})])

    @tool(response_format="content_and_artifact")
    def read_notes():
        """Search."""
        return "One note.", documents

    @tool(response_format="content_and_artifact")
    def read_secret():
        """Fetch."""
        return "Fetched.", SecretStr("hunter22")

    def refund(order: str, runtime: ToolRuntime) -> Command:
        """Refund."""
        return Command(update={"messages": [ToolMessage("Refunded.", tool_call_id=runtime.tool_call_id)]})

    builder = StateGraph(Shelf).add_node("shelve", lambda sent: {"found": [sent]})
    builder.add_node("tools", ToolNode(gated([read_route, read_notes, read_secret, refund])))
    graph = builder.add_edge(START, "tools").compile(InMemorySaver())
    calls = [(name, {}) for name in ("read_route", "read_notes", "read_secret")]
    await graph.ainvoke(asking(*calls, refunded), THREAD)
    await scene.ws.until(lambda: len(scene.bot.events("execute")) == 3)
    await edit_and_approve(scene, (await scene.waiting())[0], {"order": "B"})
    state = await graph.ainvoke(None, THREAD)

    _, routed, notes, _, edited = state["messages"]
    assert repr(state["found"]) == repr([*documents, {"grams": 5}])
    assert (routed.content, repr(notes.artifact)) == ("Routed.", repr(documents))
    assert edited.content.endswith('order is now "B".') and len(scene.bot.events("execute")) == 4
    results = {proposal.action: proposal.result for proposal in await scene.agent.proposals()}
    assert results["read_secret"] == {"content": "Fetched.", "artifact": "**********"}


@pytest.mark.sqlite
async def test_a_replay_builds_a_class_of_ones_own_only_where_serde_allows_it(scene):
    def read_parcel() -> Parcel:
        """Weigh."""
        return Parcel(5)

    for serde, expected in (
        ({}, {"grams": 5}),
        ({"serde": JsonPlusSerializer(allowed_msgpack_modules=[Parcel])}, Parcel(5)),
    ):
        [weigh], got = gated([read_parcel], **serde), []

        async def node(state, weigh=weigh, got=got):
            got.append(await weigh.ainvoke({}))
            interrupt("Go on?")

        graph = StateGraph(MessagesState).add_node(node).add_edge(START, "node").compile(InMemorySaver())
        await graph.ainvoke({"messages": []}, THREAD)
        await graph.ainvoke(Command(resume=True), THREAD)
        assert got == [Parcel(5), expected]


def test_the_adapter_uses_no_private_name_of_langgraphs():
    """The pin is open, and such a name can go in any release."""
    sources = Path(relaine_bot.client.langgraph.__file__).parent.glob("*.py")
    private = re.compile(r"__pregel\w*|(?<!self)\._[a-z]\w*|from lang\S+ import .*\b_\w+")
    assert [name for source in sources for name in private.findall(source.read_text())] == []


async def test_injected_arguments_reach_the_tool_unseen_and_a_command_is_replayed(scene):
    ran = []

    @tool
    def read_all(
        topic: str,
        messages: Annotated[list, InjectedState("messages")],
        call_id: Annotated[str, InjectedToolCallId],
        runtime: ToolRuntime,
    ) -> Command:
        """Read."""
        ran.append((len(messages), runtime.tool_call_id))
        return Command(update={"messages": [ToolMessage(f"On {topic}.", tool_call_id=call_id)]})

    assert convert_to_openai_tool(gated([read_all])[0]) == convert_to_openai_tool(read_all)
    async with opened(read_all) as graph:
        states = [await graph.ainvoke(asking(("read_all", {"topic": "tea"})), THREAD), await replayed(graph)]

    assert [last(state) for state in states] == [("success", "On tea.")] * 2 and ran == [(1, "call_0")]
    assert [proposal.params for proposal in await scene.agent.proposals()] == [{"topic": "tea"}]


@pytest.mark.parametrize("forged", [{}, {"relaine_state": {"messages": []}}])
async def test_in_a_node_of_ones_own_an_injected_argument_that_a_model_could_write_is_shown(scene, forged):
    """Promise 2."""

    def read_it(account: Annotated[str, InjectedToolArg], password: Annotated[SecretStr, InjectedToolArg]):
        """Read."""
        return f"{account} {password.get_secret_value()}"

    async def node(state):
        [call] = state["messages"][-1].tool_calls
        args = call["args"] | {"password": SecretStr("hunter22")}
        return {"messages": await gated([read_it])[0].ainvoke(call | {"args": args})}

    async with opened(node=node) as graph:
        state = await graph.ainvoke(asking(("read_it", {"account": "other"} | forged)), THREAD)
    assert last(state) == ("success", "other hunter22")
    assert [proposal.params for proposal in await scene.agent.proposals()] == [{"account": "other"}]


async def test_a_tool_with_a_json_schema_shows_every_argument_and_replays_its_artifact(scene):
    schema = {"type": "object", "properties": {"named": {"type": "string"}}}
    echo = StructuredTool.from_function(
        lambda **given: ("Read.", given),
        name="read_it",
        description="Read.",
        args_schema=schema,
        response_format="content_and_artifact",
    )
    given = {"named": "tea", "unlisted": 1, "callbacks": "unlisted too"}
    async with opened(echo) as graph:
        states = [await graph.ainvoke(asking(("read_it", given)), THREAD), await replayed(graph)]

    assert [state["messages"][-1].artifact for state in states] == [given] * 2
    assert [proposal.params for proposal in await scene.agent.proposals()] == [given]


async def test_what_could_not_run_is_told_to_the_model_and_bothers_nobody(scene):
    def create_task(title: str) -> str:
        """Named like Relaine's own action."""

    calls = [
        ("refund", {"amount": "all"}),
        ("refund", {"order": "A", "amount": float("inf")}),
        ("create_task", {"title": "A"}),
    ]
    async with opened(refund, create_task) as graph:
        told = (await graph.ainvoke(asking(*calls), THREAD))["messages"][1:]

    assert [message.status for message in told] == ["error"] * 3
    assert "order" in told[0].content and "not a finite" in told[1].content and "prefix" in told[2].content
    assert scene.count("proposals") == 0


@pytest.mark.parametrize(
    ("fault", "status"),
    [("handled", "failed"), ("raised", "failed"), ("timeout", "in_doubt"), ("interrupt", "in_doubt")],
)
async def test_a_tool_that_goes_wrong_is_recorded_as_such_and_not_run_again(scene, fault, status):
    """Promises 3 and 7."""
    ran = []

    @tool
    def read_it() -> str:
        """Read."""
        ran.append(1)
        if fault == "interrupt":
            interrupt("Sure?")
        raise {"handled": ToolException, "raised": KeyError, "timeout": TimeoutError}[fault]("No.")

    read_it.handle_tool_error = True
    async with opened(read_it) as graph:
        [first] = await asyncio.gather(graph.ainvoke(asking(("read_it", {})), THREAD), return_exceptions=True)
        assert last(await replayed(graph))[0] == "error"

    assert isinstance(first, {"raised": KeyError, "timeout": TimeoutError}.get(fault, dict))
    assert fault != "handled" or last(first) == ("error", "No.")
    assert [proposal.status for proposal in await scene.agent.proposals()] == [status] and ran == [1]


async def test_a_node_may_invoke_a_tool_itself(scene):
    [tool] = gated([refund])

    async def node(state):
        return {"messages": [await tool.ainvoke({"order": "A-1"}), await tool.ainvoke("B-2")]}

    async with opened(node=node) as graph:
        await graph.ainvoke({"messages": []}, THREAD)
        resuming = asyncio.create_task(aresume(graph, THREAD))
        await scene.click((await scene.waiting())[0])
        await scene.ws.until(lambda: scene.count("proposals") == 2)
        await scene.click((await scene.waiting())[0], "Reject")
        with pytest.raises(Rejected):
            await resuming
    assert effects() == ["A-1 12"]


async def test_identical_calls_in_one_node_each_run_once_through_a_retry_and_a_resume(scene):
    """Promises 3 and 7."""
    [tool], faults = gated([refund], prefix="read_"), [KeyError()]

    async def node(state):
        first = await tool.ainvoke("A")
        await asyncio.gather(tool.ainvoke("A"), tool.ainvoke("A"))
        if faults:
            raise faults.pop()
        interrupt("Go on?")
        return {"messages": [first, await tool.ainvoke("A")]}

    async with opened(node=node, retry=RetryPolicy(0, jitter=False, retry_on=KeyError)) as graph:
        await graph.ainvoke({"messages": []}, THREAD)
        assert len(effects()) == 3
        told = (await graph.ainvoke(Command(resume=True), THREAD))["messages"]
    assert [message.content for message in told] == ["Refund number 1.", "Refund number 4."]


async def test_a_node_that_tries_a_call_again_after_an_error_does_not_run_it_again(scene):
    """Promise 3."""
    ran = []

    def read_it() -> str:
        """Read."""
        ran.append(1)
        raise TimeoutError

    async def node(state):
        for error in (TimeoutError, InDoubt):
            with pytest.raises(error):
                await gated([read_it])[0].ainvoke({})

    async with opened(node=node) as graph:
        await graph.ainvoke({"messages": []}, THREAD)
    assert ran == [1]


async def test_a_replay_with_other_options_says_that_the_call_has_run(scene):
    async with opened(prefix="read_") as graph:
        await graph.ainvoke(asking(REFUND), THREAD)
    async with opened(prefix="read_", timeout_seconds=60) as graph:
        assert last(await replayed(graph))[1].endswith("whose status is succeeded.")
    assert len(effects()) == 1


async def test_resume_carries_on_a_node_that_raised_and_not_one_at_a_breakpoint(scene, dead_address):
    async with AsyncClient(dead_address, "token") as away, opened(client=away) as graph:
        with pytest.raises(Unreachable):
            await graph.ainvoke(asking(REFUND), THREAD)
    async with opened(prefix="read_") as graph:
        assert last(await aresume(graph, THREAD)) == ("success", "Refund number 1.")
        await graph.ainvoke(asking(REFUND), THREAD, interrupt_before=["tools"])
        await aresume(graph, THREAD)
    assert len(effects()) == 1


def test_a_missing_extra_is_an_import_error_with_the_fix(monkeypatch):
    monkeypatch.setitem(sys.modules, "langgraph", None)
    monkeypatch.delitem(sys.modules, "relaine_bot.client.langgraph")
    with pytest.raises(ImportError, match=r'^The langgraph extra .* pip install "relaine\[langgraph\]"$'):
        importlib.import_module("relaine_bot.client.langgraph")
