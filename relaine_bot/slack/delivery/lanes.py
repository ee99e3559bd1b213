"""Which letters go next. A lane is in order of age, and lanes take turns, so no backlog holds up another."""

import time
from collections import Counter
from collections.abc import Collection, Iterable

from cachetools import LRUCache

from relaine_bot.ledger import Writer
from relaine_bot.slack.transport.pace import POST, UPDATE, Allowance, Pace
from relaine_bot.store.outbox import AUDIT_CHANNEL, Lane, Letter, Urgency


class Lanes:
    def __init__(self, writer: Writer, pace: Pace) -> None:
        self._writer = writer
        self._pace = pace
        self._found: dict[Letter, Lane] = {}
        self._served_at: LRUCache[Lane, float] = LRUCache(10_000)

    async def waiting(self, limit: int) -> list[Letter]:
        async with self._writer.read() as tables:
            self._found = await tables.outbox.heads(limit=limit)
        return list(self._found)

    def choose(self, ready: list[Letter], running: Collection[Letter], room: int) -> list[Letter]:
        now, next_turns = time.monotonic(), self._pace.next_turns()
        # The pace knows that channel by its id, which only the delivery looks up.
        next_turns[Allowance(POST, AUDIT_CHANNEL)] = now
        ahead = Counter(self._found[letter] for letter in running if letter in self._found)
        in_use, order, chosen = set(map(_allowance, ahead)), {}, list[Letter]()
        for letter in ready:
            lane = self._found[letter]
            order[letter] = (ahead[lane], lane.urgency, self._served_at.get(lane, 0))
            ahead[lane] += 1
        for letter in sorted(ready, key=order.__getitem__):
            allowance = _allowance(lane := self._found[letter])
            must_wait = allowance in next_turns and (allowance in in_use or next_turns[allowance] > now)
            if len(chosen) < room and not must_wait:
                chosen.append(letter)
                in_use.add(allowance)
                self._served_at[lane] = now
        return chosen

    def moments(self) -> Iterable[float]:
        return self._pace.next_turns().values()


def _allowance(lane: Lane) -> Allowance:
    return Allowance(POST, lane.channel) if lane.urgency == Urgency.POST else Allowance(UPDATE)
