import asyncio
import os
import shlex
import sys
from pathlib import Path

import pytest
from mcp import Client

from relaine_bot.client import AsyncClient
from tests.doors.contract import DoorContract, readme_line
from tests.gateway import sample_server
from tests.support.gateway import Hosted, started_by, text_of, through, through_url


class McpDoor(DoorContract):
    @pytest.fixture(autouse=True)
    async def sample(self):
        self.sample = sample_server.Sample()

    async def attempt(self, scene, value):
        async with AsyncClient() as relaine, self.gateway(relaine) as client:
            return text_of(await client.call_tool("send", {"to": value}))

    def ran(self):
        return self.sample.ran

    def edit(self, proposal, value):
        return {"to": value}

    async def check_line(self, scene, line):
        """As a real process, which the contract's cases are too many for."""
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        async with Client(started_by(*shlex.split(line), PATH=path, SHOP_KEY="shop-key")) as client:
            call = asyncio.create_task(client.call_tool("send", {"to": "ada"}))
            [proposal] = await scene.waiting()
            assert not call.done()
            await scene.click(proposal)
            assert (await call).structured_content == {"to": "ada", "count": 1}


class TestLocalMcp(McpDoor):
    rows = ("A local MCP server",)

    def gateway(self, relaine):
        return through(relaine, self.sample)

    async def test_the_readmes_line(self, scene):
        Path("server.py").symlink_to(sample_server.__file__)
        await self.check_line(scene, readme_line(*self.rows))


class TestRemoteMcp(McpDoor):
    rows = ("A remote MCP server",)

    @pytest.fixture(autouse=True)
    async def hosting(self, sample):
        self.hosted, is_up, is_over = Hosted(self.sample.server), asyncio.Event(), asyncio.Event()

        async def host():  # The SDK's server must end in the task that began it.
            async with self.hosted:
                is_up.set()
                await is_over.wait()

        hosting = asyncio.create_task(host())
        await is_up.wait()
        yield
        is_over.set()
        await hosting

    def gateway(self, relaine):
        return through_url(relaine, self.hosted.url)

    async def test_the_readmes_line(self, scene):
        before, _, after = readme_line(*self.rows).partition("https://shop.example/mcp")
        assert after, "The line names another address, which must not be called."
        await self.check_line(scene, before + self.hosted.url + after)
        assert self.hosted.heard[-1]["authorization"] == "Bearer shop-key"
