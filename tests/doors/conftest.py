import pytest

from tests.gateway.conftest import no_tracing  # noqa: F401
from tests.support.agents import staged

pytest.register_assert_rewrite("tests.doors.contract")

CONFIG = """
[workspace]
approvals_channel = "#approvals"

[[rules]]
action = "*"
approvers = ["@finance"]
expires_after = "1h"
"""


@pytest.fixture
def config():
    """A test file that needs other rules has a fixture of this name."""
    return CONFIG


@pytest.fixture
async def scene(idle_bot, monkeypatch, quick_polls, config):
    """`RELAINE_URL` and `RELAINE_TOKEN` lead to it."""
    async with staged(idle_bot, monkeypatch, config) as scene:
        yield scene
        await idle_bot.stop()
