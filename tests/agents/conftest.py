import pytest

from tests.support.agents import staged
from tests.support.parcels import Team


@pytest.fixture
async def scene(idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch) as scene:
        yield scene
        await idle_bot.stop()


@pytest.fixture
def agent(scene):
    return scene.agent


@pytest.fixture
def team(tmp_path, monkeypatch):
    return Team(tmp_path, monkeypatch)
