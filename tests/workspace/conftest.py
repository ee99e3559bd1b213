import pytest
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler

from relaine_bot.workspace import ADA, GENERAL, Workspace
from tests.workspace.sample_app import MANIFEST, build_app, client_for


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    """Slack's SDK sends even loopback requests through a proxy named in the environment."""
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
async def ws():
    async with Workspace(MANIFEST, examples=['add "Buy milk"'], notice="No model is running.") as workspace:
        yield workspace


@pytest.fixture
def slack(ws):
    return client_for(ws)


@pytest.fixture
async def connect(ws):
    """Connects one more copy of the sample app, and returns the list of what it receives."""
    handlers = []

    async def connect_one(ping_interval=10):
        received, before = [], ws.connections
        handlers.append(
            AsyncSocketModeHandler(build_app(ws, received), ws.app_token, ping_interval=ping_interval)
        )
        await handlers[-1].connect_async()
        await ws.until(lambda: ws.connections > before)
        return received

    yield connect_one
    for handler in handlers:
        await handler.close_async()


@pytest.fixture
async def received(connect):
    return await connect()


@pytest.fixture
async def card(ws, received):
    await ws.command(ADA, GENERAL, "Buy milk")
    return (await ws.until(lambda: ws.messages(GENERAL)))[0]
