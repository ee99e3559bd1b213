"""Records a person's vote. Only `slack/` may import this module, and only the review key can sign one."""

from typing import Literal

from relaine_bot.custody.interceptor import Move
from relaine_bot.custody.links import Step
from relaine_bot.domain.payloads import Decision
from relaine_bot.domain.policy import DEFAULT_TASK_RULE
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.refusals import Refusal, Refused
from relaine_bot.domain.states import Status
from relaine_bot.gate.clicks import Click, Clicks, adopt_card
from relaine_bot.gate.custodian import Case, Custodian


class Review:
    def __init__(self, custodian: Custodian, clicks: Clicks) -> None:
        self._custodian = custodian
        self._clicks = clicks

    async def vote(self, click: Click, decision: Literal["approve", "reject"]) -> Proposal:
        """Returns once the vote is durable. Raises `Refused`, which has then been recorded."""
        async with self._clicks.admitted(click) as seen:
            vote = Decision(decision=decision, fingerprint=seen.reference.fingerprint)
            return await self._custodian.handle(seen.id, lambda case: _record(case, click, vote))


async def _record(case: Case, click: Click, vote: Decision) -> Proposal:
    proposal, rule = case.proposal, DEFAULT_TASK_RULE
    if vote.fingerprint != proposal.fingerprint:
        raise Refused(Refusal.WRONG_FINGERPRINT)
    if proposal.status is not Status.PENDING or proposal.has_expired(case.tx.now):
        raise Refused(Refusal.NOT_PENDING, proposal=proposal)

    statement = vote.to_json() | {
        "rule": rule.hash,
        "quorum": rule.quorum,
        "voters": [click.actor.id],
        "requesters": list(proposal.snapshot.requesters),
    }
    status = Status.APPROVED if vote.decision == "approve" else Status.REJECTED
    await adopt_card(case.tx, click, proposal.id)
    return await case.advance(Move(Step.REVIEW, click.actor, status, vote, statement))
