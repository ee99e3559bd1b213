"""The whole bot, connected to the local workspace over a real socket, with a real database."""

import asyncio
import os
import re
import sys
from contextlib import AsyncExitStack
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from relaine_bot.app import running
from relaine_bot.gate.deciding import votes
from relaine_bot.gate.running.executor import Executor
from relaine_bot.settings import Settings
from relaine_bot.workspace import ADA, APPROVALS, BEN
from tests.support.databases import SqliteDatabase
from tests.support.forks import fork, run_command, run_main

CONFIG = """
[workspace]
audit_channel = "#relaine-audit"
auditors = ["@compliance"]
"""
_OUTCOMES = (
    "Your request",
    "The request in your name",
    "The call you approved",
    "Batch ",
    "You have been given",
)


def id_of(message):
    return re.search(r"P-[0-9A-Z]{8}", message.text)[0]


def labels(surface):
    return [button.label for button in surface.buttons]


@dataclass
class Finished:
    code: int
    out: str
    err: str


class Bot:
    def __init__(self, ws, folder, database=None, **settings):
        self.ws = ws
        self.data = folder / "data"
        self.database = database or SqliteDatabase(self.data / "relaine.db")
        self.config = folder / "test.toml"
        self.config.write_text(CONFIG)
        self.settings = {
            "slack_bot_token": ws.bot_token,
            "slack_app_token": ws.app_token,
            "slack_api_url": ws.api_url,
            "data_dir": self.data,
            "database_url": self.database.url,
            "config": self.config,
            "port": 0,
            "public_url": "http://localhost:0",
            "requests_per_minute": 1000,
            **settings,
        }
        self.ahead = timedelta()
        self.running = None
        self._stack = AsyncExitStack()
        self._processes = []
        self._forks = []

    def now(self):
        return datetime.now(UTC) + self.ahead

    async def start(self, *, cache_seconds=0, **settings):
        self.settings |= settings
        self.running = await self._stack.enter_async_context(
            running(Settings(**self.settings), clock=self.now, cache_seconds=cache_seconds)
        )
        if isinstance(self.database, SqliteDatabase) and self.database.path.exists():
            self._stack.enter_context(self.database.kept_open())
        await self.ws.until(lambda: self.ws.connections)

    async def stop(self):
        await self._stack.aclose()
        for process in self._processes:
            if process.returncode is None:
                process.kill()
                await process.wait()
        for process in self._forks:
            process.kill()
            process.join()

    async def restart(self):
        await self.stop()
        await self.ws.until(lambda: not self.ws.connections)
        await self.start()

    async def reload(self):
        """Takes up the file at once, as SIGHUP would."""
        await self.running.reloader.reload()

    # As real processes

    def environment(self, **changes):
        def variable(name):
            is_theirs = name.endswith("_token") or name in ("ollama_host", "slack_signing_secret")
            return name.upper() if is_theirs else f"RELAINE_{name.upper()}"

        settings = self.settings | changes
        return os.environ | {
            variable(name): str(value) for name, value in settings.items() if value is not None
        }

    async def spawn(self, *arguments, program=("-m", "relaine_bot"), **changes):
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            sys.executable,
            *program,
            *arguments,
            env=self.environment(**changes),
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
        )
        self._processes.append(process)
        return process

    async def serve(self):
        process = await self.spawn("serve")
        await self.ws.until(lambda: self.ws.connections or process.returncode is not None, timeout=60)
        return process

    async def serve_forked(self):
        """Much quicker than `serve`, for a test that does not read the log."""
        process = fork(run_main, self.environment(), ["serve"])
        self._forks.append(process)
        await self.ws.until(lambda: self.ws.connections or not process.is_alive(), timeout=60)
        return process

    async def cli(self, *arguments, stdin="", **changes):
        words = list(map(str, arguments))
        return Finished(*await asyncio.to_thread(run_command, self.environment(**changes), words, stdin))

    # As a person

    async def propose(self, text='add "Renew the certificate"', user=ADA, channel=APPROVALS, timeout=10):
        """Returns the card."""
        proposal_id = id_of(await self.ws.command(user, channel, text))
        return await self.ws.until(lambda: self.card(proposal_id), timeout=timeout)

    def card(self, proposal_id):
        shared = (message for channel in list(self.ws.channels) for message in self.ws.messages(channel))
        return next((m for m in shared if m.buttons and m.buttons[0].value.startswith(proposal_id)), None)

    async def shows(self, card, text):
        """Waits until the card says `text`, and returns it as it then is."""
        await self.ws.until(lambda: text in self.ws.current(card).text)
        return self.ws.current(card)

    async def approve(self, card, user=BEN):
        await self.click(user, card, "Approve")
        return await self.shows(card, "Done")

    async def add_task(self, title="Renew the certificate", user=ADA, channel=APPROVALS):
        return await self.approve(await self.propose(f'add "{title}"', user, channel), user)

    async def answer(self, user, act):
        """Does `act`, and returns the next private message that `user` gets."""

        def answers():
            # An outcome can be on its way from an earlier act.
            return [m for m in self.ws.private(user)[before:] if not m.fallback.startswith(_OUTCOMES)]

        before = len(self.ws.private(user))
        await act
        return (await self.ws.until(answers))[0]

    async def ask(self, text, user=ADA, channel=APPROVALS):
        return await self.answer(user, self.ws.command(user, channel, text))

    async def click(self, user, surface, label, **options):
        return await self.answer(user, self.ws.click(user, surface, label, **options))

    async def hears(self, user, text, timeout=10):
        return await self.ws.until(
            lambda: next((m for m in self.ws.private(user) if text in m.text), None), timeout=timeout
        )

    # As someone with the database

    def connect(self):
        return self.database.connect()

    def rows(self, sql, *values):
        return self.database.rows(sql, *values)

    async def tamper(self, script):
        """Runs SQL with the guards off, as an intruder would."""
        # In a thread, because the bot that holds the lock runs on this event loop.
        await asyncio.to_thread(self.database.tamper, script)

    def tasks(self):
        return self.rows("SELECT * FROM tasks ORDER BY id")

    def status(self, proposal_id):
        return self.rows("SELECT status FROM proposals WHERE id = ?", proposal_id)[0]["status"]

    def events(self, kind):
        return self.rows("SELECT * FROM audit_events WHERE kind = ? ORDER BY position", kind)

    def refusals(self):
        return [event["reason"] for event in self.events("refusal")]

    async def settled(self):
        """Waits until nothing is left to read, run or deliver."""
        busy = "SELECT 1 FROM outbox UNION SELECT 1 FROM proposals WHERE status IN ('received', 'approved')"
        await self.ws.until(lambda: not self.rows(busy), timeout=20)

    async def faults(self):
        return [str(fault) for fault in (await self.running.verification.verify(None)).faults]


def hold_back_tasks(monkeypatch):
    """Leaves approved tasks unrun until the result is called, as a crash of the first release could."""
    waiting, paused = Executor.waiting, [True]

    async def held(self, limit):
        return [] if paused else await waiting(self, limit)

    monkeypatch.setattr(votes, "RUN_IF_BUILT_IN", ())
    monkeypatch.setattr(Executor, "waiting", held)
    return paused.clear
