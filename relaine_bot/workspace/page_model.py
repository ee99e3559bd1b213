"""What the page is told: the workspace as one person sees it, and nothing they could not see."""

from collections import defaultdict

from .directory import BOT_USER, TEAM_NAME, Channel, Directory, User
from .snapshots import Message, View
from .state import State
from .wire import Json
from .words import Words

SHOWN_PER_CHANNEL = 300


def can_see(user: str, message: Message, directory: Directory) -> bool:
    channel = directory.channels.get(message.channel)
    return channel is not None and user in channel.members and message.only_for in (None, user)


def seen_by(state: State, user: str) -> Json:
    directory, app = state.directory, state.app
    messages: defaultdict[str, list[Message]] = defaultdict(list)
    for message in state.history:
        if can_see(user, message, directory):
            messages[message.channel].append(message)
    outsider = directory.is_outsider(user)
    return {
        "me": user,
        "team": state.words(TEAM_NAME),
        "app": {
            "user": BOT_USER,
            "name": app.name,
            "command": app.command,
            "usage": app.usage_hint,
            "hasHome": app.home_tab and not outsider,
            "shortcuts": {} if outsider else app.message_shortcuts,
            "connected": bool(state.delivery.connections or state.delivery.request_url),
        },
        "users": [_user(person, directory, state.words) for person in directory.users.values()],
        "groups": [{"id": g.id, "handle": g.handle, "name": g.name} for g in directory.groups.values()],
        "channelNames": {
            c.id: c.name for c in directory.channels.values() if not c.private or user in c.members
        },
        "channels": [
            _channel(channel, user, directory, messages[channel.id])
            for channel in directory.channels.values()
            if user in channel.members
        ],
        "modal": _view(state.views.modal(user)),
        "home": _view(state.views.home(user)),
    }


def _user(user: User, directory: Directory, _: Words) -> Json:
    groups = [f"@{group.handle}" for group in directory.groups.values() if user.id in group.members]
    if directory.is_outsider(user.id):
        role = _("Outside organisation")
    elif user.is_restricted:
        role = _("Guest")
    else:
        role = ", ".join(groups) or _("Member")
    names = {"id": user.id, "handle": user.name, "name": user.real_name}
    return {**names, "role": role, "tz": user.tz, "canSignIn": not (user.is_bot or user.deleted)}


def _channel(channel: Channel, user: str, directory: Directory, messages: list[Message]) -> Json:
    partner = min(channel.members - {user}, default=user) if channel.is_im else None
    return {
        "id": channel.id,
        "name": directory.users[partner].real_name if partner else channel.name,
        "partner": partner,
        "topic": channel.topic,
        "private": channel.private,
        "archived": channel.archived,
        "hasBot": BOT_USER in channel.members,
        "messages": [
            {
                "ts": message.ts,
                "user": message.user,
                "text": message.fallback,
                "blocks": message.blocks,
                "thread": message.thread_ts,
                "broadcast": message.broadcast,
                "ephemeral": message.only_for is not None,
                "edits": message.edits,
            }
            for message in messages[-SHOWN_PER_CHANNEL:]
        ],
    }


def _view(view: View | None) -> Json | None:
    return {**view.content, "id": view.id, "hash": view.hash, "errors": view.errors} if view else None
