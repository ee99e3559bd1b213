import os

import pytest

from tests.support.agents import staged

CONFIG = """
[workspace]
approvals_channel = "#approvals"

[[rules]]
action = "*read_*"
effect = "allow"

[[rules]]
action = "git_status"
effect = "allow"

[[rules]]
action = "ping_provider"
effect = "allow"

[[rules]]
action = "drop_*"
effect = "deny"

[[rules]]
action = "*"
approvers = ["@finance"]

[actions.ping_provider]
url = "PROVIDER/ping"

[actions.render]
params = { type = "object", properties = { clip = { type = "string" }, size = { default = "small" } } }
cost = "1 USD"
subject = ["clip"]
"""


@pytest.fixture(autouse=True)
def no_tracing(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("LANGSMITH_", "LANGCHAIN_", "OPENAI_", "OTEL_", "LOGFIRE_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")


@pytest.fixture
async def scene(idle_bot, monkeypatch):
    async with staged(idle_bot, monkeypatch, CONFIG) as scene:
        yield scene
        await idle_bot.stop()
