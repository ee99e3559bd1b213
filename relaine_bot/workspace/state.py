"""Everything one workspace knows, shared by its Web API, its people and its page."""

import secrets
from collections.abc import Callable

from .delivery import Delivery
from .directory import Directory
from .faults import Faults
from .files import Files
from .history import History
from .installation import Installation
from .response_urls import ResponseUrls
from .snapshots import Call, Message
from .views import Views
from .wire import Clock, Json
from .words import Words

MAX_CALLS = 10_000


class State:
    def __init__(self, manifest: Json, language: str) -> None:
        self.words = Words(language)
        self.base_url = ""
        self.page_token = secrets.token_urlsafe(24)
        self.calls: list[Call] = []
        self.watchers: set[Callable[[], None]] = set()
        self.clock = Clock()
        self.faults = Faults()
        self.files = Files()
        self.app = Installation(manifest)
        self.directory = Directory(self.app.name, self.words)
        self.history = History(self.directory, self.changed)
        self.views = Views(self.clock, self.changed)
        self.responses = ResponseUrls(self.history, self.clock)
        self.delivery = Delivery(self.app.signing_secret, self.faults, self.changed, self.words)

    def changed(self) -> None:
        for watcher in self.watchers:
            watcher()

    def record(self, call: Call) -> None:
        self.calls.append(call)
        del self.calls[:-MAX_CALLS]

    def response_url(self, user: str, channel: str, clicked: Message | None = None) -> str:
        return f"{self.base_url}/respond/{self.responses.issue(user, channel, clicked)}"
