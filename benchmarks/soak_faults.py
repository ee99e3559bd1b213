"""What goes wrong during the soak. Every fault is aimed at the one `relaine serve` that it started."""

import asyncio
import random
import resource
import sqlite3
import time
from collections import Counter
from contextlib import closing, suppress

from aiohttp import web

from tests.support.agents import Provider, hang_up
from tests.support.bot import Bot

_SLACK_METHODS = (
    "chat.postMessage",
    "chat.update",
    "users.info",
    "conversations.open",
    "conversations.history",
)
_NO_LIMIT = resource.RLIM_INFINITY


class FlakyProvider(Provider):
    """Counts what it really did. On `/idempotent` it does each key's work once."""

    def __init__(self, chance: random.Random) -> None:
        super().__init__()
        self.effects: Counter[str] = Counter()
        self.faults = 0
        self._chance = chance
        self._keys: set[str] = set()

    async def answer(self, request: web.Request) -> web.StreamResponse:
        try:
            clip, key = (await request.json())["clip"], request.headers["Idempotency-Key"]
        except ConnectionResetError:  # Its sender was killed before the body was out.
            return web.Response(status=400)
        [mood] = self._chance.choices(["well", "refuse", "error", "hang_up", "stall"], [16, 1, 1, 1, 1])
        self.faults += mood != "well"
        if mood == "refuse":
            return web.Response(status=400)
        if not (request.path == "/idempotent" and key in self._keys):
            self.effects[clip] += 1
        self._keys.add(key)
        await asyncio.sleep(4 if mood == "stall" else self._chance.uniform(0, 0.2))
        if mood == "hang_up" and request.transport:
            return await hang_up(request)
        return web.Response(status=500) if mood == "error" else web.json_response({"video": clip})


class Saboteur:
    def __init__(self, bot: Bot, chance: random.Random) -> None:
        self.done: Counter[str] = Counter()
        self.cycles_begun = 0
        self.own_deaths = 0
        self.log: list[bytes] = []
        self._bot = bot
        self._chance = chance
        # Each fault's kind, start and end. One that is still going on ends at infinity.
        self._faults: list[tuple[str, float, float]] = []

    def struck_since(self, moment: float, *kinds: str) -> bool:
        return any(kind in kinds and ended >= moment for kind, _, ended in self._faults)

    def seconds_since(self, moment: float) -> dict[str, int]:
        """How long each kind of fault has lasted since then. A kill lasts until the bot is back."""
        seconds, now = Counter[str](), time.monotonic()
        for kind, began, ended in self._faults:
            seconds[kind] += max(min(ended, now) - max(began, moment), 0)
        return {kind: round(lasted) for kind, lasted in seconds.items() if round(lasted)}

    async def start(self) -> None:
        self.process = await self._bot.spawn("serve")
        self._reader = asyncio.create_task(self._keep_log(self.process))
        await self._bot.ws.until(
            lambda: self._bot.ws.connections or self.process.returncode is not None, timeout=60
        )

    async def strike_until(self, stop: asyncio.Event) -> None:
        weights = {self.kill: 3, self.slack: 5, self.reconnect: 1, self.lock: 2, self.full_disk: 2}
        while not stop.is_set():
            [fault] = self._chance.choices(list(weights), list(weights.values()))
            if self.process.returncode is not None:
                self.own_deaths += 1
                await self.start()
            self.done[fault.__name__] += 1
            self._faults.append((fault.__name__, began := time.monotonic(), float("inf")))
            await fault()
            self._faults[-1] = (fault.__name__, began, time.monotonic())
            # Paced by the work done, so that a slow machine meets as many faults as a fast one.
            due = self.cycles_begun + self._chance.randint(2, 16)
            with suppress(TimeoutError):
                await self._bot.ws.until(lambda due=due: self.cycles_begun >= due or stop.is_set())
            await asyncio.sleep(self._chance.uniform(0, 0.3))
        self._bot.ws.faults.clear()

    async def kill(self) -> None:
        self.process.kill()
        await self.process.wait()
        await self._bot.ws.until(lambda: not self._bot.ws.connections)
        await self.start()

    async def slack(self) -> None:
        faults, method = self._bot.ws.faults, self._chance.choice(_SLACK_METHODS)
        match self._chance.randrange(4):
            case 0:
                faults.fail(method, status=500, times=3)
            case 1:
                faults.fail(method, status=429, retry_after=1)
            case 2:
                faults.drop_after_accepting(method, times=2)
            case 3:
                faults.delay(method, 3, times=2)

    async def reconnect(self) -> None:
        self._bot.ws.faults.refuse_handshakes(1)
        await self._bot.ws.ask_reconnect()

    async def lock(self) -> None:
        def hold(seconds: float) -> None:
            with closing(sqlite3.connect(self._bot.data / "relaine.db", timeout=30)) as db:
                db.execute("BEGIN IMMEDIATE")
                time.sleep(seconds)

        await asyncio.to_thread(hold, self._chance.uniform(1, 4))

    async def full_disk(self) -> None:
        """The kernel refuses this one process any write past a size, so no real disk is filled."""
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (4096, _NO_LIMIT))
        await asyncio.sleep(self._chance.uniform(0.5, 3))
        if self.process.returncode is None:
            resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (_NO_LIMIT, _NO_LIMIT))

    async def _keep_log(self, process: asyncio.subprocess.Process) -> None:
        async for line in process.stderr:
            self.log.append(line)
