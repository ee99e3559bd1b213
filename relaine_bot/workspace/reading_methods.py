"""The Web API methods that look something up: the app itself, people, channels and groups."""

import base64
import math
from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from .directory import BOT, BOT_USER, TEAM, TEAM_NAME, Channel, User
from .payloads import message_object
from .state import State
from .wire import Json, Refusal, is_true

_READ_SCOPES = {
    "public_channel": "channels:read",
    "private_channel": "groups:read",
    "im": "im:read",
    "mpim": "mpim:read",
}
_DEFAULT_PAGE = 100


def auth_test(state: State, args: Json) -> Json:
    return {
        "url": f"{state.base_url}/",
        "team": TEAM_NAME,
        "team_id": TEAM,
        "user": state.directory.users[BOT_USER].name,
        "user_id": BOT_USER,
        "bot_id": BOT,
        "is_enterprise_install": False,
    }


def open_connection(state: State, args: Json) -> Json:
    return {"url": f"ws{state.base_url.removeprefix('http')}/link?ticket={state.delivery.issue_ticket()}"}


def user_info(state: State, args: Json) -> Json:
    user = _user(state, args.get("user"))
    locale = {"locale": user.locale} if is_true(args.get("include_locale")) else {}
    return {"user": _user_object(user) | locale}


def list_users(state: State, args: Json) -> Json:
    ours = [user for user in state.directory.users.values() if user.team_id == TEAM]
    return _page("members", [_user_object(user) for user in ours], args)


def user_conversations(state: State, args: Json) -> Json:
    user = _user(state, args.get("user") or BOT_USER)
    joined = [channel for channel in _listable(state, args) if user.id in channel.members]
    # Slack leaves `is_member` out here, since it would describe the bot rather than the person.
    return _page("channels", [_channel_object(state, channel) for channel in joined], args)


def list_conversations(state: State, args: Json) -> Json:
    return _page("channels", [_channel_details(state, channel) for channel in _listable(state, args)], args)


def conversation_info(state: State, args: Json) -> Json:
    return {"channel": _channel_details(state, _readable_channel(state, args))}


def conversation_members(state: State, args: Json) -> Json:
    return _page("members", sorted(_readable_channel(state, args).members), args)


def conversation_history(state: State, args: Json) -> Json:
    """Newest first, and without the replies that stay in their threads."""
    channel = state.directory.channels.get(str(args.get("channel")))
    if channel is None or not _bot_can_see(channel):
        raise Refusal("channel_not_found")
    state.app.require_scope(_READ_SCOPES[channel.kind].replace(":read", ":history"))
    if BOT_USER not in channel.members:
        raise Refusal("not_in_channel")
    oldest, latest = _moment(args, "oldest", 0), _moment(args, "latest", math.inf)
    messages = [
        message_object(message)
        for message in state.history
        if message.channel == channel.id
        and not message.only_for
        and (message.broadcast or not message.thread_ts)
        and oldest < float(message.ts) < latest
    ]
    return _page("messages", messages[::-1], args)


def open_conversation(state: State, args: Json) -> Json:
    user = _user(state, args.get("users"))
    if user.deleted:
        raise Refusal("user_disabled")
    return {"channel": {"id": state.directory.bot_dm(user.id).id}}


def list_groups(state: State, args: Json) -> Json:
    groups = [
        {"id": group.id, "team_id": TEAM, "name": group.name, "handle": group.handle, "date_delete": 0}
        | ({"users": sorted(group.members)} if is_true(args.get("include_users")) else {})
        for group in state.directory.groups.values()
    ]
    return {"usergroups": groups}


def group_members(state: State, args: Json) -> Json:
    for group in state.directory.groups.values():
        if group.id == args.get("usergroup"):
            return {"users": sorted(group.members)}
    raise Refusal("no_such_subteam")


def _moment(args: Json, name: str, default: float) -> float:
    try:
        return float(args.get(name) or default)
    except (ValueError, TypeError):
        raise Refusal(f"invalid_ts_{name}") from None


def _user(state: State, user_id: object) -> User:
    if str(user_id) not in state.directory.users:
        raise Refusal("user_not_found")
    return state.directory.users[str(user_id)]


def _user_object(user: User) -> Json:
    # No `is_stranger`: Slack omits it for an outsider who shares a channel with the app.
    offset = datetime.now(ZoneInfo(user.tz or "UTC")).utcoffset()
    return {
        "id": user.id,
        "team_id": user.team_id,
        "name": user.name,
        "real_name": user.real_name,
        "deleted": user.deleted,
        "tz": user.tz,
        "tz_offset": int(offset.total_seconds()) if offset else 0,
        "profile": {"real_name": user.real_name, "display_name": user.name, "team": user.team_id},
        "is_restricted": user.is_restricted,
        "is_ultra_restricted": False,
        "is_bot": user.is_bot,
        "is_app_user": False,
    }


def _bot_can_see(channel: Channel) -> bool:
    return not channel.private or BOT_USER in channel.members


def _readable_channel(state: State, args: Json) -> Channel:
    channel = state.directory.channels.get(str(args.get("channel")))
    if channel is None or not _bot_can_see(channel):
        raise Refusal("channel_not_found")
    state.app.require_scope(_READ_SCOPES[channel.kind])
    return channel


def _listable(state: State, args: Json) -> list[Channel]:
    kinds = [kind.strip() for kind in str(args.get("types") or "public_channel").split(",")]
    for kind in kinds:
        if kind not in _READ_SCOPES:
            raise Refusal("invalid_types")
        state.app.require_scope(_READ_SCOPES[kind])
    skip_archived = is_true(args.get("exclude_archived"))
    return [
        channel
        for channel in state.directory.channels.values()
        if channel.kind in kinds and _bot_can_see(channel) and not (skip_archived and channel.archived)
    ]


def _channel_object(state: State, channel: Channel) -> Json:
    common = {"id": channel.id, "is_im": channel.is_im, "is_archived": channel.archived}
    if channel.is_im:
        return common | {"user": min(channel.members - {BOT_USER}, default=BOT_USER)}
    return common | {
        "name": channel.name,
        "is_channel": True,
        "is_mpim": False,
        "is_private": channel.private,
        "is_ext_shared": any(state.directory.is_outsider(member) for member in channel.members),
    }


def _channel_details(state: State, channel: Channel) -> Json:
    membership = {} if channel.is_im else {"is_member": BOT_USER in channel.members}
    return _channel_object(state, channel) | membership


def _page(key: str, items: Sequence[object], args: Json) -> Json:
    try:
        start = int(base64.b64decode(args["cursor"], validate=True)) if args.get("cursor") else 0
    except (ValueError, TypeError):
        raise Refusal("invalid_cursor") from None
    limit = str(args.get("limit") or 0)
    if not limit.isdecimal():
        raise Refusal("invalid_limit")
    end = start + (int(limit) or _DEFAULT_PAGE)
    cursor = base64.b64encode(str(end).encode()).decode() if end < len(items) else ""
    return {key: items[start:end], "response_metadata": {"next_cursor": cursor}}
