"""What an agent may do with an approval: claim it, and say what came of it. None of it decides."""

from functools import partial

from relaine_bot.actions.protocol import Outcome
from relaine_bot.client.wire import EXACT_HEADER, UPGRADE
from relaine_bot.domain import Agent, Proposal, Refusal, Refused, Status, may_follow
from relaine_bot.domain.formats import why_v2, why_v2_chain
from relaine_bot.domain.hidden import NOTHING, Hidden
from relaine_bot.evidence import JsonObject, Step
from relaine_bot.evidence.exact import bytes_by_value, has_large_number
from relaine_bot.gate.access import Access
from relaine_bot.gate.pausing import in_force
from relaine_bot.gate.running import revealing
from relaine_bot.gate.running.grants import Grants
from relaine_bot.gate.running.steps import claim, late_result, result
from relaine_bot.ledger import Entries, Ledger, Moment, Transaction
from relaine_bot.policy.visibility import require_own

_MIGHT_ROUND = (
    "This call holds a number of 2^53 or more, which some clients round or refuse. Upgrade Relaine's client, "
    f"or send `{EXACT_HEADER}: true` if yours keeps it."
)
_REPORTED = {
    True: (Status.SUCCEEDED, None),
    False: (Status.FAILED, "agent_failed"),
    None: (Status.IN_DOUBT, "agent_unsure"),
}


class AgentRuns:
    def __init__(self, ledger: Ledger, access: Access) -> None:
        self._ledger = ledger
        self._access = access
        self._grants = Grants(ledger, access)

    async def claim(
        self,
        agent: Agent,
        proposal_id: str,
        fingerprint: str,
        *,
        action: str | None = None,
        params: JsonObject | None = None,
        nonce: str | None = None,
        is_exact: bool = False,
        reads_v2: bool = True,
    ) -> tuple[Proposal, Hidden]:
        """Succeeds once. `action` and `params` are what the agent believes that it is about to run."""

        def require_same_call(hidden: Hidden, proposal: Proposal, at: Moment) -> Entries:
            if require_own(agent, proposal).status is not Status.APPROVED:
                raise Refused(Refusal.NOT_APPROVED, proposal=proposal)
            snapshot = proposal.snapshot
            if fingerprint != proposal.fingerprint:
                raise Refused(Refusal.WRONG_FINGERPRINT, proposal=proposal)
            if action not in (None, snapshot.action):
                raise Refused(Refusal.OTHER_CALL, proposal=proposal)
            approved = (snapshot.params, hidden.revealed(snapshot.params))
            if params is not None and bytes_by_value(params) not in map(bytes_by_value, approved):
                raise Refused(Refusal.OTHER_CALL, proposal=proposal)
            if snapshot.runner != "agent":
                raise Refused(Refusal.NOT_CLAIMABLE, proposal=proposal)
            if not agent.may_ask_for(snapshot.action):
                raise Refused(Refusal.ACTION_FORBIDDEN, proposal=proposal)
            if not reads_v2 and (why := why_v2(snapshot) or why_v2_chain(proposal)):
                raise Refused(Refusal.INVALID, f"This call {why}, and needs v2. {UPGRADE}", proposal=proposal)
            if not is_exact and has_large_number(approved[1]):
                raise Refused(Refusal.INVALID, _MIGHT_ROUND, proposal=proposal)
            if pause := in_force(self._ledger.writer).holding(proposal):
                raise Refused(Refusal.PAUSED, pause.explanation, proposal=proposal)
            yield from ()

        async def take(tx: Transaction) -> tuple[Proposal, Hidden]:
            call = (await self._ledger.apply(proposal_id, within=tx)).frozen
            is_agents = call and call.runner == "agent"
            kept = await self._ledger.hidden_values(call, within=tx) if is_agents else NOTHING
            step = partial(revealing.lost, agent.actor) if kept is None else claim(agent.actor, statement)
            check = partial(require_same_call, hidden := kept or NOTHING)
            return await self._ledger.apply(proposal_id, check, step, within=tx), hidden

        if self._ledger.rulebook.config.requesters():
            asked = require_own(agent, await self._ledger.get(proposal_id))
            await self._access.learn_groups(asked.requester.id, asked.frozen.action if asked.frozen else None)
        if self._ledger.memory.grants():
            await self._grants.confirm(require_own(agent, await self._ledger.get(proposal_id)))
        statement = {"nonce": nonce} if nonce else {}
        proposal, hidden = await self._ledger.write(take)
        if proposal.status is not Status.EXECUTING:
            raise Refused(Refusal.NOT_APPROVED, proposal=proposal)
        return proposal, hidden

    async def report(self, agent: Agent, proposal_id: str, *, ok: bool | None, output: object) -> Proposal:
        """`ok` is None where the agent cannot tell. Sending the same report again changes nothing."""

        async def record(tx: Transaction) -> Proposal:
            call = require_own(agent, await self._ledger.apply(proposal_id, within=tx)).frozen
            said = revealing.reported(output, await self._ledger.hidden_values(call, within=tx))
            return await self._ledger.apply(proposal_id, partial(_report, agent, ok, said), within=tx)

        return await self._ledger.write(record)


def _report(agent: Agent, ok: bool | None, output: object, proposal: Proposal, at: Moment) -> Entries:
    move, (status, reason) = require_own(agent, proposal).latest_move, _REPORTED[ok]
    is_as_reported = move.actor == agent.actor and proposal.status is status
    if is_as_reported and proposal.is_erased:
        return
    if is_as_reported and proposal.result and (proposal.result.output == output or proposal.snapshot.hidden):
        return
    is_claimed = any(link.actor == agent.actor for link in proposal.links_of(Step.CLAIM))
    is_first_doubt = ok is not None or proposal.status is Status.EXECUTING
    if is_claimed and ok is not None and move.step is Step.RESOLVE:
        yield from late_result(agent.actor, status, output, proposal)
    elif is_claimed and is_first_doubt and may_follow(proposal.status, Step.EXECUTE, status):
        yield result(agent.actor, status, Outcome("unknown", output, reason), proposal)
    else:
        raise Refused(Refusal.NOT_CLAIMED, proposal=proposal)
