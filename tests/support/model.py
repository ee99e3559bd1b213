"""Models for tests: a real one when there is one, and a scripted server to make faults."""

import asyncio
import json
import math
import os
from dataclasses import dataclass, field

import pytest
from aiohttp import web


@dataclass(frozen=True)
class RealModel:
    host: str
    name: str


@pytest.fixture
def real_model():
    names = ("RELAINE_TEST_OLLAMA_HOST", "RELAINE_TEST_MODEL")
    if unset := [name for name in names if not os.environ.get(name)]:
        pytest.skip(f"needs a real Ollama model: set {' and '.join(unset)}")
    return RealModel(*(os.environ[name] for name in names))


@dataclass
class FaultyOllama:
    """Set `fault` to "malformed", "cut", "slow", "missing", "error" or "busy".

    With no fault it gives each of `replies` in turn, and then says that the request is unsupported.
    """

    host: str = ""
    name: str = "scripted:latest"
    digest: str = "5c" * 32
    fault: str | None = None
    replies: list = field(default_factory=list)
    capabilities: list = field(default_factory=lambda: ["completion"])
    family: str = "llama"
    # How likely it says that it held its choice of action. None: it does not say.
    certainty: float | None = None
    # The lines that a download streams. One that ends in success clears the fault "missing".
    download: list = field(default_factory=list)
    # The bodies of the chat requests received.
    chats: list = field(default_factory=list)
    # A slow reply waits for this.
    released: asyncio.Event = field(default_factory=asyncio.Event)

    async def tags(self, request):
        models = [] if self.fault == "missing" else [{"model": self.name, "digest": self.digest}]
        return web.json_response({"models": models})

    async def show(self, request):
        about = {"capabilities": self.capabilities, "details": {"family": self.family}, "model_info": {}}
        return web.json_response(about)

    async def chat(self, request):
        self.chats.append(await request.json())
        match self.fault:
            case "malformed":
                return self._say("Certainly! Here is some private prose.")
            case "cut":
                return self._say('{"action": "create_task", "par', done_reason="length")
            case "error":
                return web.json_response({"error": "private runner trouble"}, status=500)
            case "busy":
                return web.json_response({"error": "server busy"}, status=503)
            case "slow":
                await self.released.wait()
        reply = self.replies.pop(0) if self.replies else {"action": "none"}
        return self._say(reply if isinstance(reply, str) else json.dumps(reply))

    async def pull(self, request):
        if self.fault == "missing" and {"status": "success"} in self.download:
            self.fault = None
        return web.Response(text="".join(json.dumps(line) + "\n" for line in self.download))

    def _say(self, content, done_reason="stop"):
        message = {"role": "assistant", "content": content}
        body = {"message": message, "done": True, "done_reason": done_reason}
        if self.certainty:
            # Thoughts, the opening, the action's first letter, and the rest.
            tokens = ['"action": "none"?', content[:12], content[12], content[13:].partition('"')[0], '"']
            chances = [0.1, 0.1, self.certainty, 1, 0.1]
            body["logprobs"] = [
                {"token": token, "logprob": math.log(chance)}
                for token, chance in zip(tokens, chances, strict=True)
            ]
        return web.json_response(body)


@pytest.fixture
async def faulty_ollama():
    server = FaultyOllama()
    app = web.Application()
    app.add_routes(
        [
            web.get("/api/tags", server.tags),
            web.post("/api/show", server.show),
            web.post("/api/chat", server.chat),
            web.post("/api/pull", server.pull),
        ]
    )
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    server.host = f"http://127.0.0.1:{runner.addresses[0][1]}"
    yield server
    server.released.set()
    await runner.cleanup()
