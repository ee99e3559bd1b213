"""Promises 1 to 3, under any order of votes, edits, withdrawals, changes of group, expiry and restarts.

The gate and its SQLite file are real. The judge is `Model`, which shares no code with them and is never told
what the gate answered. The tasks in the file must be exactly those that it says were approved.
"""

import asyncio
import sqlite3
import tempfile
import time
from contextlib import AsyncExitStack, closing, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from relaine_bot.app import make_gate
from relaine_bot.domain.people import Group, Person, Standing
from relaine_bot.domain.reading import Reader
from relaine_bot.domain.refusals import Refused
from relaine_bot.evidence.links import Actor
from relaine_bot.gate.asking.freezing import Draft
from relaine_bot.gate.clicks import Click
from relaine_bot.gate.deciding.votes import Votes
from relaine_bot.installation import open_for_writing
from relaine_bot.policy.rulebook import Config, Rulebook
from relaine_bot.settings import Settings
from relaine_bot.tasks.actions import TASK_ACTIONS

CHANNEL = "C0ROOM"
MEMBERS = ("U0ONE", "U0TWO", "U0THREE", "U0FOUR", "U0FIVE")
GUEST = "U0GUEST"
LIFE_MINUTES = 60

members, anyone = st.sampled_from(MEMBERS), st.sampled_from((*MEMBERS, GUEST))
orders = st.permutations(MEMBERS[:4])
quorums = st.sampled_from((2, 3, 1))
# Counted from the newest card, which gets most clicks, as it would from people.
cards = st.sampled_from((0, 0, 0, 1, 2))


@dataclass
class Card:
    title: str
    requesters: set
    expires: int
    state: str = "waiting"
    approved_by: set = field(default_factory=set)


@dataclass
class Model:
    quorum: int
    group: set = field(default_factory=lambda: {*MEMBERS[:4], GUEST})
    minute: int = 0
    cards: list = field(default_factory=list)

    def add(self, requesters):
        self.cards.append(Card(f"Task {len(self.cards)}", requesters, self.minute + LIFE_MINUTES))
        return self.cards[-1]

    def waits(self, card):
        return card.state == "waiting" and self.minute < card.expires

    def may_decide(self, user, card):
        return user in self.group and user != GUEST and user not in card.requesters

    def approve(self, user, card):
        if self.waits(card) and self.may_decide(user, card):
            card.approved_by.add(user)
            if sum(self.may_decide(voter, card) for voter in card.approved_by) >= self.quorum:
                card.state = "done"

    def reject(self, user, card):
        if self.waits(card) and self.may_decide(user, card):
            card.state = "ended"

    def withdraw(self, user, card):
        if user in card.requesters and card.state != "done":
            card.state = "ended"

    def edit(self, user, card):
        if self.waits(card) and (user in card.requesters or self.may_decide(user, card)):
            card.state = "ended"
            return self.add(card.requesters | {user})
        return None


@dataclass
class Directory:
    model: Model

    async def person(self, user, *, team=None):
        return Person(user, Standing.GUEST if user == GUEST else Standing.MEMBER)

    async def groups(self):
        return {"@finance": Group("S0GROUP", frozenset(self.model.group))}

    async def public_channels(self):
        return frozenset([CHANNEL])

    async def channel_id(self, channel):
        return channel

    async def channels_of(self, user):
        return frozenset([CHANNEL])


def click(user, reference=None):
    # Far from its deadline, so that a busy machine refuses nothing.
    return Click(Actor(kind="person", id=user, team="T0TEAM"), reference, began=time.monotonic() + 600)


async def tried(act):
    with suppress(Refused):
        return await act


class AnyOrder(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.runner = asyncio.Runner()
        self.folder = tempfile.TemporaryDirectory()
        self.settings = Settings(data_dir=Path(self.folder.name), database_url=None)
        self.stack = AsyncExitStack()
        self.references = {}

    def teardown(self):
        with self.folder, self.runner:
            self.runner.run(self.stack.aclose())

    def now(self):
        return datetime(2030, 1, 1, tzinfo=UTC) + timedelta(minutes=self.model.minute)

    def card(self, age):
        card = self.model.cards[max(len(self.model.cards) - 1 - age, 0)]
        return card, self.references[card.title]

    async def start(self):
        await self.stack.aclose()
        terms = {"approvers": ["@finance"], "quorum": self.model.quorum, "expires_after": f"{LIFE_MINUTES}m"}
        config = Config(rules=[{"action": "create_task", **terms}])
        writer, keys = await self.stack.enter_async_context(open_for_writing(self.settings, self.now))
        rulebook = Rulebook(config, TASK_ACTIONS, {})
        self.gate = gate = make_gate(writer, keys, rulebook, Directory(self.model), None, 1000)
        self.review = Votes(gate.ledger, gate.access, gate.clicks)
        await self.stack.enter_async_context(gate.working())

    @initialize(quorum=quorums, user=members)
    def install(self, quorum, user):
        self.model = Model(quorum)
        self.runner.run(self.start())
        self.propose(user)

    @rule(quorum=quorums)
    def restart(self, quorum):
        self.model.quorum = quorum
        self.runner.run(self.start())

    @precondition(lambda self: not self.model.waits(self.model.cards[-1]))
    @rule(user=members)
    def propose(self, user):
        card, asked = self.model.add({user}), click(user)
        draft = Draft("create_task", {"title": card.title}, "", Reader(kind="form"), asked.actor, CHANNEL)
        self.references[card.title] = self.runner.run(self.gate.intake.submit(asked, draft)).reference

    @rule(user=anyone, age=cards)
    def approve(self, user, age):
        self.approve_at_once([user], age)

    @rule(users=st.lists(anyone, min_size=2, max_size=4), age=cards)
    def approve_at_once(self, users, age):
        async def race():
            await asyncio.gather(*(tried(self.review.vote(click(u, reference), "approve")) for u in users))

        card, reference = self.card(age)
        for user in users:
            self.model.approve(user, card)
        self.runner.run(race())

    @rule(users=st.sets(members, min_size=2, max_size=3))
    def approve_another_fingerprint(self, users):
        newest, earlier = self.card(0)[1], self.card(1)[1]
        mixed = newest._replace(fingerprint="0" * 64 if earlier is newest else earlier.fingerprint)
        for user in sorted(users):
            self.runner.run(tried(self.review.vote(click(user, mixed), "approve")))

    @rule(user=anyone, age=cards, act=st.sampled_from(("reject", "withdraw")))
    def refuse(self, user, age, act):
        card, reference = self.card(age)
        getattr(self.model, act)(user, card)
        clicked = click(user, reference)
        doing = (
            self.review.vote(clicked, "reject") if act == "reject" else self.gate.revising.withdraw(clicked)
        )
        self.runner.run(tried(doing))

    @rule(user=anyone, age=cards)
    def edit(self, user, age):
        async def submit():
            seen = await self.gate.revising.editable(clicked)
            return await self.gate.revising.edit(clicked, seen, {"title": title}, "")

        card, reference = self.card(age)
        clicked, title = click(user, reference), f"Task {len(self.model.cards)}"
        expected, edited = self.model.edit(user, card), self.runner.run(tried(submit()))
        assert bool(edited) == bool(expected)
        if edited:
            self.references[title] = edited.reference

    @rule(user=members)
    def join_or_leave_the_group(self, user):
        self.model.group ^= {user}

    # Chance seldom lines up these two, in which a quorum is met only by counting someone who may not count.

    @rule(order=orders)
    def approve_and_leave_before_the_others_do(self, order):
        requester, leaver, *others = order
        self.propose(requester)
        self.approve(leaver, 0)
        self.join_or_leave_the_group(leaver)
        self.approve_at_once(others[: self.model.quorum - 1], 0)
        self.join_or_leave_the_group(leaver)

    @rule(order=orders)
    def edit_and_approve_it(self, order):
        requester, editor, *others = order
        self.propose(requester)
        self.edit(editor, 0)
        self.approve_at_once([editor, *others[: self.model.quorum - 1]], 0)

    @rule(minutes=st.sampled_from((LIFE_MINUTES // 2, LIFE_MINUTES)))
    def wait(self, minutes):
        self.model.minute += minutes

    @invariant()
    def the_effects_are_exactly_those_that_enough_people_approved(self):
        with closing(sqlite3.connect(self.settings.database_path)) as db:
            effects = sorted(db.execute("SELECT title, proposal_id FROM tasks"))
        done = (card.title for card in self.model.cards if card.state == "done")
        assert effects == sorted((title, self.references[title].id) for title in done)


TestAnyOrder = AnyOrder.TestCase
TestAnyOrder.settings = settings(max_examples=20, stateful_step_count=25)
