"""Follows one installation's audit log and its channel, once for all who wait on them."""

import asyncio
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import TypeVar

from benchmarks.soak.databases import Postgres, Sqlite
from benchmarks.soak.notes import Notes
from relaine_bot.workspace import APPROVALS, Message, Workspace

T = TypeVar("T")

EVENTS = """SELECT position, at, kind, actor, proposal_id, action, status, reason, link_hash, setting, hash
            FROM audit_events WHERE position > {after} ORDER BY position"""
_TICK_SECONDS = 0.2
_CARD = re.compile(r"(?:Proposal|Question) (P-\w{8}) (?:for \S+ )?(?:needs|is|has) |Grant (G-\w{8})$")
_WORDS = {
    "pending": "needs (a decision|an answer)",
    "executing": "is running",
    "in_doubt": "is in doubt",
    "succeeded": "is (done|answered)",
}


def card_id(message: Message) -> str | None:
    """The proposal whose card it is, or the grant whose tally. A notice has no fingerprint."""
    found = _CARD.match(message.fallback)
    return found and (found[2] or (found[1] if "Fingerprint" in message.blocks_json else None))


def says(fallback: str, status: str) -> bool:
    return bool(re.search(rf"{_WORDS.get(status, f'is {status}')}\.$", fallback))


class Watch:
    def __init__(self, ws: Workspace, database: Sqlite | Postgres, notes: Notes) -> None:
        self.events: list[dict] = []
        self.status: dict[str, str] = {}
        self.refusals: Counter[tuple[str, str]] = Counter()
        self._ws, self._database, self._notes = ws, database, notes
        self._cards: defaultdict[str, list[Message]] = defaultdict(list)
        self._messages_seen = 0
        # By what is common to a person's id and to that of their conversation, and by text.
        self._posts: Counter[tuple[str, str]] = Counter()
        self._reading, self._ticked = asyncio.Lock(), asyncio.Event()

    async def keep_up(self) -> None:
        while True:
            await self.catch_up()
            self._index_slack()
            self._ticked.set()
            self._ticked.clear()
            await asyncio.sleep(_TICK_SECONDS)

    async def catch_up(self) -> None:
        async with self._reading:
            after = self.events[-1]["position"] if self.events else 0
            for event in await self._database.rows(EVENTS.format(after=after)):
                self.events.append(event)
                if event["link_hash"]:
                    self.status[event["proposal_id"]] = event["status"]
                elif event["kind"] == "refusal":
                    self.refusals[event["proposal_id"], event["actor"]] += 1

    async def until(self, condition: Callable[[], T | None]) -> T:
        while not (value := condition()):
            await self._ticked.wait()
        return value

    def cards(self, name: str) -> list[Message]:
        return [self._ws.current(card) for card in self._cards.get(name, ())]

    async def true_card(self, proposal_id: str) -> Message | None:
        """Waits for one that shows the present status. None if the status moves first.

        A twin that Relaine does not know is left alone, since a click would mend what it has to find itself.
        """
        status = self.status[proposal_id]
        while self.status[proposal_id] == status:
            if cards := [it for it in self.cards(proposal_id) if says(it.fallback, status)]:
                known = await self._database.rows(f"SELECT ts FROM cards WHERE about = '{proposal_id}'")
                if card := next((it for it in cards if {"ts": it.ts} in known), None):
                    return card
            await self._ticked.wait()
        return None

    def unconfirmed_notices(self) -> list[Message]:
        """Direct messages that Relaine posted again, not knowing that Slack had taken them."""
        self._index_slack()
        again, found = self._posts - Counter(self._posts.keys()), []
        for message in (it for user in self._ws.users for it in self._ws.messages(self._ws.dm(user))):
            if again[key := (message.channel[1:], message.fallback)] and not card_id(message):
                again[key] -= 1
                found.append(message)
        return found

    def _index_slack(self) -> None:
        if not self._ws.calls:
            return
        for call in self._ws.calls:
            self._notes.count("slack_calls", call.error or "ok")
            if call.method == "chat.postMessage" and not call.error:
                self._posts[call.args["channel"][1:], call.args["text"]] += 1
        self._ws.calls.clear()
        messages = self._ws.messages(APPROVALS)
        for message in messages[self._messages_seen :]:
            if name := card_id(message):
                self._notes.count("cards", "twin" if self._cards[name] else "posted")
                self._cards[name].append(message)
        self._messages_seen = len(messages)
