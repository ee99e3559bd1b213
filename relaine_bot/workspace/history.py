"""Every message in the workspace, in the order it was posted."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from .blocks import pings
from .directory import BOT_USER, Directory
from .limits import checked_blocks
from .snapshots import Message
from .wire import Json, Refusal, is_true

MAX_POSTED_TEXT = 40_000


@dataclass(frozen=True)
class Content:
    """What an app asks to have shown, once it has passed Slack's checks."""

    text: str
    blocks: list[Json]
    metadata: Json | None = None
    link_names: bool = False

    @classmethod
    def checked(cls, args: Json) -> "Content":
        text, metadata = args.get("text") or "", args.get("metadata")
        blocks = [] if args.get("blocks") is None else checked_blocks(args["blocks"])
        if not isinstance(text, str):
            raise Refusal("invalid_arguments")
        if not text and not blocks:
            raise Refusal("no_text")
        if metadata and not (isinstance(metadata, dict) and set(metadata) == {"event_type", "event_payload"}):
            raise Refusal("invalid_metadata_format")
        return cls(text[:MAX_POSTED_TEXT], blocks, metadata, is_true(args.get("link_names")))


class History:
    def __init__(self, directory: Directory, on_change: Callable[[], None]) -> None:
        self.pings: list[str] = []
        self._directory = directory
        self._on_change = on_change
        self._messages: dict[str, Message] = {}
        self._last_microsecond = 0

    def __iter__(self) -> Iterator[Message]:
        return iter(self._messages.values())

    def restore(self, messages: Iterable[Message]) -> None:
        for message in messages:
            self._messages[message.ts] = message
            self._last_microsecond = max(self._last_microsecond, int(message.ts.replace(".", "")))

    def next_ts(self) -> str:
        self._last_microsecond = max(self._last_microsecond + 1, time.time_ns() // 1000)
        seconds, fraction = divmod(self._last_microsecond, 1_000_000)
        return f"{seconds}.{fraction:06d}"

    def find(self, channel: str, ts: object) -> Message | None:
        # A ts that went through a float is a classic mistake, and Slack does not forgive it.
        message = self._messages.get(ts) if isinstance(ts, str) else None
        return message if message and message.channel == channel else None

    def post(
        self,
        channel: str,
        content: Content,
        *,
        user: str = BOT_USER,
        thread_ts: object = None,
        only_for: str | None = None,
        broadcast: bool = False,
    ) -> Message:
        # Like Slack, put a reply to an unknown parent in the channel itself.
        parent = self.find(channel, thread_ts)
        root = (parent.thread_ts or parent.ts) if parent and not parent.only_for else None
        blank = Message(self.next_ts(), channel, user, "", thread_ts=root, only_for=only_for)
        return self._store(replace(blank, broadcast=broadcast and root is not None), content)

    def rewrite(self, message: Message, content: Content) -> Message:
        return self._store(replace(message, edits=message.edits + 1), content)

    def delete(self, message: Message) -> None:
        del self._messages[message.ts]
        self._on_change()

    def _store(self, message: Message, content: Content) -> Message:
        message = replace(message, fallback=content.text, blocks_json=json.dumps(content.blocks))
        if content.metadata is not None:
            message = replace(message, metadata_json=json.dumps(content.metadata))
        if message.user == BOT_USER and not message.only_for:
            text, groups = content.text, self._directory.groups
            self.pings += pings(text, content.blocks, link_names=content.link_names, group_handles=groups)
        self._messages[message.ts] = message
        self._on_change()
        return message
