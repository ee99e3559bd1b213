"""Each person's stack of modals and Home tab, and the trigger ids that open a modal."""

import json
import secrets
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from .limits import checked_view
from .snapshots import View
from .wire import Clock, Refusal

TRIGGER_SECONDS = 3
MAX_STACK = 3
_REMEMBERED_TRIGGERS = 10_000


@dataclass
class _Trigger:
    user: str
    issued_at: float
    used: bool = False


class Views:
    def __init__(self, clock: Clock, on_change: Callable[[], None]) -> None:
        self._clock = clock
        self._on_change = on_change
        self._triggers: dict[str, _Trigger] = {}
        self._stacks: defaultdict[str, list[View]] = defaultdict(list)
        self._homes: dict[str, View] = {}

    def modal(self, user: str) -> View | None:
        return self._stacks[user][-1] if self._stacks[user] else None

    def home(self, user: str) -> View | None:
        return self._homes.get(user)

    def find(self, view_id: object) -> View | None:
        modals = [view for stack in self._stacks.values() for view in stack]
        return next((view for view in [*modals, *self._homes.values()] if view.id == view_id), None)

    def issue_trigger(self, user: str) -> str:
        trigger_id = f"{secrets.randbelow(10**12)}.{secrets.randbelow(10**12)}.{secrets.token_hex(16)}"
        self._triggers[trigger_id] = _Trigger(user, self._clock.now())
        if len(self._triggers) > _REMEMBERED_TRIGGERS:
            del self._triggers[next(iter(self._triggers))]
        return trigger_id

    def exchange_trigger(self, trigger_id: object) -> str:
        """Spend a trigger id and return the person it belongs to."""
        trigger = self._triggers.get(str(trigger_id))
        if trigger is None:
            raise Refusal("invalid_trigger_id")
        if trigger.used:
            raise Refusal("exchanged_trigger_id")
        if self._clock.now() - trigger.issued_at > TRIGGER_SECONDS:
            raise Refusal("expired_trigger_id")
        trigger.used = True
        return trigger.user

    def open(self, user: str, content: object) -> View:
        view = _new_view(user, content, "modal")
        self._stacks[user] = [view]
        self._on_change()
        return view

    def push(self, user: str, content: object) -> View:
        stack = self._stacks[user]
        if not stack:
            raise Refusal("not_found")
        if len(stack) >= MAX_STACK:
            raise Refusal("push_limit_reached")
        view = _new_view(user, content, "modal")
        stack.append(replace(view, root_id=stack[0].id, previous_id=stack[-1].id))
        self._on_change()
        return stack[-1]

    def publish(self, user: str, content: object, expected_hash: object = None) -> View:
        if user in self._homes:
            return self.update(self._homes[user].id, content, expected_hash)
        self._homes[user] = _new_view(user, content, "home")
        self._on_change()
        return self._homes[user]

    def update(self, view_id: object, content: object, expected_hash: object = None) -> View:
        view = self.find(view_id)
        if view is None:
            raise Refusal("not_found")
        if expected_hash and expected_hash != view.hash:
            raise Refusal("hash_conflict")
        fresh = _new_view(view.user, content, view.content["type"])
        return self._swap(replace(view, content_json=fresh.content_json, hash=fresh.hash, errors_json="{}"))

    def show_errors(self, view_id: str, errors: Mapping[str, str]) -> None:
        if view := self.find(view_id):
            self._swap(replace(view, errors_json=json.dumps(errors)))

    def close(self, view: View, *, whole_stack: bool = False) -> None:
        stack = self._stacks[view.user]
        ids = [open_view.id for open_view in stack]
        if view.id in ids:
            del stack[0 if whole_stack else ids.index(view.id) :]
            self._on_change()

    def _swap(self, view: View) -> View:
        if view.content["type"] == "home":
            self._homes[view.user] = view
        else:
            self._stacks[view.user] = [view if old.id == view.id else old for old in self._stacks[view.user]]
        self._on_change()
        return view


def _new_view(user: str, content: object, kind: str) -> View:
    view_id = f"V{secrets.token_hex(5).upper()}"
    return View(view_id, user, secrets.token_hex(8), json.dumps(checked_view(content, kind)), root_id=view_id)
