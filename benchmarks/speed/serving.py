"""`relaine serve` as a real process, against the local workspace and a model that never answers."""

import asyncio
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
from aiohttp import web

from benchmarks.speed.apart import environment
from relaine_bot.slack.manifest import manifest
from relaine_bot.workspace import Workspace

_MODEL = "saturated:latest"


@dataclass(frozen=True)
class Served:
    ws: Workspace
    process: psutil.Process
    start_seconds: float

    @property
    def url(self) -> str:
        [port] = [link.laddr.port for link in self.process.net_connections() if link.status == "LISTEN"]
        return f"http://127.0.0.1:{port}"


@asynccontextmanager
async def loopback_server(*routes: web.RouteDef) -> AsyncIterator[str]:
    app = web.Application()
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


@asynccontextmanager
async def served(folder: Path) -> AsyncIterator[Served]:
    async with Workspace(manifest()) as ws, loopback_server(web.route("*", "/api/{call}", _model)) as model:
        settings = {
            "SLACK_BOT_TOKEN": ws.bot_token,
            "SLACK_APP_TOKEN": ws.app_token,
            "RELAINE_SLACK_API_URL": ws.api_url,
            "OLLAMA_HOST": model,
            "RELAINE_MODEL": _MODEL,
            "RELAINE_PORT": "0",
            "RELAINE_REQUESTS_PER_MINUTE": "100000",
            "RELAINE_AGENT_REQUESTS_PER_MINUTE": "100000",
        }
        began = time.perf_counter()
        process = await relaine(folder, "serve", **settings)
        try:
            await ws.until(lambda: ws.connections or process.returncode is not None, timeout=300)
            if process.returncode is not None:
                raise RuntimeError((folder / "log").read_text())
            yield Served(ws, psutil.Process(process.pid), time.perf_counter() - began)
        finally:
            if process.returncode is None:
                process.terminate()
            await process.wait()


async def relaine(folder: Path, *arguments: str, **settings: str) -> asyncio.subprocess.Process:
    with (folder / "log").open("wb") as log:
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "relaine_bot", *arguments),
            env=environment() | settings | {"RELAINE_DATA_DIR": str(folder)},
            cwd=folder,
            stdout=log,
            stderr=log,
        )


async def _model(request: web.Request) -> web.Response:
    if request.match_info["call"] == "chat":
        await asyncio.Event().wait()
    listed = [{"model": _MODEL, "digest": "0" * 64}]
    return web.json_response({"models": listed, "capabilities": ["completion"], "model_info": {}})
