"""The gateway before a server that lists schemas, is lenient, answers late or answers with a task."""

import asyncio
from contextlib import asynccontextmanager

import anyio
import pytest
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from relaine_bot.client.gateway import Options
from relaine_bot.client.gateway.peers import Peer, Server
from relaine_bot.client.gateway.relay import Relay
from tests.gateway.sample_server import Sample
from tests.support.deciding import edit_and_approve
from tests.support.gateway import text_of, through

pytestmark = pytest.mark.sqlite

DONE = {"content": [{"type": "text", "text": "Done."}]}
CLOSED = {"type": "object", "properties": {"sent": {"type": "integer"}}, "additionalProperties": False}
PAGES = {
    None: {"tools": [{"name": "read_it", "inputSchema": {}}], "nextCursor": "2"},
    "2": {"tools": [{"name": "send", "inputSchema": {"$ref": "#/nowhere"}, "outputSchema": CLOSED}]},
}


class End:
    """The client or the server, played by the test."""

    def __init__(self):
        self._out, incoming = anyio.create_memory_object_stream(9)
        outgoing, self._in = anyio.create_memory_object_stream(9)
        self.streams = incoming, outgoing

    async def send(self, **fields):
        message = jsonrpc_message_adapter.validate_python({"jsonrpc": "2.0", **fields})
        await self._out.send(SessionMessage(message))

    async def receive(self):
        """As the server, it answers for its list of tools on the way."""
        async with asyncio.timeout(10):
            while getattr(message := (await self._in.receive()).message, "method", "") == "tools/list":
                await self.send(id=message.id, result=PAGES[message.params.get("cursor")])
        return message

    def close(self):
        self._out.close()


@asynccontextmanager
async def between(scene):
    client, server = End(), End()
    relay = Relay(scene.agent, Peer(*client.streams), Server(*server.streams), Options())
    running = asyncio.create_task(relay.run())
    try:
        yield client, server
    finally:
        client.close()
        await running


async def latest(scene):
    return (await scene.agent.proposals(limit=1))[0]


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_nobody_is_asked_about_a_call_that_the_server_would_refuse(scene, mode):
    sample = Sample()
    async with through(scene.agent, sample, mode=mode, wait_seconds=0.1) as client:
        unknown, misfit = await client.call_tool("sned"), await client.call_tool("send", {"to": ["ada"]})
        assert scene.count("proposals") == 0 and unknown.is_error and misfit.is_error
        assert "no tool named sned" in text_of(unknown) and "do not fit send: at to," in text_of(misfit)

        # This server takes a number as text, whatever its schema says.
        assert text_of(await client.call_tool("read_text", {"length": "2"})) == "éé"

        sample.server.add_tool(lambda size: None, name="sned")
        assert "still waiting" in text_of(await client.call_tool("sned", {"size": "big"}))


async def test_an_edit_that_the_tools_schema_refuses_spends_no_approval(scene):
    async with through(scene.agent, sample := Sample(), wait_seconds=0.1) as client:
        await client.call_tool("send", {"to": "ada"})
        await edit_and_approve(scene, await latest(scene), {"to": ""})
        told = text_of(await client.call_tool("send", {"to": "ada"}))
    assert "is withdrawn. A person edited it. The arguments do not fit send" in told
    assert (sample.ran, scene.bot.events("claim")) == ([], [])


async def test_a_cancellation_reaches_the_server_and_a_late_result_settles_the_doubt(scene):
    """Promises 3 and 7."""
    async with between(scene) as (client, server):
        await client.send(id=1, method="tools/call", params={"name": "read_it"})
        call = await server.receive()
        await client.send(method="notifications/cancelled", params={"requestId": 1})
        assert (await server.receive()).params == {"requestId": call.id}
        proposal = await latest(scene)
        await scene.ws.until(lambda: scene.bot.status(proposal.id) == "in_doubt")

        await server.send(id=call.id, result=DONE)
        await scene.ws.until(lambda: scene.bot.status(proposal.id) == "succeeded")
        await client.send(id=2, method="tools/call", params={"name": "read_it"})
        result, notice = (await client.receive()).result["content"]
    assert (
        result["text"] == "Done." and f"{proposal.id}, an identical call that ran earlier" in notice["text"]
    )
    assert scene.count("proposals") == 1


async def test_a_task_is_recorded_by_how_it_ends_and_not_by_its_handle(scene):
    """Promise 7."""
    task = {"taskId": "t", "status": "working"}
    handle, older_handle = task | {"resultType": "task"}, {"task": task}
    related = {"_meta": {"io.modelcontextprotocol/related-task": {"taskId": "t"}}}
    cases = [
        (handle, task | {"status": "completed", "result": DONE}, "succeeded"),
        (handle, task | {"status": "completed", "result": DONE | {"isError": True}}, "failed"),
        (handle, task | {"status": "failed", "error": {"code": -32603, "message": "No."}}, "failed"),
        (handle, task | {"status": "cancelled"}, "in_doubt"),
        (older_handle, DONE | related, "succeeded"),
        (older_handle, task | {"status": "failed"}, "failed"),
        (handle, task, "executing"),
    ]
    async with between(scene) as (client, server):
        for number, (first, last, status) in enumerate(cases):
            await client.send(
                id=1, method="tools/call", params={"name": "read_it", "arguments": {"n": number}}
            )
            await server.send(id=(await server.receive()).id, result=first)
            assert (await client.receive()).result == first and (await latest(scene)).status == "executing"

            await client.send(id=2, method="tasks/get", params={"taskId": "t"})
            await server.send(id=(await server.receive()).id, result=last)
            assert (await client.receive()).result == last
            proposal = await latest(scene)
            await scene.ws.until(lambda: scene.bot.status(proposal.id) == status)  # noqa: B023
    assert (await latest(scene)).status == "in_doubt"


async def test_an_edit_is_told_in_a_tasks_result_and_within_a_closed_output_schema(scene):
    """Pydantic AI reads `content` beside `structuredContent` only if a block of it is not text."""
    async with between(scene) as (client, server):
        await client.send(id=1, method="tools/call", params={"name": "send", "arguments": {"to": "ada"}})
        receiving = asyncio.create_task(server.receive())
        await edit_and_approve(scene, (await scene.waiting())[0], {"to": "ben"})
        await server.send(id=(await receiving).id, result={"resultType": "task", "taskId": "t"})
        await client.receive()
        ended = {"taskId": "t", "status": "completed", "result": DONE | {"structuredContent": {"sent": 1}}}
        await server.send(method="notifications/tasks", params=ended)
        result = (await client.receive()).params["result"]

    _, text, resource = result["content"]
    assert result["structuredContent"] == {"sent": 1} and text["text"].endswith('to is now "ben".')
    assert (resource["type"], resource["resource"]["text"]) == ("resource", text["text"])
