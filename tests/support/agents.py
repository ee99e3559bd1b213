"""Agents that reach the whole bot over HTTP, and a loopback provider that counts its bills."""

import asyncio
import json
from contextlib import AsyncExitStack, asynccontextmanager

import httpx
from aiohttp import web

from relaine_bot.client import AsyncClient, Client
from relaine_bot.workspace import BEN

SECRET = "sk-render/9f+Zq7=="

CONFIG = """
[workspace]
approvals_channel = "#approvals"
audit_channel = "#relaine-audit"
auditors = ["@compliance"]

[[rules]]
action = "read_*"
effect = "allow"

[[rules]]
action = "drop_*"
effect = "deny"

[[rules]]
action = "refund"
when = "double(params.amount) > 100.0"
approvers = ["@finance"]
quorum = 2

[[rules]]
action = "*"
approvers = ["@finance"]
expires_after = "1h"

[actions.refund]
agent = "video"
params = { type = "object", required = ["order", "amount"], properties = { \
order = { type = "string" }, amount = { type = "number" } } }

[actions.render_clip]
url = "PROVIDER/clips"
headers = { Authorization = "Bearer ${RENDER_TOKEN}" }
params = { type = "object", properties = { clip = { type = "string" }, prompt = { type = "string" } } }
cost = "0.90 USD"
subject = ["clip"]
timeout = "10s"

[actions.render_clip_hd]
url = "PROVIDER/clips"
idempotent = true
cost = "2 USD"
subject = ["clip"]

[actions.render_locally]
cost = "1 USD"
subject = ["clip"]

[[budgets]]
action = "render_*"
limit = "5 USD"
per = "month"
"""


class Provider:
    """Bills every request. `script` holds how to answer the next ones; after that it answers 200."""

    def __init__(self):
        self.bills = []
        self.script = []

    async def answer(self, request):
        self.bills.append((request.path, request.headers, json.loads(await request.read())))
        if self.script:
            return await self.script.pop(0)(request)
        return web.json_response({"video": f"take-{len(self.bills)}.mp4"})

    @property
    def keys(self):
        return [headers["Idempotency-Key"] for _, headers, _ in self.bills]

    @asynccontextmanager
    async def listening(self, port=0):
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self.answer)
        runner = web.AppRunner(app, shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        try:
            yield self
        finally:
            await runner.cleanup()


async def hang_up(request):
    request.transport.abort()
    return web.Response()


def answering(status, **options):
    async def answer(request):
        return web.Response(status=status, **options)

    return answer


class Agent(AsyncClient):
    """The real client, with plain HTTP beside it for what the client would never send."""

    def __init__(self, url, token, **options):
        super().__init__(url, token, **options)
        self.url, self.token = url, token
        self.http = httpx.AsyncClient(
            base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=30, verify=False
        )

    async def post(self, path, body=None, key=None, **options):
        headers = {"Idempotency-Key": key} if key else {}
        return await self.http.post(f"/v1/{path}", json=body, headers=headers, **options)

    def blocking(self):
        return Client(self.url, self.token)

    async def close(self):
        await self.http.aclose()
        await super().close()


class Scene:
    """A running bot with `CONFIG`, its provider, and a first agent."""

    def __init__(self, bot, provider, stack):
        self.bot, self.ws, self.provider, self._stack = bot, bot.ws, provider, stack

    @property
    def url(self):
        return f"http://127.0.0.1:{self.bot.running.port}"

    async def add_agent(self, name, actions=(), owner=None, **options):
        token = await self.bot.running.gate.tokens.add(name, actions, owner)
        return await self._stack.enter_async_context(Agent(self.url, token, **options))

    async def restart(self):
        """On the same port, so that agents find it again."""
        self.bot.settings["port"] = self.bot.running.port
        await self.bot.restart()

    async def card(self, proposal):
        return await self.ws.until(lambda: self.bot.card(proposal.batch or proposal.id), timeout=15)

    async def click(self, proposal, label="Approve", user=BEN):
        """`label` may be just the start of the button's."""

        def offering():
            card = self.bot.card(proposal.batch or proposal.id)
            return card and next(((card, b.label) for b in card.buttons if b.label.startswith(label)), None)

        card, found = await self.ws.until(offering, timeout=15)
        return await self.ws.click(user, card, found)

    async def fill_in(self, proposal, label, values, user=BEN):
        """Opens the form behind a button, and submits it."""
        await self.click(proposal, label, user)
        return await self.ws.submit(user, await self.ws.until(lambda: self.ws.modal(user)), values)

    async def approved(self, proposal, label="Approve", agent=None):
        """Clicks, and returns the proposal once it is the agent's to claim or has run."""
        await self.click(proposal, label)
        return await (agent or self.agent).wait(proposal, timeout=20)

    async def waiting(self, count=1):
        """The first agent's pending proposals, oldest first, once there are so many."""
        async with asyncio.timeout(15):
            while len(pending := await self.agent.proposals("pending")) < count:
                await asyncio.sleep(0.02)
        return pending[::-1]

    def count(self, table):
        return self.bot.rows(f"SELECT COUNT(*) AS n FROM {table}")[0]["n"]


@asynccontextmanager
async def staged(idle_bot, monkeypatch, config=CONFIG, **settings):
    async with AsyncExitStack() as stack:
        provider = await stack.enter_async_context(Provider().listening())
        monkeypatch.setenv("RENDER_TOKEN", SECRET)
        idle_bot.config.write_text(config.replace("PROVIDER", provider.url))
        await idle_bot.start(**settings)
        scene = Scene(idle_bot, provider, stack)
        scene.agent = await scene.add_agent("video")
        monkeypatch.setenv("RELAINE_URL", scene.url)
        monkeypatch.setenv("RELAINE_TOKEN", scene.agent.token)
        yield scene
