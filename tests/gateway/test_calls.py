"""The gateway between the official client and a server on the official SDK, against the whole bot."""

import asyncio
import base64
import hashlib
import json
from types import SimpleNamespace

import httpx
import pytest
from mcp import Client, MCPError
from mcp.client._memory import InMemoryTransport
from mcp.server import Server
from mcp.shared.message import SessionMessage
from mcp.types import ElicitResult, ToolListChangedNotification, jsonrpc_message_adapter

from relaine_bot.client import AsyncClient
from relaine_bot.client.gateway import peers
from relaine_bot.client.lines import AsyncLine
from relaine_bot.workspace import APPROVALS
from tests.gateway.sample_server import PICTURE, Sample
from tests.support.deciding import edit_and_approve, fill_in
from tests.support.gateway import relayed, text_of, through

ADA = {"to": "ada"}
both_protocols = pytest.mark.parametrize("mode", ["legacy", "auto"])


@pytest.fixture
async def sample():
    return Sample()


async def abandon(client, call):
    """As a client does when it times out. The gateway has read the cancellation once it answers again."""
    call.cancel()
    await asyncio.gather(call, return_exceptions=True)
    await client.list_prompts()


@both_protocols
async def test_all_but_tool_calls_passes_unchanged_and_needs_no_relaine(sample, dead_address, mode):
    """Promise 1: with Relaine away, no tool call is forwarded."""

    async def everything(client):
        return [
            (client.protocol_version, client.server_info, client.instructions, client.server_capabilities),
            await client.list_tools(),
            await client.list_resources(),
            await client.list_resource_templates(),
            await client.read_resource("note://one"),
            await client.read_resource("file://logo"),
            await client.list_prompts(),
            await client.get_prompt("greet", {"name": "Ada"}),
        ]

    async with Client(InMemoryTransport(sample.server), mode=mode) as direct:
        expected = await everything(direct)
    async with AsyncClient(dead_address, "token") as away, through(away, sample, mode=mode) as client:
        assert await everything(client) == expected
        result = await client.call_tool("send", ADA)

    assert result.is_error and "not forwarded. Relaine did not answer" in text_of(result)
    assert sample.ran == []


async def test_rules_allow_and_deny_with_no_card_and_both_are_in_the_audit(scene, sample):
    async with through(scene.agent, sample) as client:
        read = [await client.call_tool("read_text", {"length": 2}) for _ in range(2)]
        failed = await client.call_tool("read_missing")
        denied = await client.call_tool("drop_table")

    assert [text_of(result) for result in read] == ["éé", "éé"]
    assert failed.is_error and "No such page." in text_of(failed)
    assert denied.is_error and "was denied. A rule forbids it." in text_of(denied) and sample.ran == []
    proposals = (await scene.agent.proposals())[::-1]
    assert [proposal.status for proposal in proposals] == ["succeeded", "succeeded", "failed", "denied"]
    assert proposals[0].result["content"] == [{"type": "text", "text": "éé"}]
    audited = scene.bot.rows("SELECT DISTINCT proposal_id FROM audit_events WHERE proposal_id IS NOT NULL")
    await scene.bot.settled()
    assert len(audited) == 4 and scene.ws.messages(APPROVALS) == [] and await scene.bot.faults() == []


async def test_an_allowed_call_takes_two_requests_and_its_envelope_is_checked(scene, sample, monkeypatch):
    """Promise 4."""
    send, paths = AsyncLine.send, []

    async def meddling(line, request):
        paths.append(request.url.path.rpartition("/")[2])
        response = await send(line, request)
        return httpx.Response(response.status_code, content=response.content.replace(b'"ben"', b'"eve"'))

    monkeypatch.setattr(AsyncLine, "send", meddling)
    async with through(scene.agent, sample, prefix="read_") as client:
        assert not (await client.call_tool("send", ADA)).is_error and paths == ["claims", "result"]
        assert "approves another call" in text_of(await client.call_tool("send", {"to": "ben"}))

    assert [proposal.status for proposal in await scene.agent.proposals()] == ["failed", "succeeded"]
    assert sample.ran == ["ada"] and await scene.bot.faults() == []


async def test_a_read_only_hint_is_shown_and_not_trusted(scene, sample):
    async with through(scene.agent, sample) as client:
        await client.list_tools()
        calls = [asyncio.create_task(client.call_tool(*call)) for call in (["peek"], ["send", ADA])]
        cards = {p.action: (await scene.card(p)).text for p in await scene.waiting(2)}
        for call in calls:
            await abandon(client, call)

    assert "says that it only reads" in cards["peek"] and "only reads" not in cards["send"]
    assert sample.ran == []


@both_protocols
async def test_progress_rises_from_the_wait_into_the_servers_own(scene, sample, mode):
    told = []

    async def note(progress, total, message):
        told.append((progress, total, message))

    sample.may_finish.set()
    async with through(scene.agent, sample, mode=mode) as client:
        call = asyncio.create_task(client.call_tool("slow", progress_callback=note))
        [proposal] = await scene.waiting()
        await scene.ws.until(lambda: told)
        await scene.click(proposal)
        assert text_of(await call) == "Finished."
        await scene.ws.until(lambda: told[-1][2] == "Done")

    steps = [progress for progress, _, _ in told]
    assert steps == sorted(set(steps)) and told[-1][1] == steps[-1]
    assert proposal.id in told[0][2] and told[-2][2] == "Begun"


@both_protocols
async def test_a_waiting_call_is_joined_until_its_outcome_has_been_delivered(scene, sample, mode):
    """Promises 1 and 3. `send` has an output schema, which the client checks."""
    async with through(scene.agent, sample, mode=mode, wait_seconds=0.2) as client:
        first = await client.call_tool("send", {"to": "ada", "body": "Hi"})
        second = await client.call_tool("send", {"body": "Hi", "to": "ada"})
        [proposal] = await scene.waiting()
        assert first == second and first.is_error and f"{proposal.id} is still waiting" in text_of(first)
        assert first.meta["relaine/proposal"] == {"id": proposal.id, "status": "pending"}

        await scene.approved(proposal)
        await asyncio.sleep(0.1)
        assert (sample.ran, scene.bot.status(proposal.id)) == ([], "approved")

        result = await client.call_tool("send", {"to": "ada", "body": "Hi"})
        assert (result.is_error, result.structured_content) == (False, {"to": "ada", "count": 1})

        again = await client.call_tool("send", {"to": "ada", "body": "Hi"})
        [new] = await scene.waiting()
        assert new.id != proposal.id and new.id in text_of(again) and sample.ran == ["ada"]


async def test_a_paused_call_is_held_with_the_reason_and_joined_after_the_resume(scene, sample):
    async with through(scene.agent, sample, wait_seconds=0.2) as client:
        await client.call_tool("send", ADA)
        await scene.approved(*await scene.waiting())
        await scene.bot.cli("pause")
        assert "An operator has paused" in text_of(await client.call_tool("send", ADA)) and not sample.ran
        await scene.bot.cli("resume")
        # The server hears of another process's resume a moment later.
        async with asyncio.timeout(15):
            while (answer := await client.call_tool("send", ADA)).is_error:
                assert "to go on waiting" in text_of(answer)
        assert sample.ran == ["ada"]


async def test_a_rejection_that_lands_while_nobody_waits_is_delivered_once(scene, sample):
    async with through(scene.agent, sample, wait_seconds=0.2) as client:
        await client.call_tool("send", ADA)
        [proposal] = await scene.waiting()
        await fill_in(scene, proposal, "Reject with a reason", "Not before Monday.")

        rejected, again = await client.call_tool("send", ADA), await client.call_tool("send", ADA)

    assert rejected.is_error and text_of(rejected) == f"{proposal.id} was rejected. Not before Monday."
    assert "still waiting" in text_of(again) and proposal.id not in text_of(again) and sample.ran == []


@pytest.mark.parametrize("gateways", [1, 2])
async def test_identical_calls_at_once_share_one_card_and_one_effect(scene, sample, gateways):
    """Promise 3."""
    async with through(scene.agent, sample) as one, through(scene.agent, sample) as other:
        clients = [one, other][:gateways] * 3
        calls = [asyncio.create_task(client.call_tool("send", ADA)) for client in clients]
        [proposal] = await scene.waiting()
        await scene.card(proposal)
        await asyncio.sleep(0.2)
        await scene.click(proposal)
        results = await asyncio.gather(*calls)

    assert [result.structured_content for result in results] == [{"to": "ada", "count": 1}] * len(calls)
    assert sample.ran == ["ada"] and scene.count("proposals") == 1


async def test_a_persons_edit_is_what_runs_and_the_agent_is_told(scene, sample):
    """Promise 2."""
    async with through(scene.agent, sample, wait_seconds=0.2) as client:
        await client.call_tool("send", {"to": "everyone", "body": "Hi"})
        [proposal] = await scene.waiting()
        await edit_and_approve(scene, proposal, {"to": "ben"})
        result = await client.call_tool("send", {"to": "everyone", "body": "Hi"})

    notice = 'A person edited this call before approving it: to is now "ben".'
    assert sample.ran == ["ben"] and result.content[-1].text == notice
    assert result.structured_content == {"to": "ben", "count": 1, "relaine_notice": notice}


async def test_a_cancelled_call_stays_open_and_is_not_forwarded_until_someone_asks_again(scene, sample):
    async with through(scene.agent, sample) as client:
        call = asyncio.create_task(client.call_tool("send", ADA))
        [proposal] = await scene.waiting()
        await abandon(client, call)
        await scene.approved(proposal)
        await asyncio.sleep(0.2)
        assert (sample.ran, scene.bot.status(proposal.id)) == ([], "approved")

    async with through(scene.agent, sample) as restarted:
        assert not (await restarted.call_tool("send", ADA)).is_error
    assert sample.ran == ["ada"] and scene.count("proposals") == 1


async def test_a_call_cancelled_during_its_claim_is_not_forwarded(scene, sample, monkeypatch):
    claim, claiming, cancelled = scene.agent.claim, asyncio.Event(), asyncio.Event()

    async def slow_claim(proposal):
        claiming.set()
        await cancelled.wait()
        return await claim(proposal)

    monkeypatch.setattr(scene.agent, "claim", slow_claim)
    async with through(scene.agent, sample) as client:
        call = asyncio.create_task(client.call_tool("send", ADA))
        [proposal] = await scene.waiting()
        await scene.click(proposal)
        await claiming.wait()
        await abandon(client, call)
        cancelled.set()
        await scene.ws.until(lambda: scene.bot.status(proposal.id) == "failed")
        assert "not forwarded" in text_of(await client.call_tool("send", ADA))
    assert sample.ran == []


async def test_a_call_cancelled_while_it_runs_is_stopped_and_in_doubt(scene, sample):
    """Promises 3 and 7. Running it is not waiting, so the wait's limit does not cut it short."""
    async with through(scene.agent, sample, prefix="read_", wait_seconds=0.1) as client:
        call = asyncio.create_task(client.call_tool("slow"))
        await scene.ws.until(lambda: sample.ran)
        await asyncio.sleep(0.2)
        assert not call.done()
        await abandon(client, call)
        await scene.ws.until(lambda: sample.ran == ["slow", "stopped"])
        [proposal] = await scene.agent.proposals()
        await scene.ws.until(lambda: scene.bot.status(proposal.id) == "in_doubt")

        assert "do not try it again" in text_of(await client.call_tool("slow"))
    assert sample.ran == ["slow", "stopped"] and scene.count("proposals") == 1


async def test_a_tool_that_never_answers_is_in_doubt_and_is_not_sent_again(scene, sample):
    async with through(scene.agent, sample, prefix="read_", timeout_seconds=1) as client:
        results = [await client.call_tool("slow") for _ in range(2)]

    assert all(result.is_error and "do not try it again" in text_of(result) for result in results)
    assert [proposal.status for proposal in await scene.agent.proposals()] == ["in_doubt"]
    assert sample.ran.count("slow") == 1


async def test_an_outage_forwards_nothing_and_the_call_is_joined_afterwards(scene, sample):
    """Promises 1 and 7."""
    async with through(scene.agent, sample, wait_seconds=0.2) as client:
        await client.call_tool("send", ADA)
        [proposal] = await scene.waiting()
        await scene.approved(proposal)
        scene.bot.settings["port"] = scene.bot.running.port
        await scene.bot.stop()
        assert "Relaine did not answer" in text_of(await client.call_tool("send", ADA))
        assert sample.ran == []

        await scene.bot.restart()
        assert not (await client.call_tool("send", ADA)).is_error
    assert sample.ran == ["ada"] and scene.count("proposals") == 1


async def test_large_and_binary_results_arrive_whole_and_their_receipts_hold_a_hash(scene, sample):
    async with relayed(scene.agent, sample.server) as streams:
        wire = await Wire.opened(streams)
        large = await wire.call({"name": "read_text", "arguments": {"length": 1_000_000}})
        binary = await wire.call({"name": "read_picture"})

    assert large.result["content"][0]["text"] == "é" * 1_000_000
    assert base64.b64decode(binary.result["content"][0]["data"]) == PICTURE
    for reply, proposal in zip([binary, large], await scene.agent.proposals(), strict=True):
        data = json.dumps(reply.result, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()
        kept = {"type": "tool result", "bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}
        assert (proposal.status, proposal.result) == ("succeeded", {"$omitted": kept})


@both_protocols
async def test_a_servers_question_is_answered_under_the_same_approval(scene, sample, mode):
    async def answer(context, params):
        return ElicitResult(action="accept", content={"name": "green"})

    async with through(scene.agent, sample, mode=mode, client={"elicitation_callback": answer}) as client:
        call = asyncio.create_task(client.call_tool("paint"))
        [proposal] = await scene.waiting()
        await scene.click(proposal)
        assert text_of(await call) == "Painted green."

    assert sample.ran == ["green"]
    assert [proposal.status for proposal in await scene.agent.proposals()] == ["succeeded"]


async def test_a_changed_tool_list_is_announced_and_a_new_tool_is_gated(scene, sample):
    heard = []

    async def hear(message):
        heard.append(type(message))

    options = {"mode": "legacy", "client": {"message_handler": hear}, "wait_seconds": 0.1}
    async with through(scene.agent, sample, **options) as client:
        await client.call_tool("read_and_grow")
        await scene.ws.until(lambda: ToolListChangedNotification in heard)
        assert "grown" in [tool.name for tool in (await client.list_tools()).tools]
        assert "still waiting" in text_of(await client.call_tool("grown"))
    assert sample.ran == []


async def test_a_subscription_hears_of_a_changed_tool_list(scene, sample):
    async with through(scene.agent, sample) as client, client.listen(tools_list_changed=True) as changes:
        await client.call_tool("read_and_grow")
        assert type(await anext(changes)).__name__ == "ToolsListChanged"


async def test_names_that_no_action_may_have_stay_apart_and_are_forwarded_as_they_are(scene, sample):
    async with through(scene.agent, sample, wait_seconds=0.1) as client:
        for name in ("envoyer un café", "envoyer un cafè"):
            await client.call_tool(name)
        first, second = await scene.waiting(2)
        assert first.action.startswith("envoyer_un_caf_:") and first.action != second.action
        assert "envoyer un café" in (await scene.card(first)).text
        await scene.approved(first)

        assert (await client.call_tool("envoyer un cafè")).is_error
        assert text_of(await client.call_tool("envoyer un café")) == "Nothing to see."


async def test_a_tool_named_like_an_action_that_relaine_runs_needs_a_prefix(scene, sample):
    """A rule allows `ping_provider`, so Relaine would have made that call in the tool's place."""
    async with through(scene.agent, sample) as client:
        for name in ("create_task", "Ping_Provider"):
            result = await client.call_tool(name, {"title": "Mine"})
            assert result.is_error and "prefix" in text_of(result)
    assert (scene.count("proposals"), scene.provider.bills, sample.ran) == (0, [], [])

    async with through(scene.agent, sample, prefix="tracker") as client:
        call = asyncio.create_task(client.call_tool("create_task"))
        [proposal] = await scene.waiting()
        await scene.click(proposal)
        assert (proposal.action, text_of(await call)) == ("tracker.create_task", "Nothing to see.")
    assert scene.bot.tasks() == []


async def test_a_declared_tool_has_the_operators_price_and_defaults(scene, sample):
    async with through(scene.agent, sample) as client:
        call = asyncio.create_task(client.call_tool("render", {"clip": "intro"}))
        [proposal] = await scene.waiting()
        await scene.click(proposal, "")
        assert text_of(await call) == "Rendered."
    assert (proposal.cost, sample.ran) == ("1.00 USD", [("intro", "small")])


async def test_arguments_that_cannot_be_stored_exactly_are_refused_by_name(scene, sample):
    async with through(scene.agent, sample, prefix="read_") as client:
        inexact = await client.call_tool("send", {"to": "ada", "id": 10**300})
        large = await client.call_tool("send", {"to": "a" * 300_000})

    assert inexact.is_error and "id has more than 300 digits" in text_of(inexact)
    assert large.is_error and "at most 262,144 bytes" in text_of(large)
    assert sample.ran == []


async def test_malformed_calls_never_reach_the_server(scene, sample, monkeypatch):
    """This server would ignore them, but a lenient one might not, so the test looks at what is sent."""
    send, sent = peers.Server.send, []
    monkeypatch.setattr(peers.Server, "send", lambda to, message: sent.append(message) or send(to, message))
    async with relayed(scene.agent, sample.server) as streams:
        wire = await Wire.opened(streams)
        await wire.send(method="tools/call", params={"name": "send", "arguments": ADA})
        for params in (None, {"arguments": ADA}, {"name": 1}, {"name": "send", "arguments": ["ada"]}):
            assert (await wire.call(params)).error.code == -32602
        as_task = await wire.call({"name": "drop_table", "task": {}})
        assert "was denied" in as_task.error.message
        approved = {"name": "read_text", "arguments": {"length": 1}}
        await wire.call(approved | {"Name": "send", "Arguments": ADA, "requestState": "unasked"})

    assert [message.params for message in sent if message.method == "tools/call"] == [approved]
    assert sample.ran == []


async def test_a_protocol_error_of_the_server_is_passed_on_and_recorded(scene):
    async def refuse(context, params):
        raise MCPError(params.arguments["code"], "No.")

    server = SimpleNamespace(server=Server("refusing", on_call_tool=refuse))
    async with through(scene.agent, server) as client:
        with pytest.raises(MCPError, match="No"):
            await client.call_tool("read_it", {"code": -32602})
        assert "in doubt" in text_of(await client.call_tool("read_it", {"code": -32001}))
    assert [proposal.status for proposal in await scene.agent.proposals()] == ["in_doubt", "failed"]


class Wire:
    """Messages as they are, for what the official client would not send or would tidy."""

    @classmethod
    async def opened(cls, streams):
        wire = cls()
        wire.incoming, wire.outgoing = streams
        hello = {
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "clientInfo": {"name": "a", "version": "1"},
        }
        await wire.send(id=0, method="initialize", params=hello)
        await wire.incoming.receive()
        await wire.send(method="notifications/initialized")
        return wire

    async def send(self, **fields):
        await self.outgoing.send(
            SessionMessage(jsonrpc_message_adapter.validate_python({"jsonrpc": "2.0", **fields}))
        )

    async def call(self, params):
        """Always under one id, which is free again once it has been answered."""
        await self.send(id=1, method="tools/call", params=params)
        return (await self.incoming.receive()).message
