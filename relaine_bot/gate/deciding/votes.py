"""Records what a person decided. Only the review key signs these steps."""

import asyncio
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Final, Literal

from relaine_bot.domain import Proposal, Refusal, Refused, Status
from relaine_bot.domain.limits import REASON_MAX_LENGTH
from relaine_bot.domain.passkeys import PASSKEY, TOO_FEW_PASSKEYS, Settings, is_enrolled, passkeys_in, signers
from relaine_bot.domain.payloads import Decision, Remark
from relaine_bot.evidence import Actor, JsonObject, Move, Step
from relaine_bot.evidence.passkeys import Assertion
from relaine_bot.gate.access import Access
from relaine_bot.gate.clicks import Click, Clicks, adopt_card, require_call, require_pending
from relaine_bot.gate.deciding.reviews import steps_of_a_review
from relaine_bot.gate.running.steps import RUN_IF_BUILT_IN
from relaine_bot.ledger import AnyStep, Entries, EventKind, Ledger, Moment, Transaction
from relaine_bot.ledger.steps import PureStep
from relaine_bot.policy.deciding import Deciders

Choice = Literal["approve", "reject"]


@dataclass(frozen=True)
class _Ballot:
    """One vote, with all that had to be asked of Slack before the write lock is taken."""

    voter: Actor
    choice: Choice
    seen: Proposal
    # For the voter, and for each earlier approver who is still a full member.
    groups: Mapping[str, Collection[str]]
    reason: str | None
    # The fingerprint of the batch on whose card it was cast.
    batch: str | None
    # What is due if it is the deciding one.
    then: tuple[AnyStep, ...]
    # On an enrolment: neither the voter nor enough others who could approve it hold a passkey yet.
    is_excused: bool = False
    # Already verified against this snapshot.
    signed: Assertion | None = None

    @property
    def steps(self) -> list[AnyStep]:
        if self.reason and self.choice == "reject":
            return [partial(_vote, self), partial(_explain, self.voter, self.reason)]
        return [partial(_vote, self), *self.then]


class _Overtaken(Exception):
    """Someone else approved meanwhile, and has yet to be checked."""


@dataclass
class Tally:
    """What one click on several calls came to."""

    voted: list[Proposal] = field(default_factory=list)
    refused: dict[str, Refused] = field(default_factory=dict)


class Votes:
    """Each method returns once its link is durable, or raises `Refused`, which has then been recorded."""

    def __init__(self, ledger: Ledger, access: Access, clicks: Clicks) -> None:
        self._ledger = ledger
        self._access = access
        self._clicks = clicks

    async def vote(
        self, click: Click, choice: Choice, *, reason: str | None = None, signed: Assertion | None = None
    ) -> Proposal:
        async with self._clicks.admitted(click) as seen:
            while True:
                with suppress(_Overtaken):
                    ballot = await self._ballot(click, seen, choice, reason)
                    return await self._clicks.apply(click, *replace(ballot, signed=signed).steps)
                seen = await self._ledger.get(seen.id)

    async def needs_passkey(self, click: Click, seen: Proposal) -> bool:
        """For an admitted click. Where one is needed, it first refuses what the vote would."""
        async with click.in_time():
            await self._access.learn_groups(seen.requester.id, seen.snapshot.action)
        if not self._access.deciders(seen).asks_for_passkeys:
            return False
        require_pending(seen, self._ledger.clock())
        await self._clicks.require_decider(click, seen)
        async with click.in_time():
            return not await self._is_excused(click.actor.id, seen)

    async def approval(self, click: Click, seen: Proposal) -> tuple[PureStep, *tuple[AnyStep, ...]]:
        """An admitted click's vote and what follows it, for a caller that adds to the vote."""
        ballot = await self._ballot(click, seen, "approve", None)
        return partial(_vote, ballot), *ballot.then

    async def vote_on_batch(
        self,
        click: Click,
        choice: Choice,
        *,
        left_out: Collection[str] = (),
        apart: Collection[str] = (),
        reason: str | None = None,
    ) -> Tally:
        """A vote on each member that waits, under its own rule. Those left out are rejected.

        Those `apart` are left waiting, for a vote of their own.
        """

        async def prepare(member: Proposal) -> _Ballot | Refused:
            own: Choice = "reject" if member.id in left_out else choice
            try:
                return await self._ballot(click, member, own, reason, bundle.reference.fingerprint)
            except Refused as refused:
                return refused

        async with self._clicks.admitted_to_batch(click) as bundle:
            while True:
                members = [member for member in bundle.pending if member.id not in apart]
                ballots = await asyncio.gather(*map(prepare, members))
                if apart and all(isinstance(ballot, Refused) for ballot in ballots):
                    return Tally()
                by_id = dict(zip((member.id for member in members), ballots, strict=True))
                with suppress(_Overtaken):
                    return await self._ledger.write(partial(self._cast_each, click, by_id))
                bundle = await self._ledger.batch(bundle.reference.id)

    async def reject_each(self, click: Click, proposal_ids: list[str], *, reason: str | None) -> Tally:
        """A vote on each of these that still waits and is theirs to decide, and on no other."""

        async def prepare(seen: Proposal) -> _Ballot | Refused:
            try:
                async with click.in_time():
                    if not await self._access.member_sees_all(click.actor.id, [seen]):
                        raise Refused(Refusal.UNKNOWN_PROPOSAL)
                return await self._ballot(click, seen, "reject", reason)
            except Refused as refused:
                return refused

        async with self._clicks.recorded(click):
            async with click.in_time():
                await self._access.member(click.actor)
            listed = await self._ledger.sound(proposal_ids)
            ballots = await asyncio.gather(*map(prepare, listed))
            by_id = dict(zip((seen.id for seen in listed), ballots, strict=True))
            return await self._ledger.write(partial(self._cast_each, click, by_id))

    async def explain(self, click: Click, reason: str) -> Proposal:
        async with self._clicks.admitted(click):
            return await self._clicks.apply(click, partial(_explain, click.actor, reason))

    async def resolve(self, click: Click, *, happened: bool) -> Proposal:
        """Settle a doubt with what a person found out. It runs nothing."""
        async with self._clicks.admitted(click) as seen:
            _require_in_doubt(seen)
            async with click.in_time():
                groups = await self._access.groups_deciding(click.actor.id, seen)
            return await self._clicks.apply(click, partial(_resolve, click.actor, groups, happened))

    async def _ballot(
        self, click: Click, seen: Proposal, choice: Choice, reason: str | None, batch: str | None = None
    ) -> _Ballot:
        async def look_up(earlier: Actor) -> None:
            with suppress(Refused):
                await self._access.member(earlier)
                groups[earlier.id] = await self._access.groups_deciding(earlier.id, seen)

        require_call(seen)
        require_pending(seen)
        if reason:
            _require_fitting(reason)
        async with click.in_time():
            groups = {click.actor.id: await self._access.groups_deciding(click.actor.id, seen)}
            if choice == "approve":
                await asyncio.gather(*(look_up(vote.actor) for vote in seen.approvals))
            is_excused = choice == "approve" and await self._is_excused(click.actor.id, seen)
        then = steps_of_a_review(self._ledger) if seen.snapshot.is_review else RUN_IF_BUILT_IN
        return _Ballot(click.actor, choice, seen, groups, reason, batch, then, is_excused)

    async def _is_excused(self, voter: str, seen: Proposal) -> bool:
        """Otherwise nobody could approve the first passkey, under a rule that asks for one."""
        rule = self._access.deciders(seen).rule
        if not (seen.snapshot.is_enrolment and rule and rule.passkey):
            return False
        holders = {key.person for key in passkeys_in(self._ledger.memory.settings)}
        if voter in holders:
            return False
        able = 0
        for holder in sorted(holders):
            able += not await self._access.refusal(holder, seen) and await self._access.is_member(holder)
            if able >= rule.quorum:
                return False
        return True

    async def _cast_each(
        self, click: Click, by_id: Mapping[str, _Ballot | Refused], tx: Transaction
    ) -> Tally:
        tally = Tally()
        for name, ballot in by_id.items():
            try:
                if isinstance(ballot, Refused):
                    raise ballot
                tally.voted.append(await self._ledger.apply(name, *ballot.steps, within=tx))
            except Refused as refused:
                tally.refused[name] = refused
                await tx.record(EventKind.REFUSAL, click.actor, reason=refused.reason, proposal_id=name)
        if not tally.voted:
            raise next(iter(tally.refused.values()), Refused(Refusal.NOT_PENDING))
        await adopt_card(tx, click)
        return tally


def _vote(ballot: _Ballot, proposal: Proposal, at: Moment) -> Entries:
    require_pending(proposal, at.now)
    deciders, voter = Deciders.of(proposal, at.rulebook, at.now), ballot.voter.id
    if (refusal := deciders.refusal(voter, ballot.groups[voter])) or not (rule := deciders.rule):
        raise Refused(refusal or Refusal.NO_RULE)
    # Someone who has approved and since left the group no longer counts.
    voters = sorted(user for user, groups in ballot.groups.items() if not deciders.refusal(user, groups))
    status, proof = Status.REJECTED, JsonObject()
    if ballot.choice == "approve":
        if len(proposal.approvals) != len(ballot.seen.approvals):
            raise _Overtaken
        proof = _proof(ballot, at.settings, is_needed=deciders.asks_for_passkeys)
        counted = {vote.actor.id for vote in proposal.approvals}
        if deciders.asks_for_passkeys:
            # A click from before the rule asked for passkeys does not count, and can be made good.
            counted = signers(proposal, at.settings)
            voters = [user for user in voters if user == voter or user in counted]
        status = Status.APPROVED if len(voters) >= rule.quorum else Status.PENDING
        # A second click can still decide it, where the quorum has been lowered since the first.
        if status is Status.PENDING and voter in counted:
            raise Refused(Refusal.ALREADY_VOTED)
    vote = Decision(decision=ballot.choice, fingerprint=ballot.seen.reference.fingerprint)
    statement = vote.to_json() | {
        "rulebook": at.rulebook.hash,
        "rule": rule.hash,
        "quorum": rule.quorum,
        "self_approval": deciders.allows_own,
        "voters": voters,
        "requesters": proposal.askers,
    }
    batch = {"batch": ballot.batch} if ballot.batch else {}
    yield Move(Step.REVIEW, ballot.voter, status, vote, statement | batch | proof)


def _proof(ballot: _Ballot, settings: Settings, *, is_needed: bool) -> JsonObject:
    if ballot.signed:
        if not is_enrolled(ballot.signed.key, settings):
            raise Refused(Refusal.BAD_PASSKEY)
        return {PASSKEY: ballot.signed.to_json()}
    if is_needed and not ballot.is_excused:
        raise Refused(Refusal.NEEDS_PASSKEY)
    return {TOO_FEW_PASSKEYS: True} if is_needed else {}


def require_unexplained(proposal: Proposal, rejecter: Actor) -> None:
    require_call(proposal)
    if proposal.status is not Status.REJECTED or proposal.latest_move.actor.id != rejecter.id:
        raise Refused(Refusal.NOT_THE_REJECTER)
    if proposal.remarks:
        raise Refused(Refusal.INVALID, "A reason has already been given.")


def _explain(rejecter: Actor, reason: str, proposal: Proposal, at: Moment) -> Entries:
    require_unexplained(proposal, rejecter)
    _require_fitting(reason)
    yield Move(Step.EXPLAIN, rejecter, Status.REJECTED, Remark(text=reason.strip()))


def _resolve(by: Actor, groups: Collection[str], happened: bool, proposal: Proposal, at: Moment) -> Entries:
    _require_in_doubt(proposal)
    if refusal := Deciders.of(proposal, at.rulebook, at.now).refusal(by.id, groups):
        raise Refused(refusal)
    if proposal.is_being_resent(at.now):
        raise Refused(Refusal.NOT_IN_DOUBT, "The call is being sent again. Wait for its answer.")
    decision: Final = "happened" if happened else "did_not_happen"
    found = Decision(decision=decision, fingerprint=proposal.reference.fingerprint)
    statement = found.to_json() | {"reason": found.decision, "rulebook": at.rulebook.hash}
    yield Move(Step.RESOLVE, by, Status.SUCCEEDED if happened else Status.FAILED, found, statement)


def _require_fitting(reason: str) -> None:
    if not 0 < len(reason.strip()) <= REASON_MAX_LENGTH:
        raise Refused(Refusal.INVALID, f"A reason has from 1 to {REASON_MAX_LENGTH:,} characters.")


def _require_in_doubt(proposal: Proposal) -> None:
    if proposal.status is not Status.IN_DOUBT:
        raise Refused(Refusal.NOT_IN_DOUBT, proposal=proposal)
