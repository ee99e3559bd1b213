"""What a person can do. Tests and the page both act through here.

Membership is not checked: an old client can still send a click from a channel its owner has left,
or after they were deactivated, and an app has to cope with that.
"""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import count

from . import payloads
from .blocks import buttons
from .delivery import require_loopback
from .directory import BOT_USER
from .escaping import entities, escape_typed
from .forms import fill
from .history import Content
from .snapshots import Ack, Call, Message, View
from .state import State
from .wire import Json, Refusal

_HOUR = 3600


class People:
    def __init__(self, state: State) -> None:
        self._state = state
        self._ = state.words
        problem = self._("People from another organisation cannot use this workspace's apps.")
        self._not_for_outsiders = Ack(False, problem=problem)
        self._unhurried = count(_HOUR, _HOUR)

    def say(self, user: str, channel: str, text: str, *, thread_ts: str | None = None) -> Message:
        """Write a message, and keep its event from the app."""
        content = Content(escape_typed(text, self._state.directory, name_users=False), [])
        return self._state.history.post(channel, content, user=user, thread_ts=thread_ts)

    async def tell(self, user: str, channel: str, text: str, *, thread_ts: str | None = None) -> Message:
        """Write a message, and send its event once. As in Slack, the person never hears that it failed."""
        message = self.say(user, channel, text, thread_ts=thread_ts)
        if event := self.event_of(message):
            await self.send("events_api", event)
        return message

    def event_of(self, message: Message) -> Json | None:
        """What Slack would send the app, to give to `send` as often as Slack might."""
        return payloads.heard(self._state, message)

    def invite_bot(self, user: str, channel: str) -> None:
        room = self._state.directory.channels[channel]
        if room.is_im:
            raise ValueError(self._("An app cannot be added to a direct message."))
        if BOT_USER in room.members:
            raise ValueError(
                self._("{name} is already in #{channel}.", name=self._state.app.name, channel=room.name)
            )
        room.members.add(BOT_USER)
        added = self._("_added {name} to this channel._", name=f"<@{BOT_USER}>")
        self._state.history.post(channel, Content(added, []), user=user)

    async def command(self, user: str, channel: str, text: str) -> Ack:
        """Type the app's slash command, followed by `text`."""
        state = self._state
        if not state.app.command:
            raise ValueError("The manifest declares no slash command.")
        if state.directory.is_outsider(user):
            return self._not_for_outsiders
        text = text.strip()
        escaped = escape_typed(text, state.directory, name_users=True)
        sent = escaped if state.app.should_escape else entities(text)
        ack = await state.delivery.send("slash_commands", payloads.command(state, user, channel, sent))

        def show(reply: Json) -> None:
            shared = reply.get("response_type") == "in_channel"
            content = Content.checked(reply) if reply.get("text") or reply.get("blocks") else None
            if shared:
                self.say(user, channel, f"{state.app.command} {text}")
            if content:
                state.history.post(channel, content, only_for=None if shared else user)

        return self._obey(ack, show)

    async def click(
        self,
        user: str,
        surface: Message | View,
        label: str,
        *,
        value: str | None = None,
        nth: int = 0,
        at: float | None = None,
    ) -> Ack:
        """Press the `nth` button with this label, as it was when the snapshot was taken.

        `at` is the Unix time that Slack stamps on it. A script stands for someone who reads between
        clicks, so by default they are stamped an hour apart, and no two look like a double click.
        """
        matches = [pair for pair in buttons(surface.blocks) if pair[1]["text"]["text"] == label]
        if nth >= len(matches):
            raise LookupError(f"No button {label!r} (nth={nth}) among {[b.label for b in surface.buttons]}.")
        block, button = matches[nth]
        if value is not None:
            button["value"] = value
        at = at or time.time() + next(self._unhurried)
        return await self.send("interactive", payloads.click(self._state, user, surface, block, button, at))

    async def submit(self, user: str, view: View, values: Mapping[str, object] | None = None) -> Ack:
        """Fill in a modal by `block_id` and submit it. A form that Slack's client would stop is not sent."""
        views = self._state.views
        if view.submit_label is None:
            raise LookupError(f"The view {view.title!r} has no submit button.")
        form_state, errors = fill(view.blocks, values or {}, self._)
        views.show_errors(view.id, errors)
        if errors:
            return Ack(False, problem=self._("The form is not complete."))
        ack = await self.send("interactive", payloads.submission(self._state, user, view, form_state))
        if ack.acknowledged and not ack.payload:
            views.close(view)
        return self._obey(ack, lambda reply: self._apply_response_action(view, reply))

    async def close(self, user: str, view: View) -> None:
        """Press a modal's close button."""
        self._state.views.close(view, whole_stack=view.content.get("clear_on_close", False))
        if view.content.get("notify_on_close"):
            await self.send("interactive", payloads.closing(self._state, user, view))

    async def shortcut(self, user: str, message: Message, callback_id: str) -> Ack:
        offered = list(self._state.app.message_shortcuts)
        if callback_id not in offered:
            raise LookupError(f"The manifest has no message shortcut {callback_id!r}; it has {offered}.")
        if self._state.directory.is_outsider(user):
            return self._not_for_outsiders
        return await self.send("interactive", payloads.shortcut(self._state, user, message, callback_id))

    async def open_home(self, user: str) -> Ack:
        if not self._state.app.home_tab or "app_home_opened" not in self._state.app.events:
            return Ack(False, problem="The manifest needs the Home tab and the app_home_opened event.")
        if self._state.directory.is_outsider(user):
            return self._not_for_outsiders
        return await self.send("events_api", payloads.home_opened(self._state, user))

    async def send(self, envelope_type: str, payload: Json) -> Ack:
        """Deliver any payload as it is: `slash_commands`, `interactive` or `events_api`."""
        # A replayed sample must not make the app call the address in it.
        for holder in [payload, *payload.get("response_urls", [])]:
            if holder.get("response_url"):
                require_loopback(holder["response_url"], "response_url")
        return await self._state.delivery.send(envelope_type, payload)

    def _obey(self, ack: Ack, apply: Callable[[Json], None]) -> Ack:
        """Act on what an acknowledgement carries. The app never hears of a refusal, so it is recorded."""
        if ack.payload is None:
            return ack
        try:
            apply(ack.payload)
        except Refusal as refusal:
            self._state.record(Call("ack", ack.payload, refusal.code))
            problem = self._("The app's answer could not be shown ({code}).", code=refusal.code)
            return replace(ack, problem=problem)
        self._state.record(Call("ack", ack.payload))
        return ack

    def _apply_response_action(self, view: View, reply: Json) -> None:
        views = self._state.views
        match reply.get("response_action"):
            case "errors":
                errors = reply.get("errors")
                inputs = {block["block_id"] for block in view.blocks if block["type"] == "input"}
                if not errors or not isinstance(errors, dict) or not set(errors) <= inputs:
                    raise Refusal("invalid_arguments")
                views.show_errors(view.id, errors)
            case "update":
                # A stale copy of a closed modal leaves nothing to update, through no fault of the app.
                if views.find(view.id):
                    views.update(view.id, reply.get("view"))
            case "push":
                views.push(view.user, reply.get("view"))
            case "clear":
                views.close(view, whole_stack=True)
            case _:
                raise Refusal("invalid_response_action")
