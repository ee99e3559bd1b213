"""One cycle: a request, whatever decides it, and the wait until it has ended and its card says so."""

import asyncio
import random
import re
import time
from dataclasses import replace
from itertools import count

from benchmarks.soak import rules
from benchmarks.soak.agents import Agent, parcels
from benchmarks.soak.installation import AGENTS, Installation
from benchmarks.soak.notes import Call, marker
from benchmarks.soak.people import PROPOSAL_ID, Person
from relaine_bot.workspace import ADA, APPROVALS, BEN, DEV, GUEST, Message

RUNNERS = ("http", "idempotent", "previewed", "sql", "sql_receipts", "command", "python", "agent")
OPEN = ("received", "pending", "approved", "executing", "in_doubt")
# It includes the time that the bot spends dead or paused, and the wait for Slack's rates.
PATIENCE_SECONDS = 300
_SLOW_SECONDS = 90

# Of each hundred cycles. A `current` call is allowed by today's rules, and a `retired` one by the last ones.
_KINDS = {
    "rule": 33,
    "grant": 16,
    "current": 3,
    "retired": 2,
    "parcel_by_rule": 4,
    "card": 25,
    "task": 6,
    "purchase": 6,
    "question": 3,
    "parcel": 2,
}
_PLANS = {"approve": 10, "approve_twice": 2, "race": 2, "reject": 2, "guest": 1, "ignore": 1, "edit": 3}
_ERASED_SHARE = 0.06


class Cycle:
    def __init__(self, site: Installation, user: str, number: int) -> None:
        self._site, self._ws, self._watch, self._notes = site, site.ws, site.watch, site.notes
        self._person, self._agent, self._number = Person(site, user), Agent(site), number
        self._chance = random.Random(f"{site.seed}/{number}")
        [self._kind] = self._chance.choices(list(_KINDS), list(_KINDS.values()))
        if user == rules.NAMED and self._kind in ("card", "task", "purchase", "question", "parcel"):
            self._kind = "named"
        [self._plan] = self._chance.choices(list(_PLANS), list(_PLANS.values()))
        if self._plan == "edit" and self._kind not in ("card", "task"):
            self._plan = "approve"
        self._calls: list[Call] = []
        self._began = time.monotonic()
        # The second at which each proposal was first seen in each status.
        self._stages: dict[str, int] = {}

    async def run(self) -> None:
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                await self._run()
        except TimeoutError:
            self._notes.stuck.append(self._story())
        self._notes.seconds.append(time.monotonic() - self._began)
        if self._notes.seconds[-1] > _SLOW_SECONDS:
            self._notes.slow.append(f"{self._story()}, over at {self._notes.seconds[-1]:.0f} s")
        self._notes.count("cycles_by_kind", self._kind)

    def _story(self) -> str:
        stages = "".join(f", {stage} at {second} s" for stage, second in self._stages.items())
        return f"job{self._number} ({self._kind}, {self._calls[0].action}, {self._plan}){stages}"

    def _status(self, proposal_id: str) -> str:
        status = self._watch.status[proposal_id]
        self._stages.setdefault(f"{proposal_id} {status}", round(time.monotonic() - self._began))
        return status

    async def _run(self) -> None:
        if self._kind == "task":
            await self._type()
        elif self._kind.startswith("parcel"):
            await self._hand_in()
        else:
            await self._agent.ask(self._cleared_unless_shown(self._note(self._call())))
        await self._watch.catch_up()
        # An edit adds to the list.
        for call in self._calls:
            for proposal_id in call.ids:
                await self._see_through(call, proposal_id)
        asked = [call for call in self._calls if call.ids]
        has_ended = all(self._watch.status[it] not in OPEN for call in asked for it in call.ids)
        if has_ended and self._chance.random() < _ERASED_SHARE:
            self._notes.to_erase.append([call.name for call in asked])

    def _call(self) -> Call:
        name, action, edition = (
            f"job{self._number}",
            f"call_{self._chance.choice(RUNNERS)}",
            self._notes.edition,
        )
        match self._kind:
            case "rule":
                call = Call(name, action, "rule", {"routine": True})
            case "grant":
                folder = self._number // rules.CYCLES_TO_A_FOLDER
                call = Call(name, f"call_{RUNNERS[folder % len(RUNNERS)]}", "grant", {"folder": folder})
            case "current":
                call = Call(name, action, "rule", {"edition": edition})
            case "retired":
                call = Call(name, action, "nobody", {"edition": edition - 1})
            case "purchase":
                call = Call(name, f"buy_{self._number // rules.CYCLES_TO_A_PURSE}", "card")
            case "question":
                body = {"question": f"Which colour for {marker(name)}?", "choices": ["red", "blue"]}
                return Call(name, "relaine.ask", "card", body=body)
            case _:
                call = Call(name, "named" if self._kind == "named" else action, "card")
        call.params |= {"name": name, "note": marker(name)}
        return replace(call, body={"action": call.action, "params": call.params})

    def _note(self, call: Call) -> Call:
        self._notes.calls[call.name] = call
        self._calls.append(call)
        return call

    def _cleared_unless_shown(self, call: Call) -> Call:
        """Whether a grant had room for it is checked by count."""
        if call.by in ("rule", "grant"):
            self._notes.cleared.add(call.name)
            self._site.stirred.set()
        return call

    async def _type(self) -> None:
        """A person who gets no answer types it again, which may make a second proposal."""
        for attempt in count():
            call = self._note(Call(f"job{self._number}t{attempt}", "create_task", "card"))
            ack = await self._ws.command(ADA, APPROVALS, f'add "{call.name} {marker(call.name)}"')
            if found := PROPOSAL_ID.search(ack.text):
                call.ids.append(found[0])
                return
            await asyncio.sleep(1)

    async def _hand_in(self) -> None:
        """Two agents bring one parcel at once, under different keys."""
        name, by = f"job{self._number}", "card" if self._kind == "parcel" else "rule"
        params = {"name": name, "note": marker(name)} | ({"routine": True} if by == "rule" else {})
        call = self._cleared_unless_shown(self._note(Call(name, "file_parcel", by, params)))
        bodies = [{"action": call.action, "parcel": parcel} for parcel in parcels(self._site, params)]
        call.body = bodies[0]
        # The copies share the list of ids.
        copies = [replace(call, body=body) for body in bodies]
        await asyncio.gather(*(Agent(self._site, by).ask(it) for by, it in zip(AGENTS, copies, strict=True)))

    async def _see_through(self, call: Call, proposal_id: str) -> None:
        watch = self._watch
        if proposal_id not in watch.status:
            return  # It is reported as lost.
        while (status := self._status(proposal_id)) in OPEN:
            if status == "pending":
                card = await watch.true_card(proposal_id)
                if card and not await self._decide(call, proposal_id, card):
                    return
            elif status == "approved" and call.action == "call_agent":
                await self._agent.run(proposal_id)
                await asyncio.sleep(0.5)
            elif status == "in_doubt" and call.action != "call_sql_receipts":
                await self._settle(call, proposal_id)
            else:
                await watch.until(lambda status=status: watch.status[proposal_id] != status)
        if watch.cards(proposal_id):
            card = await watch.true_card(proposal_id)
            if status == "superseded":
                self._calls[-1].ids.append(re.search(r"replaced by `(P-\w{8})`", card.text)[1])
        if call.action == "relaine.ask" and status == "succeeded":
            self._notes.answers_heard[call.name] = (await self._agent.send(f"questions/{proposal_id}"))[
                "result"
            ]

    async def _decide(self, call: Call, proposal_id: str, card: Message) -> bool:
        """One try. False where it is to be left undecided."""
        plan, labels = self._plan, [button.label for button in card.buttons]
        if call.by == "grant":
            calls = self._notes.grants.setdefault(proposal_id, self._chance.randint(2, 7))
            await self._person.fill_in(card, "Approve similar", {"calls": str(calls)})
        elif plan == "guest":
            await self._ws.click(GUEST, card, labels[0])
        elif call.action == "relaine.ask" and plan != "ignore":
            await self._answer(call, proposal_id, card)
        elif plan == "edit" and not call.name.endswith("e"):
            await self._edit(call, card)
        elif plan != "ignore":
            await self._vote(call, proposal_id, card)
        return call.by == "grant" or plan not in ("guest", "ignore")

    async def _vote(self, call: Call, proposal_id: str, card: Message) -> None:
        if call.action == "call_previewed" and self._number % 3 == 0:
            self._notes.moved.add(call.name)
        if self._plan != "reject":
            self._notes.cleared.add(call.name)
        rivals = {"approve_twice": ["Approve"], "race": ["Reject"]}.get(self._plan, [])
        await asyncio.gather(
            self._person.decide(proposal_id, card, "Reject" if self._plan == "reject" else "Approve"),
            *(self._ws.click(BEN, card, label) for label in rivals),
        )

    async def _answer(self, call: Call, proposal_id: str, card: Message) -> None:
        self._notes.cleared.add(call.name)
        given = [{"answer": "red", "by": self._person.user}, {"answer": "blue", "by": BEN}]
        self._notes.answers_given[call.name] = given
        await asyncio.gather(
            self._person.decide(proposal_id, card, "Answer: “red”"),
            self._ws.click(BEN, card, "Answer: “blue”"),
        )

    async def _edit(self, call: Call, card: Message) -> None:
        """Nobody approves the first values, so only the edit's may ever run."""
        name = f"{call.name}e"
        if name not in self._notes.calls:
            self._note(Call(name, call.action, "card"))
        is_task = call.action == "create_task"
        values = {"title": f"{name} {marker(name)}"} if is_task else {"name": name, "note": marker(name)}
        await self._person.fill_in(card, "Edit", values)

    async def _settle(self, call: Call, proposal_id: str) -> None:
        """As the card asks: once Relaine has stopped trying, look at the target and say what is there."""
        if not (card := await self._watch.true_card(proposal_id)):
            return
        await asyncio.sleep(rules.TIMEOUT_SECONDS)
        resends = f"SELECT 1 FROM timers WHERE about = '{proposal_id}' AND kind = 'resend'"
        if not await self._site.database.rows(resends):
            has_happened = (await self._site.effects())[call.name]
            # Only an auditor may settle a call that the rules have come to deny.
            user = DEV if "edition" in call.params else self._person.user
            await self._ws.click(user, card, "It happened" if has_happened else "It did not happen")
            await self._watch.catch_up()
