"""Records what a person decided. Only `slack/` may import this module, and only the review key signs."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

from relaine_bot.domain.limits import REASON_MAX_LENGTH
from relaine_bot.domain.payloads import Decision, Remark
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.refusals import Refusal, Refused
from relaine_bot.domain.states import Status
from relaine_bot.evidence.canonical import JsonObject
from relaine_bot.evidence.interceptor import Move
from relaine_bot.evidence.links import Step
from relaine_bot.gate.clicks import Click, Clicks, adopt_card, require_pending
from relaine_bot.gate.custodian import Case, Custodian
from relaine_bot.gate.eligibility import Eligibility
from relaine_bot.gate.outside_calls import is_being_resent
from relaine_bot.gate.records import Records
from relaine_bot.policy.rules import Rule
from relaine_bot.store.transaction import EventKind, Transaction

Choice = Literal["approve", "reject"]


@dataclass(frozen=True)
class _Ballot:
    """One vote, with all that had to be asked of Slack before the write lock is taken."""

    seen: Proposal
    choice: Choice
    rule: Rule
    standing_approvers: set[str]


class _Overtaken(Exception):
    """Someone else approved meanwhile, and has yet to be checked."""


@dataclass
class Tally:
    """What one click on a batch came to."""

    voted: list[Proposal] = field(default_factory=list)
    refused: dict[str, Refused] = field(default_factory=dict)


class Review:
    """Each method returns once its link is durable, or raises `Refused`, which has then been recorded."""

    def __init__(
        self, custodian: Custodian, clicks: Clicks, records: Records, eligibility: Eligibility
    ) -> None:
        self._custodian = custodian
        self._clicks = clicks
        self._records = records
        self._eligibility = eligibility

    async def vote(self, click: Click, choice: Choice, *, reason: str | None = None) -> Proposal:
        async def record(case: Case) -> Proposal:
            await adopt_card(case.tx, click)
            await _vote(case, click, ballot, {})
            return await _explain(case, click, reason) if reason else case.proposal

        async with self._clicks.admitted(click) as seen:
            while True:
                ballot = await self._ballot(click, seen, choice)
                try:
                    return await self._custodian.handle(seen.id, record)
                except _Overtaken:
                    seen = await self._records.get(seen.id)

    async def vote_on_batch(
        self, click: Click, choice: Choice, *, left_out: Collection[str] = (), reason: str | None = None
    ) -> Tally:
        """A vote on each member that waits, under its own rule. Those left out are rejected."""
        async with self._clicks.admitted_to_batch(click) as bundle:
            if not bundle.pending:
                raise Refused(Refusal.NOT_PENDING)
            while True:
                try:
                    return await self._vote_on_each(click, bundle.pending, choice, left_out, reason)
                except _Overtaken:
                    bundle = await self._records.batch(bundle.reference.id)

    async def explain(self, click: Click, reason: str) -> Proposal:
        async with self._clicks.admitted(click) as seen:
            return await self._custodian.handle(seen.id, lambda case: _explain(case, click, reason))

    async def resolve(self, click: Click, *, happened: bool) -> Proposal:
        """Settle a doubt with what a person found out. It runs nothing."""

        async def record(case: Case) -> Proposal:
            _require_in_doubt(case.proposal)
            if is_being_resent(case.proposal, case.tx.now):
                raise Refused(Refusal.NOT_IN_DOUBT, "The call is being sent again. Wait for its answer.")
            await adopt_card(case.tx, click)
            found = Decision(
                decision="happened" if happened else "did_not_happen", fingerprint=seen.reference.fingerprint
            )
            status = Status.SUCCEEDED if happened else Status.FAILED
            return await case.advance(
                Move(Step.RESOLVE, click.actor, status, found, found.to_json() | {"reason": found.decision})
            )

        async with self._clicks.admitted(click) as seen:
            _require_in_doubt(seen)
            async with click.in_time():
                await self._eligibility.require_resolver(click.actor.id, seen)
            return await self._custodian.handle(seen.id, record)

    async def _ballot(self, click: Click, seen: Proposal, choice: Choice) -> _Ballot:
        require_pending(seen)
        async with click.in_time():
            rule = await self._eligibility.require_approver(click.actor.id, seen)
            standing = await self._eligibility.standing_approvers(seen) if choice == "approve" else set()
        return _Ballot(seen, choice, rule, standing)

    async def _vote_on_each(
        self,
        click: Click,
        members: list[Proposal],
        choice: Choice,
        left_out: Collection[str],
        reason: str | None,
    ) -> Tally:
        async def prepare(member: Proposal) -> _Ballot | Refused:
            try:
                return await self._ballot(click, member, "reject" if member.id in left_out else choice)
            except Refused as refused:
                return refused

        async def record(tx: Transaction) -> Tally:
            tally, statement = Tally(), {"batch": click.reference and click.reference.fingerprint}
            for member, ballot in zip(members, ballots, strict=True):
                try:
                    if isinstance(ballot, Refused):
                        raise ballot
                    case = await self._custodian.open(tx, member.id)
                    await _vote(case, click, ballot, statement)
                    tally.voted.append(await _explain(case, click, reason) if reason else case.proposal)
                except Refused as refused:
                    tally.refused[member.id] = refused
                    await tx.record(
                        EventKind.REFUSAL, click.actor, reason=refused.reason, proposal_id=member.id
                    )
            if not tally.voted:
                raise next(iter(tally.refused.values()), Refused(Refusal.NOT_PENDING))
            await adopt_card(tx, click)
            return tally

        ballots = await asyncio.gather(*map(prepare, members))
        return await self._custodian.transact(record)


async def _vote(case: Case, click: Click, ballot: _Ballot, extra: JsonObject) -> Proposal:
    proposal, rule, voter = case.proposal, ballot.rule, click.actor.id
    if proposal.fingerprint != ballot.seen.fingerprint:
        raise Refused(Refusal.WRONG_FINGERPRINT)
    require_pending(proposal, case.tx)
    voters, status = sorted(ballot.standing_approvers | {voter}), Status.REJECTED
    if ballot.choice == "approve":
        if len(proposal.approvals) != len(ballot.seen.approvals):
            raise _Overtaken
        status = Status.APPROVED if len(voters) >= rule.quorum else Status.PENDING
        # A second click can still decide it, where the quorum has been lowered since the first.
        if status is Status.PENDING and voter in ballot.standing_approvers:
            raise Refused(Refusal.ALREADY_VOTED)
    vote = Decision(decision=ballot.choice, fingerprint=proposal.reference.fingerprint)
    terms = {
        "rule": rule.hash,
        "quorum": rule.quorum,
        "self_approval": rule.self_approval,
        "voters": voters,
        "requesters": list(proposal.snapshot.requesters),
    }
    return await case.advance(Move(Step.REVIEW, click.actor, status, vote, vote.to_json() | terms | extra))


async def _explain(case: Case, click: Click, reason: str) -> Proposal:
    proposal = case.proposal
    if proposal.status is not Status.REJECTED or proposal.latest_move.actor.id != click.actor.id:
        raise Refused(Refusal.NOT_THE_REJECTER)
    if proposal.remarks:
        raise Refused(Refusal.INVALID, "A reason has already been given.")
    if not 0 < len(reason.strip()) <= REASON_MAX_LENGTH:
        raise Refused(Refusal.INVALID, f"A reason has from 1 to {REASON_MAX_LENGTH:,} characters.")
    return await case.advance(Move(Step.EXPLAIN, click.actor, Status.REJECTED, Remark(text=reason.strip())))


def _require_in_doubt(proposal: Proposal) -> None:
    if proposal.status is not Status.IN_DOUBT:
        raise Refused(Refusal.NOT_IN_DOUBT, proposal=proposal)
