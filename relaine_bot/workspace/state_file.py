"""Keeping the messages, the bot's invitations and the page token across restarts."""

import asyncio
import json
import logging
import os
import tempfile
from dataclasses import asdict
from pathlib import Path

from .directory import BOT_USER
from .snapshots import Message
from .state import State

KEPT_MESSAGES = 5000
# A burst of changes costs one write.
_SAVE_AFTER_SECONDS = 0.1

log = logging.getLogger(__name__)


class StateFile:
    def __init__(self, path: Path, state: State) -> None:
        self._path = path
        self._state = state
        self._timer: asyncio.TimerHandle | None = None

    def load(self) -> None:
        if not self._path.exists():
            return
        try:
            saved = json.loads(self._path.read_text(encoding="utf-8"))
            token, bot_channels = str(saved["page_token"]), set(saved["bot_channels"])
            self._state.history.restore([Message(**fields) for fields in saved["messages"]])
        except (ValueError, KeyError, TypeError, AttributeError):
            aside = self._path.replace(self._path.with_name(f"{self._path.name}.damaged"))
            log.warning("The workspace's saved messages are unreadable. They were moved to %s.", aside)
            return
        self._state.page_token = token or self._state.page_token
        for channel in self._state.directory.channels.values():
            if channel.id in bot_channels:
                channel.members.add(BOT_USER)

    def save_soon(self) -> None:
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_SAVE_AFTER_SECONDS, self.save)

    def save(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        channels = self._state.directory.channels.values()
        # Slack does not keep what only one person sees, and no app could erase it.
        messages = [message for message in self._state.history if not message.only_for]
        saved = {
            "page_token": self._state.page_token,
            "bot_channels": [channel.id for channel in channels if BOT_USER in channel.members],
            "messages": [asdict(message) for message in messages[-KEPT_MESSAGES:]],
        }
        self._path.parent.mkdir(parents=True, exist_ok=True)
        # mkstemp makes the file 0600, and the rename means that a crash leaves the old one whole.
        descriptor, draft = tempfile.mkstemp(dir=self._path.parent, prefix=f".{self._path.name}.")
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(json.dumps(saved))
        Path(draft).replace(self._path)
