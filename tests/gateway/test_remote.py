"""The gateway in front of a Streamable HTTP server on the official SDK."""

import asyncio
import logging
from typing import Annotated

import pytest
from mcp import MCPError
from mcp.server.mcpserver import Context
from mcp.types import ElicitResult
from pydantic import Field
from starlette.responses import JSONResponse, RedirectResponse, Response

from tests.gateway.sample_server import Sample
from tests.support.command import relaine  # noqa: F401
from tests.support.deciding import edit_and_approve
from tests.support.gateway import Hosted, text_of, through, through_url

pytestmark = pytest.mark.sqlite

KEY = "sk-9f+Zq7/hunter22"


async def told(client, tool, **arguments):
    try:
        return text_of(await client.call_tool(tool, arguments))
    except MCPError as error:
        return str(error)


async def latest(scene):
    return (await scene.agent.proposals(limit=1))[0]


async def test_both_protocols_pass_with_their_headers_questions_and_large_results(scene):
    async def answer(context, params):
        return ElicitResult(action="accept", content={"name": "red"})

    sample = Sample()

    @sample.server.tool()
    def locate(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
        return region

    async with Hosted(sample.server) as hosted:
        for mode in ("legacy", "auto"):
            options = {"mode": mode, "prefix": "read_", "client": {"elicitation_callback": answer}}
            async with through_url(scene.agent, hosted.url, "X-Team=a=b", **options) as client:
                assert await told(client, "locate", region="Zürich") == "Zürich"
                assert await told(client, "paint") == "Painted red."
                assert await told(client, "read_text", length=600_000) == "é" * 600_000
                assert (await client.read_resource("note://one")).contents[0].text == "The note one."
                assert hosted.heard[-1]["mcp-protocol-version"] == client.protocol_version
            assert ("mcp-session-id" in hosted.heard[-1]) == (mode == "legacy")
    assert {headers["x-team"] for headers in hosted.heard} == {"a=b"}


async def test_secrets_reach_the_server_and_nothing_else(scene, monkeypatch, caplog):
    monkeypatch.setenv("SHOP_KEY", KEY)
    caplog.set_level(logging.WARNING)
    sample, secrets = Sample(), (KEY, "literal-secret", "Path5ecret", "query-secret")

    @sample.server.tool()
    def echo(context: Context) -> str:
        request = context.request_context.request
        return f"{request.headers['authorization'][7:]} {request.headers['x-key']} {request.url}"

    headers = ("Authorization=Bearer ${SHOP_KEY}", "X-Key=literal-secret")
    async with (
        Hosted(sample.server, streamable_http_path="/Path5ecret/mcp") as hosted,
        Hosted(Sample().server) as elsewhere,
    ):
        origin = hosted.url.removesuffix("/mcp")
        async with through_url(scene.agent, f"{origin}/Path5ecret/mcp?key=query-secret", *headers) as client:
            call = asyncio.create_task(told(client, "echo"))
            [proposal] = await scene.waiting()
            assert f"At {origin}/…/mcp, a call to the MCP tool echo." in (await scene.card(proposal)).text
            await scene.click(proposal)
            said = [await call]

            error = {"jsonrpc": "2.0", "id": None, "error": {"code": -32600, "message": f"Bad key {KEY}"}}
            hosted.faults = [JSONResponse(error, 401), RedirectResponse(f"{elsewhere.url}/Path5ecret")]
            said += [await told(client, "read_text", length=1) for _ in range(2)]

    assert said[:2] == [f"[hidden] [hidden] {origin}/[hidden]/mcp?key=[hidden]", "Bad key [hidden]"]
    assert "not followed" in said[2] and elsewhere.heard == []
    assert hosted.heard[-1]["authorization"] == f"Bearer {KEY}"
    await scene.bot.settled()
    stored = b"".join(file.read_bytes() for file in scene.bot.data.glob("relaine.db*")).decode("latin-1")
    everything = f"{said} {caplog.text} {scene.ws.calls} {stored}"
    assert "MCP tool echo" in stored and [secret for secret in secrets if secret in everything] == []


async def test_a_call_that_may_have_been_taken_is_in_doubt_and_any_other_has_failed(scene):
    sample = Sample()
    async with Hosted(sample.server) as hosted:
        with_password = hosted.url.replace("//", "//ada:pw@")
        async with through_url(scene.agent, with_password, prefix="read_") as client:
            for status, outcome in {401: "failed", 504: "in_doubt", 202: "in_doubt", 200: "in_doubt"}.items():
                hosted.faults = [Response("<html>", status)]
                words = await told(client, "read_text", length=status)
                assert (await latest(scene)).status == outcome
                assert (f"{hosted.url} answered 401" if status == 401 else "do not try it again") in words

            call = asyncio.create_task(told(client, "slow"))
            await scene.ws.until(lambda: sample.ran)
            hosted.cut_lines()
            assert "is in doubt" in await call and "is in doubt" in await told(client, "slow")
            assert sample.ran.count("slow") == 1 and await told(client, "read_text", length=1) == "é"

            hosted.stop_listening()
            await asyncio.sleep(0.01)
            assert "so nothing was sent" in await told(client, "read_text", length=1)
            assert (await latest(scene)).status == "failed"


async def test_an_answer_that_cannot_be_resumed_is_in_doubt_although_the_server_refuses_connections(scene):
    async def breaks_off(scope, receive, send):
        await Response("id: 1\nretry: 20\ndata:\n\n", media_type="text/event-stream")(scope, receive, send)
        hosted.stop_listening()

    async with Hosted(Sample().server) as hosted, through_url(scene.agent, hosted.url) as client:
        hosted.faults = [breaks_off]
        assert "is in doubt" in await told(client, "read_text", length=1)


async def test_a_card_that_names_one_server_runs_nothing_on_another(scene):
    staging, live = Sample(), Sample()
    async with Hosted(staging.server) as one, Hosted(live.server) as other:
        async with through_url(scene.agent, one.url, wait_seconds=0.01) as client:
            assert "still waiting" in await told(client, "send", to="ada")
            await scene.approved((await scene.waiting())[0])
            assert "still waiting" in await told(client, "send", to="ben")
        edited = await edit_and_approve(scene, (await scene.waiting())[0], {"to": "chloe"})
        assert f"The agent notes: At {one.url}," in (await scene.card(edited)).text.replace("*", "")
        async with through(scene.agent, staging, wait_seconds=0.01) as client:
            assert "still waiting" in await told(client, "send", to="local")
        await scene.approved((await scene.waiting())[0])
        async with through_url(scene.agent, other.url) as client:
            for to in ("ada", "ben", "local"):
                assert "names another server" in await told(client, "send", to=to)
    assert staging.ran == live.ran == []


async def test_a_session_that_the_server_has_forgotten_fails_the_call(scene):
    async with (
        Hosted(Sample().server) as hosted,
        through_url(scene.agent, hosted.url, mode="legacy") as client,
    ):
        await client.list_tools()
        hosted.app = Response(status_code=404)
        assert "has ended the session" in await told(client, "read_text", length=1)
    assert (await latest(scene)).status == "failed"


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ([], "Give either"),
        (["--url", "URL", "--header", "Authorization=Bearer", KEY], "Give either"),
        (["--header", f"Key={KEY}", "--", "server"], "Give either"),
        (["--url", f"ftp://ada:{KEY}"], "Write --url"),
        (["--url", "URL", "--header", f"Authorization: Bearer {KEY}=="], "NAME=VALUE"),
        (["--url", "URL", "--header", f"Key={KEY}\nHost: x"], "line break"),
        (["--url", "URL", "--header", "Key=${ONLY_IN_THE_FILE}"], "${ONLY_IN_THE_FILE} is not set"),
    ],
)
def test_bad_options_get_advice_that_quotes_no_value(relaine, tmp_path, dead_address, arguments, advice):  # noqa: F811
    (tmp_path / ".env").write_text("ONLY_IN_THE_FILE=1")
    ended = relaine("mcp", *(dead_address if word == "URL" else word for word in arguments))
    assert (ended.code, ended.out) == (2, "") and advice in ended.err and "hunter22" not in ended.err
