"""Uses grants, and ends those that have run out or lost their ground. Only `deciding/` gives one.

A use is counted from the log's memory under the write lock, so no replica, race or edited row adds one.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from relaine_bot.domain import EVERYONE, Audience, Proposal, Snapshot, Status, UnknownProposal
from relaine_bot.domain.grants import End, Grant, needs_own_vote
from relaine_bot.domain.ids import origin_of
from relaine_bot.domain.payloads import Decision
from relaine_bot.domain.people import DirectoryUnavailable
from relaine_bot.evidence import RELAINE, Actor, BrokenLink, Move, Step, timestamp
from relaine_bot.gate.access import Access
from relaine_bot.gate.running.steps import RUN_IF_BUILT_IN
from relaine_bot.ledger import AnyStep, Entries, Ledger, Moment, Transaction, WithFacts
from relaine_bot.ledger.grants import Standing, end_grant, has_its_rule, standing_grants
from relaine_bot.policy.rulebook import Rulebook
from relaine_bot.policy.rules import GrantLimits, Question, Rule
from relaine_bot.store.outbox import Letter, Topic
from relaine_bot.store.timers import Timer, TimerKind

# Slack does not announce that someone has left a group. Each use and each claim asks too.
_LOOK_EVERY = timedelta(minutes=1)
_CARDS_PER_WRITE = 50


@dataclass(frozen=True)
class Offer:
    proposal: Proposal
    limits: GrantLimits
    # The hash of the rule, so that a form gives no grant under another than it showed.
    rule: str
    # How many other cards it would cover, whatever its count.
    waiting: int


class Grants:
    def __init__(self, ledger: Ledger, access: Access) -> None:
        self._ledger = ledger
        self._access = access
        self._memory = ledger.memory

    async def standing(self, action: str | None = None) -> list[Standing]:
        if not self._memory.grants(action):
            return []
        return await self._ledger.look(lambda book: standing_grants(book, self._memory, action))

    async def get(self, grant_id: str) -> Standing:
        """Whether or not it has been ended. Raises `UnknownProposal` or `BrokenLink`."""
        if not (grant := Grant.of(await self._ledger.get(origin_of(grant_id)))):
            raise UnknownProposal(grant_id)
        async with self._ledger.read() as tables:
            used, event = await tables.grants.uses(grant_id), await tables.grants.ending(grant_id)
        return Standing(grant, used, event and (str(event.reason), event.actor))

    async def doubted(self, agent: Actor, action: str) -> frozenset[str]:
        """Before a new call. Those whose giver Slack would not vouch for are not to be used for it."""
        doubted = set()
        for grant, _, _ in await self.standing(action):
            if grant.origin.requester == agent:
                try:
                    await self._review(grant)
                except DirectoryUnavailable:
                    doubted.add(grant.id)
        return frozenset(doubted)

    async def confirm(self, proposal: Proposal) -> None:
        """Before a claim. Raises `DirectoryUnavailable`."""
        if (use := proposal.grant_use) and self._memory.has_grant(use.actor.id):
            for origin in await self._ledger.sound([origin_of(use.actor.id)]):
                if grant := Grant.of(origin):
                    await self._review(grant)

    async def waiting(self, grant: Grant) -> list[Proposal]:
        """The pending calls that it covers, oldest first and whatever its count."""
        call, rulebook = grant.origin.snapshot, self._ledger.rulebook
        async with self._ledger.read() as tables:
            names = await tables.grants.waiting(call.requester.id, call.action)
        pending = await self._ledger.sound([name for name in names if name != grant.origin.id])
        alike = [
            it
            for it in pending
            if _may_follow_a_grant(it, self._ledger.clock()) and grant.covers(it.snapshot)
        ]
        for proposal in alike:
            await rulebook.prepare(Question.about(proposal.snapshot))
        return [it for it in alike if _is_under(grant, it.snapshot, rulebook)]

    async def cover_waiting(self, grant: Grant) -> int:
        """Returns how many it approved."""

        async def this_one(tx: Transaction, proposal: Proposal, at: Moment) -> list[Standing]:
            # Slack has not been asked about the giver of any other.
            return [it for it in await _usable((), tx, proposal, at) if it.grant.id == grant.id]

        async def cover(names: list[str], tx: Transaction) -> int:
            steps = (WithFacts(this_one, _use), *RUN_IF_BUILT_IN)
            moved = [await self._ledger.apply(name, *steps, within=tx) for name in names]
            return sum(bool(it.grant_use and it.grant_use.actor.id == grant.id) for it in moved)

        names, covered = [it.id for it in await self.waiting(grant)][: grant.bounds.calls], 0
        for start in range(0, len(names), _CARDS_PER_WRITE):
            covered += await self._ledger.write(partial(cover, names[start : start + _CARDS_PER_WRITE]))
        return covered

    async def fire(self, timer: Timer) -> None:
        async def look_later(tx: Transaction) -> None:
            if await tx.timers.take(timer) and tx.memory.has_grant(timer.about):
                await watch(tx, standing.grant)

        try:
            standing = await self.get(timer.about)
        except BrokenLink:
            # Its quarantine has ended it, which its tally has yet to say.
            await self._ledger.write(lambda tx: tx.send(Letter(timer.about, Topic.GRANT)))
            raise
        with suppress(DirectoryUnavailable):
            await self._review(standing.grant)
        await self._ledger.write(look_later)

    async def is_named_by(self, rule: Rule, user: str) -> bool:
        """Not by escalation, which is for one card that has waited."""
        names = rule.approvers
        return (
            EVERYONE in names
            or user in names
            or not (await self._access.names_of(user, names)).isdisjoint(names)
        )

    async def _review(self, grant: Grant) -> None:
        if reason := await self._why_over(grant):
            await self._ledger.write(lambda tx: end_grant(tx, grant.id, RELAINE, reason))

    async def _why_over(self, grant: Grant) -> End | None:
        rulebook = self._ledger.rulebook
        if not grant.is_in_time(timestamp(self._ledger.clock())):
            return End.EXPIRED
        if not has_its_rule(grant, rulebook):
            return End.RULE_CHANGED
        rule = next(rule for rule in rulebook.config.rules if rule.hash == grant.rule)
        return None if await self._may_still_decide(grant, rule) else End.GIVER_UNFIT

    async def _may_still_decide(self, grant: Grant, rule: Rule) -> bool:
        giver, call = grant.giver, grant.origin.snapshot
        if not (await self._access.is_member(giver) and await self.is_named_by(rule, giver)):
            return False
        if EVERYONE not in rule.approvers or not call.channel:
            return True
        # "*" is whoever could see a new card. To have voted on an old one shows them only that.
        audience = Audience(
            call.channel, frozenset(grant.origin.requesting_people), approvers=frozenset(rule.approvers)
        )
        return await self._access.sees(giver, audience, is_member=True)


async def watch(tx: Transaction, grant: Grant) -> None:
    due = min(grant.bounds.until, timestamp(tx.now + _LOOK_EVERY))
    await tx.timers.set(Timer(grant.id, TimerKind.GRANT), due, tx.at)


def unless_covered(propose: WithFacts[Any], doubted: Collection[str]) -> list[AnyStep]:
    """In place of a step that would make a card. A covered call is never pending, as if a rule allowed it."""

    async def look(tx: Transaction, proposal: Proposal, at: Moment) -> tuple[object, list[Standing]]:
        return await propose.look(tx, proposal, at), await _usable(doubted, tx, proposal, at)

    def freeze(facts: tuple[object, list[Standing]], proposal: Proposal, at: Moment) -> Entries:
        for entry in propose.step(facts[0], proposal, at):
            if isinstance(entry, Move) and isinstance(entry.payload, Snapshot):
                is_covered = _covering(facts[1], entry.payload, at)
                yield replace(entry, status=Status.RECEIVED) if is_covered else entry
            else:
                yield entry

    use = WithFacts(partial(_usable, doubted), _use, lambda it: it.status is Status.RECEIVED)
    return [WithFacts(look, freeze), use, *RUN_IF_BUILT_IN]


async def _usable(
    doubted: Collection[str], tx: Transaction, proposal: Proposal, at: Moment
) -> list[Standing]:
    usable = []
    for it in await standing_grants(tx, tx.memory, proposal.frozen.action if proposal.frozen else None):
        is_theirs = it.grant.origin.requester == proposal.requester
        if is_theirs and it.left > 0 and it.grant.is_in_time(tx.at) and it.grant.id not in doubted:
            with suppress(BrokenLink):
                await tx.check(it.grant.origin)
                usable.append(it)
    return usable


def _covering(usable: list[Standing], call: Snapshot, at: Moment) -> Standing | None:
    return next(
        (it for it in usable if it.grant.covers(call) and _is_under(it.grant, call, at.rulebook)), None
    )


def _is_under(grant: Grant, call: Snapshot, rulebook: Rulebook) -> bool:
    ruling = rulebook.decide_again(call)
    return ruling.effect == "review" and ruling.rule.hash == grant.rule


def _may_follow_a_grant(proposal: Proposal, now: datetime) -> bool:
    if proposal.status is not Status.PENDING or proposal.has_expired(now):
        return False
    # The first release marked nothing, and its client would refuse the chain.
    is_first_releases = proposal.snapshot.runner == "agent" and "spelling" not in proposal.hashes
    return not (is_first_releases or needs_own_vote(proposal))


def _use(usable: list[Standing], proposal: Proposal, at: Moment) -> Entries:
    is_due = proposal.status is Status.RECEIVED or _may_follow_a_grant(proposal, at.now)
    if is_due and (found := _covering(usable, proposal.snapshot, at)):
        grant, decision = found.grant, Decision(decision="allow", fingerprint=proposal.reference.fingerprint)
        said = decision.to_json() | {"rulebook": at.rulebook.hash, "rule": grant.rule}
        actor = Actor(kind="rule", id=grant.id)
        yield Move(Step.RULE, actor, Status.APPROVED, decision, said | grant.naming(found.used + 1))
        yield Letter(grant.id, Topic.GRANT)
