import aiohttp
import pytest
from aiohttp.test_utils import TestServer as Server

from relaine_bot.workspace import ADA, GENERAL
from tests.workspace.sample_app import build_app


async def test_nothing_is_acknowledged_without_a_connection(ws):
    ack = await ws.command(ADA, GENERAL, "x")
    assert not ack.acknowledged
    assert "dispatch_failed" in ack.problem


async def test_an_unanswered_payload_times_out(ws, received):
    ack = await ws.send("interactive", {"type": "shortcut", "callback_id": "nobody_listens"})
    assert not ack.acknowledged
    assert "operation_timeout" in ack.problem


async def test_a_click_and_its_submission_reach_different_connections(ws, card, received, connect):
    second = await connect()
    await ws.click(ADA, card, "Edit")
    await ws.submit(ADA, ws.modal(ADA))
    assert (len(received[1:]), len(second)) == (1, 1)


async def test_the_app_returns_after_a_reconnect_with_refused_handshakes(ws, connect):
    await connect(ping_interval=0.2)
    ws.faults.refuse_handshakes(2)
    await ws.ask_reconnect()
    assert ws.connections == 0
    await ws.until(lambda: ws.connections)
    assert ws.faults.handshakes_to_refuse == 0
    assert (await ws.open_home(ADA)).acknowledged
    await ws.until(lambda: ws.home(ADA))


async def test_a_refusal_can_spend_the_socket_url(ws, slack):
    url = (await slack.apps_connections_open(app_token=ws.app_token))["url"]
    ws.faults.refuse_handshakes(1, spend_url=True)
    async with aiohttp.ClientSession() as session:
        for status in ("503", "401"):
            with pytest.raises(aiohttp.WSServerHandshakeError, match=f"^{status}"):
                await session.ws_connect(url)


async def test_the_app_notices_a_silent_socket(ws, connect):
    await connect(ping_interval=0.2)
    ws.go_silent()
    assert ws.connections == 0
    await ws.until(lambda: ws.connections)


@pytest.mark.parametrize("right_secret", [True, False])
async def test_http_mode_is_signed(ws, right_secret):
    if not right_secret:
        ws.signing_secret = "another secret"
    async with Server(build_app(ws, []).web_app(), host="127.0.0.1") as server:
        ws.request_url = str(server.make_url("/slack/events"))
        ack = await ws.command(ADA, GENERAL, "café & thé")
        assert ack.acknowledged is right_secret
        if right_secret:
            [card] = await ws.until(lambda: ws.messages(GENERAL))
            await ws.click(ADA, card, "Edit")
            assert (await ws.submit(ADA, ws.modal(ADA), {"title": "errors"})).text == "Pick another title."


async def test_addresses_off_this_machine_are_refused(ws):
    with pytest.raises(ValueError, match="request URL"):
        ws.request_url = "http://localhost.invalid/slack/events"
    with pytest.raises(ValueError, match="response_url"):
        await ws.send("slash_commands", {"response_url": "https://hooks.invalid/1"})
