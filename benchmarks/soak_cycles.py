"""The soak's people and its agent. They keep their own notes of what they asked and were told."""

import asyncio
import random
import re
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count, pairwise

import httpx

from benchmarks.soak_faults import Saboteur
from relaine_bot.workspace import ADA, APPROVALS, BEN, GUEST, Call, Message
from tests.support.bot import Bot

KINDS = ("task", "paid_call", "idempotent_call", "agent_call")
PLANS = {"approve": 10, "approve_twice": 3, "race": 2, "reject": 3, "guest": 1, "ignore": 1}
# It includes the time that the bot spends dead, which on a busy machine is most of it.
PATIENCE_SECONDS = 300
SLOW_SECONDS = 90
# The one lane whose calls have named approvers. Its person is not in the channel, and so is sent a copy.
NAMED = "U0SOAK000"

_STAGES = ("asking", "waiting_for_the_card", "deciding", "running")
_ID = re.compile(r"P-[0-9A-Z]{8}")


@dataclass
class Notes:
    # The id that each acknowledged request was given, by the name of what it asks for.
    acknowledged: dict[str, str] = field(default_factory=dict)
    approved: set[str] = field(default_factory=set)
    run_by_agent: Counter[str] = field(default_factory=Counter)
    clicks: Counter[str] = field(default_factory=Counter)
    lost_clicks: list[str] = field(default_factory=list)
    stuck: list[str] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    slow: list[dict[str, object]] = field(default_factory=list)


def is_card_of(message: Message, proposal_id: str) -> bool:
    return f"Proposal {proposal_id} " in message.fallback and "Fingerprint" in message.text.title()


class Cards:
    """An index of the channel, because searching it afresh for each card would starve the bot."""

    def __init__(self, bot: Bot) -> None:
        self._bot, self._ws, self._seen = bot, bot.ws, 0
        self._by_id: defaultdict[str, list[Message]] = defaultdict(list)

    def of(self, proposal_id: str) -> list[Message]:
        messages = self._ws.messages(APPROVALS)
        for message in messages[self._seen :]:
            if (found := _ID.search(message.fallback)) and is_card_of(message, found[0]):
                self._by_id[found[0]].append(message)
        self._seen = len(messages)
        return self._by_id[proposal_id]

    def known(self, proposal_id: str) -> list[Message]:
        """People press only these, since a click would mend a twin that Relaine has to find by itself."""
        if not (cards := self.of(proposal_id)):
            return []
        known = {row["ts"] for row in self._bot.rows("SELECT ts FROM cards WHERE about = ?", proposal_id)}
        return [card for card in cards if card.ts in known]


@dataclass
class Lane:
    """One cycle at a time, with an approver of its own, so that each answer can be matched to its click."""

    bot: Bot
    user: str
    http: httpx.AsyncClient
    cards: Cards
    saboteur: Saboteur
    notes: Notes

    async def cycle(self, number: int, chance: random.Random) -> None:
        kind, [plan] = chance.choice(KINDS), chance.choices(list(PLANS), list(PLANS.values()))
        kind = "named_call" if self.user == NAMED else kind
        proposal_id, moments, calls = None, [time.monotonic()], len(self.bot.ws.calls)
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                name, proposal_id = await (self._type(number) if kind == "task" else self._call(kind, number))
                self.notes.acknowledged[name] = proposal_id
                moments.append(time.monotonic())
                cards = await self._cards(proposal_id)
                moments.append(time.monotonic())
                is_decided = cards and await self._decide(name, proposal_id, cards, plan)
                moments.append(time.monotonic())
                if is_decided and kind == "agent_call":
                    await self._run(name, proposal_id)
        except TimeoutError:
            self.notes.stuck.append(
                f"cycle {number}: {kind}, {plan}, {proposal_id and self.bot.status(proposal_id)}"
            )
        moments.append(time.monotonic())
        self.notes.seconds.append(moments[-1] - moments[0])
        if self.notes.seconds[-1] > SLOW_SECONDS:
            explanation = self._explain(proposal_id, moments, self.bot.ws.calls[calls:])
            self.notes.slow.append({"cycle": number, "kind": kind, "plan": plan} | explanation)

    def _explain(self, proposal_id: str | None, moments: list[float], calls: list[Call]) -> dict[str, object]:
        """Where a cycle's time went, and what went wrong meanwhile."""
        posts = [c for c in calls if c.method == "chat.postMessage" and c.args["channel"] == APPROVALS]
        own = [post for post in posts if str(proposal_id) in post.args["text"]]
        ahead = posts[: posts.index(own[-1])] if own else posts
        stages = zip(_STAGES, pairwise(moments), strict=False)
        return {
            "seconds": {stage: round(ended - began) for stage, (began, ended) in stages},
            "seconds_of_faults": self.saboteur.seconds_since(moments[0]),
            "cards_ahead_of_its_own": sum(post.error is None for post in ahead),
            "posts_of_its_card": [post.error or "accepted" for post in own],
            "calls_refused": Counter(f"{call.method}: {call.error}" for call in calls if call.error),
        }

    async def _type(self, number: int) -> tuple[str, str]:
        """A person who gets no answer types it again, which may make a second proposal."""
        for attempt in count():
            name = f"Job {number} take {attempt}"
            if found := _ID.search((await self.bot.ws.command(ADA, APPROVALS, f'add "{name}"')).text):
                return name, found[0]
            await asyncio.sleep(0.5)
        raise AssertionError

    async def _call(self, kind: str, number: int) -> tuple[str, str]:
        name = f"clip-{number}"
        reply = await self._post(
            "proposals", {"action": kind, "params": {"clip": name}}, {"Idempotency-Key": name}
        )
        return name, reply.raise_for_status().json()["id"]

    async def _cards(self, proposal_id: str) -> list[Message]:
        """None for a request that was turned away, because Slack could not say who asked."""
        while not (cards := self.cards.known(proposal_id)) and self.bot.status(proposal_id) != "failed":
            await asyncio.sleep(0.25)
        return cards

    async def _decide(self, name: str, proposal_id: str, cards: list[Message], plan: str) -> bool:
        """False where it is left undecided."""
        if plan == "guest":
            await self.bot.ws.click(GUEST, cards[0], "Approve")
        if plan in ("guest", "ignore"):
            return False
        if plan != "reject":
            self.notes.approved.add(name)
        rivals = {"approve_twice": ["Approve"], "race": ["Reject"]}.get(plan, [])
        while self.bot.status(proposal_id) == "pending":
            await asyncio.gather(
                self._click(proposal_id, cards[0], "Reject" if plan == "reject" else "Approve"),
                *(self.bot.ws.click(BEN, cards[-1], label) for label in rivals),
            )
        return True

    async def _click(self, proposal_id: str, card: Message, label: str) -> None:
        ws, began = self.bot.ws, time.monotonic()
        refusals, answers = self._refusals(proposal_id), len(ws.private(self.user))
        if not (await ws.click(self.user, card, label)).acknowledged:
            outcome = "not_acknowledged"
        elif self.bot.status(proposal_id) != "pending":
            outcome = "decided"
        elif self._refusals(proposal_id) > refusals:
            outcome = "refused_on_record"
        else:
            # Only a database that cannot be written excuses this, and then the person must hear of it.
            with suppress(TimeoutError):
                await ws.until(lambda: len(ws.private(self.user)) > answers, timeout=5)
            was_told = len(ws.private(self.user)) > answers or self.saboteur.struck_since(began, "kill")
            is_excused = was_told and self.saboteur.struck_since(began, "lock", "full_disk")
            outcome = "told_of_the_outage" if is_excused else "lost"
            self.notes.lost_clicks += [] if is_excused else [proposal_id]
        self.notes.clicks[outcome] += 1
        await asyncio.sleep(0 if outcome == "decided" else 0.5)

    async def _run(self, name: str, proposal_id: str) -> None:
        """Two copies of the agent claim at once, and each does the work if it is told that it may."""

        async def claim_and_run() -> None:
            if (await self._post(f"proposals/{proposal_id}/claim", {"fingerprint": fingerprint})).is_success:
                self.notes.run_by_agent[name] += 1
                await self._post(f"proposals/{proposal_id}/result", {"ok": True, "output": name})

        fingerprint = self.cards.of(proposal_id)[0].buttons[0].value.partition(":")[2]
        await asyncio.gather(claim_and_run(), claim_and_run())

    async def _post(self, path: str, body: object, headers: dict[str, str] | None = None) -> httpx.Response:
        while True:
            with suppress(httpx.TransportError):
                reply = await self.http.post(f"/v1/{path}", json=body, headers=headers)
                if reply.status_code < 500:
                    return reply
            await asyncio.sleep(0.5)

    def _refusals(self, proposal_id: str) -> int:
        sql = "SELECT 1 FROM audit_events WHERE proposal_id = ? AND kind = 'refusal' AND actor = ?"
        return len(self.bot.rows(sql, proposal_id, f"person:{self.user}"))
