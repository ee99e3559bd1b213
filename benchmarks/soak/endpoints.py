"""The soak's HTTP provider and its webhook's receiver. Both are unreliable, and count what they took."""

import asyncio
import json
import random
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime

from aiohttp import web
from standardwebhooks import Webhook

from benchmarks.soak.notes import Notes
from benchmarks.soak.rules import TIMEOUT_SECONDS
from tests.support.agents import Provider, hang_up
from tests.support.webhooks import SECRET

_TOLERANCE_SECONDS = 300


class FlakyProvider(Provider):
    """On `/idempotent` it does each key's work once. `/versions` is what a preview reads."""

    def __init__(self, chance: random.Random, notes: Notes) -> None:
        super().__init__()
        self.effects: Counter[str] = Counter()
        self._chance, self._notes = chance, notes
        self._keys: set[str] = set()

    async def answer(self, request: web.Request) -> web.StreamResponse:
        if request.method == "GET":
            if self._chance.random() < 0.03:
                return web.Response(status=503)
            return web.json_response({"moved": request.path.rpartition("/")[2] in self._notes.moved})
        try:
            name, key = (await request.json())["name"], request.headers["Idempotency-Key"]
        except ConnectionResetError:  # Its sender was killed before the body was out.
            return web.Response(status=400)
        [mood] = self._chance.choices(["well", "refuse", "error", "hang_up", "stall"], [36, 1, 1, 1, 1])
        self._notes.count("provider", mood)
        if mood == "refuse":
            return web.Response(status=400)
        if not (request.path == "/idempotent" and key in self._keys):
            self.effects[name] += 1
        self._keys.add(key)
        await asyncio.sleep(TIMEOUT_SECONDS + 1 if mood == "stall" else self._chance.uniform(0, 0.2))
        if mood == "hang_up" and request.transport:
            return await hang_up(request)
        return web.Response(status=500) if mood == "error" else web.json_response({"done": name})


class FlakyReceiver(Provider):
    def __init__(self, chance: random.Random, notes: Notes) -> None:
        super().__init__()
        self.told: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.checkpoints: list[str] = []
        self.forged: list[str] = []
        self._chance, self._notes = chance, notes
        self._taken: set[str] = set()

    async def answer(self, request: web.Request) -> web.StreamResponse:
        try:
            body = await request.text()
        except ConnectionResetError:
            return web.Response(status=400)
        name, sent_at = request.headers["webhook-id"], int(request.headers["webhook-timestamp"])
        # The library's `verify` would not tell a wrong signature from a wrong clock.
        signature = Webhook(SECRET).sign(name, datetime.fromtimestamp(sent_at, UTC), body)
        if request.headers.get("webhook-signature") != signature:
            self.forged.append(body)
        if abs(sent_at - time.time()) > _TOLERANCE_SECONDS:
            self._notes.count("webhooks", "refused_for_its_time")
            return web.Response(status=401)
        if self._chance.random() < 0.02:
            self._notes.count("webhooks", "refused")
            return web.Response(status=self._chance.choice([500, 503]))
        self._notes.count("webhooks", "repeated" if name in self._taken else "taken")
        if name not in self._taken:
            self._taken.add(name)
            self._take(json.loads(body))
        return web.Response(status=204)

    def _take(self, event: dict) -> None:
        if event["type"] == "checkpoint":
            self.checkpoints.append(event["data"]["checkpoint"])
        else:
            self.told[event["data"]["id"]][event["type"].removeprefix("proposal.")] += 1
