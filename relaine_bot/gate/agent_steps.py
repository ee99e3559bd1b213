"""What an agent may do with its own proposals: claim, report, inspect and withdraw. None of it decides."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import timedelta

from relaine_bot.actions.undeclared import Stated
from relaine_bot.domain.actions import Outcome
from relaine_bot.domain.agents import Agent
from relaine_bot.domain.limits import FINDINGS_PER_PROPOSAL
from relaine_bot.domain.payloads import Remark
from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.refusals import Refusal, Refused
from relaine_bot.domain.states import Status, may_follow
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence.canonical import JsonObject, canonical
from relaine_bot.evidence.interceptor import Move
from relaine_bot.evidence.links import Sealed, Step
from relaine_bot.gate.agent_requests import AgentRequests, Call, Key
from relaine_bot.gate.claiming import Claiming, record_result
from relaine_bot.gate.custodian import Case, Custodian
from relaine_bot.gate.evidence import UnknownProposal
from relaine_bot.gate.records import Records
from relaine_bot.gate.revising import withdraw
from relaine_bot.store.transaction import EventKind, Transaction
from relaine_bot.store.writing import Store

_REPORTED = {
    True: (Status.SUCCEEDED, None),
    False: (Status.FAILED, "agent_failed"),
    None: (Status.IN_DOUBT, "agent_unsure"),
}


class AgentSteps:
    def __init__(
        self,
        store: Store,
        records: Records,
        for_intake: Custodian,
        for_execution: Custodian,
        claiming: Claiming,
        requests: AgentRequests,
    ) -> None:
        self._store = store
        self._records = records
        self._for_intake = for_intake
        self._for_execution = for_execution
        self._claiming = claiming
        self._requests = requests

    @asynccontextmanager
    async def recorded(self, agent: Agent, proposal_id: str | None = None) -> AsyncIterator[None]:
        """Makes an audit event of whatever turns the agent away."""
        try:
            yield
        except (Refused, InvalidInput) as error:
            reason = Refusal.UNKNOWN_PROPOSAL if isinstance(error, UnknownProposal) else Refusal.INVALID
            if isinstance(error, Refused):
                reason, proposal_id = error.reason, error.proposal.id if error.proposal else proposal_id

            async def record(tx: Transaction) -> None:
                row = await tx.proposals.get(proposal_id) if proposal_id else None
                await tx.record(
                    EventKind.REFUSAL, agent.actor, reason=reason, proposal_id=row.id if row else None
                )

            await self._store.write(record)
            raise

    async def claim(
        self,
        agent: Agent,
        proposal_id: str,
        fingerprint: str,
        *,
        action: str | None,
        params: JsonObject | None,
        nonce: str | None,
    ) -> tuple[Proposal, list[Sealed]]:
        """Succeeds once. `action` and `params` are what the agent believes that it is about to run."""

        async def claim(case: Case) -> tuple[Proposal, list[Sealed]]:
            proposal = _own(agent, case.proposal)
            if proposal.status is not Status.APPROVED:
                raise Refused(Refusal.NOT_APPROVED, proposal=proposal)
            snapshot = proposal.snapshot
            if fingerprint != proposal.fingerprint:
                raise Refused(Refusal.WRONG_FINGERPRINT, proposal=proposal)
            if action not in (None, snapshot.action) or (
                params is not None and canonical(params) != canonical(snapshot.params)
            ):
                raise Refused(Refusal.OTHER_CALL, proposal=proposal)
            if snapshot.runner != "agent":
                raise Refused(Refusal.NOT_CLAIMABLE, proposal=proposal)
            if not agent.may_ask_for(snapshot.action):
                raise Refused(Refusal.ACTION_FORBIDDEN, proposal=proposal)
            await self._claiming.claim(case, agent.actor, **({"nonce": nonce} if nonce else {}))
            return case.proposal, await case.tx.chains.load(proposal.id)

        proposal, chain = await self._for_execution.handle(proposal_id, claim)
        if proposal.status is not Status.EXECUTING:
            raise Refused(Refusal.NOT_APPROVED, proposal=proposal)
        return proposal, chain

    async def propose_and_claim(self, agent: Agent, call: Call, nonce: str) -> tuple[Proposal, list[Sealed]]:
        """One commit for a new call that a rule allows. Any other is only proposed, and has no chain here."""

        async def store(tx: Transaction) -> tuple[Proposal, list[Sealed]]:
            case, is_new = await self._requests.freeze(tx, agent, call, draft, None)
            if is_new and case.proposal.status is Status.APPROVED:
                case = self._for_execution.take_over(tx, case.proposal)
                if await self._claiming.claim(case, agent.actor, nonce=nonce):
                    return case.proposal, await tx.chains.load(case.proposal.id)
            return case.proposal, []

        draft = await self._requests.draft(agent, replace(call, runner="agent"))
        return await self._for_intake.transact(store)

    async def report(self, agent: Agent, proposal_id: str, *, ok: bool | None, output: object) -> Proposal:
        """`ok` is None where the agent cannot tell. Sending the same report again changes nothing."""

        async def report(case: Case) -> Proposal:
            proposal, (status, reason) = _own(agent, case.proposal), _REPORTED[ok]
            is_as_reported = proposal.latest_move.actor == agent.actor and proposal.status is status
            if is_as_reported and proposal.result and proposal.result.output == output:
                return proposal
            is_claimed = any(link.actor == agent.actor for link in proposal.links_of(Step.CLAIM))
            if is_claimed and ok is not None and proposal.latest_move.step is Step.RESOLVE:
                # A person's finding stands, but the log keeps that the agent then said otherwise or the same.
                await case.tx.record(
                    EventKind.LATE_RESULT, agent.actor, reason=status, proposal_id=proposal.id
                )
                return proposal
            is_first_doubt = ok is not None or proposal.status is Status.EXECUTING
            if not (is_claimed and is_first_doubt and may_follow(proposal.status, Step.EXECUTE, status)):
                raise Refused(Refusal.NOT_CLAIMED, proposal=proposal)
            return await record_result(case, agent.actor, status, Outcome("unknown", output, reason))

        return await self._for_execution.handle(proposal_id, report)

    async def inspect(
        self, agent: Agent, proposal_id: str, findings: Remark
    ) -> tuple[Proposal, Proposal | None]:
        """Returns the proposal, and the retry that the findings recommend, which waits for a person."""

        async def record(case: Case) -> tuple[Proposal, Proposal | None]:
            proposal = case.proposal
            if findings not in proposal.remarks:
                if len(proposal.remarks) >= FINDINGS_PER_PROPOSAL:
                    raise InvalidInput(f"A proposal holds at most {FINDINGS_PER_PROPOSAL} findings.")
                await case.advance(Move(Step.INSPECT, agent.actor, proposal.status, findings))
            # The same findings again must not put up another card for a retry already bought or refused.
            key = Key(f"{proposal.id}\n{case.proposal.remarks.index(findings)}", {})
            return case.proposal, await self._requests.recommend(
                case.tx, agent, *retry, key
            ) if retry else None

        seen, retry = _own(agent, await self._records.get(proposal_id)), None
        if not (seen.frozen and may_follow(seen.status, Step.INSPECT, seen.status)):
            raise Refused(Refusal.NOT_RUN, proposal=seen)
        if findings.retry_params is not None:
            was = seen.snapshot
            stated = (
                Stated(was.cost, was.subject, timedelta(seconds=was.timeout_seconds or 0))
                if was.undeclared
                else Stated()
            )
            call = Call(was.action, findings.retry_params, f"A retry of {seen.id}.", stated=stated)
            retry = call, await self._requests.draft(agent, call)
        return await self._for_intake.handle(proposal_id, record)

    async def withdraw(self, agent: Agent, proposal_id: str) -> Proposal:
        async def record(case: Case) -> Proposal:
            if _own(agent, case.proposal).requester != agent.actor:
                raise Refused(Refusal.NOT_THE_REQUESTER, proposal=case.proposal)
            return (
                case.proposal
                if case.proposal.status is Status.WITHDRAWN
                else await withdraw(case, agent.actor)
            )

        return await self._for_intake.handle(proposal_id, record)


def _own(agent: Agent, proposal: Proposal) -> Proposal:
    if proposal.agent != agent.name:
        raise UnknownProposal(proposal.id)
    return proposal
