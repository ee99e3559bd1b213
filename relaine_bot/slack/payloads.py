"""Slack's payloads, parsed once. Fields that Slack adds are ignored."""

import re
from datetime import UTC, datetime
from typing import ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from relaine_bot.domain import Reference
from relaine_bot.evidence import Actor, JsonObject
from relaine_bot.gate.asking.people import Posted, Written
from relaine_bot.gate.clicks import Click
from relaine_bot.store.outbox import Place

_TOKEN = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")


class _Payload(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore", hide_input_in_errors=True)


class SlashCommand(_Payload):
    text: str = ""
    user_id: str
    team_id: str
    channel_id: str
    trigger_id: str
    response_url: str

    @property
    def actor(self) -> Actor:
        return Actor(kind="person", id=self.user_id, team=self.team_id)

    @property
    def clicked_view(self) -> None:
        return None


class User(_Payload):
    id: str
    # On a click from a shared channel, this is the only field that gives an outsider away.
    team_id: str | None = None


class Team(_Payload):
    id: str
    domain: str | None = None


class Channel(_Payload):
    id: str


class Said(_Payload):
    """The message that a shortcut was run on."""

    ts: str = ""
    thread_ts: str | None = None
    text: str = ""
    user: str = ""

    @property
    def written(self) -> Written | None:
        return Written(self.user, datetime.fromtimestamp(float(self.ts), UTC)) if self.ts else None


class Container(_Payload):
    channel_id: str | None = None
    message_ts: str | None = None
    is_ephemeral: bool = False


class Pressed(_Payload):
    action_id: str
    value: str = ""
    action_ts: FiniteFloat | None = None


class Option(_Payload):
    value: str


class Input(_Payload):
    value: str | None = None
    selected_date: str | None = None
    selected_date_time: int | None = None
    selected_user: str | None = None
    selected_option: Option | None = None
    selected_options: list[Option] | None = None

    @property
    def entered(self) -> str | list[str]:
        if self.selected_options is not None:
            return [option.value for option in self.selected_options]
        if self.selected_date_time is not None:
            return str(self.selected_date_time)
        chosen = self.selected_option.value if self.selected_option else None
        return self.value or self.selected_date or self.selected_user or chosen or ""


class ViewState(_Payload):
    values: dict[str, dict[str, Input]] = {}


class View(_Payload):
    id: str
    type: str = "modal"
    state: ViewState = ViewState()
    callback_id: str = ""
    private_metadata: str = ""


class Interaction(_Payload):
    """A click, the submission of a view, or a shortcut."""

    user: User
    team: Team | None = None
    trigger_id: str = ""
    response_url: str | None = None
    container: Container = Container()
    actions: tuple[Pressed, ...] = ()
    view: View | None = None
    channel: Channel | None = None
    message: Said = Said()

    @property
    def actor(self) -> Actor:
        return Actor(kind="person", id=self.user.id, team=self.user.team_id or (self.team and self.team.id))

    @property
    def button(self) -> str:
        return self.actions[0].action_id.partition(":")[0]

    @property
    def value(self) -> str:
        return self.actions[0].value if self.actions else self.view.private_metadata if self.view else ""

    @property
    def card(self) -> Place | None:
        where = self.container
        if where.channel_id and where.message_ts and not where.is_ephemeral:
            # Relaine posts only in its own direct messages, which one person reads.
            reader = self.user.id if where.channel_id[0] == "D" else ""
            return Place(where.channel_id, where.message_ts, reader)
        return None

    @property
    def clicked_view(self) -> View | None:
        return self.view if self.actions else None

    @property
    def click(self) -> Click:
        return Click(self.actor, Reference.parse(self.value), self.card)

    @property
    def entered(self) -> dict[str, str | list[str]]:
        """A form's inputs, by block id."""
        blocks = self.view.state.values if self.view else {}
        return {block_id: item.entered for block_id, inputs in blocks.items() for item in inputs.values()}

    @property
    def permalink(self) -> str | None:
        """Made here, since Slack's own call for it fails in channels that Relaine is not in."""
        if not (self.channel and self.message.ts):
            return None
        host = f"{self.team.domain}.slack.com" if self.team and self.team.domain else "slack.com"
        url = f"https://{host}/archives/{self.channel.id}/p{self.message.ts.replace('.', '')}"
        return f"{url}?thread_ts={self.message.thread_ts}" if self.message.thread_ts else url


class Spoken(_Payload):
    """A direct message to Relaine, or a mention of it. It has no trigger and no response URL."""

    user: str
    channel_id: str = Field(alias="channel")
    ts: str
    text: str = ""
    thread_ts: str | None = None
    parent_user_id: str | None = None
    team: str
    may_be_outsider: bool

    trigger_id: ClassVar[str] = ""
    response_url: ClassVar[None] = None
    clicked_view: ClassVar[None] = None

    @classmethod
    def of(cls, body: JsonObject) -> Self | None:
        """None for all but a person's new message: a bot's, an edit, a deletion, a change of topic."""
        event, here = body["event"], body.get("team_id")
        is_to_relaine = event["type"] == "app_mention" or event.get("channel_type") == "im"
        is_new = event.get("subtype") in (None, "file_share", "thread_broadcast") and "edited" not in event
        is_persons = event.get("user") not in (None, "USLACKBOT") and not event.get("bot_id")
        if not (is_to_relaine and is_new and is_persons):
            return None
        team = event.get("user_team") or event.get("team") or here
        is_shared = bool(body.get("is_ext_shared_channel")) or team != here
        return cls.model_validate(event | {"team": team, "may_be_outsider": is_shared})

    @property
    def actor(self) -> Actor:
        return Actor(kind="person", id=self.user, team=self.team)

    @property
    def posted(self) -> Posted:
        return Posted(self.channel_id, self.ts, self.thread_ts or self.ts)


Act = SlashCommand | Interaction | Spoken


def unescape(text: str) -> str:
    """Undo Slack's escaping, once. Only a person stays a token, as `<@U123>`."""
    text = _TOKEN.sub(_plain, text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _plain(token: re.Match[str]) -> str:
    target, label = token[1], token[2]
    if target.startswith("@"):
        return f"<{target}>"
    if target.startswith("#"):
        return f"#{label}" if label else target
    if target.startswith("!"):
        return label or f"@{target[1:].removeprefix('subteam^')}"
    if not re.match(r"[a-z][a-z0-9+.-]*:", target):
        return token[0]
    if label and target.split(":", 1)[1].removeprefix("//") == label:
        return label
    # A label must never hide where a link leads.
    return f"{label} ({target})" if label and label != target else target
