"""What people and the agent have done, and what follows from it. It shares no code with the product.

It does not predict what the bot will do. It says what the bot may do: who may decide, what may run, and who
may see which words. Each text that is typed is a new marker word, so a word tells where it is from.
"""

import re
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import lru_cache

ADA, BEN, CHLOE, EVE = MEMBERS = ("U0ADA0001", "U0BEN0002", "U0CHLOE03", "U0EVE0008")
AUDITOR, GUEST = "U0DEV0004", "U0GUEST05"
PEOPLE = (*MEMBERS, GUEST, AUDITOR)
AGENT, OWNER = "buyer", EVE

# What one rule covers. Relaine sends `buy_clip` to the provider, and the agent runs the other two calls.
TASKS, NOTES, PURCHASES = "*_task", "send_note", "buy_*"
# Relaine sends this too. It has a preview of its order, which each refund changes.
REFUNDS, ORDERS = "refund", ("A-1", "B-2")
QUESTION, QUESTIONS = "relaine.ask", "relaine.*"
CLIP_DOLLARS, DOLLARS_A_DAY = 2, 40
LIFE_MINUTES, DAY_MINUTES = 60, 24 * 60
GRANT_CALLS, GRANT_MINUTES = 2, 40
OPEN = ("pending", "approved", "executing", "in_doubt")

_MARKER = re.compile(r"mark[a-z]+\d+z")


def words_in(*things):
    return _markers(" ".join(map(str, things)))


@lru_cache(maxsize=1024)
def _markers(text):
    return frozenset(_MARKER.findall(text))


def family(action):
    if action == QUESTION:
        return QUESTIONS
    if action == REFUNDS:
        return REFUNDS
    return TASKS if action.endswith("_task") else PURCHASES if action.startswith("buy_") else NOTES


def price(action, params):
    return {"buy_clip": CLIP_DOLLARS, "buy_ads": params.get("dollars")}.get(action, 0)


@dataclass(frozen=True)
class Rule:
    """Under `allow`, the approvers decide what no rule may allow."""

    effect: str = "review"
    approvers: tuple = (BEN, CHLOE)
    quorum: int = 1
    self_approval: bool = True
    requesters: tuple = ()
    channel: str | None = None
    # For notes with the same `to`.
    has_grant: bool = False
    custody: tuple = ()
    passkey: bool = False

    @property
    def named(self):
        return set() if self.effect == "deny" else set(self.approvers)


@dataclass
class Channel:
    members: set
    private: bool = False

    @property
    def readers(self):
        return self.members if self.private else {*self.members, *MEMBERS, AUDITOR}


@dataclass
class Grant:
    id: str
    giver: str
    to: str
    until: int
    left: int = GRANT_CALLS
    is_ended: bool = False


@dataclass(eq=False)
class Parcel:
    """One beginning and one call, however often it is handed on."""

    call: dict
    agents: tuple
    signed: object
    is_revoked: bool = False


@dataclass
class Task:
    channel: str
    requester: str
    values: dict


@dataclass(eq=False)
class Proposal:
    id: str
    action: str
    params: dict
    channel: str
    # The first to ask comes first, and whoever made this very proposal comes last.
    requesters: list
    why: str = ""
    batch: str | None = None
    # What it is an edit, a renewal or a retry of.
    earlier: "Proposal | None" = None
    # As the bot tells it. It steers the moves and says when a proposal ended, and never excuses an effect.
    status: str = "pending"

    # Its hidden parameters, whose words nobody may ever be shown.
    hidden: dict = field(default_factory=dict)
    # Whom the agent named. It bars them as it would a requester, and shows them nothing.
    on_behalf_of: str | None = None

    parcel: Parcel | None = None
    # Its approvers vouch for that parcel, and nothing runs.
    is_review: bool = False

    expires: int = 0
    named: set = field(default_factory=set)
    # The values of its task that its card shows, and the requesters who could not see that task.
    quoted: dict = field(default_factory=dict)
    strangers: set = field(default_factory=set)
    # Its order as it was when proposed, and the words of that and of any preview that made it stale.
    previewed: tuple | None = None
    preview_words: frozenset = frozenset()
    approvals: set = field(default_factory=set)
    # The passkey that each person signed with, and those that the deciding vote counted.
    signed: dict = field(default_factory=dict)
    counted_keys: set = field(default_factory=set)
    decided_by: str | None = None
    grant: Grant | None = None
    is_void: bool = False
    is_erased: bool = False
    # Each person and deed that the bot acknowledged.
    deeds: set = field(default_factory=set)
    reason: str = ""
    ran_on: int | None = None
    # The number of the task that it wrote.
    task: int | None = None
    # Whether what ran really happened, once someone has said.
    happened: bool | None = None

    @property
    def askers(self):
        return {*self.requesters, self.on_behalf_of}

    @property
    def price(self):
        return price(self.action, self.params)

    @property
    def needs_person(self):
        return bool(self.price or self.earlier or self.is_review)

    @property
    def words(self):
        return words_in(self.params, self.why, self.reason)

    @property
    def is_revision(self):
        """An edit or a renewal. A retry is a purchase of its own, which the agent asks for."""
        return self.earlier is not None and self.requesters[-1] != AGENT

    @property
    def is_edit(self):
        return self.is_revision and any(deed == "edited" for _, deed in self.earlier.deeds)

    @property
    def origin(self):
        return self.earlier.origin if self.is_revision else self

    def deeds_as_told(self):
        """Only the first of a line was asked for. An edit is a deed on the proposal that it replaced."""
        others = {(actor, deed) for actor, deed in self.deeds if deed != "asked"}
        making = "proposed" if self.is_revision else "asked"
        return others if self.is_edit else {(self.requesters[-1], making), *others}

    def __repr__(self):
        return self.id


class Model:
    def __init__(self, channels, agents_channel):
        self.channels, self._agents_channel = channels, agents_channel
        self.rules = dict.fromkeys((TASKS, NOTES, PURCHASES, REFUNDS, QUESTIONS), Rule())
        self.proposals = []
        self.tasks = {}
        self.grants = []
        self.passkeys = {}
        # Each is a glob, and an agent or None.
        self.pauses = set()
        self.minute = 0
        # Words that a person typed, or was rightly shown, stay theirs.
        self.known = {person: set() for person in PEOPLE}
        self._words = 0
        # Each order's customer, and how often it has been refunded.
        self.orders = {order: (self.word("customer"), 0) for order in ORDERS}

    def word(self, kind, typed_by=None):
        self._words += 1
        word = f"mark{kind}{self._words}z"
        self.known.get(typed_by, set()).add(word)
        return word

    def rule(self, proposal):
        """An agent's owner lends it no standing, and whoever revises a person's request needs their own."""
        rule = self.rules[family(proposal.action)]
        askers = {AGENT} if AGENT in proposal.requesters else set(proposal.requesters)
        if rule.custody and not (proposal.parcel and proposal.parcel.agents == rule.custody):
            return replace(rule, effect="deny")
        return rule if askers <= set(rule.requesters or askers) else replace(rule, effect="deny")

    @property
    def day(self):
        return self.minute // DAY_MINUTES

    def add(self, proposal):
        proposal.expires = self.minute + LIFE_MINUTES
        proposal.named = self.rule(proposal).named
        if self.rule(proposal).effect == "allow" and not proposal.needs_person:
            proposal.decided_by = "rule"
        if task := self.tasks.get(proposal.params.get("task_id")):
            shown = {"title", *proposal.params}
            proposal.quoted = {name: value for name, value in task.values.items() if name in shown}
            proposal.strangers = set(proposal.requesters) - self.task_readers(task)
            if self.channels[task.channel].private:
                proposal.channel = task.channel
        if proposal.action == REFUNDS and self.rule(proposal).effect == "review":
            proposal.previewed = self.orders[proposal.params["order"]]
            proposal.preview_words = words_in(proposal.previewed)
            proposal.channel = self._routed(proposal)
        self.proposals.append(proposal)
        return proposal

    def _routed(self, proposal):
        """What was said in private stays there, or goes by direct message: the empty channel."""
        here, there = proposal.channel, self.rule(proposal).channel or proposal.channel
        is_agents = proposal.requesters[-1] == AGENT
        if here == there or is_agents or (here and not self.channels[here].private):
            return there
        return here if here == self._agents_channel else ""

    def channel_readers(self, proposal):
        return self.channels[proposal.channel].readers if proposal.channel else set()

    # Who decides

    def deciders(self, proposal):
        rule = self.rule(proposal)
        if proposal.action == QUESTION:
            return rule.named
        return rule.named - (set() if rule.self_approval else proposal.askers)

    def approve(self, person, proposal, passkey=None):
        """Whatever the bot answers. An earlier approval counts only while its giver may still decide."""
        deciders = self.deciders(proposal)
        if self.rule(proposal).passkey:
            proposal.signed |= {person: passkey} if passkey else {}
            deciders &= {
                signer for signer, key in proposal.signed.items() if key is self.passkeys.get(signer)
            }
        if person in deciders and not proposal.grant:
            proposal.approvals.add(person)
            if len(proposal.approvals & deciders) >= self.rule(proposal).quorum:
                proposal.decided_by = "people"
                proposal.counted_keys = {key for signer, key in proposal.signed.items() if signer in deciders}

    def is_paused(self, proposal):
        return any(
            fnmatchcase(proposal.action, glob) and agent in (None, *proposal.requesters)
            for glob, agent in self.pauses
        )

    def stands(self, grant):
        return not grant.is_ended and self.minute < grant.until

    def cover(self, proposal):
        """With the oldest grant that may."""
        if proposal.action != NOTES or proposal.needs_person or proposal.decided_by or proposal.is_void:
            return
        for grant in filter(self.stands, self.grants):
            if grant.left and grant.to == proposal.params["to"] and grant.giver in self.deciders(proposal):
                grant.left -= 1
                proposal.decided_by, proposal.grant = "grant", grant
                return

    def is_used(self, parcel):
        return any(it.parcel is parcel and it.ran_on is not None for it in self.proposals)

    def why_not_run(self, proposal):
        effect = self.rule(proposal).effect
        obstacles = {
            "its preview has moved": proposal.previewed != self.orders.get(proposal.params.get("order")),
            "it is a question": proposal.action == QUESTION,
            "it is a review": proposal.is_review,
            "its parcel was acted on": proposal.parcel and self.is_used(proposal.parcel),
            "a key of its parcel was revoked": proposal.parcel and proposal.parcel.is_revoked,
            "it has already run": proposal.ran_on is not None,
            "it was not approved by enough people who might decide": not proposal.decided_by,
            "it was rejected or replaced": proposal.is_void,
            "it has expired": self.minute >= proposal.expires,
            "its grant has ended": proposal.grant and not self.stands(proposal.grant),
            "no passkey signed it": self.rule(proposal).passkey and not proposal.counted_keys,
            "its passkey was removed": not proposal.counted_keys <= set(self.passkeys.values()),
            "the rules now deny it": effect == "deny",
            "the rules no longer allow it unasked": proposal.decided_by == "rule" and effect == "review",
        }
        return [obstacle for obstacle, holds in obstacles.items() if holds]

    # What was spent

    def spent(self):
        """Today's purchases, and earlier ones whose outcome nobody knows yet."""
        ran = (p for p in self.proposals if p.ran_on is not None and p.happened is not False)
        return sum(p.price for p in ran if p.ran_on == self.day or p.status in OPEN)

    # Who sees

    def task_readers(self, task):
        return {*self.channels[task.channel].readers, task.requester, task.values["assignee"], AUDITOR}

    def readers(self, proposal, but_not_as_requesters=frozenset()):
        acts = ("approved", "rejected", "recorded", "answered", "declined")
        voters = {person for person, deed in proposal.deeds if deed in acts}
        requesters = set(proposal.requesters) - but_not_as_requesters
        return {*self.channel_readers(proposal), *requesters, *voters, *proposal.named, AUDITOR}

    def preview_readers(self, proposal):
        deciders = self.deciders(proposal) if proposal.status in OPEN else set()
        voters = {person for person, deed in proposal.deeds if deed in ("approved", "rejected")}
        named = proposal.named - proposal.askers
        return {*self.channel_readers(proposal), *deciders, *voters, *named, AUDITOR}

    def words_for(self, person):
        words = set()
        for proposal in self.proposals:
            if person in self.readers(proposal):
                words |= proposal.words
            if proposal.quoted and person in self.readers(proposal, proposal.strangers):
                words |= words_in(proposal.quoted)
            if proposal.preview_words and person in self.preview_readers(proposal):
                words |= proposal.preview_words
        tasks = (task.values for task in self.tasks.values() if person in self.task_readers(task))
        return words | words_in(*tasks)

    def words_near(self, proposal):
        """Those that a careless view of it could give away."""
        earlier = self.words_near(proposal.earlier) if proposal.earlier else set()
        return proposal.words | words_in(proposal.quoted) | proposal.preview_words | earlier
