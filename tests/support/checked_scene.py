"""An agent's scene, at whose end all that went to Slack is held to its limits and searched for the secret."""

import json

import pytest

from tests.support.agents import SECRET, staged
from tests.support.validators import check_message, check_view


@pytest.fixture
async def scene(idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch) as scene:
        yield scene
        await idle_bot.settled()
    for call in idle_bot.ws.calls:
        assert call.error is None and SECRET not in json.dumps(call.args)
        if "view" in call.args:
            check_view(call.args["view"])
        elif "blocks" in call.args:
            check_message(call.args["text"], call.args["blocks"])
