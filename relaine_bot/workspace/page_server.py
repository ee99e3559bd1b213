"""Serving the page, and acting for the person at it.

Whoever holds the page can approve as anyone, so three checks guard it: the token from its URL,
a loopback Host (against DNS rebinding), and an Origin that matches that Host (against other sites).
"""

import asyncio
import contextlib
import html
import json
import re
import time
from collections.abc import Sequence
from importlib.resources import files
from pathlib import PurePosixPath

from aiohttp import web
from aiohttp.typedefs import Handler

from .page_model import can_see, seen_by
from .people import People
from .snapshots import Ack, Message, View
from .state import State
from .web_api import same_secret
from .wire import Json, is_loopback

_CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
# A burst of changes costs one redraw.
_PUSH_INTERVAL_SECONDS = 0.03


@web.middleware
async def only_local(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Any port is accepted, so that the page works through a forwarded one."""
    host = request.headers.get("Host", "")
    if not is_loopback(f"http://{host}"):
        raise web.HTTPForbidden(text="The local workspace answers only as localhost or 127.0.0.1.")
    if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
        raise web.HTTPForbidden(text="The local workspace does not answer other sites.")
    return await handler(request)


class PageServer:
    def __init__(self, state: State, people: People, *, examples: Sequence[str], notice: str) -> None:
        self._state = state
        self._people = people
        self._ = state.words
        self._extras = {"examples": list(examples), "notice": notice}
        self._sockets: set[web.WebSocketResponse] = set()
        self._files = {file.name: file for file in (files(__package__) / "page").iterdir()}

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/", self._index),
            web.get("/page/{name}", self._asset),
            web.get("/live", self._live),
            web.post("/act", self._act),
        ]

    async def close(self) -> None:
        await asyncio.gather(*(socket.close() for socket in self._sockets))

    async def _index(self, request: web.Request) -> web.Response:
        self._require_token(request)
        response, words = self._file("index.html"), self._state.words
        page = re.sub(r"\{\{(.+?)\}\}", lambda found: html.escape(words(found[1])), response.text or "")
        response.text = page.replace("$translations", html.escape(json.dumps(words.translations)))
        return response

    async def _asset(self, request: web.Request) -> web.Response:
        return self._file(request.match_info["name"])

    def _file(self, name: str) -> web.Response:
        content_type = _CONTENT_TYPES.get(PurePosixPath(name).suffix)
        if name not in self._files or content_type is None:
            raise web.HTTPNotFound()
        body = self._files[name].read_bytes()
        return web.Response(body=body, content_type=content_type, charset="utf-8", headers=_HEADERS)

    def _require_token(self, request: web.Request) -> None:
        if not same_secret(request.query.get("token", ""), self._state.page_token):
            advice = self._("Open the full address printed in the terminal, with its token.")
            raise web.HTTPForbidden(text=advice)

    def _signed_in(self, request: web.Request) -> str:
        """The person the page is acting as: the one it names, or else the first."""
        self._require_token(request)
        active = [u.id for u in self._state.directory.users.values() if not (u.is_bot or u.deleted)]
        user = request.query.get("user") or active[0]
        if user not in active:
            raise web.HTTPForbidden(text=self._("That person cannot sign in."))
        return user

    async def _live(self, request: web.Request) -> web.WebSocketResponse:
        user = self._signed_in(request)
        socket, changed = web.WebSocketResponse(timeout=1), asyncio.Event()
        await socket.prepare(request)

        async def push() -> None:
            with contextlib.suppress(ConnectionError):
                while True:
                    changed.clear()
                    await socket.send_json(seen_by(self._state, user) | self._extras)
                    await asyncio.sleep(_PUSH_INTERVAL_SECONDS)
                    await changed.wait()

        pushing = asyncio.create_task(push())
        self._sockets.add(socket)
        self._state.watchers.add(changed.set)
        try:
            # The page sends nothing; reading is how its departure is noticed.
            async for _ in socket:
                pass
        finally:
            self._state.watchers.discard(changed.set)
            self._sockets.discard(socket)
            pushing.cancel()
        return socket

    async def _act(self, request: web.Request) -> web.Response:
        user = self._signed_in(request)
        try:
            ack = await self._perform(user, await request.json())
        except (KeyError, TypeError, AttributeError):
            return web.json_response({"problem": self._("The request is malformed.")}, status=400)
        except (LookupError, ValueError) as error:
            return web.json_response({"problem": str(error)}, status=400)
        return web.json_response({"problem": ack.problem if ack else ""})

    async def _perform(self, user: str, action: Json) -> Ack | None:
        people = self._people
        match action["do"]:
            case "type":
                return await self._type(user, action["channel"], action["text"].strip(), action.get("thread"))
            case "click":
                surface = self._view(user, action) if "view" in action else self._message(user, action)
                # The value comes from the page, so that a click means the button that was on screen.
                label, value, nth = action["label"], action.get("value"), action["nth"]
                return await people.click(user, surface, label, value=value, nth=nth, at=time.time())
            case "submit":
                return await people.submit(user, self._view(user, action), action["values"])
            case "close":
                await people.close(user, self._view(user, action))
                return None
            case "shortcut":
                return await people.shortcut(user, self._message(user, action), action["callback"])
            case "home":
                return await people.open_home(user)
        raise KeyError(action["do"])

    async def _type(self, user: str, channel: str, text: str, thread: str | None) -> Ack | None:
        app, room = self._state.app, self._state.directory.channels[channel]
        if user not in room.members or room.archived:
            raise ValueError(self._("You cannot write in this channel."))
        if not text:
            raise ValueError(self._("Type something first."))
        word = text.split()[0]
        rest = text.removeprefix(word).strip()
        if not word.startswith("/"):
            await self._people.tell(user, channel, text, thread_ts=thread)
        elif thread:
            raise ValueError(self._("Commands do not work in threads. Type it in the channel."))
        elif word.lower() == app.command:
            return await self._people.command(user, channel, rest)
        elif word.lower() == "/invite" and rest.lower() == f"@{app.name.lower()}":
            self._people.invite_bot(user, channel)
        else:
            raise ValueError(
                self._(
                    "The commands here are {command} and /invite @{name}.", command=app.command, name=app.name
                )
            )
        return None

    def _message(self, user: str, action: Json) -> Message:
        message = self._state.history.find(action["channel"], action["ts"])
        if message is None or not can_see(user, message, self._state.directory):
            raise LookupError(self._("That message is no longer there."))
        return message

    def _view(self, user: str, action: Json) -> View:
        view = self._state.views.find(action["view"])
        if view is None or view.user != user:
            raise LookupError(self._("That view is no longer open."))
        return view
