"""The short-lived URLs through which an app answers a command, click or shortcut."""

import secrets
from dataclasses import dataclass

from .history import Content, History
from .snapshots import Message
from .wire import Clock, Json, Refusal, is_true

MAX_USES = 5
LIFETIME_SECONDS = 30 * 60
_REMEMBERED = 50_000


@dataclass
class _Grant:
    user: str
    channel: str
    clicked_ts: str | None
    issued_at: float
    uses: int = 0


class ResponseUrls:
    def __init__(self, history: History, clock: Clock) -> None:
        self._history = history
        self._clock = clock
        self._grants: dict[str, _Grant] = {}

    def issue(self, user: str, channel: str, clicked: Message | None) -> str:
        key = secrets.token_urlsafe(18)
        self._grants[key] = _Grant(user, channel, clicked.ts if clicked else None, self._clock.now())
        if len(self._grants) > _REMEMBERED:
            del self._grants[next(iter(self._grants))]
        return key

    def post(self, key: str, args: Json) -> Json:
        grant = self._grants.get(key)
        if grant is None or self._clock.now() - grant.issued_at > LIFETIME_SECONDS:
            raise Refusal("expired_url", status=404)
        if grant.uses >= MAX_USES:
            raise Refusal("used_url", status=404)
        grant.uses += 1

        clicked = self._history.find(grant.channel, grant.clicked_ts)
        if clicked and is_true(args.get("delete_original")):
            self._history.delete(clicked)
            return {"ok": True}
        try:
            content = Content.checked(args)
        except Refusal as refusal:
            refusal.status = 400
            raise
        # Slack's trap: after a click, saying nothing about `replace_original` overwrites the message.
        if clicked and is_true(args.get("replace_original", True)):
            self._history.rewrite(clicked, content)
        else:
            only_for = None if args.get("response_type") == "in_channel" else grant.user
            self._history.post(grant.channel, content, thread_ts=args.get("thread_ts"), only_for=only_for)
        return {"ok": True}
