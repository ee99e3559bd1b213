"""The JSON that Slack sends an app. Every field here appears in Slack's published samples."""

import secrets
import time

from .directory import APP, BOT, BOT_USER, TEAM, TEAM_DOMAIN
from .forms import fill
from .snapshots import Message, View
from .state import State
from .wire import Json

_OBSOLETE_TOKEN = "unused"


def message_object(message: Message) -> Json:
    sent = {"user": message.user, "ts": message.ts, "team": TEAM}
    fields = {"type": "message", "text": message.fallback, **sent}
    optional = {"blocks": message.blocks, "thread_ts": message.thread_ts, "metadata": message.metadata}
    optional["subtype"] = "thread_broadcast" if message.broadcast else None
    author = {"bot_id": BOT, "app_id": APP} if message.user == BOT_USER else {}
    return fields | author | {name: value for name, value in optional.items() if value}


def view_object(view: View, form_state: Json | None = None, *, team: str = TEAM) -> Json:
    return {
        "private_metadata": "",
        "callback_id": "",
        "external_id": "",
        "clear_on_close": False,
        "notify_on_close": False,
        "close": None,
        "submit": None,
        **view.content,
        "id": view.id,
        "team_id": team,
        "state": form_state or {"values": {}},
        "hash": view.hash,
        "root_view_id": view.root_id,
        "previous_view_id": view.previous_id,
        "app_id": APP,
        "app_installed_team_id": TEAM,
        "bot_id": BOT,
    }


def command(state: State, user: str, channel: str, text: str) -> Json:
    return {
        "token": _OBSOLETE_TOKEN,
        "team_id": TEAM,
        "team_domain": TEAM_DOMAIN,
        "channel_id": channel,
        "channel_name": _channel(state, channel)["name"],
        "user_id": user,
        "user_name": state.directory.users[user].name,
        "command": state.app.command,
        "text": text,
        "api_app_id": APP,
        "is_enterprise_install": "false",
        "response_url": state.response_url(user, channel),
        "trigger_id": state.views.issue_trigger(user),
    }


def click(state: State, user: str, surface: Message | View, block: Json, button: Json, at: float) -> Json:
    action = {name: value for name, value in button.items() if name != "accessibility_label"}
    payload = _interaction(state, "block_actions", user) | {
        "trigger_id": state.views.issue_trigger(user),
        "actions": [action | {"block_id": block["block_id"], "action_ts": f"{at:.6f}"}],
    }
    form_state, _ = fill(surface.blocks, {}, state.words)
    if isinstance(surface, View):
        container = {"type": "view", "view_id": surface.id}
        return payload | {"container": container, "view": view_object(surface, form_state)}

    payload |= {
        "container": {
            "type": "message",
            "message_ts": surface.ts,
            "channel_id": surface.channel,
            "is_ephemeral": surface.only_for is not None,
            **({"thread_ts": surface.thread_ts} if surface.thread_ts else {}),
        },
        "channel": _channel(state, surface.channel),
        "state": form_state,
        "response_url": state.response_url(user, surface.channel, surface),
    }
    # Slack does not keep ephemeral messages, so it cannot send one back.
    return payload if surface.only_for else payload | {"message": message_object(surface)}


def submission(state: State, user: str, view: View, form_state: Json) -> Json:
    # Unlike a click, an outsider's submission names their own team rather than the app's.
    team = state.directory.users[user].team_id
    return _interaction(state, "view_submission", user) | {
        "team": {"id": team, "domain": TEAM_DOMAIN if team == TEAM else "partner"},
        "trigger_id": state.views.issue_trigger(user),
        "view": view_object(view, form_state, team=team),
        "response_urls": [],
    }


def closing(state: State, user: str, view: View) -> Json:
    return _interaction(state, "view_closed", user) | {"view": view_object(view)}


def shortcut(state: State, user: str, message: Message, callback_id: str) -> Json:
    payload = _interaction(state, "message_action", user)
    del payload["api_app_id"], payload["user"]["username"]
    return payload | {
        "callback_id": callback_id,
        "trigger_id": state.views.issue_trigger(user),
        "response_url": state.response_url(user, message.channel),
        "action_ts": state.history.next_ts(),
        "message_ts": message.ts,
        "message": message_object(message),
        "channel": _channel(state, message.channel),
    }


def home_opened(state: State, user: str) -> Json:
    home = state.views.home(user)
    event = {
        "type": "app_home_opened",
        "user": user,
        "channel": state.directory.bot_dm(user).id,
        "tab": "home",
        "event_ts": state.history.next_ts(),
    }
    return _callback(event | ({"view": view_object(home)} if home else {}))


def heard(state: State, message: Message) -> Json | None:
    """The event that a message causes, if the app has subscribed to it and has its scope."""
    directory, channel = state.directory, state.directory.channels[message.channel]
    kind, scope = ("message.im", "im:history") if channel.is_im else ("app_mention", "app_mentions:read")
    is_for_app = BOT_USER in channel.members and (channel.is_im or f"<@{BOT_USER}>" in message.fallback)
    if not (is_for_app and kind in state.app.events and scope in state.app.scopes):
        return None
    team = directory.users[message.user].team_id
    event = message_object(message) | {"team": team, "channel": channel.id, "event_ts": message.ts}
    event |= {"channel_type": "im"} if channel.is_im else {"type": "app_mention"}
    if parent := state.history.find(channel.id, message.thread_ts):
        event["parent_user_id"] = parent.user
    if is_shared := any(map(directory.is_outsider, channel.members)):
        event |= {"user_team": team, "source_team": team}
    return _callback(event) | {"is_ext_shared_channel": is_shared}


def _callback(event: Json) -> Json:
    return {
        "type": "event_callback",
        "token": _OBSOLETE_TOKEN,
        "team_id": TEAM,
        "api_app_id": APP,
        "event_id": f"Ev{secrets.token_hex(5).upper()}",
        "event_time": int(time.time()),
        "authorizations": [
            {
                "enterprise_id": None,
                "team_id": TEAM,
                "user_id": BOT_USER,
                "is_bot": True,
                "is_enterprise_install": False,
            }
        ],
        "event": event,
    }


def _interaction(state: State, kind: str, user: str) -> Json:
    person = state.directory.users[user]
    return {
        "type": kind,
        "token": _OBSOLETE_TOKEN,
        "api_app_id": APP,
        "team": {"id": TEAM, "domain": TEAM_DOMAIN},
        "user": {"id": user, "username": person.name, "name": person.name, "team_id": person.team_id},
        "enterprise": None,
        "is_enterprise_install": False,
    }


def _channel(state: State, channel_id: str) -> Json:
    channel = state.directory.channels[channel_id]
    hidden_names = {"im": "directmessage", "private_channel": "privategroup"}
    return {"id": channel.id, "name": hidden_names.get(channel.kind, channel.name)}
