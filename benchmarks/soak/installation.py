"""One Relaine with all that surrounds it: a workspace, a database, targets and a clock of its own."""

import asyncio
import random
import shutil
import socket
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import aiohttp

from benchmarks.soak import rules
from benchmarks.soak.databases import Postgres, Sqlite
from benchmarks.soak.endpoints import FlakyProvider, FlakyReceiver
from benchmarks.soak.notes import Notes
from benchmarks.soak.replicas import Replica, with_clock
from benchmarks.soak.watching import Watch
from relaine_bot.slack.manifest import manifest
from relaine_bot.workspace import APPROVALS, User, Workspace
from tests.support.bot import Bot, Finished
from tests.support.forks import run_command

APPROVERS = [f"U0SOAK{lane:03}" for lane in range(12)]
AGENTS = ("first", "second")


class Installation:
    def __init__(self, folder: Path, cycles: int, seed: str, on_postgres: bool) -> None:
        self.folder, self.cycles, self.seed = folder, cycles, seed
        self.chance, self.notes = random.Random(seed), Notes()
        self.ws = Workspace(manifest(), rate_limits=True)
        self.database = Postgres() if on_postgres else Sqlite(folder)
        self.replicas = [Replica(folder / f"replica{n}", self.notes) for n in range(3 if on_postgres else 1)]
        self.provider = FlakyProvider(self.chance, self.notes)
        self.receiver = FlakyReceiver(self.chance, self.notes)
        self.watch = Watch(self.ws, self.database, self.notes)
        self.tokens: dict[str, str] = {}
        self.cycles_begun = 0
        # Set just before an act that may let something run, for a fault to aim at.
        self.stirred = asyncio.Event()
        # When each kind of fault last ended. One that is going on ends at infinity.
        self.struck_until: dict[str, float] = {}
        self._effects, self._clock = folder / "effects", folder / "clock"
        # By number, since an erasure takes a task's title.
        self._titles: dict[int, str] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            self._effects.mkdir(parents=True)
            self.set_clock(0)
            for user in APPROVERS:
                self.ws.users[user] = User(user, user.lower(), user)
            self.ws.channels[APPROVALS].members |= set(APPROVERS) - {rules.NAMED}
            for server in (self.ws, self.provider.listening(), self.receiver.listening()):
                await stack.enter_async_context(server)
            self.http = await stack.enter_async_context(
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(20))
            )
            await self.database.open()
            stack.push_async_callback(self.database.close)
            no_model = stack.enter_context(socket.socket())
            no_model.bind(("127.0.0.1", 0))
            model = f"http://127.0.0.1:{no_model.getsockname()[1]}"
            self._bot = Bot(
                self.ws, self.folder, self.database, ollama_host=model, requests_per_minute=100_000
            )
            self.write_rules(self.rules(0))
            for replica in self.replicas:
                stack.push_async_callback(replica.kill)
            await self._install()
            yield

    async def start(self, replica: Replica) -> None:
        await replica.start(self._environment(replica))

    async def cli(self, *words: object, replica: Replica | None = None) -> Finished:
        environment = self._environment(replica or self.replicas[0])
        return Finished(*await asyncio.to_thread(run_command, environment, list(map(str, words)), ""))

    def rules(self, edition: int) -> str:
        urls = {
            "provider": self.provider.url,
            "receiver": self.receiver.url,
            "database": self.database.shop_url,
        }
        return rules.written(edition, self.cycles, effects=self._effects, **urls)

    def write_rules(self, text: str) -> None:
        _replace(self._bot.config, text)

    def set_clock(self, seconds_ahead: int) -> None:
        """For its servers and commands alone."""
        _replace(self._clock, f"{seconds_ahead:+}\n")

    async def effects(self) -> Counter[str]:
        """As counted at each target."""
        rows = await self.database.rows("SELECT name FROM effects", "shop")
        tasks = await self.database.rows("SELECT id, title FROM tasks")
        self._titles |= {task["id"]: task["title"].split()[0] for task in tasks if "job" in task["title"]}
        return (
            self.provider.effects
            + self.notes.run_by_agent
            + Counter(self.notes.answers_heard.keys())
            + Counter(row["name"] for row in rows)
            + Counter(self._titles.get(task["id"], f"task {task['id']}") for task in tasks)
            + Counter({file.name: file.stat().st_size for file in self._effects.iterdir()})
        )

    async def _install(self) -> None:
        first, *others = self.replicas
        await self.start(first)
        for replica in others:
            shutil.copytree(first.data / "keys", replica.data / "keys")
            await self.start(replica)
        for agent in AGENTS:
            self.tokens[agent] = await self._output_of("agent", "add", agent)
        await self._output_of("agent", "key", "extractor", "--output", self.folder / "extractor.key")
        (self.folder / "trust.json").write_text(await self._output_of("keys", "show"))

    async def _output_of(self, *words: object) -> str:
        if (run := await self.cli(*words)).code:
            raise RuntimeError(run.err)
        return run.out.strip()

    def _environment(self, replica: Replica) -> dict[str, str]:
        secret = {"SHOP_PASSWORD": self.database.password} if self.database.url else {}
        return self._bot.environment(data_dir=replica.data) | with_clock(self._clock) | secret


def _replace(file: Path, text: str) -> None:
    file.with_suffix(".new").write_text(text)
    file.with_suffix(".new").replace(file)
