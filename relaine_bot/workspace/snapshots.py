"""What a test or the page sees. Content is held as JSON text, so a snapshot can never change."""

import json
from dataclasses import dataclass

from .blocks import buttons, readable
from .wire import Json


@dataclass(frozen=True)
class Button:
    label: str
    action_id: str
    value: str | None


def _buttons(blocks: list[Json]) -> list[Button]:
    return [Button(item["text"]["text"], item["action_id"], item.get("value")) for _, item in buttons(blocks)]


@dataclass(frozen=True)
class Message:
    ts: str
    channel: str
    user: str
    fallback: str
    blocks_json: str = "[]"
    metadata_json: str = "{}"
    thread_ts: str | None = None
    only_for: str | None = None
    edits: int = 0
    # A reply that was also sent to its channel.
    broadcast: bool = False

    @property
    def blocks(self) -> list[Json]:
        return list(json.loads(self.blocks_json))

    @property
    def metadata(self) -> Json:
        return dict(json.loads(self.metadata_json))

    @property
    def text(self) -> str:
        return readable(self.blocks) or self.fallback

    @property
    def buttons(self) -> list[Button]:
        return _buttons(self.blocks)


@dataclass(frozen=True)
class View:
    id: str
    user: str
    hash: str
    content_json: str
    root_id: str
    previous_id: str | None = None
    errors_json: str = "{}"

    @property
    def content(self) -> Json:
        """The view as the app sent it."""
        return dict(json.loads(self.content_json))

    @property
    def blocks(self) -> list[Json]:
        return list(self.content["blocks"])

    @property
    def title(self) -> str:
        return readable(self.content.get("title"))

    @property
    def submit_label(self) -> str | None:
        return readable(self.content.get("submit")) or None

    @property
    def errors(self) -> dict[str, str]:
        """What the last submission was told, by `block_id`."""
        return dict(json.loads(self.errors_json))

    @property
    def text(self) -> str:
        return readable([self.content.get("title"), self.blocks])

    @property
    def buttons(self) -> list[Button]:
        return _buttons(self.blocks)


@dataclass(frozen=True)
class Ack:
    """The app's answer within the deadline. `problem` is what Slack itself would tell the person."""

    acknowledged: bool
    seconds: float = 0.0
    payload: Json | None = None
    problem: str = ""

    @property
    def text(self) -> str:
        payload = self.payload or {}
        shown = readable([payload.get("blocks"), payload.get("view")]) or payload.get("text")
        return "\n".join(str(line) for line in [shown, *payload.get("errors", {}).values()] if line)


@dataclass(frozen=True)
class Call:
    """A Web API call, a `response_url` post, or an `ack` that carried content."""

    method: str
    args: Json
    error: str | None = None
