import pytest

from tests.support.agents import staged


@pytest.fixture
async def scene(idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch) as scene:
        yield scene
        await idle_bot.stop()


@pytest.fixture
def agent(scene):
    return scene.agent
