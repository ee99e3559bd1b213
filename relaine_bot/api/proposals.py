"""The routes by which an agent asks, waits, claims and reports. None of them decides anything."""

from typing import Annotated, Literal

from fastapi import APIRouter, Body, Header, Query

from relaine_bot.api import bodies
from relaine_bot.api.admission import Caller, ProposalId
from relaine_bot.api.bodies import BatchBody, ClaimBody, ClaimedCallBody, FindingsBody, ResultBody
from relaine_bot.api.problems import documented
from relaine_bot.api.views import ReadsV2, envelope_of, quarantined, view
from relaine_bot.client import wire
from relaine_bot.domain import Proposal, Status
from relaine_bot.domain.hidden import Hidden
from relaine_bot.domain.payloads import Remark
from relaine_bot.evidence import BrokenLink
from relaine_bot.gate.assembly import Gate
from relaine_bot.gate.lookups.waiting import is_in_others_hands
from relaine_bot.gate.pausing import in_force
from relaine_bot.policy.visibility import require_own

IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="The same key always leads to the same proposal, and is refused with other content.",
    ),
]
_EXACT_MEANING = "Your JSON keeps numbers from 2^53 up. Without it, a call that holds one is refused."
IsExact = Annotated[bool, Header(alias=wire.EXACT_HEADER, description=_EXACT_MEANING)]
_WAIT_MEANING = f"Seconds. More than {wire.WAIT_MAX_SECONDS} counts as that."
Wait = Annotated[float, Query(ge=0, allow_inf_nan=False, description=_WAIT_MEANING)]
Until = Annotated[
    Literal["turn", "report"],
    Query(description="`report` also waits while a claim, made by another of your workers, has no result."),
]


def add_asking_routes(router: APIRouter, gate: Gate) -> None:
    @router.post("/proposals", status_code=201, responses=documented(403, 409))
    async def propose(
        agent: Caller,
        reads_v2: ReadsV2,
        body: Annotated[bodies.ProposalBody, Body()],
        key: IdempotencyKey = None,
    ) -> wire.Proposal:
        """Ask for a call, or ask in words. With no key, it joins an identical proposal that is still open."""
        under = body.under(key)
        if isinstance(body, bodies.TextBody):
            proposal = await gate.agent_requests.receive(agent, body.text, under, body.on_behalf_of)
        else:
            [proposal] = await gate.agent_requests.propose(agent, [body.call(reads_v2)], under)
        return await view(proposal, gate.ledger, reads_v2)

    @router.post("/batches", status_code=201, responses=documented(403, 409))
    async def propose_batch(
        agent: Caller,
        reads_v2: ReadsV2,
        body: BatchBody,
        key: IdempotencyKey = None,
    ) -> wire.Proposals:
        """Ask for several calls on one card: all of them, or none. A repeat purchase gets its own card."""
        calls, under = body.each(reads_v2), body.under(key)
        proposals = await gate.agent_requests.propose(agent, calls, under, title=body.title)
        return wire.Proposals(
            proposals=[await view(proposal, gate.ledger, reads_v2) for proposal in proposals]
        )

    @router.get("/proposals/{id}", responses=documented(404))
    async def get_proposal(
        agent: Caller,
        reads_v2: ReadsV2,
        proposal_id: ProposalId,
        wait: Wait = 0,
        until: Until = "turn",
    ) -> wire.Proposal:
        """With `wait`, the answer is held back while a person, a pause or the executor has the proposal."""

        def keeps_waiting(proposal: Proposal) -> bool:
            is_awaited = until == "report" and proposal.status is Status.EXECUTING
            is_paused = proposal.status is Status.APPROVED and in_force(gate.ledger.writer).holding(proposal)
            return proposal.agent == agent.name and bool(
                is_awaited or is_paused or is_in_others_hands(proposal)
            )

        try:
            seconds = min(wait, wire.WAIT_MAX_SECONDS)
            proposal = await gate.waiting.wait(proposal_id, seconds, while_=keeps_waiting)
        except BrokenLink as fault:
            await gate.history.require_visible(agent, proposal_id)
            return quarantined(fault)
        return await view(require_own(agent, proposal), gate.ledger, reads_v2)


def add_running_routes(router: APIRouter, gate: Gate) -> None:
    requests, runs, refusals = gate.agent_requests, gate.agent_runs, documented(403, 404, 409)

    async def claimed(proposal: Proposal, hidden: Hidden | None) -> wire.Claimed:
        """`hidden` is None where it has not been claimed."""
        envelope = [] if hidden is None else envelope_of(proposal)
        told = dict(await view(proposal, gate.ledger))
        if hidden:
            told |= {
                "params": hidden.revealed(told["params"]),
                "salts": [it.salt for it in hidden.secrets.values()],
            }
        return wire.Claimed(**told, envelope=envelope)

    @router.post("/proposals/{id}/claim", responses=refusals)
    async def claim(
        agent: Caller,
        reads_v2: ReadsV2,
        proposal_id: ProposalId,
        body: ClaimBody,
        is_exact: IsExact = False,
    ) -> wire.Claimed:
        """Use the approval up. It succeeds once: run the parameters that it returns, then report."""
        made = await runs.claim(
            agent,
            proposal_id,
            body.fingerprint,
            action=body.action,
            params=body.params,
            nonce=body.nonce,
            is_exact=is_exact,
            reads_v2=reads_v2,
        )
        return await claimed(*made)

    @router.post("/claims", status_code=201, responses=documented(403, 409))
    async def propose_and_claim(agent: Caller, reads_v2: ReadsV2, body: ClaimedCallBody) -> wire.Claimed:
        """Ask for a call that you run. If it is new and a rule allows it, it is claimed too.

        Otherwise `envelope` is empty, and you wait and claim as usual.
        """
        made = await requests.propose_and_claim(
            agent, body.call(reads_v2), body.nonce, ask_nobody=body.ask_nobody
        )
        return await claimed(*made)

    @router.post("/proposals/{id}/result", responses=refusals)
    async def report_result(agent: Caller, proposal_id: ProposalId, body: ResultBody) -> wire.Proposal:
        """Say what came of your claim. Sending the same result again changes nothing."""
        return await view(await runs.report(agent, proposal_id, ok=body.ok, output=body.output), gate.ledger)

    @router.post("/proposals/{id}/findings", responses=refusals)
    async def report_findings(
        agent: Caller,
        reads_v2: ReadsV2,
        proposal_id: ProposalId,
        body: FindingsBody,
    ) -> wire.Inspected:
        """Record what is wrong with a result. Findings authorise nothing: a retry waits for a person."""
        findings = Remark(text=body.summary, retry_params=body.retry.params if body.retry else None)
        stated = body.retry.stated() if body.retry else None
        proposal, retry = await requests.inspect(agent, proposal_id, findings, stated, reads_v2=reads_v2)
        inspected = await view(proposal, gate.ledger, reads_v2)
        return wire.Inspected(
            **dict(inspected), retry=await view(retry, gate.ledger, reads_v2) if retry else None
        )

    @router.post("/proposals/{id}/withdraw", responses=refusals)
    async def withdraw(agent: Caller, reads_v2: ReadsV2, proposal_id: ProposalId) -> wire.Proposal:
        """End a proposal of yours that has not been claimed."""
        return await view(await requests.withdraw(agent, proposal_id), gate.ledger, reads_v2)
