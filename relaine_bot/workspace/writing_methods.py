"""The Web API methods that show something: `chat.*`, `views.*` and `files.*`, and `blocks.validate`."""

from urllib.parse import quote

from .directory import BOT_USER, Channel
from .history import Content
from .limits import checked_blocks, checked_view
from .payloads import message_object, view_object
from .shapes import parsed
from .state import State
from .wire import Json, Refusal, is_true, utf16_length

MAX_UPDATED_TEXT = 4000


def post_message(state: State, args: Json) -> Json:
    channel = _destination(state, args)
    content, broadcast = Content.checked(args), is_true(args.get("reply_broadcast"))
    message = state.history.post(channel.id, content, thread_ts=args.get("thread_ts"), broadcast=broadcast)
    return {"channel": channel.id, "ts": message.ts, "message": message_object(message)}


def post_ephemeral(state: State, args: Json) -> Json:
    channel, user = _destination(state, args), str(args.get("user"))
    if user not in channel.members:
        raise Refusal("user_not_in_channel")
    content = Content.checked(args | {"metadata": None})
    thread = args.get("thread_ts")
    if thread and not any(it.thread_ts == thread and not it.only_for for it in state.history):
        # Slack's trap: it is accepted, but it cannot begin a thread, so nobody sees it.
        return {"message_ts": state.history.next_ts()}
    message = state.history.post(channel.id, content, thread_ts=thread, only_for=user)
    return {"message_ts": message.ts}


def update_message(state: State, args: Json) -> Json:
    # Unlike posting, this takes only a conversation id: no name, and no user id for a DM.
    channel = state.directory.channels.get(str(args.get("channel")))
    if channel is None or (channel.private and BOT_USER not in channel.members):
        raise Refusal("channel_not_found")
    if channel.archived:
        raise Refusal("is_inactive")
    message = state.history.find(channel.id, args.get("ts"))
    if message is None or message.only_for:
        raise Refusal("message_not_found")
    if message.user != BOT_USER:
        raise Refusal("cant_update_message")
    content = Content.checked(args)
    if utf16_length(content.text) > MAX_UPDATED_TEXT:
        raise Refusal("msg_too_long")
    message = state.history.rewrite(message, content)
    return {"channel": channel.id, "ts": message.ts, "text": content.text, "message": message_object(message)}


def open_view(state: State, args: Json) -> Json:
    # A view that is not well formed is a bad argument, which spends no trigger.
    checked_view(args.get("view"), "modal")
    user = state.views.exchange_trigger(args.get("trigger_id"))
    return {"view": view_object(state.views.open(user, args.get("view")))}


def push_view(state: State, args: Json) -> Json:
    user = state.views.exchange_trigger(args.get("trigger_id"))
    return {"view": view_object(state.views.push(user, args.get("view")))}


def update_view(state: State, args: Json) -> Json:
    return {"view": view_object(state.views.update(args.get("view_id"), args.get("view"), args.get("hash")))}


def publish_view(state: State, args: Json) -> Json:
    user = str(args.get("user_id"))
    if not state.app.home_tab:
        raise Refusal("not_enabled")
    if user not in state.directory.users:
        raise Refusal("invalid_arguments")
    return {"view": view_object(state.views.publish(user, args.get("view"), args.get("hash")))}


def validate_blocks(state: State, args: Json) -> Json:
    given = args.keys() & {"blocks", "message", "view"}
    if len(given) != 1:
        raise Refusal("invalid_arguments")
    content = args[kind := given.pop()]
    fields = content if isinstance(content, dict) else {}
    try:
        if kind == "view":
            checked_view(content, "home" if fields.get("type") == "home" else "modal")
        else:
            checked_blocks(fields.get("blocks") if kind == "message" else content)
    except Refusal as refusal:
        messages = refusal.body.get("response_metadata", {}).get("messages", [refusal.code])
        raise Refusal(f"invalid_{kind}", errors=list(map(parsed, messages))) from None
    return {}


def reserve_file(state: State, args: Json) -> Json:
    file = state.files.reserve(args.get("filename"), args.get("length"))
    return {"upload_url": f"{state.base_url}/upload/{file.key}", "file_id": file.id}


def share_files(state: State, args: Json) -> Json:
    """The page has no file viewer, so a shared file is a message with a link."""
    listed = args.get("files")
    if not (isinstance(listed, list) and listed and all(isinstance(item, dict) for item in listed)):
        raise Refusal("invalid_arguments")
    # Unlike posting, this takes only a conversation id.
    if args.get("channel_id") not in state.directory.channels:
        raise Refusal("channel_not_found")
    channel, lines = _destination(state, {"channel": args["channel_id"]}), []
    for item in listed:
        file = state.files.get(str(item.get("id")))
        if file is None or file.content is None:
            raise Refusal("file_not_found")
        file.channel, name = channel.id, quote(file.name, safe="")
        lines.append(f"📎 <{state.base_url}/files/{file.key}/{name}|{name}>")
    state.history.post(channel.id, Content("\n".join(lines), []))
    return {"files": [{"id": item["id"], "title": item.get("title", "")} for item in listed]}


def _destination(state: State, args: Json) -> Channel:
    """Where a new message goes, if the bot may write there."""
    directory, named = state.directory, str(args.get("channel"))
    channel: Channel | None
    if named in directory.users:
        if directory.users[named].deleted:
            raise Refusal("user_disabled")
        channel = directory.bot_dm(named)
    else:
        channel = directory.channels.get(named) or directory.channel_named(named.removeprefix("#"))
    if channel is None or (channel.private and BOT_USER not in channel.members):
        raise Refusal("channel_not_found")
    if channel.archived:
        raise Refusal("is_archived")
    if channel.is_im and not state.app.messages_tab:
        raise Refusal("messages_tab_disabled")
    if BOT_USER not in channel.members and "chat:write.public" not in state.app.scopes:
        raise Refusal("not_in_channel")
    return channel
