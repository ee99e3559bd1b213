"""The workspace as a program uses it: start it, act in it, look at it, break it."""

import asyncio
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self, TypeVar

from aiohttp import web

from .delivery import require_loopback
from .directory import BOT_USER, TEAM
from .page_server import PageServer, only_local
from .people import People
from .rate_limits import RateLimits
from .snapshots import Message, View
from .state import State
from .state_file import StateFile
from .web_api import WebApi
from .wire import Json

T = TypeVar("T")

_POLL_SECONDS = 0.01


class Workspace(People):
    """One Slack workspace with one app installed, as its manifest describes it."""

    def __init__(
        self,
        manifest: Json,
        *,
        state_path: Path | None = None,
        examples: Sequence[str] = (),
        notice: str = "",
        rate_limits: bool = False,
        language: str = "en",
    ) -> None:
        """`language` is that of the page, and of each person's `locale` until it is changed."""
        state = State(manifest, language)
        super().__init__(state)
        self.team_id = TEAM
        self.bot_user_id = BOT_USER
        self.bot_token = state.app.bot_token
        self.app_token = state.app.app_token
        self.signing_secret = state.app.signing_secret
        self.users = state.directory.users
        self.channels = state.directory.channels
        self.groups = state.directory.groups
        self.calls = state.calls
        self.pings = state.history.pings
        self.faults = state.faults
        self.files = state.files
        self.rate_limits = RateLimits(state.clock, are_on=rate_limits)

        self._api = WebApi(state, self.rate_limits)
        self._page = PageServer(state, self, examples=examples, notice=notice)
        self._runner: web.AppRunner | None = None
        self._file = StateFile(state_path, state) if state_path else None
        if self._file:
            self._file.load()

    async def start(self, port: int = 0) -> None:
        """Listen on 127.0.0.1; port 0 takes a free one. Raises `OSError` if the port is taken."""
        if self._runner:
            raise RuntimeError("The workspace is already running.")
        app = web.Application(middlewares=[only_local])
        app.add_routes([*self._api.routes(), *self._page.routes()])
        app.on_shutdown.append(self._hang_up)
        # No access log: it would record the page's token.
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", port).start()
            if self._file:
                self._file.save()
                self._state.watchers.add(self._file.save_soon)
        except OSError:
            await runner.cleanup()
            raise
        self._runner = runner
        self._state.base_url = f"http://127.0.0.1:{runner.addresses[0][1]}"

    async def stop(self) -> None:
        runner, self._runner = self._runner, None
        if runner is None:
            return
        await runner.cleanup()
        if self._file:
            self._state.watchers.discard(self._file.save_soon)
            self._file.save()

    async def __aenter__(self) -> Self:
        if self._runner is None:
            await self.start()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.stop()

    @property
    def api_url(self) -> str:
        return f"{self._base_url()}/api/"

    @property
    def page_url(self) -> str:
        return f"{self._base_url()}/?token={self._state.page_token}"

    @property
    def request_url(self) -> str | None:
        """When set, payloads are signed and posted here instead of going over a socket."""
        return self._state.delivery.request_url

    @request_url.setter
    def request_url(self, url: str | None) -> None:
        if url is not None:
            require_loopback(url, "request URL")
        self._state.delivery.request_url = url

    @property
    def connections(self) -> int:
        """Sockets that can carry a payload: not those gone silent or asked to reconnect."""
        return self._state.delivery.connections

    def dm(self, user: str) -> str:
        """The id of the person's conversation with the bot."""
        return self._state.directory.bot_dm(user).id

    def response_url(self, user: str, channel: str) -> str:
        """A working `response_url`, to put in a payload for `send`."""
        return self._state.response_url(user, channel)

    def messages(self, channel: str) -> list[Message]:
        """What everyone in the channel sees, thread replies included."""
        return [m for m in self._state.history if m.channel == channel and m.only_for is None]

    def private(self, user: str) -> list[Message]:
        """The person's ephemeral messages and their conversation with the bot, oldest first."""
        dm = self.dm(user)
        return [m for m in self._state.history if m.only_for == user or m.channel == dm]

    def current(self, message: Message) -> Message:
        found = self._state.history.find(message.channel, message.ts)
        if found is None:
            raise LookupError(f"The message {message.ts} has been deleted.")
        return found

    def modal(self, user: str) -> View | None:
        return self._state.views.modal(user)

    def home(self, user: str) -> View | None:
        return self._state.views.home(user)

    async def until(self, condition: Callable[[], T | None], timeout: float = 10) -> T:
        """The first truthy value of `condition`. Raises `TimeoutError`."""
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            if time.monotonic() > deadline:
                latest = [message.text[:200] for message in list(self._state.history)[-3:]]
                refused = [f"{call.method}: {call.error}" for call in self.calls if call.error][-3:]
                clues = f"Last messages: {latest}. Refused: {refused}."
                raise TimeoutError(f"Not true after {timeout} s. {clues}")
            await asyncio.sleep(_POLL_SECONDS)
        return value

    def advance(self, seconds: float) -> None:
        """Age trigger ids, response URLs and rate limits without waiting."""
        self._state.clock.advance(seconds)

    async def ask_reconnect(self) -> None:
        await self._state.delivery.ask_reconnect()

    def go_silent(self) -> None:
        """Open sockets stop answering pings and carry nothing more. New ones work."""
        self._state.delivery.go_silent()

    def _base_url(self) -> str:
        if not self._state.base_url:
            raise RuntimeError("The workspace has no address until it has started.")
        return self._state.base_url

    async def _hang_up(self, app: web.Application) -> None:
        await asyncio.gather(self._state.delivery.close(), self._page.close())
