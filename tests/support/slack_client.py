import pytest
from slack_sdk.web.async_client import AsyncWebClient


@pytest.fixture
def slack(ws):
    """Slack's own client, pointed at the local workspace."""
    return AsyncWebClient(ws.bot_token, base_url=ws.api_url)
