"""Scenario 13: the socket fails, the bot comes back, and `/readyz` showed the gap."""

import asyncio

import pytest

from relaine_bot.slack.transport import socket_mode
from relaine_bot.workspace import ADA, APPROVALS, BEN
from tests.support.operations import metrics, readiness, until_troubles

GAP = {"slack": "disconnected"}


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setattr(socket_mode, "_FIRST_RETRY_SECONDS", 0.1)


def urls_asked_for(ws):
    return sum(call.method == "apps.connections.open" for call in ws.calls)


async def test_a_reconnect_with_two_refused_handshakes(bot, ws):
    card = await bot.propose()
    assert await readiness(bot) == {}
    before = urls_asked_for(ws)

    ws.faults.refuse_handshakes(2, spend_url=True)
    await ws.ask_reconnect()

    await until_troubles(bot, GAP)
    await until_troubles(bot, {})
    assert urls_asked_for(ws) - before == 3
    await bot.approve(card)


async def test_a_silent_socket_is_noticed_and_a_quiet_one_is_kept(idle_bot, ws, monkeypatch):
    monkeypatch.setattr(socket_mode, "_PING_SECONDS", 0.5)
    # The socket shares a session with the calls to Slack, and must outlive their time limit.
    monkeypatch.setattr("relaine_bot.slack.transport.web_api.TIMEOUT_SECONDS", 1)
    await idle_bot.start()
    before = urls_asked_for(ws)
    await asyncio.sleep(1.2)
    assert urls_asked_for(ws) == before

    ws.faults.fail("apps.connections.open", times=None, status=503)
    ws.go_silent()
    await until_troubles(idle_bot, GAP)
    assert (await metrics(idle_bot))["relaine_slack_connected"] == 0

    ws.faults.clear()
    await until_troubles(idle_bot, {})
    await idle_bot.add_task()


async def test_a_click_in_flight_is_acknowledged_on_the_socket_that_is_being_replaced(bot, ws):
    card = await bot.propose()
    ws.faults.delay("users.info", 0.4, times=1)

    click = asyncio.create_task(ws.click(BEN, card, "Approve"))
    await asyncio.sleep(0.1)
    await ws.ask_reconnect()

    assert (await click).acknowledged
    await bot.shows(card, "Done")


async def test_stopping_waits_for_a_click_in_flight(bot, ws):
    """Scenario 14."""
    card = await bot.propose()
    ws.faults.delay("users.info", 0.4, times=1)

    click = asyncio.create_task(ws.click(BEN, card, "Approve"))
    await asyncio.sleep(0.1)
    await bot.stop()

    assert (await click).acknowledged
    assert len(bot.tasks()) == 1 and "Done" in ws.current(card).text


async def test_a_bot_that_cannot_open_its_first_socket_starts_and_says_so(idle_bot, ws):
    ws.faults.refuse_handshakes(1000)
    starting = asyncio.create_task(idle_bot.start())
    await ws.until(lambda: idle_bot.running)
    assert await readiness(idle_bot) == GAP

    ws.faults.clear()
    await starting
    assert (await ws.command(ADA, APPROVALS, "help")).acknowledged


async def test_the_apps_other_credentials_in_the_environment_change_nothing(idle_bot, ws, monkeypatch):
    """Bolt reads these by itself, and would turn to OAuth."""
    for name in ("SLACK_CLIENT_ID", "SLACK_CLIENT_SECRET", "SLACK_VERIFICATION_TOKEN"):
        monkeypatch.setenv(name, "unused")
    await idle_bot.start()
    await idle_bot.add_task()
